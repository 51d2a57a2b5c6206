"""Writes a sheet as an HTML table, for the offline report of several rows."""

from collections.abc import Iterator
from html import escape
from itertools import pairwise

from .caption import caption_text
from .columns import model_line
from .legend import legend_entries
from .sheet import Cell, Column, Options, Row, Sheet, shown_frames

VERDICTS = {"right": "✓", "wrong": "✗"}


def table(sheet: Sheet, options: Options) -> str:
    """Each button's `data-run` is an index into the runs of all the rows, in order."""
    headings = "".join(map(_heading, sheet.columns))
    rows, first_run = [], 0
    for row in sheet.rows:
        pairs = zip(sheet.columns, row.cells, strict=True)
        cells = "".join(f"<td{_highlight(c)}>{_answer(row, cell)}</td>" for c, cell in pairs)
        input_html = "".join(_input(row, first_run, bool(sheet.shared_question)))
        rows.append(f'<tr><th scope="row">{input_html}</th>{cells}</tr>')
        first_run += len(row.runs)
    legend = " ".join(
        f'<span data-kinds="{kind or ""}">{escape(text)}</span>'
        for text, kind in legend_entries(sheet, options)
    )
    notes = [model_line(sheet.columns, sheet.letters), *sheet.footnotes]
    return (
        f'<section class="dl-section dl-sheet">{_paragraph(sheet.shared_question or "", "asked")}'
        '<div class="dl-scroller" tabindex="0" role="region" aria-label="Answers">'
        f'<table><thead><tr><th scope="col">Input</th>{headings}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
        f'<p class="dl-hint dl-key">{legend}</p>'
        f"{''.join(_paragraph(note) for note in [*notes, caption_text(sheet, options)])}</section>"
    )


def _heading(column: Column) -> str:
    return (
        f'<th scope="col"{_highlight(column)}>{escape(column.heading)}'
        f"{_paragraph(column.detail)}</th>"
    )


def _highlight(column: Column) -> str:
    return " data-highlighted" if column.highlighted else ""


def _input(row: Row, first_run: int, is_shared: bool) -> Iterator[str]:
    yield '<div class="dl-tiles">'
    for media in row.input.all_media:
        name = escape(media.name or media.kind)
        frames = shown_frames(media)
        yield from (f'<img src="{escape(frame.thumbnail)}" alt="{name}">' for frame in frames)
        yield "" if frames else f"[{name}]"
    yield "</div>"
    if row.question is None:
        for message in row.input.messages:
            text = " ".join(part for part in message.content if isinstance(part, str))
            yield _paragraph(f"{message.role.title()}: {text}", "asked")
    elif not is_shared:
        yield _paragraph(row.question, "asked")
    yield _paragraph(row.reference and f"Reference: {row.reference}") + _paragraph(row.remark)
    yield _paragraph(row.item_id and f"Item {row.item_id}")
    for index in range(len(row.runs)):
        label = "Inspect" if len(row.runs) == 1 else f"Inspect run {index + 1}"
        yield f'<button class="dl-button" data-run="{first_run + index}">{label}</button>'


def _answer(row: Row, cell: Cell | None) -> str:
    if cell is None:
        return _paragraph("" if row.remark else "not run")
    parts = []
    if cell.verdict:
        sign = VERDICTS[cell.verdict]
        parts.append(f'<b data-verdict="{cell.verdict}" title="{cell.verdict}">{sign}</b> ')
    changes: dict[int, list[tuple[str, int]]] = {0: [], len(cell.text): []}
    for start, end, kind in cell.spans:
        changes.setdefault(start, []).append((kind, 1))
        changes.setdefault(end, []).append((kind, -1))
    depths: dict[str, int] = {}
    for start, end in pairwise(sorted(changes)):
        for name, change in changes[start]:
            depths[name] = depths.get(name, 0) + change
        kinds, text = " ".join(k for k, depth in depths.items() if depth), cell.text[start:end]
        parts.append(f'<span data-kinds="{kinds}">{escape(text)}</span>' if kinds else escape(text))
    return f"<p>{''.join(parts)}</p>{_paragraph('; '.join(cell.remarks))}"


def _paragraph(text: str, style: str = "hint") -> str:
    return f'<p class="dl-{style}">{escape(text)}</p>' if text else ""
