"""The content of the table for a paper. latex.py sets it in type."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from decodelens.evaluation.reports.formatting import (
    answer_count,
    item_count,
    unlabelled_note,
)
from decodelens.evaluation.reports.method_rows import (
    MethodRow,
    differing_commits,
    differing_settings,
    has_earlier_rules,
    method_rows,
)
from decodelens.evaluation.reports.metric_choice import counts_and_costs
from decodelens.evaluation.reports.summary import (
    FEWEST_DIFFERING,
    FEWEST_IMAGES,
    MethodSummary,
    Summary,
)
from decodelens.evaluation.results import Column, Header
from decodelens.model_names import short_name

BLANK, INCONCLUSIVE = "\N{EN DASH}", "\N{DAGGER}"
GREEK = {"alpha": "\N{GREEK SMALL LETTER ALPHA}", "beta": "β", "delta": "δ"}
NEITHER_IS_BETTER = ("said yes", "words")
COST_NAMES = {
    "passes": "forward passes",
    "tokens": "generated tokens",
    "seconds": "seconds",
    "samples": "samples",
}


class Cell(NamedTuple):
    text: str
    spread: str = ""  # The standard deviation over seeds.
    best: bool = False
    mark: str = ""  # A footnote mark.


@dataclass
class TableColumn:
    heading: str
    cells: list[Cell]
    file: str = ""  # The results that the figures come from, if the table has several.


class Note(NamedTuple):
    text: str
    mark: str = ""
    file: str = ""  # The results that it is about, if the table has several.


@dataclass
class PaperTable:
    caption: str
    methods: list[TableColumn]  # The methods' names, and their models if there are several.
    settings: list[TableColumn]
    figures: list[TableColumn]
    notes: list[Note]


def paper_table(
    headers: Mapping[str, Header],
    summaries: Mapping[str, Summary],
    metrics: Mapping[str, Sequence[str]],
) -> PaperTable:
    """Builds a table with a row for each method. Each argument is keyed by the files' names."""
    rows = _grouped_by_method(method_rows(summaries))
    columns = [row.column for row in rows]
    letters = _model_letters(columns)
    methods, notes = _method_column(columns)
    method_columns = [methods]
    if len(letters) > 1:
        models = [Cell("+".join(letters[model] for model in column.models)) for column in columns]
        method_columns.append(TableColumn("Model", models))
    notes.insert(0, Note(_models_sentence(letters)))

    figures, several_files = [], len(summaries) > 1
    for file, summary in summaries.items():
        group = file if several_files else ""
        lines = [row.lines.get(file) for row in rows]
        file_figures = [_figure_column(name, summary, lines, group) for name in metrics[file]]
        figures += file_figures
        sentences = list(_remarks(headers[file], summary))
        if several_files:
            sentences.insert(0, f"{file}: {_data_sentence(headers[file], summary)}")
        baseline = _reference_name(summary.lines[summary.reference].column, letters)
        if several_files and _has_marks(file_figures):
            sentences.append(f"The baseline is {baseline}.")
        if sentences:
            notes.append(Note(" ".join(sentences), file=group))
    if _has_marks(figures):
        baseline = "the baseline" if several_files else baseline
        reason = _why_inconclusive(list(summaries.values()))
        notes.append(
            Note(f"The difference from {baseline} is inconclusive: {reason}.", INCONCLUSIVE)
        )

    (first, *_), shown = summaries, {name for names in metrics.values() for name in names}
    subject = "Results." if several_files else _data_sentence(headers[first], summaries[first])
    caption = " ".join([subject, *_legend(figures, shown, rows)])
    return PaperTable(caption, method_columns, _setting_columns(columns), figures, notes)


def _grouped_by_method(rows: list[MethodRow]) -> list[MethodRow]:
    """Puts each method's variants next to each other."""
    order = list(dict.fromkeys(row.column.method for row in rows))
    return sorted(rows, key=lambda row: order.index(row.column.method))


