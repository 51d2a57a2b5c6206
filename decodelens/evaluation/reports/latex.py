"""Sets a table in LaTeX so that it fits a two-column article without being scaled."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from decodelens.evaluation.reports.latex_text import escaped, paragraph, width, wrap
from decodelens.evaluation.reports.paper_table import (
    BLANK,
    INCONCLUSIVE,
    Cell,
    Note,
    PaperTable,
    TableColumn,
)

PREAMBLE = r"% Written by DecodeLens. It needs \usepackage{booktabs}."
# In points. The standard two-column article has 229.5 and 469, and a height of 550.
FLOAT_WIDTHS, FLOAT_HEIGHT = {"table": 229, "table*": 468}, 500
# The em of each type size in points, allowing for the wider letters of small Computer Modern.
EM = {"small": 9.26, "footnotesize": 8.5}
LINE_HEIGHT, HEADING_EMS, FEWEST_ROWS = 11, 4.5, 10
LONGEST_CELL, LONGEST_PARAGRAPH = 120, 1000  # Characters. Longer text is clipped.


class Layout(NamedTuple):
    environment: str
    size: str
    padding: int  # \tabcolsep, in points.
    text_ems: float  # The width at which the text of a cell wraps.


# In order of preference. Smaller type and wrapped cells come before a table across both columns.
LAYOUTS = [
    Layout(environment, *spacing)
    for environment in FLOAT_WIDTHS
    for spacing in (
        ("small", 5, 15),
        ("small", 3, 15),
        ("footnotesize", 3, 15),
        ("footnotesize", 3, 8),
        ("footnotesize", 3, 5),
        ("footnotesize", 2, 5),
    )
]
WIDEST_LAYOUT = Layout("table*", "footnotesize", 3, 15)


def latex(table: PaperTable, name: str) -> str:
    """Returns the table as one float, or as several if one page cannot hold it.

    Args:
        table: The content.
        name: The name of the table, from which its label `tab:NAME` is made.
    """
    label = "tab:" + (re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-").lower() or "results")
    floats: list[str] = []
    for part in _split_columns(table):
        layout = _choose_layout(part) or WIDEST_LAYOUT
        for rows in _split_rows(part, layout):
            suffix = f"-{len(floats) + 1}" if floats else ""
            caption = f"{part.caption} (Continued.)" if floats else part.caption
            floats.append(_float(replace(part, caption=caption), rows, layout, label + suffix))
    return "\n\n".join([PREAMBLE, *floats]) + "\n"


def _choose_layout(table: PaperTable) -> Layout | None:
    return next((layout for layout in LAYOUTS if _fits(table, layout)), None)


def _split_columns(table: PaperTable) -> Iterator[PaperTable]:
    """Spreads the figures over several tables if they are too wide for the page."""
    if _choose_layout(table):
        yield table
        return
    without_figures = replace(table, figures=[])
    if _table_width(without_figures, WIDEST_LAYOUT) > FLOAT_WIDTHS["table*"] / 2:
        table = replace(table, settings=_merged(table.settings))
    # A file's figures stay together unless they are too wide by themselves.
    blocks: list[list[TableColumn]] = []
    for _, group in groupby(table.figures, key=lambda column: column.file):
        columns = list(group)
        fit_together = _fits(replace(table, figures=columns), WIDEST_LAYOUT)
        blocks += [columns] if fit_together else [[column] for column in columns]
    parts = [blocks[0]]
    for block in blocks[1:]:
        if _fits(replace(table, figures=parts[-1] + block), WIDEST_LAYOUT):
            parts[-1] = parts[-1] + block
        else:
            parts.append(block)
    for figures in parts:
        files = {"", *(column.file for column in figures)}
        yield replace(table, figures=figures, notes=[n for n in table.notes if n.file in files])


def _merged(settings: list[TableColumn]) -> list[TableColumn]:
    """Lists the settings in one column, for when there is no room for a column each."""
    cells = []
    for row in zip(*(column.cells for column in settings), strict=True):
        pairs = zip(settings, row, strict=True)
        listed = [f"{column.heading}: {cell.text}" for column, cell in pairs if cell.text != BLANK]
        cells.append(Cell("; ".join(listed) or BLANK))
    return [TableColumn("Settings", cells)] if settings else []


def _split_rows(table: PaperTable, layout: Layout) -> Iterator[range]:
    """Spreads the rows over several tables if they are too tall for the page."""
    paragraphs = [table.caption, *(note.text for note in table.notes)]
    line_ems = 0.85 * FLOAT_WIDTHS[layout.environment] / EM["small"]
    paragraph_lines = sum(math.ceil(width(_clip(text)) / line_ems) for text in paragraphs)
    heading_lines = max(len(_heading_lines(column)) for column in _columns(table))
    heading_lines += max(len(lines) for _, lines in _file_headings(table, layout))
    max_lines = max(FLOAT_HEIGHT // LINE_HEIGHT - paragraph_lines - heading_lines, FEWEST_ROWS)
    start, used = 0, 0
    rows = list(zip(*(column.cells for column in _text_columns(table)), strict=True))
    for index, cells in enumerate(rows):
        height = max(len(_cell_lines(cell, layout)) for cell in cells)
        if used and used + height > max_lines:
            yield range(start, index)
            start, used = index, 0
        used += height
    yield range(start, len(rows))


def _fits(table: PaperTable, layout: Layout) -> bool:
    return _table_width(table, layout) <= FLOAT_WIDTHS[layout.environment]


def _table_width(table: PaperTable, layout: Layout) -> float:
    """Estimates the width in points. The padding on the right is left for a footnote mark."""
    gap = 2 * layout.padding / EM[layout.size]
    ems = sum(_text_width(column, layout) + gap for column in _text_columns(table))
    for columns, lines in _file_headings(table, layout):
        ems += max(_span_width(columns, layout), *map(width, lines), 0) + gap
    return ems * EM[layout.size] - layout.padding


def _text_width(column: TableColumn, layout: Layout) -> float:
    cells = (max(map(width, _cell_lines(c, layout))) + width(c.mark) for c in set(column.cells))
    return max(*cells, *map(width, _heading_lines(column)))


def _span_width(columns: Sequence[TableColumn], layout: Layout) -> float:
    """The width in ems of adjacent columns of figures, with the gaps between them."""
    ems = (len(columns) - 1) * 2 * layout.padding / EM[layout.size]
    for column in columns:
        value = max(width(cell.text) * (1.16 if cell.best else 1) for cell in column.cells)
        spread = max(width(f" ± {cell.spread}") if cell.spread else 0 for cell in column.cells)
        ems += max(value + 0.9 * spread, *map(width, _heading_lines(column)))
    return ems


def _file_headings(table: PaperTable, layout: Layout) -> list[tuple[list[TableColumn], list[str]]]:
    """Each file's columns, with the lines of the heading above them. A lone file has none."""
    headings = []
    for file, group in groupby(table.figures, key=lambda column: column.file):
        columns = list(group)
        lines = wrap(_clip(file, LONGEST_CELL), _span_width(columns, layout)) if file else []
        headings.append((columns, lines))
    return headings


