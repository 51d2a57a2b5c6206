"""Places the parts of a figure: as a table if its columns fit, or else with the answers stacked."""

from collections.abc import Sequence
from dataclasses import dataclass

from .answers import NOT_RUN, TINT, answer_width, draw_answer, draw_heading, heading_width
from .columns import model_line
from .inputs import count_tiles, draw_pictures, draw_question
from .legend import legend_entries
from .maps import draw_check_maps
from .sheet import Options, Row, Sheet, Span
from .typesetting import INK, LINE, MUTED, Box, Canvas, least_width, measure, natural_width

MARGIN, GAP, PADDING = 3, 8, 3  # Points.
LEAST_QUESTION = 110  # The width that a question needs beside its picture.
LEAST_PICTURE_HEIGHT, STRIP_HEIGHT = 58, 76
ROOMY = 150  # Stacked answers go beside the picture only if they keep this width.


@dataclass
class Layout:
    """Lays out one sheet. Each drawing method returns the y at which its drawing ends."""

    canvas: Canvas
    sheet: Sheet
    options: Options

    def draw(self, width: float) -> float:
        """Draws the whole figure, and returns its height."""
        sheet, page = self.sheet, Box(MARGIN, MARGIN, width - 2 * MARGIN)
        y = page.y
        if question := sheet.shared_question:
            y = self.canvas.text(question.strip(), page, bold=len(question) <= 120) + PADDING
        self.canvas.rule(page.at(y), INK)
        for picture_width in self._picture_widths(page.width):
            if widths := self._column_widths(_beside(page, picture_width).width):
                y = self._table(page.at(y), picture_width, widths)
                break
        else:
            y = self._stack(page.at(y))
        return self._footer(page.at(y + PADDING)) + MARGIN

    def _picture_widths(self, available_width: float) -> list[float]:
        """The widths to try for the pictures, from the preferred one down to the smallest."""
        tiles = max(map(count_tiles, self.sheet.rows))
        if not tiles:
            return [0]
        preferred = min(
            max(0.38 * available_width, 60), 112 if len(self.sheet.rows) == 1 or tiles > 1 else 88
        )
        smallest = min(preferred, 84 if tiles > 1 else 60)
        return [preferred, (preferred + smallest) / 2, smallest]

    def _column_widths(self, available_width: float) -> list[float] | None:
        """Divides the width as evenly as the columns allow, or returns None if they do not fit."""
        sheet = self.sheet
        needs = [
            max(
                heading_width(column),
                least_width(NOT_RUN),
                *(answer_width(cell, self.options) for cell in sheet.cells_of(column)),
            )
            for column in sheet.columns
        ]
        if not needs or available_width < self._question_width():
            return None
        remaining = available_width - GAP * (len(needs) - 1)
        if sum(needs) > remaining:
            return None
        for count, need in zip(range(len(needs), 0, -1), sorted(needs, reverse=True), strict=True):
            if need <= remaining / count:
                return [max(need, remaining / count) for need in needs]
            remaining -= need
        return needs

    def _question_width(self) -> float:
        texts = (f"{row.question or ''} {row.reference} {row.remark}" for row in self.sheet.rows)
        return max(LEAST_QUESTION, *(least_width(text, bold=True) for text in texts))

    def _table(self, page: Box, picture_width: float, widths: Sequence[float]) -> float:
        """A row has its picture on the left, and its question above its answers."""
        canvas, sheet, body = self.canvas, self.sheet, _beside(page, picture_width)
        boxes, x = [], body.x
        for width in widths:
            boxes.append(Box(x, page.y, width))
            x += width + GAP
        y, is_single = page.y, len(sheet.rows) == 1
        if not is_single:
            y = self._headings(boxes, y + PADDING) + PADDING
            self._tint(boxes, page.y, y)
            canvas.rule(page.at(y), INK, linewidth=0.4)
        for row in sheet.rows:
            top = y + PADDING
            y = draw_question(canvas, row, body.at(top), bool(sheet.shared_question))
            tint_top = y + 1 if y > top else top - PADDING
            y += PADDING if y > top else 0
            y = self._headings(boxes, y) + 1 if is_single else y
            y = max(
                draw_answer(canvas, sheet, row, cell, box.at(y), self.options)
                for cell, box in zip(row.cells, boxes, strict=True)
            )
            answers_end = draw_check_maps(canvas, row, body.at(y), self.options.maps)
            bottom = self._pictures(row, Box(page.x, top + 1, picture_width), answers_end - top)
            end = max(answers_end, bottom + 1) + PADDING
            self._tint(boxes, tint_top, end if answers_end == y else y + 1)
            y = self._bottom_rule(row, page.at(end))
        return y

    def _headings(self, boxes: Sequence[Box], y: float) -> float:
        pairs = zip(self.sheet.columns, boxes, strict=True)
        return max(draw_heading(self.canvas, column, box.at(y)) for column, box in pairs)

    def _tint(self, boxes: Sequence[Box], top: float, bottom: float) -> None:
        for column, box in zip(self.sheet.columns, boxes, strict=True):
            if column.highlighted:
                self._shade(box.at(top), bottom)

    def _shade(self, box: Box, bottom: float) -> None:
        padded = Box(box.x - MARGIN, box.y, box.width + 2 * MARGIN)
        self.canvas.rectangle(padded, bottom - box.y, TINT, zorder=-1)

    def _stack(self, page: Box) -> float:
        """A row has its input on top, and then one answer below another."""
        canvas, sheet, y = self.canvas, self.sheet, page.y
        picture_width, is_shared = self._picture_widths(page.width)[0], bool(sheet.shared_question)
        beside_picture = _beside(page, picture_width)
        cells = sheet.answers
        min_width = max((answer_width(cell, self.options) for cell in cells), default=0)
        preferred_width = min(
            max((natural_width(cell.text) for cell in cells), default=0) + 10, ROOMY
        )
        name_width = self._name_width(page.width)
        answers_fit_beside = beside_picture.width - name_width - GAP >= max(
            min_width, preferred_width
        )
        if page.width - name_width - GAP < min_width:
            name_width = 0
        question_fits_beside = beside_picture.width >= self._question_width()
        for row in sheet.rows:
            top, tiles = y + PADDING, count_tiles(row)
            body = beside_picture if answers_fit_beside and tiles else page
            if body is beside_picture or (tiles == 1 and question_fits_beside and not is_shared):
                bottom = self._pictures(row, Box(page.x, top + 1, picture_width)) + 1
                y = draw_question(canvas, row, beside_picture.at(top), is_shared)
            else:
                bottom = self._picture_strip(row, page.at(top + 1)) + 2 if tiles else top
                y = draw_question(canvas, row, page.at(bottom), is_shared)
            y = self._stacked_answers(
                row, body.at(y if body is beside_picture else max(y, bottom)), name_width
            )
            y = draw_check_maps(canvas, row, body.at(y), self.options.maps)
            y = self._bottom_rule(row, page.at(max(y, bottom) + PADDING))
        return y

    def _name_width(self, available_width: float) -> float:
        """The width of the methods' names in front of stacked answers."""
        columns = self.sheet.columns
        natural = (max(measure(c.heading, bold=True), measure(c.detail)) for c in columns)
        return max(
            [min(max(natural, default=0), 0.25 * available_width), *map(heading_width, columns)]
        )

    def _stacked_answers(self, row: Row, box: Box, name_width: float) -> float:
        """If `name_width` is 0, each method's name goes above its answer and not beside it."""
        y = box.y
        for column, cell in zip(self.sheet.columns, row.cells, strict=True):
            if cell is None:
                continue
            top = y + 2
            y = draw_heading(self.canvas, column, Box(box.x, top, name_width or box.width))
            place = box.at(top).indented(name_width + GAP - 2) if name_width else box.at(y)
            y = max(y, draw_answer(self.canvas, self.sheet, row, cell, place, self.options)) + 1
            if column.highlighted:
                self._shade(box.at(top - 1), y + 0.5)
        return y

    def _pictures(self, row: Row, box: Box, text_height: float = 0) -> float:
        """A picture grows with the text beside it, so that short answers get a short row."""
        if not count_tiles(row):
            return box.y
        min_height = LEAST_PICTURE_HEIGHT * (1.5 if len(self.sheet.rows) == 1 else 1)
        return draw_pictures(
            self.canvas, row.input.all_media, box, max(min_height, text_height - 2)
        )

    def _picture_strip(self, row: Row, page: Box) -> float:
        """Draws the pictures on a line of their own."""
        media, per_row = row.input.all_media, min(count_tiles(row), 4)
        strip = page._replace(width=min(page.width, per_row * 2 * STRIP_HEIGHT))
        return draw_pictures(self.canvas, media, strip, STRIP_HEIGHT, per_row)

    def _bottom_rule(self, row: Row, page: Box) -> float:
        if row is self.sheet.rows[-1]:
            self.canvas.rule(page, INK)
        else:
            self.canvas.rule(page, linewidth=0.4)
        return page.y

    def _footer(self, page: Box) -> float:
        """Draws the legend, the models' names and the footnotes."""
        canvas, sheet = self.canvas, self.sheet
        entries = legend_entries(sheet, self.options)
        x, y = page.x, page.y
        for text, kind in entries:
            if x + measure(text) > page.x + page.width:
                x, y = page.x, y + LINE
            spans = [Span(0, len(text), kind)] if kind else []
            canvas.text(text, Box(x, y, page.width), MUTED, spans=spans)
            x += measure(text) + GAP
        y += LINE + 1 if entries else 0
        for line in (model_line(sheet.columns, sheet.letters), *sheet.footnotes):
            y = canvas.text(line, page.at(y), MUTED)
        return y


def _beside(page: Box, picture_width: float) -> Box:
    return page.indented(picture_width + GAP) if picture_width else page