def _read_label(column: Column) -> tuple[str, dict[str, str]]:
    """Splits a label such as "ated alpha=0" into the method's title and the named settings.

    A label of any other form is the title as it stands.
    """
    label = column.label
    for model in column.models[:1]:
        label = label.removesuffix(f" {short_name(model)}")
    try:
        method, *pairs = shlex.split(label)
        settings = dict(pair.split("=", 1) for pair in pairs)
    except ValueError:
        return column.label, {}
    if method != column.method:
        return column.label, {}
    settings.pop("models", None)  # The models have a column of their own.
    # The registry imports torch, which a figure or an HTML report must not wait for.
    from decodelens.methods.common.registry import METHODS

    return METHODS[method].title if method in METHODS else method, settings


def _namesakes(columns: list[Column]) -> list[list[Column]]:
    """For each column, all those with its label and models. Only other details tell them apart."""
    groups = defaultdict(list)
    for column in columns:
        groups[column.label, *column.models].append(column)
    return [groups[column.label, *column.models] for column in columns]


def _method_column(columns: list[Column]) -> tuple[TableColumn, list[Note]]:
    """The methods' titles, with a numbered note on each row that is not the usual method."""
    marks: dict[str, str] = {}
    cells = []
    for column, namesakes in zip(columns, _namesakes(columns), strict=True):
        remarks = []
        if column.variant:
            remarks.append(f"A reduced form on a served model: {column.variant}.")
        if column.superseded:
            remarks.append(f"Superseded: {column.superseded}.")
        elif has_earlier_rules(column, namesakes):
            remarks.append("Decoded under earlier rules.")
        elif commits := differing_commits(column, namesakes):
            remarks.append(f"Model revision {', '.join(commits)}.")
        numbers = [marks.setdefault(remark, str(len(marks) + 1)) for remark in remarks]
        cells.append(Cell(_read_label(column)[0], mark=",".join(numbers)))
    return TableColumn("Method", cells), [Note(text, mark) for text, mark in marks.items()]


def _setting_columns(columns: list[Column]) -> list[TableColumn]:
    """A column for each setting that a label names, or that tells two rows of one label apart."""
    named = [_read_label(column)[1] for column in columns]
    varied: list[str] = []
    for column, settings, namesakes in zip(columns, named, _namesakes(columns), strict=True):
        comparable = [other for other in namesakes if other.versions == column.versions]
        varied += [*settings, *differing_settings(column, comparable)]

    def cell(name: str, column: Column, settings: dict[str, str]) -> Cell:
        # A preset is not one of the settings, so only the label records it.
        value = column.settings.get(name, settings.get(name))
        return Cell(BLANK if value is None else _setting_text(value))

    return [
        TableColumn(
            GREEK.get(name, _capitalised(name.replace("_", " "))),
            [cell(name, *pair) for pair in zip(columns, named, strict=True)],
        )
        for name in dict.fromkeys(varied)
    ]


def _setting_text(value: object) -> str:
    if isinstance(value, str):
        return value or "(empty)"
    return json.dumps(value, ensure_ascii=False).removesuffix(".0")


def _model_letters(columns: list[Column]) -> dict[str, str]:
    models = dict.fromkeys(model for column in columns for model in column.models)
    return {
        model: ascii_uppercase[index] if index < len(ascii_uppercase) else f"M{index + 1}"
        for index, model in enumerate(models)
    }


def _models_sentence(letters: dict[str, str]) -> str:
    short_names = [short_name(model) for model in letters]
    names = short_names if len(set(short_names)) == len(letters) else list(letters)
    if len(names) == 1:
        return f"The model is {names[0]}."
    pairs = zip(letters.values(), names, strict=True)
    return f"Models: {'; '.join(f'{letter} is {name}' for letter, name in pairs)}."


def _reference_name(column: Column, letters: dict[str, str]) -> str:
    models = "+".join(letters[model] for model in column.models)
    return _read_label(column)[0] + (f" on model {models}" if len(letters) > 1 else "")


