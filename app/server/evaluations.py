"""Small evaluations run from a local page. Each has a folder that outlasts the server."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import BaseModel

from app.server import uploads
from app.server.callers import Caller
from app.server.context import ServerContext
from app.server.page_request import PageRequest, to_request
from app.server.run_queue import UNATTENDED
from decodelens.errors import InputError, Interrupted
from decodelens.evaluation.journal import open_journal
from decodelens.evaluation.readers.questions import Questions
from decodelens.evaluation.readers.uploads import read_uploads
from decodelens.evaluation.runner import evaluate, locally
from decodelens.evaluation.study import make_study
from decodelens.files import saving, write_atomically
from decodelens.trace import Record

MOST_ITEMS = 200
RESULTS, MANIFEST, FILES = "results.jsonl", "evaluation.json", "files"


class Manifest(BaseModel):
    """What is needed to go on with an evaluation."""

    created: str
    items: int
    files: list[str]
    request: PageRequest


class Evaluated(Record):
    type: str = "evaluated"
    source: str


def home() -> Path:
    return Path(os.environ.get("DECODELENS_HOME") or user_data_path("decodelens")) / "evaluations"


def folders(context: ServerContext) -> dict[str, Path]:
    """By name, the newest first. The owner's evaluations are not for a hosted page's visitors."""
    found = [] if context.hosted else sorted(home().glob(f"*/{MANIFEST}"), reverse=True)
    return {path.parent.name: path.parent for path in found}


def listing(context: ServerContext) -> list[dict[str, Any]]:
    rows = []
    for name, folder in folders(context).items():
        with suppress(InputError):
            manifest = _manifest(folder)
            rows.append(
                manifest.model_dump(include={"created", "items", "files"})
                | {"name": name, "done": _count_done(folder), "open": (folder / FILES).exists()}
            )
    return rows


def delete(context: ServerContext, name: str) -> None:
    with saving(folder := _find(context, name)):
        shutil.rmtree(folder)


def begin(context: ServerContext, asked: PageRequest, caller: Caller) -> Iterator[Record]:
    if context.hosted:
        raise InputError("A hosted page runs no evaluations; use `decodelens eval`.")
    paths = [uploads.find(name) for name in asked.files or []]
    now = datetime.now(UTC)
    models = ",".join(
        context.models_for(asked.models)
    )  # A line-up's name may not be offered later.
    manifest = Manifest(
        created=now.isoformat(timespec="seconds"),
        items=len(_questions(paths, asked.prompt.strip()).items),
        files=[path.name for path in paths],
        request=asked.model_copy(update={"id": "", "files": None, "models": models}),
    )
    folder = home() / f"{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
    try:
        with saving(folder):
            (folder / FILES).mkdir(parents=True)
            for path in paths:
                shutil.copyfile(path, folder / FILES / path.name)
        write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1).encode())
        yield from resume(context, folder.name, caller)
    finally:
        if not _count_done(folder):
            shutil.rmtree(folder, ignore_errors=True)


def resume(context: ServerContext, name: str, caller: Caller) -> Iterator[Record]:
    folder = _find(context, name)
    manifest = _manifest(folder)
    if not (folder / FILES).exists():
        raise InputError("That evaluation is complete.")
    asked = manifest.request
    files = [folder / FILES / file for file in manifest.files]
    items, ignored, notes = _questions(files, asked.prompt.strip())
    options = dict(to_request(context, asked), system=asked.system, keep_traces=True)
    study = make_study("vqa" if items[0].truth else "unlabelled", options)
    note = " ".join([*([f"Ignored columns: {', '.join(ignored)}."] if ignored else []), *notes])
    header = study.header(items, "Your files").model_copy(update={"note": note})
    with context.queue.join(caller) as stop_flag:
        try:
            yield from context.queue.wait(stop_flag)
        except Interrupted:
            return
        with open_journal(folder / RESULTS, header) as journal:
            yield from evaluate(study, items, journal, partial(locally, stop=stop_flag))
    if len(journal.results.scored) == len(items):
        shutil.rmtree(folder / FILES, ignore_errors=True)
    if journal.results.outcomes:
        yield Evaluated(source=name)
    if stop_flag.unattended:
        raise InputError(UNATTENDED)


def _find(context: ServerContext, name: str) -> Path:
    if (folder := folders(context).get(name)) is None:
        raise InputError("That evaluation is no longer there.")
    return folder


def _manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / MANIFEST} cannot be read.") from error


def _count_done(folder: Path) -> int:
    """Whole lines after the header."""
    with suppress(OSError), (folder / RESULTS).open("rb") as file:
        return max(sum(line.endswith(b"\n") for line in file) - 1, 0)
    return 0


def _questions(files: list[Path], question: str) -> Questions:
    read = read_uploads(files, question)
    if len(read.items) > MOST_ITEMS:
        raise InputError(f"The page runs up to {MOST_ITEMS} items; use `decodelens eval` for more.")
    return read
