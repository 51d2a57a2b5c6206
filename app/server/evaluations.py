"""Batches: evaluations that the owner runs from the page. Each is stored in a folder.

The folder holds the manifest, the results file, the starred ids and a copy of the uploads.
"""

import json
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from gradio_client.utils import strip_invalid_filename_characters
from pydantic import BaseModel, TypeAdapter

from app.server import uploads
from app.server.callers import Caller
from app.server.context import ServerContext
from app.server.owner_token import data_folder
from app.server.page_request import PageRequest, to_request
from decodelens.errors import InputError, Interrupted
from decodelens.evaluation.journal import Journal, open_journal
from decodelens.evaluation.readers.formats import SUFFIXES as TABLE_SUFFIXES
from decodelens.evaluation.readers.items import load_pictures
from decodelens.evaluation.readers.questions import Questions
from decodelens.evaluation.readers.uploads import read_uploads
from decodelens.evaluation.results import Results, begun_header
from decodelens.evaluation.runner import evaluate, locally
from decodelens.evaluation.study import Study, make_study
from decodelens.files import saving, write_atomically
from decodelens.media import Media
from decodelens.model_names import display_name, is_address
from decodelens.records.run import Record

MOST_ITEMS = 200
LONGEST_TITLE = 80
RESULTS, MANIFEST, FILES, LOCK = "results.jsonl", "evaluation.json", "files", ".running.lock"
STARS, COMPLETE = "stars.json", ".complete"
CLAIM_SECONDS = 1  # How long to wait for a batch's lock, which a listing may hold briefly.
OWNER_ONLY = "Only the server's owner can run, read or change its stored batches."
_jobs: dict[str, str] = {}  # The job id of each batch that this server is running.
_journals: dict[Path, Journal] = {}  # The open results files of those batches.
_starring = threading.Lock()


class Manifest(BaseModel):
    """What is needed to resume a batch."""

    created: str
    items: int
    files: list[str]
    request: PageRequest


class Evaluated(Record):
    type: str = "evaluated"
    source: str


class Starring(BaseModel):
    id: str
    starred: bool


def home() -> Path:
    return data_folder() / "evaluations"


def folders(context: ServerContext) -> dict[str, Path]:
    """The stored batches by name, the newest first. A visitor gets none."""
    found = sorted(home().glob(f"*/{MANIFEST}"), reverse=True) if context.owner else []
    return {path.parent.name: path.parent for path in found}


def find(context: ServerContext, name: str) -> Path:
    if (folder := folders(context).get(name)) is None:
        raise InputError("That batch has been deleted.")
    return folder


def listing(context: ServerContext) -> list[dict[str, Any]]:
    """Describes each stored batch for the page.

    `job` is the id with which to stop a running batch. It is None if this server is not running
    the batch. `version` changes whenever the results or the stars do.
    """
    rows = []
    for name, folder in folders(context).items():
        with suppress(InputError):
            manifest, unfinished = _manifest(folder), _is_unfinished(folder)
            rows.append(
                {
                    "name": name,
                    "title": _title(manifest),
                    "created": manifest.created,
                    "items": manifest.items,
                    "done": _count_done(folder),
                    "open": unfinished,
                    "running": unfinished and _is_running(folder),
                    "job": _jobs.get(name),
                    "version": f"{_stamp(folder / RESULTS)} {_stamp(folder / STARS)}",
                }
            )
    return rows


def title(folder: Path) -> str:
    return _title(_manifest(folder))


def rename(context: ServerContext, name: str, title: str) -> None:
    manifest = _manifest(folder := find(context, name))
    manifest.request.title = _checked_title(title)
    _save_manifest(folder, manifest)


def stars(folder: Path) -> list[str]:
    """The starred items' ids, in the order in which they were starred."""
    try:
        return TypeAdapter(list[str]).validate_json((folder / STARS).read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / STARS} cannot be read.") from error


def star(context: ServerContext, name: str, starring: Starring) -> None:
    """Changes only one star, so that two tabs do not overwrite each other's stars."""
    folder = find(context, name)
    with _starring:
        ids = [other for other in stars(folder) if other != starring.id]
        ids += [starring.id] if starring.starred else []
        write_atomically(folder / STARS, json.dumps(ids).encode())


