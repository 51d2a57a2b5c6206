"""Suggests a LaTeX caption, which holds the details that the figure leaves out."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from decodelens.evaluation.reports.latex_text import escaped
from decodelens.model_names import short_name

from .sheet import Column, Options, Sheet, has_posteriors, has_weights, shown_frames

ONE_COLUMN = 4.5  # Inches. A wider figure spans both columns of a page.


def latex_figure(sheet: Sheet, file_name: str, options: Options) -> str:
    """A `figure` environment that includes the file, with its caption and a label."""
    environment = "figure" if options.inches <= ONE_COLUMN else "figure*"
    path = PurePath(file_name)
    stem = re.sub(r"[^A-Za-z0-9_.+-]+", "-", path.stem).strip("-") or "figure"
    # pdfLaTeX cannot include an SVG, or a file whose name has TeX's special characters.
    suffix = ".pdf" if path.suffix.lower() == ".svg" else path.suffix
    is_usable = re.fullmatch(r"[A-Za-z0-9_.+-]+( [A-Za-z0-9_.+-]+)*", path.stem)
    included = (path.stem if is_usable else stem) + suffix
    comments = [
        rf"Needs \usepackage{{graphicx}}. The figure is {options.inches:g} inches wide.",
        *([f"Save the figure as {included} first."] if included != path.name else []),
    ]
    settings = [_comment(f"{column.name}: {_all_settings(column)}") for column in sheet.columns]
    caption = escaped(caption_text(sheet, options))
    lines = textwrap.wrap(caption, 96, break_long_words=False, break_on_hyphens=False)
    return "\n".join(
        [
            *(f"% {comment}" for comment in comments),
            rf"\begin{{{environment}}}[t]",
            r"  \centering",
            rf"  \includegraphics[width=\linewidth]{{{included}}}",
            r"  \caption{" + "\n    ".join(lines) + "}",
            rf"  \label{{fig:{stem}}}",
            rf"\end{{{environment}}}",
            *(f"% {line}" for line in settings),
            "",
        ]
    )


def caption_text(sheet: Sheet, options: Options) -> str:
    return " ".join(_sentences(sheet, options))


def _sentences(sheet: Sheet, options: Options) -> Iterator[str]:
    ids = [row.item_id for row in sheet.rows if row.item_id]
    if ids:
        source = f" of “{sheet.title}”" if sheet.title else ""
        yield f"Answers to item{'s' * (len(ids) > 1)} {_listed(ids)}{source}."
    else:
        yield f"Answers to {'one input' if len(sheet.rows) == 1 else f'{len(sheet.rows)} inputs'}."
    yield from _marks(sheet, options)
    yield from _methods(sheet)
    yield from sheet.conditions
    yield from _tokens(sheet)
    clips = (media for row in sheet.rows for media in row.input.all_media)
    if any(len(media.frames) > len(shown_frames(media)) > 1 for media in clips):
        yield "The models saw more frames of a clip than are shown."
    yield from _check(sheet)


def _marks(sheet: Sheet, options: Options) -> Iterator[str]:
    if "disputed" in sheet.span_kinds:
        topics = [row.topic for row in sheet.rows if row.topic]
        on_topic = f" on {topics[0]}" if len(set(topics)) == 1 else ""
        yield f"Shaded words are where the answers disagree{on_topic}."
    if any(cell.verdict for cell in sheet.answers):
        yield "A tick or a cross compares an answer with the reference."
    if any(cell.result.marks for cell in sheet.answers):
        yield "The authors marked the underlined words."
    elif "hallucinated" in sheet.span_kinds:
        yield "Underlined words name objects that are not in the picture's annotations."
    results = [cell.result for cell in sheet.answers] if options.charts else []
    if any(map(has_weights, results)):
        yield "Stacked bars show each model's weight at each token."
    if any(map(has_posteriors, results)):
        yield "Horizontal bars show the posterior of each cluster of samples after the last round."
    if options.maps:
        yield (
            "Yellow is where the models looked for a word, most in the box. They look somewhere "
            "even if the thing is absent."
        )


def _methods(sheet: Sheet) -> Iterator[str]:
    """Describes what the headings omit: the methods of renamed columns, and changed settings."""
    columns = [column for column in sheet.columns if column.models]
    models_differ = len({tuple(column.models) for column in columns}) > 1
    for column in columns:
        changes = [change for change in column.changes if change not in column.detail.split()]
        setting = f" with {_listed(changes)}" if changes else ""
        if column.heading != column.title and not column.heading.startswith(f"{column.title} ("):
            models = f" on {_listed(map(short_name, column.models))}" if models_differ else ""
            yield f"{column.heading} is {column.title}{models}{setting}."
        elif changes:
            yield f"{column.name} runs{setting}."
    presets = dict.fromkeys(column.preset for column in columns if column.preset)
    for preset in presets:
        names = [column.name for column in columns if column.preset == preset]
        subject = "Settings" if len(presets) == 1 else f"The settings of {_listed(names)}"
        changed = any(column.changes for column in columns)
        yield f"{subject} are{' otherwise' * changed} those of the {preset} preset."


def _tokens(sheet: Sheet) -> Iterator[str]:
    counts = []
    for column in sheet.columns:
        if column.models and (cells := sheet.cells_of(column)):
            mean = sum(cell.result.cost.tokens for cell in cells) / len(cells)
            counts.append(f"{column.name} {mean:,.0f}")
    if counts:
        measure = "Tokens generated" if len(sheet.rows) == 1 else "Mean tokens generated"
        yield f"{measure}: {'; '.join(counts)}."


def _check(sheet: Sheet) -> Iterator[str]:
    if "doubted" not in sheet.span_kinds:
        return
    yield "A check doubted the dotted words: the models gave little support to their being there."
    checks = (cell.run.check for cell in sheet.answers if cell.run and cell.run.check)
    yield from dict.fromkeys(check.hint or "A doubt is a hint, not proof." for check in checks)
    for column in sheet.columns:
        notes = (cell.result.claims_note for cell in sheet.cells_of(column))
        yield from (f"{column.name}: {note}" for note in dict.fromkeys(notes) if note)


def _all_settings(column: Column) -> str:
    settings = (f"{name}={value}" for name, value in column.settings.items())
    models = f" on {', '.join(column.models)}" if column.models else ""
    return " ".join([column.method + models, *settings])


def _listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _comment(text: str) -> str:
    """One line of ASCII. TeX would read "^^M" as the end of the line, and so of the comment."""
    return ascii(text)[1:-1].replace("^^", "^ ^")
