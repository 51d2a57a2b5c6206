"""Text files, a line at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from decodelens.errors import InputError
from decodelens.evaluation.readers.formats.rows import Notes
from decodelens.files import check_readable
from decodelens.limits import limit

ANY_SIZE = 10**9  # Megabytes. A table is never held whole.
# Windows-1252 decodes nearly anything. In the languages that it is for, bytes past ASCII do not
# come in threes, make a word of their own, or put a sign inside a word.
_HIGH = rb"[\x81-\x84\x86-\x90\x98-\x9f\xa1-\xaa\xac-\xba\xbc-\xff]"
NOT_WESTERN = re.compile(
    rb"%b{3}|(?<![A-Za-z])%b{2}(?![A-Za-z])|[a-z][\xb1\xb3\xb6\xb9\xbc\xbe\xbf][a-z]"
    % (_HIGH, _HIGH)
)


def first_bytes(path: Path) -> bytes:
    check_readable(path, ANY_SIZE)
    with path.open("rb") as file:
        return file.read(64)


def read_lines(path: Path, notes: Notes) -> Iterator[str]:
    """UTF-8 or UTF-16. A line that is neither is taken for what Excel writes on Windows."""
    wide = first_bytes(path).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding, errors = ("utf-16", "strict") if wide else ("utf-8", "surrogateescape")
    with path.open(encoding=encoding, errors=errors) as file:
        try:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise _not_text(path)
                if not line.isascii() and re.search("[\udc80-\udcff]", line):
                    line = _as_windows(line, f"Line {number} of {path.name}", notes)
                yield line.removeprefix("\ufeff")  # On any line, since files get joined.
        except UnicodeError as error:
            raise _not_text(path) from error


def _not_text(path: Path) -> InputError:
    return InputError(f"{path.name} is not a text file; save it as CSV or JSON Lines in UTF-8.")


def _as_windows(line: str, place: str, notes: Notes) -> str:
    data = line.encode(errors="surrogateescape")
    text = data.decode("cp1252", errors="replace")
    if "\ufffd" in text or NOT_WESTERN.search(data):
        raise InputError(f"{place} is in an unknown encoding; save the file as UTF-8.")
    word = next(word for word in re.split(r"[ \t\n,;]", text) if not word.isascii())
    notes.setdefault(
        "encoding", f"{place} is not UTF-8, and was read as Windows-1252: {word[:40]!r}."
    )
    return text


def read_text(path: Path) -> str:
    check_readable(path, limit("megabytes"))
    return "".join(read_lines(path, {}))


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not whole, valid JSON.") from error