def _text_columns(table: PaperTable) -> list[TableColumn]:
    return [*table.methods, *table.settings]


def _columns(table: PaperTable) -> list[TableColumn]:
    return [*_text_columns(table), *table.figures]


def _heading_lines(column: TableColumn) -> list[str]:
    text = _clip(column.heading, LONGEST_CELL)
    return [text] if text.startswith("CHAIR_") else wrap(text, HEADING_EMS)


def _cell_lines(cell: Cell, layout: Layout) -> list[str]:
    return wrap(_clip(cell.text, 3 * LONGEST_CELL), layout.text_ems)


def _clip(text: str, characters: int = LONGEST_PARAGRAPH) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def _float(table: PaperTable, rows: range, layout: Layout, label: str) -> str:
    alignments = "l" + "c" * (len(_text_columns(table)) - 1) + "r" * len(table.figures)
    headings = [
        _stacked([_subscripted(escaped(line)) for line in _heading_lines(column)], "b", alignment)
        for column, alignment in zip(_columns(table), alignments, strict=True)
    ]
    body = [
        [
            _text_cell(column.cells[row], layout, alignment)
            for column, alignment in zip(_text_columns(table), alignments, strict=False)
        ]
        + [_figure_cell(column.cells[row], column) for column in table.figures]
        for row in rows
    ]
    return "\n".join(
        [
            rf"\begin{{{layout.environment}}}[tp]",
            r"\centering",
            r"\setlength{\belowcaptionskip}{4pt}",
            rf"\caption{{{paragraph(_clip(table.caption))}}}",
            rf"\label{{{label}}}",
            rf"\{layout.size}\setlength{{\tabcolsep}}{{{layout.padding}pt}}",
            rf"\begin{{tabular}}{{@{{}}{alignments}}}",
            r"\toprule",
            *_file_heading_rows(table, layout),
            _row(headings),
            r"\midrule",
            *map(_row, body),
            r"\bottomrule",
            r"\end{tabular}",
            r"\par\smallskip",
            r"{\footnotesize\raggedright",
            *map(_note, table.notes),
            "}",
            rf"\end{{{layout.environment}}}",
        ]
    )


def _file_heading_rows(table: PaperTable, layout: Layout) -> list[str]:
    if not table.figures[0].file:
        return []
    cells, rules = [""] * len(_text_columns(table)), ""
    first = len(cells) + 1
    for columns, lines in _file_headings(table, layout):
        heading = _stacked(list(map(escaped, lines)), "b", "c")
        cells.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{heading}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + len(columns) - 1}}}"
        first += len(columns)
    return [_row(cells), rules]


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _stacked(lines: list[str], position: str, alignment: str) -> str:
    if len(lines) == 1:
        return lines[0]
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{position}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _subscripted(heading: str) -> str:
    return re.sub(r"^CHAIR\\_([is])", r"CHAIR\\textsubscript{\1}", heading)


def _text_cell(cell: Cell, layout: Layout, alignment: str) -> str:
    if re.fullmatch(r"-[\d.]+", cell.text):
        return f"$-${cell.text[1:]}"
    lines = list(map(escaped, _cell_lines(cell, layout)))
    lines[-1] += _superscript(cell.mark)
    return _stacked(lines, "t", alignment)


def _figure_cell(cell: Cell, column: TableColumn) -> str:
    """Phantoms and an overhanging mark keep the decimal points of a column in line."""
    text = rf"\textbf{{{cell.text}}}" if cell.best else escaped(cell.text)
    longest_spread = max((other.spread for other in column.cells), key=len)
    if cell.spread:
        text += rf"{{\scriptsize\,$\pm$\,{cell.spread}}}"
    if cell.mark:
        text += rf"\rlap{{{_superscript(cell.mark)}}}"
    if missing := len(longest_spread) - len(cell.spread):
        padding = "0" * missing if cell.spread else rf"\,$\pm$\,{longest_spread}"
        text += rf"\phantom{{\scriptsize {padding}}}"
    return text


def _superscript(mark: str) -> str:
    return mark and (r"$^\dagger$" if mark == INCONCLUSIVE else f"$^{{{mark}}}$")


def _note(note: Note) -> str:
    return rf"{_superscript(note.mark)}{paragraph(_clip(note.text))}\par"
