"""Draws a column's heading and one answer, and says how much width each needs."""

from . import charts
from .maps import draw_answer_maps
from .sheet import Cell, Column, Options, Row, Sheet, has_posteriors, has_weights
from .typesetting import INK, MUTED, RIGHT, WRONG, Box, Canvas, least_width, natural_width

ACCENT, TINT = "#3d31b0", "#f0effc"  # For the highlighted column.
VERDICTS = {"right": ("✓", RIGHT), "wrong": ("✗", WRONG)}
VERDICT_WIDTH = 9
COMFORTABLE = 80  # Points. Running text in a narrower column is hard to read.
NOT_RUN = "not run"


def draw_heading(canvas: Canvas, column: Column, box: Box) -> float:
    y = canvas.text(column.heading, box, ACCENT if column.highlighted else INK, bold=True)
    return canvas.text(column.detail, box.at(y), MUTED)


def draw_answer(
    canvas: Canvas, sheet: Sheet, row: Row, cell: Cell | None, box: Box, options: Options
) -> float:
    if cell is None:
        return canvas.text("" if row.remark else NOT_RUN, box, MUTED)
    text_box = box
    if cell.verdict:
        sign, colour = VERDICTS[cell.verdict]
        canvas.label(sign, box.x, box.y, colour)
        text_box = box.indented(VERDICT_WIDTH)
    y = canvas.text(cell.text, text_box, spans=cell.spans)
    y = canvas.text(_remarks(cell), text_box.at(y), MUTED)
    if options.charts:
        y = charts.draw_chart(canvas, cell, sheet.letters, box.at(y))
    return draw_answer_maps(canvas, row, cell, box.at(y), options.maps)


def heading_width(column: Column) -> float:
    """The minimum width at which no word of the heading is split."""
    return max(least_width(column.heading, bold=True), least_width(column.detail))


def answer_width(cell: Cell, options: Options) -> float:
    """The minimum width at which the answer is easy to read."""
    text = f"{cell.text}\n{_remarks(cell)}"
    width = max(least_width(text), min(natural_width(text), COMFORTABLE))
    width += VERDICT_WIDTH if cell.verdict else 0
    has_chart = options.charts and (has_weights(cell.result) or has_posteriors(cell.result))
    return max(width, charts.LEAST_WIDTH if has_chart else 0, 50 if options.maps else 0)


def _remarks(cell: Cell) -> str:
    return f"({'; '.join(cell.remarks)})" if cell.remarks else ""
