"""Prepares answers for print: their text, marks and the remarks that change their meaning."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from decodelens.answers.reasoning import answer_spans
from decodelens.records.run import Result, Run

from .sheet import CUT_OFF, Cell, Sheet, Span

UNFINISHED = {
    None: "unfinished",
    "cancelled": "stopped before its end",
    "deadline": "stopped at the time limit",
    "error": "failed",
}
# These methods' remarks are about token probabilities and sampler settings, which no figure shows.
PLAIN_METHODS = ("greedy", "sample")


def make_cell(result: Result, run: Run | None, spans: Sequence[Span] = ()) -> Cell:
    """`spans` are offsets into `result.text`. The result's marks and doubts are added to them."""
    spans = [
        *spans,
        *(Span(mark.start, mark.end, mark.label) for mark in result.marks),
        *(Span(claim.start, claim.end, "doubted") for claim in result.claims if claim.doubted),
    ]
    parts = answer_spans(result.text)
    offsets = _printed_offsets(result.text, parts)
    text = "".join(result.text[offset] for offset in offsets)
    shifted_spans = (
        Span(bisect_left(offsets, start), bisect_left(offsets, end), k) for start, end, k in spans
    )

    remarks = []
    if sum(end - start for start, end in parts) < len(result.text):
        stopped_early = not text and result.finish != "eos"
        remarks.append("cut off while reasoning" if stopped_early else "reasoning not shown")
    if result.finish == "length" and text:
        text += f"\N{NO-BREAK SPACE}{CUT_OFF}"
    if result.finish in UNFINISHED:
        remarks.append(UNFINISHED[result.finish])
    if not text and not remarks:
        remarks.append("empty answer")
    return Cell(
        result, run, text, [span for span in shifted_spans if span.start < span.end], remarks
    )


def add_remarks(sheet: Sheet) -> None:
    """A remark that a whole column shares becomes a footnote. Others stay with their answers."""
    headings_by_remark: dict[str, list[str]] = {}
    for column in sheet.columns:
        cells = [cell for cell in sheet.cells_of(column) if cell.run]
        remarks = [_method_remark(cell.result) for cell in cells]
        if len(set(remarks)) > 1:
            for cell, remark in zip(cells, remarks, strict=True):
                cell.remarks += [remark] if remark else []
        elif any(remarks):
            headings_by_remark.setdefault(remarks[0], []).append(column.heading)
    sheet.footnotes += [
        f"{', '.join(dict.fromkeys(headings))}: {remark}"
        for remark, headings in headings_by_remark.items()
    ]


def _method_remark(result: Result) -> str:
    if result.method in PLAIN_METHODS:
        return ""
    return re.sub(r"It makes up to [\d,]+ requests\.", "", result.remark).strip()


def _printed_offsets(text: str, parts: Sequence[tuple[int, int]]) -> list[int]:
    """The offsets of the characters in `parts`, without empty lines and outer white space."""
    offsets: list[int] = []
    for start, end in parts:
        for offset in range(start, end):
            is_first = not offsets and text[offset].isspace()
            if not is_first and not (text[offset] == "\n" and text[offsets[-1]] == "\n"):
                offsets.append(offset)
    while offsets and text[offsets[-1]].isspace():
        offsets.pop()
    return offsets
