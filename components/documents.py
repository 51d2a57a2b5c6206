"""Exports runs, or items of a results file, as a figure or as an offline HTML report."""

import base64
import html
import json
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from decodelens.bundled import import_component
from decodelens.errors import InputError
from decodelens.records.run import Run

from . import STYLES, VIEWS
from .figure import webpage
from .figure.caption import latex_figure
from .figure.items import Items, sheet_of_items
from .figure.runs import sheet_of_runs
from .figure.sheet import Options, Sheet

KINDS = ("html", "svg", "png", "pdf")
MOST_ITEMS_IN_A_FIGURE, MOST_ITEMS_IN_A_REPORT = 24, 200
MOST_COLUMNS, MOST_CHARACTERS = 500, 5_000_000  # Checked before any answer is prepared.
POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; "
POLICY += "style-src 'unsafe-inline'; img-src data: blob:"


class Document(NamedTuple):
    content: bytes
    caption: str  # LaTeX. It is empty for an HTML report.
    warnings: list[str]


def export(subject: Sequence[Run] | Items, file_name: str, options: Options) -> Document:
    """Makes the file that the suffix of `file_name` asks for. The caption refers to that name."""
    kind = PurePath(file_name).suffix.lower()[1:]
    _check(subject, kind, options)
    if isinstance(subject, Items):
        ids = set(map(str, subject.ids))
        outcomes = (outcome for outcome in subject.results.outcomes if outcome.id in ids)
        texts = (answer.text for o in outcomes for answer in (*o.answers, *o.held.values()))
        _check_size(len(subject.results.header.all_columns), texts)
        sheet = sheet_of_items(subject, options)
    elif kind == "html" and len(subject) == 1 and options == Options():
        return Document(report(subject[0]).encode(), "", [])
    else:
        texts = (result.text for run in subject for result in run.results)
        _check_size(max(len(run.results) for run in subject), texts)
        sheet = sheet_of_runs(subject, options)
    if kind == "html":
        content, caption, problems = _sheet_report(sheet, options).encode(errors="replace"), "", []
    else:
        # Matplotlib is slow to import, and by now a plug-in may own the name `components`.
        content, problems = import_component("figure.drawing").draw(sheet, kind, options)
        caption = latex_figure(sheet, file_name, options)
    return Document(content, caption, list(dict.fromkeys([*sheet.warnings, *problems])))


def report(run: Run, embedded: bool = False) -> str:
    """One run in the page's own viewer, as a self-contained file. `embedded` is for a frame."""
    return _page(run.prompt, "", run.model_dump_json(), STYLES, embedded)


def _check(subject: Sequence[Run] | Items, kind: str, options: Options) -> None:
    if kind not in KINDS:
        suffixes = ", ".join(f".{suffix}" for suffix in KINDS)
        raise InputError(f"The name of a report must end in one of {suffixes}.")
    drawing_options = {
        "width": options.width is not None,
        "charts": options.charts,
        "maps": options.maps,
    }
    if kind == "html" and (used := [name for name, is_set in drawing_options.items() if is_set]):
        raise InputError(f"Only a .pdf, .svg or .png figure takes {' or '.join(used)}.")
    max_items = MOST_ITEMS_IN_A_REPORT if kind == "html" else MOST_ITEMS_IN_A_FIGURE
    if isinstance(subject, Items) and len(subject.ids) > max_items:
        raise InputError(
            f"A figure holds at most {MOST_ITEMS_IN_A_FIGURE} items and an HTML report "
            f"{MOST_ITEMS_IN_A_REPORT}, but {len(subject.ids)} were chosen."
        )


def _check_size(columns: int, answers: Iterable[str]) -> None:
    if columns > MOST_COLUMNS or sum(map(len, answers)) > MOST_CHARACTERS:
        raise InputError(
            f"This is too much text for one export, which takes {MOST_COLUMNS} columns and "
            f"{MOST_CHARACTERS:,} characters of answers. Export each run as an HTML report."
        )


def _sheet_report(sheet: Sheet, options: Options) -> str:
    runs = ",".join(run.model_dump_json() for row in sheet.rows for run in row.runs)
    title = sheet.title or sheet.rows[0].input.prompt
    return _page(title, webpage.table(sheet, options), f"[{runs}]", [*STYLES, VIEWS / "sheet.css"])


def _page(title: str, table: str, data: str, styles: Sequence[Path], embedded: bool = False) -> str:
    modules = {f"lens/{path.name}": _inline(path) for path in sorted(VIEWS.glob("*.js"))}
    data = data.replace("<", "\\u003c")  # So that no text can end its element.
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>DecodeLens: {html.escape(title[:80])}</title>
<style>{"".join(path.read_text(encoding="utf-8") for path in styles)}</style>
<body class="dl dl-report{" dl-embedded" if embedded else ""}">
<main id="report"><h1>DecodeLens report</h1>{table}</main>
<script type="application/json" id="run">{data}</script>
<script type="importmap">{json.dumps({"imports": modules})}</script>
<script type="module">import "lens/report.js";</script>
</body></html>
"""


def _inline(module: Path) -> str:
    """A data URL cannot resolve relative imports, so they go through the import map."""
    source = module.read_text(encoding="utf-8").replace('from "./', 'from "lens/')
    return "data:text/javascript;base64," + base64.b64encode(source.encode()).decode()