def _figure_column(
    name: str, summary: Summary, lines: list[MethodSummary | None], file: str
) -> TableColumn:
    if name not in summary.lines[0].metrics:
        values = [counts_and_costs(line)[name] if line else None for line in lines]
        cells = [Cell(BLANK if value is None else _cost_text(name, value)) for value in values]
        return TableColumn(_capitalised(name), cells, file)

    sign = _better_sign(name, summary)
    # Scores are compared as they are printed, so that equal figures are all in bold.
    best = max(sign * round(line.metrics[name].value, 1) for line in summary.lines)
    ranked = bool(sign) and len(summary.lines) > 1

    def cell(line: MethodSummary) -> Cell:
        value, is_reference = line.metrics[name].value, line is summary.lines[summary.reference]
        inconclusive = ranked and not is_reference and name not in line.conclusive
        return Cell(
            f"{value:.1f}",
            spread=f"{line.spread[name]:.1f}" if line.spread else "",
            best=ranked and sign * round(value, 1) == best,
            mark=INCONCLUSIVE if inconclusive else "",
        )

    suffix = {1: "↑", -1: "↓", 0: " (%)" if name in ("changed", "said yes") else ""}[sign]
    cells = [cell(line) if line else Cell(BLANK) for line in lines]
    return TableColumn(_capitalised(name) + suffix, cells, file)


def _better_sign(metric: str, summary: Summary) -> int:
    """1 if higher is better, -1 if lower is better, and 0 if neither is."""
    if not summary.labelled or metric in NEITHER_IS_BETTER:
        return 0
    is_error_rate = metric.startswith("CHAIR") or metric == "unparsed"
    return -1 if is_error_rate or (metric == summary.main and summary.lower_is_better) else 1


def _cost_text(name: str, value: float) -> str:
    return (
        answer_count(value) if name == "unclear" else f"{value:.{2 if name == 'seconds' else 1}f}"
    )


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _data_sentence(header: Header, summary: Summary) -> str:
    return f"{header.title.rstrip('.') or 'Results'} ({item_count(summary)})."


def _legend(figures: list[TableColumn], metrics: set[str], rows: list[MethodRow]) -> Iterator[str]:
    cells = [cell for column in figures for cell in column.cells]
    if any(cell.spread for cell in cells):
        seeds = [len(line.places) for row in rows for line in row.lines.values() if line.spread]
        yield f"Scores with ± are the mean and standard deviation over {_range(seeds)} seeds."
    if any(cell.best for cell in cells):
        yield "The best score is in bold."
    if costs := [words for name, words in COST_NAMES.items() if name in metrics]:
        yield f"Cost is the mean number of {' and of '.join(costs)} per item."


def _remarks(header: Header, summary: Summary) -> Iterator[str]:
    """The remarks that change what a file's figures mean."""
    if summary.unfinished:
        yield summary.unfinished
    if summary.failed:
        yield f"Items that failed and are left out for all methods: {summary.failed}."
    if not summary.labelled:
        yield unlabelled_note(summary)
    if any(unclear := [line.unclear or 0 for line in summary.lines]):
        yield f"Unclear answers count as wrong ({_range(unclear)} per row)."
    if any(marked := [line.marked for line in summary.lines]):
        yield f"Some answers were marked by hand ({_range(marked)} per row)."
    yield from (note.replace("`", "") for note in summary.notes)
    if header.earlier:
        names = ", ".join(column.name for column in header.earlier)
        yield f"These superseded rows cover fewer items and are left out: {names}."
    if note := getattr(header, "note", ""):
        yield str(note)


def _has_marks(figures: list[TableColumn]) -> bool:
    return any(cell.mark for column in figures for cell in column.cells)


def _why_inconclusive(summaries: list[Summary]) -> str:
    too_few = f"there are under {FEWEST_IMAGES} images"
    if all(summary.too_few for summary in summaries):
        return too_few
    reasons = ["its 95% paired bootstrap interval includes zero"]
    reasons += [too_few] if any(summary.too_few for summary in summaries) else []
    return f"{', '.join(reasons)}, or the two differ on under {FEWEST_DIFFERING} images"


def _range(numbers: Sequence[float]) -> str:
    low, high = answer_count(min(numbers)), answer_count(max(numbers))
    return low if low == high else f"{low} to {high}"
