"""Which parquet files make up a split, in a folder or on the Hugging Face Hub."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from huggingface_hub import HfApi, errors, snapshot_download

from decodelens.backend.loading.hub import download_problem
from decodelens.errors import InputError
from decodelens.evaluation.readers.picture_files import visible_files

DEFAULT = "default"
CONVERTED = "refs/convert/parquet"  # The Hub's own copy of a set that was uploaded otherwise.


class Shard(NamedTuple):
    config: str
    split: str
    name: str  # Its path in the folder or the repository.


def _shard(name: str) -> Shard:
    """en/dev-00000-of-00002.parquet, data/test.parquet or en/dev/0000.parquet."""
    path = PurePosixPath(name)
    folders = [part for part in path.parts[:-1] if part != "data"]
    split = re.sub(r"(?:^|[-_.])\d+(?:-of-\d+)?(?:-[0-9a-f]{8,})?$", "", path.stem)
    if split in ("", "part", "shard", "data"):
        split = folders.pop() if folders else DEFAULT
    return Shard("/".join(folders) or DEFAULT, split, name)


def _choose(
    source: str, names: Iterable[str], split: str | None, config: str | None
) -> list[Shard]:
    shards = [_shard(name) for name in sorted(names) if name.endswith(".parquet")]
    if not shards:
        return []
    if config is None and any(shard.config == DEFAULT for shard in shards):
        config = DEFAULT
    configs = _named(source, "config", config, [shard.config for shard in shards])
    shards = [shard for shard in shards if shard.config in configs]
    splits = _named(source, "split", split, [shard.split for shard in shards])
    return [shard for shard in shards if shard.split in splits]


def _named(source: str, option: str, given: str | None, found: list[str]) -> list[str]:
    known = list(dict.fromkeys(found))
    if (given == "all" and given not in known) or (given is None and len(known) == 1):
        return known
    wanted = [name.strip() for name in (given or "").split(",")]
    if not set(wanted) <= set(known):
        raise InputError(f"Choose with --{option} among those of {source}: {', '.join(known)}.")
    return wanted


def in_folder(folder: Path, split: str | None, config: str | None) -> list[Shard]:
    names = (name.as_posix() for name in visible_files(folder))
    return _choose(folder.resolve().name, names, split, config)


def download(name: str, split: str | None, config: str | None) -> tuple[Path, list[Shard]]:
    """Only the chosen split is fetched, into the Hub's cache."""
    try:
        for revision in (None, CONVERTED):
            with suppress(errors.RevisionNotFoundError):
                listed = HfApi().dataset_info(name, revision=revision).siblings or []
                files = [file.rfilename for file in listed]
                if shards := _choose(name, files, split, config):
                    wanted = [shard.name for shard in shards]
                    folder = snapshot_download(
                        name, repo_type="dataset", revision=revision, allow_patterns=wanted
                    )
                    return Path(folder), shards
    except InputError:
        raise
    except Exception as error:  # The Hub's client raises its own, httpx's and the system's.
        if not isinstance(error, errors.RepositoryNotFoundError) and (
            cached := _cached(name, split, config)
        ):
            return cached
        raise InputError(download_problem(name, error, "data set")) from error
    raise InputError(f"{name} has no parquet files; download it, and name its file of questions.")


def _cached(name: str, split: str | None, config: str | None) -> tuple[Path, list[Shard]] | None:
    for revision in (None, CONVERTED):
        with suppress(OSError, InputError):
            folder = Path(
                snapshot_download(
                    name,
                    repo_type="dataset",
                    revision=revision,
                    local_files_only=True,
                    allow_patterns=[],
                )
            )
            if (shards := in_folder(folder, split, config)) and not missing(shards):
                return folder, shards
    return None


def missing(shards: Sequence[Shard]) -> str:
    """A sentence, if the files' own numbering shows that a download is not whole."""
    for shard in shards:
        total = re.search(r"-of-(\d+)", shard.name)
        here = sum(other[:2] == shard[:2] for other in shards)
        if total and here < int(total[1]):
            return f"Only {here} of the {int(total[1])} files of {shard.split} are here."
    return ""