def delete(context: ServerContext, name: str) -> None:
    with saving(folder := find(context, name)):
        # Removing the manifest under the lock prevents a resume. The folder is removed after the
        # lock is released, because Windows cannot delete a lock file that is held.
        with _claim(folder):
            (folder / MANIFEST).unlink()
        shutil.rmtree(folder)


def results_in_memory(path: Path) -> Results | None:
    """The results so far, if this server is writing that file."""
    journal = _journals.get(path)
    return journal.results if journal else None


def load_item(folder: Path, item_id: str) -> list[Media]:
    """Decodes an item's pictures. Completed batches of release 0.2 or earlier kept none."""
    if (folder / FILES).is_dir():
        for item in _stored_questions(folder).items:
            if item.id == item_id:
                return load_pictures(item, int(_manifest(folder).request.frames or 4))
    raise InputError("The batch does not hold that item's pictures.")


def begin(context: ServerContext, page_request: PageRequest, caller: Caller) -> Iterator[Record]:
    context.require_owner(OWNER_ONLY)
    paths = [uploads.find(name) for name in page_request.files or []]
    now = datetime.now(UTC)
    # The models are stored, since a line-up of this name may not be offered later. An address is
    # stored without its credentials, which the server remembers while it runs.
    sources = context.models_for(page_request.models)
    models = ",".join(display_name(model) if is_address(model) else model for model in sources)
    items = _questions(paths, page_request).items
    changes = {
        "id": "",
        "files": None,
        "models": models,
        "title": _checked_title(page_request.title),
    }
    length = study_for(context, page_request, bool(items[0].truth)).request.max_new_tokens
    manifest = Manifest(
        created=now.isoformat(timespec="seconds"),
        items=len(items),
        files=[path.name for path in paths],
        request=page_request.model_copy(update=changes | {"max_new_tokens": length}),
    )
    folder = home() / f"{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
    try:
        with saving(folder):
            folder.mkdir(mode=0o700, parents=True)  # Other users of this machine are visitors too.
            (folder / FILES).mkdir()
            for path in paths:
                shutil.copyfile(path, folder / FILES / path.name)
        with _claim(folder, caller):
            _save_manifest(folder, manifest)
            yield from _run(context, folder, caller)
    finally:
        if not _count_done(folder):
            shutil.rmtree(folder, ignore_errors=True)


def resume(context: ServerContext, name: str, caller: Caller) -> Iterator[Record]:
    context.require_owner(OWNER_ONLY)
    with _claim(folder := find(context, name), caller):
        yield from _run(context, folder, caller)


def study_for(
    context: ServerContext,
    page_request: PageRequest,
    labelled: bool,
    resume_from: Path | None = None,
) -> Study:
    """A batch keeps every run with its differences, so that any row opens in the inspector."""
    options = dict(to_request(context, page_request), system=page_request.system)
    options |= {"keep_traces": True, "differences": True}
    if page_request.max_new_tokens is None and not resume_from:
        options["max_new_tokens"] = None  # The default depends on whether there are references.
    return make_study("vqa" if labelled else "unlabelled", options, resume_from=resume_from)


def check_count(items: int) -> None:
    if items > MOST_ITEMS:
        raise InputError(
            f"A batch holds up to {MOST_ITEMS} items, and this has {items:,}. Run more with "
            "`decodelens eval`, and open its results file here."
        )


def reading_note(questions: Questions) -> str:
    """Says how a table was read."""
    ignored = [f"Ignored columns: {', '.join(questions.ignored)}."] if questions.ignored else []
    return " ".join([*ignored, *questions.notes])


