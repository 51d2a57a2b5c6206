"""A Hub id or a folder to the files of a checkpoint."""

import hashlib
import io
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from huggingface_hub import errors, snapshot_download
from huggingface_hub.utils import validate_repo_id
from tqdm import tqdm

from decodelens.errors import InputError, Interrupted

# A message, and how far along. It may raise `Interrupted`.
Report = Callable[[str, float | None], None]

LOCAL: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
SETTINGS = ["*.json", "*.txt", "*.jinja", "*.model"]
WEIGHTS = ["*.safetensors"]
OTHER_FORMATS = ["onnx/*", "openvino/*", "original/*", "consolidated*"]


def local_folder(source: str) -> Path | None:
    with suppress(OSError, RuntimeError, ValueError):  # Too long a name, or "~nobody".
        if source and (path := Path(source).expanduser()).is_dir():
            return path
    return None


def display_name(source: str) -> str:
    """A folder is named without its path, which is nobody else's business."""
    if folder := local_folder(source):
        return folder.resolve().name
    path = PureWindowsPath(source)  # Either kind of separator.
    is_path = path.anchor or len(path.parts) > 2 or source.startswith((".", "~"))
    return (path.name or source) if is_path else source


def file_stamp(*sources: str | None) -> str:
    """Changes when a file in these folders is written, or in the base that an adapter names."""
    folders = [folder for source in sources if source and (folder := local_folder(source))]
    bases = (read_json(f, "adapter_config.json").get("base_model_name_or_path") for f in folders)
    folders += [folder for base in list(bases) if base and (folder := local_folder(base))]
    stamps = []
    for path in sorted(p for f in folders for kind in SETTINGS + WEIGHTS for p in f.glob(kind)):
        with suppress(OSError):
            stat = path.stat()  # A copy can keep the time of writing, but not that of the change.
            stamps.append((path.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return repr(stamps)


def fingerprint(folder: Path) -> str:
    """Tells two checkpoints of one name apart, from samples spread over their weights."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            size = path.stat().st_size
            for at in range(0, size, max(size // 4096, 4096)):
                file.seek(at)
                digest.update(file.read(4096))
    return digest.hexdigest()


def read_json(folder: Path, name: str) -> dict[str, Any]:
    try:
        content = json.loads((folder / name).read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InputError(f"{name} in {folder.name} is not valid JSON.") from error
    return content if isinstance(content, dict) else {}


def locate(source: str, report: Report, weights: bool = True) -> Path:
    """The folder that holds `source`, downloading whatever is missing."""
    if folder := local_folder(source):
        return folder
    try:
        validate_repo_id(source)
    except errors.HFValidationError as error:
        raise InputError(f"{source} is neither a folder nor a Hugging Face model id.") from error
    try:
        return Path(snapshot_download(source, tqdm_class=_bar(source, report), **_files(weights)))
    except Interrupted:
        raise
    except Exception as error:  # The Hub's client raises its own, httpx's and the system's.
        raise InputError(download_problem(source, error, "model")) from error


def is_downloaded(source: str) -> bool:
    """With no network. An adapter needs its base too."""
    try:
        folder = local_folder(source) or snapshot_download(
            source, local_files_only=True, **_files()
        )
    except (OSError, ValueError):
        return False
    base = read_json(Path(folder), "adapter_config.json").get("base_model_name_or_path")
    return any(Path(folder).glob(WEIGHTS[0])) and (
        not base or base == source or is_downloaded(base)
    )


def _files(weights: bool = True) -> dict[str, Any]:
    patterns = SETTINGS + WEIGHTS if weights else SETTINGS
    return {"allow_patterns": patterns, "ignore_patterns": OTHER_FORMATS}


def download_problem(source: str, error: BaseException, kind: str) -> str:
    causes = [error, error.__cause__]
    if any(isinstance(cause, errors.GatedRepoError) for cause in causes):
        return f"{source} is gated: accept its terms on huggingface.co and run `hf auth login`."
    statuses = [getattr(getattr(cause, "response", None), "status_code", 0) for cause in causes]
    if {401, 403, 404} & set(statuses):
        return f"The {kind} {source} was not found on the Hugging Face Hub, or is private."
    if getattr(error, "errno", None) == 28:
        return f"The disk filled up while {source} was downloading; free some space and retry."
    return f"{source} could not be downloaded; check the connection and try again."


def _bar(source: str, report: Report) -> Any:
    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            if super().update(n) and self.unit == "B" and (self.total or 0) > 5e6:
                amount = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                report(f"Downloading {source}: {amount}", min(self.n / self.total, 1))

    return Bar
