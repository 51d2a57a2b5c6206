"""Write a run as an offline report or a figure, and results as a table or a plot."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from decodelens.bundled import import_component
from decodelens.errors import InputError
from decodelens.evaluation.reports.documents import results_among, write_report
from decodelens.files import StrPath, check_writable, write_atomically
from decodelens.trace import Result, Run


def report(
    runs_or_results: Run | StrPath | Sequence[Any], path: StrPath, *, against: str | None = None
) -> None:
    """Write a run, or the saved run at a path, to `path`. No model is needed.

    The suffix chooses: .html is an offline report, and .svg, .png or .pdf a figure.
    Results files, or what `evaluate` returns, give a table (.tex, .md, .csv) or a plot of the
    score `against` passes, tokens, seconds or coverage.
    """
    if files := results_among(runs_or_results):
        return write_report(files, Path(path), against)
    if against:
        raise InputError("Only evaluation results can be plotted against a cost.")
    run, path = _one_run(runs_or_results), Path(path)
    documents = import_component("documents")
    if (kind := path.suffix.lower()[1:]) not in documents.KINDS:
        suffixes = ", ".join(f".{each}" for each in documents.KINDS)
        raise InputError(f"The name of a report must end in one of {suffixes}.")
    check_writable(path)
    write_atomically(path, documents.render(run, kind))


def _one_run(given: object) -> Run:
    if isinstance(given, list | tuple):
        if given and all(isinstance(each, Result) for each in given):
            raise InputError("A report needs the whole run, not its `results`.")
        if len(given) != 1:
            raise InputError(f"A report holds one run for now, and {len(given)} were given.")
        (given,) = given
    if isinstance(given, Run):
        return given
    if isinstance(given, Result):
        raise InputError("A report needs a whole run, as `compare` returns it, not one answer.")
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A report is made of runs or results, not {type(given).__name__}.")
    return Run.load(Path(given))
