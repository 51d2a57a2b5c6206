"""CSV and TSV as people really save them."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from decodelens.errors import InputError
from decodelens.evaluation.readers.columns import is_header, match_columns
from decodelens.evaluation.readers.formats.rows import (
    TITLE_LINES,
    Notes,
    Row,
    below_header,
    no_header,
)
from decodelens.evaluation.readers.formats.text import read_lines

LONGEST_CELL = 2**27  # Pictures in base64 are far past the csv module's own limit.


def read_rows(path: Path, notes: Notes) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines = read_lines(path, notes)
    if not (found := find_header(lines)):
        raise no_header(path)
    number, separator, header = found
    body = _body(path, lines, number, separator, len(header))
    return below_header(header, match_columns(path.name, tuple(header)), body)


def find_header(lines: Iterator[str]) -> tuple[int, str, list[str]] | None:
    """The first line that names the required columns, under whichever separator."""
    for number, line in enumerate(islice(lines, TITLE_LINES), 1):
        for separator in ",;\t|":
            if is_header(header := _header(line, separator)):
                return number, separator, header
    return None


def _header(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return []


def _body(
    path: Path, lines: Iterator[str], above: int, separator: str, width: int
) -> Iterator[tuple[str, list[str]]]:
    record: list[str] = []

    def kept() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line.rstrip(" \n") + "\n"

    reader = csv.reader(kept(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        record.clear()
        place = f"Line {above + reader.line_num + 1} of {path.name}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if separator != "\t" or len(record) != 1:
                raise InputError(f"{place} has a stray quotation mark.") from error
            # Plain TSV has no quoting, so a cell may well begin with a quoted word.
            cells = record[0].split("\t")
        if cells is None:
            return
        cells = [cell.strip() for cell in cells]
        if any(cells[width:]):
            raise InputError(f"{place} has more cells than the header; quote any {separator!r}.")
        yield place, cells
