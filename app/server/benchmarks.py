"""The Benchmarks tab's server side: results to look at."""

import re
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import assets
from app.server import evaluations, uploads
from app.server.context import ServerContext
from components.item_list import item_counts, item_page, why_no_pictures
from components.scoreboard import scoreboard
from decodelens.errors import InputError
from decodelens.evaluation.reports.exports import as_csv
from decodelens.evaluation.reports.table import summary_csv
from decodelens.evaluation.results import Results, read_results
from decodelens.limits import limit

FIRST = "examples"  # The one set whose pictures and questions may be shown.
_reading = threading.Lock()  # Parsed results take many times their bytes.


def published() -> dict[str, Path]:
    files = {path.name.split(".")[0]: path for path in assets.RESULTS.glob("*.jsonl.gz")}
    return dict(sorted(files.items(), key=lambda pair: (pair[0] != FIRST, pair[0])))


def locate(context: ServerContext, source: str) -> Path:
    """A published file or one of the owner's evaluations by its name, or an upload by its path."""
    own = evaluations.folders(context).get(source)
    path = own / evaluations.RESULTS if own else published().get(source) or uploads.find(source)
    if not path.is_file():
        raise InputError("There are no results yet.")
    return path


def _results(context: ServerContext, source: str) -> Results:
    path = locate(context, source)
    strangers = context.hosted and source not in published()
    with _reading:
        return _read(path, path.stat().st_size, limit("run_megabytes") if strangers else None)


@lru_cache(maxsize=2)  # An upload's folder is named after its content, and an evaluation grows.
def _read(path: Path, size: int, megabytes: int | None) -> Results:
    return read_results(path, megabytes)


def overview(context: ServerContext, source: str) -> dict[str, Any]:
    results = _results(context, source)
    listed = {"items": item_counts(results), "no_pictures": why_no_pictures(results)}
    return scoreboard(results) | listed


def items(context: ServerContext, source: str, which: str, start: str) -> list[dict[str, Any]]:
    if not re.fullmatch("[0-9]{1,9}", start):
        raise InputError("Give the number of items that are already shown.")
    return item_page(_results(context, source), which, int(start))


def table(context: ServerContext, source: str, what: str) -> str:
    """As CSV: a row for each method if `what` is "scores", or else for each answer."""
    results = _results(context, source)
    return summary_csv({results.header.title: results}) if what == "scores" else as_csv(results)


def item(context: ServerContext, source: str, name: str) -> dict[str, Any]:
    for outcome in _results(context, source).outcomes:
        if outcome.id == name and outcome.run:
            return outcome.run.model_dump()
    raise InputError("The results hold no run for that item.")