def _run(context: ServerContext, folder: Path, caller: Caller) -> Iterator[Record]:
    manifest, path = _manifest(folder), folder / RESULTS
    if not _is_unfinished(folder):
        raise InputError("That batch is complete.")
    questions = _stored_questions(folder)
    items = questions.items
    study = study_for(context, manifest.request, bool(items[0].truth), resume_from=path)
    header = study.header(items, _title(manifest))
    header = header.model_copy(update={"note": reading_note(questions)})
    with context.queue.join(caller, detached=True) as stop_flag:
        try:
            yield from context.queue.wait(stop_flag)
        except Interrupted:
            return
        with open_journal(path, header) as journal:
            _journals[path] = journal
            try:
                yield from evaluate(study, items, journal, partial(locally, stop=stop_flag))
            finally:
                del _journals[path]
    if len(journal.results.scored) == len(items):
        with saving(folder):
            (folder / COMPLETE).touch()
    if journal.results.outcomes:
        yield Evaluated(source=folder.name)


@contextmanager
def _claim(folder: Path, caller: Caller | None = None) -> Iterator[None]:
    """Locks a batch against other tabs, and against other servers that use the same folder."""
    lock = FileLock(folder / LOCK, timeout=CLAIM_SECONDS, thread_local=False)
    with saving(folder):
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError("That batch is running; stop it first.") from error
    try:
        if caller:
            _jobs[folder.name] = caller.names[0]
        yield
    finally:
        _jobs.pop(folder.name, None)
        lock.release()


def _is_unfinished(folder: Path) -> bool:
    """Releases up to 0.2 marked a complete batch by removing its files."""
    return (folder / FILES).exists() and not (folder / COMPLETE).exists()


def _is_running(folder: Path) -> bool:
    if folder.name in _jobs:
        return True
    try:
        # Taking a lock creates its folder, which would bring back a batch that was just deleted.
        if (folder / LOCK).exists():
            with FileLock(folder / LOCK, timeout=CLAIM_SECONDS / 10):
                pass
    except OSError as error:
        return isinstance(error, Timeout)
    return False


def _manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / MANIFEST} cannot be read.") from error


def _save_manifest(folder: Path, manifest: Manifest) -> None:
    write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1).encode())


def _checked_title(title: str) -> str:
    if len(title := " ".join(title.split())) > LONGEST_TITLE:
        raise InputError(f"A batch's name has at most {LONGEST_TITLE} characters.")
    return title.encode(errors="replace").decode()  # Half a surrogate pair cannot be saved.


def _title(manifest: Manifest) -> str:
    """The name that the user gave, or the question, or else the table's name."""
    tables = (Path(name) for name in manifest.files if Path(name).suffix.lower() in TABLE_SUFFIXES)
    default = " ".join(manifest.request.prompt.split()) or next(tables, Path("Batch")).stem
    return manifest.request.title or default[:LONGEST_TITLE]


def _stamp(path: Path) -> tuple[int, ...]:
    """Returns a value that changes whenever the file does."""
    with suppress(OSError):
        stat = path.stat()
        return stat.st_size, stat.st_mtime_ns, stat.st_ino
    return ()


def _count_done(folder: Path) -> int:
    path = folder / RESULTS
    journal = _journals.get(path)
    return len(journal.outcomes) if journal else _count_lines(path, _stamp(path))


@lru_cache(maxsize=1000)
def _count_lines(path: Path, stamp: tuple[int, ...]) -> int:
    """Counts the complete lines after the header. It is cached because the page polls for it."""
    with suppress(OSError), path.open("rb") as file:
        return max(sum(line.endswith(b"\n") for line in file) - 1, 0)
    return 0


def _stored_questions(folder: Path) -> Questions:
    manifest, header = _manifest(folder), begun_header(folder / RESULTS)
    page_request = manifest.request
    if (
        header
        and header.kind == "unlabelled"
        and not (page_request.columns or page_request.prompt.strip())
    ):
        # The batch started without references, so it must not read any when it resumes.
        page_request = page_request.model_copy(update={"columns": {"answers": "none"}})
    return _questions([folder / FILES / name for name in manifest.files], page_request)


def _questions(files: list[Path], page_request: PageRequest) -> Questions:
    # Gradio drops characters such as "!" from an upload's name.
    questions = read_uploads(
        files, page_request.prompt.strip(), page_request.columns, strip_invalid_filename_characters
    )
    check_count(len(questions.items))
    return questions
