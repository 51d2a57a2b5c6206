"""What every format yields."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from decodelens.errors import InputError
from decodelens.evaluation.readers.columns import Columns, plain

# What the user should know of how the data was read: the first sentence on each topic.
Notes = dict[str, str]
TITLE_LINES = 20  # A header may stand below so many.


class Row(NamedTuple):
    place: str  # Such as "Line 2 of set.csv".
    columns: Columns
    cells: dict[str, Any]  # By header.


def below_header(
    header: Sequence[str], columns: Columns, lines: Iterable[tuple[str, Sequence[Any]]]
) -> Iterator[Row]:
    """Without blank rows, and without the header again where files were joined."""
    names = list(map(plain, header))
    for place, cells in lines:
        if all(cell is None or cell == "" for cell in cells):
            continue
        if not all(_repeats(cell, name) for cell, name in zip(cells, names, strict=False)):
            yield Row(place, columns, dict(zip(header, cells, strict=False)))


def _repeats(cell: Any, name: str) -> bool:
    return len(text := str(cell or "")) < 200 and plain(text) == name


def no_header(path: Path) -> InputError:
    return InputError(f"{path.name} needs a header row that names media and question.")
