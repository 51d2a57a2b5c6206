"""CSV, TSV, JSON and JSON Lines files as people really save them."""

import codecs
import csv
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from decodelens.errors import InputError
from decodelens.files import check_readable
from decodelens.limits import limit

Row = dict[str, Any]
# Each column's name here, and the headers that mean it.
Columns = Mapping[str, tuple[str, ...]]
TITLE_LINES = 20


def read_text(path: Path) -> str:
    check_readable(path, limit("megabytes"))
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    else:
        encodings = ["utf-8-sig", "cp1252"]  # The second is what Excel writes on Windows.
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path.name} is not a text file; save it as CSV or JSON Lines in UTF-8.")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not whole, valid JSON.") from error


def read_rows(path: Path, columns: Columns, required: tuple[str, ...]) -> list[tuple[str, Row]]:
    """Each row with its place in the file, under our names."""
    text = read_text(path)
    if re.match(r"\s*(\[\s*)?\{", text) or path.suffix.lower() in (".json", ".jsonl"):
        rows = _json_rows(path, text, columns)
    else:
        rows = _table_rows(path, text, columns, required)
    if not rows:
        raise InputError(f"{path.name} holds no questions.")
    for place, row in rows:
        for name in required:
            if not isinstance(row.get(name), str) or not row[name].strip():
                raise InputError(f"{place} has no {name}.")
    return rows


def _json_rows(path: Path, text: str, columns: Columns) -> list[tuple[str, Row]]:
    decoder, objects, gap = json.JSONDecoder(), [], re.compile(r"\s*")
    at, line = 0, 1
    while (blank := gap.match(text, at)) and blank.end() < len(text):
        line += blank[0].count("\n")
        try:
            value, at = decoder.raw_decode(text, blank.end())
        except (ValueError, RecursionError) as error:
            where = getattr(error, "lineno", line)
            raise InputError(f"Line {where} of {path.name} is not valid JSON.") from error
        if isinstance(value, list):
            objects += [(f"Entry {n} of {path.name}", each) for n, each in enumerate(value, 1)]
        else:
            objects.append((f"Line {line} of {path.name}", value))
        line += text.count("\n", blank.end(), at)
    rows = []
    for place, value in objects:
        if not isinstance(value, dict):
            raise InputError(f"{place} is not a JSON object.")
        cells = list(value.values())
        rows.append((place, {k: cells[i] for k, i in _match(path, [*value], columns).items()}))
    return rows


def _table_rows(
    path: Path, text: str, columns: Columns, required: tuple[str, ...]
) -> list[tuple[str, Row]]:
    """The header is the first line that names the required columns, under whichever separator."""
    lines = text.split("\n")
    for start in range(min(TITLE_LINES, len(lines))):
        for separator in ",;\t|":
            try:
                header = next(
                    csv.reader([lines[start]], delimiter=separator, skipinitialspace=True), []
                )
            except csv.Error:
                continue
            places = _match(path, header, columns)
            if places.keys() >= set(required):
                return _body(path, lines, start, separator, places, header)
    raise InputError(f"{path.name} needs a header row that names {' and '.join(required)}.")


def _body(
    path: Path,
    lines: list[str],
    start: int,
    separator: str,
    places: dict[str, int],
    header: list[str],
) -> list[tuple[str, Row]]:
    body = io.StringIO("\n".join(line.rstrip(" ") for line in lines[start + 1 :]))
    # Plain TSV has no quoting, so a cell may well begin with a quoted word.
    bare = separator == "\t" and re.search(r'(?m)(^|\t)"[^"\t\n]*"[^"\t\n]', body.getvalue())
    quoting: Any = csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL
    reader = csv.reader(
        body, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    rows = []
    try:
        for cells in reader:
            place = f"Line {start + 1 + reader.line_num} of {path.name}"
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{place} has more cells than the header; quote any {separator!r}."
                )
            row = {name: cells[i].strip() for name, i in places.items() if i < len(cells)}
            repeated = list(map(_plain, cells)) == list(map(_plain, header))
            if any(cell.strip() for cell in cells) and not repeated:
                rows.append((place, row))
    except csv.Error as error:
        line = start + 1 + reader.line_num
        raise InputError(
            f"{path.name} has a stray quotation mark at or before line {line}."
        ) from error
    return rows


def _match(path: Path, header: list[str], columns: Columns) -> dict[str, int]:
    places = {}
    for name, spellings in columns.items():
        found = [i for i, cell in enumerate(header) if _plain(cell) in spellings]
        if len(found) > 1:
            both = " and ".join(repr(header[i]) for i in found)
            raise InputError(f"In {path.name}, {both} could each be the {name}; keep one.")
        if found:
            places[name] = found[0]
    return places


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()
