"""The Benchmarks tab's server side: results to look at, and a small evaluation to run."""

import tempfile
import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import assets
from app.server import uploads
from app.server.callers import Caller
from app.server.context import ServerContext
from app.server.page_request import PageRequest, to_request
from components.scoreboard import scoreboard
from decodelens.errors import InputError, Interrupted
from decodelens.evaluation.journal import open_journal
from decodelens.evaluation.readers.items import Item
from decodelens.evaluation.readers.uploads import read_uploads
from decodelens.evaluation.results import Results, read_results
from decodelens.evaluation.runner import evaluate
from decodelens.evaluation.study import make_study
from decodelens.limits import limit
from decodelens.trace import Record

MOST_ITEMS = 200
FIRST = "yes-no"
_reading = threading.Lock()  # Parsed results take many times their bytes.


class Evaluated(Record):
    type: str = "evaluated"
    source: str


def published() -> dict[str, Path]:
    files = {path.name.split(".")[0]: path for path in assets.RESULTS.glob("*.jsonl.gz")}
    return dict(sorted(files.items(), key=lambda pair: (pair[0] != FIRST, pair[0])))


def _results(context: ServerContext, source: str) -> Results:
    path = published().get(source) or uploads.find(source)
    strangers = context.hosted and source not in published()
    with _reading:
        return _read(path, limit("run_megabytes") if strangers else None)


@lru_cache(maxsize=2)  # An upload's folder is named after its content.
def _read(path: Path, megabytes: int | None) -> Results:
    return read_results(path, megabytes)


def overview(context: ServerContext, source: str) -> dict[str, Any]:
    return scoreboard(_results(context, source))


def item(context: ServerContext, source: str, name: str) -> dict[str, Any]:
    for outcome in _results(context, source).outcomes:
        if outcome.id == name and outcome.run:
            return outcome.run.model_dump()
    raise InputError("The results hold no run for that item.")


def run_small_set(
    context: ServerContext, page_request: PageRequest, files: list[str], caller: Caller
) -> Iterator[Record]:
    if context.hosted:
        raise InputError("A hosted page runs no evaluations; use `decodelens eval`.")
    paths = [uploads.find(name) for name in files]
    items = _items(paths, page_request.prompt.strip())
    request = to_request(context, page_request)
    study = make_study("vqa" if items[0].truth else "unlabelled", dict(request))
    out = Path(tempfile.mkdtemp(dir=uploads.folder())) / "results.jsonl"
    with (
        context.queue.join(caller, page_request.id) as stop_flag,
        uploads.holding(out, *paths),
    ):
        try:
            yield from context.queue.wait(stop_flag)
        except Interrupted:
            return
        with open_journal(out, study.header(items, "Your files")) as journal:
            for status in evaluate(study, items, journal):
                yield status
                if stop_flag.is_set():
                    break
    if journal.results.outcomes:
        yield Evaluated(source=str(out))


def _items(files: list[Path], question: str) -> list[Item]:
    items = read_uploads(files, question).items
    if len(items) > MOST_ITEMS:
        raise InputError(f"The page runs up to {MOST_ITEMS} items; use `decodelens eval` for more.")
    return items
