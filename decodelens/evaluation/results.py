"""The results file: a header line, then one line for each item. docs/evaluation.md describes it."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import ValidationError

from decodelens.backend.loading.hub import display_name
from decodelens.errors import InputError, first_problem
from decodelens.files import check_readable, check_writable, saving, write_atomically
from decodelens.limits import limit
from decodelens.trace import Cost, Decision, Record, Run

FORMAT = 1
Kind = Literal["pope", "chair", "mme", "vqa", "unlabelled"]


class Column(Record):
    """One method, on its models and under its settings."""

    label: str
    method: str
    models: list[str]
    settings: dict[str, Any] = {}


class Header(Record):
    results_format: Literal[1] = 1
    kind: Kind
    title: str = ""
    columns: list[Column]
    settings: dict[str, Any] = {}  # All else that a resumed run must share.
    versions: dict[str, str] = {}


class Graded(Record):
    text: str
    verdict: str
    counts: dict[str, float]
    cost: Cost
    decision: Decision | None = None
    samples: int = 0
    correct_samples: int = 0


class Outcome(Record):
    id: str
    media: str
    sha256: str = ""
    question: str
    truth: list[str] = []
    subtask: str = ""
    error: str = ""
    answers: list[Graded] = []  # One for each column, unless there is an error.
    run: Run | None = None  # Kept where the methods disagree.

    @property
    def disputed(self) -> bool:
        return len({answer.verdict for answer in self.answers}) > 1


@dataclass
class Results:
    header: Header
    outcomes: list[Outcome]

    @property
    def scored(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.error]


def read_results(path: Path, megabytes: int | None = None) -> Results:
    most = megabytes or limit("results_megabytes")
    check_readable(path, most)
    with path.open("rb") as file:
        if not _starts_with(file, b"\x1f\x8b"):
            return _parse(path, _lines(file))
        with gzip.open(file) as unpacked:
            _check_unpacked(path, unpacked, most)
            return _parse(path, _lines(unpacked))


def begun_without_system(path: Path) -> bool:
    """Version 0.1.0 gave no model a system message, and its evaluations must go on without."""
    with suppress(OSError, InputError), path.open("rb") as file:
        return "system" not in _parse(path, islice(_lines(file), 1)).header.settings
    return False


def _starts_with(file: io.BufferedIOBase, *marks: bytes) -> bool:
    file.seek(0)
    head = file.read(2)
    file.seek(0)
    return head in marks


def _check_unpacked(path: Path, file: gzip.GzipFile, megabytes: int) -> None:
    try:
        while file.read(2**20):
            if file.tell() > megabytes * 10**6:
                raise InputError(f"{path.name} unpacks to more than the limit of {megabytes} MB.")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is damaged or cut off.") from error


def _lines(file: io.BufferedReader | gzip.GzipFile) -> Iterator[bytes]:
    if _starts_with(file, b"\xff\xfe", b"\xfe\xff"):
        with io.TextIOWrapper(file, "utf-16", errors="replace") as text:
            yield from map(str.encode, text)
    else:
        for line in file:
            yield from line.splitlines(keepends=True)


def _parse(path: Path, lines: Iterable[bytes]) -> Results:
    """A kill may have cut the last line short."""
    header, outcomes = None, {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip(b" \t\r\n\xef\xbb\xbf"):
                fields = json.loads(line)
                if header is None:
                    header = _header(path, fields)
                else:
                    outcome = Outcome.model_validate(fields)
                    if not outcome.error and len(outcome.answers) != len(header.columns):
                        raise InputError(f"Line {number} of {path.name} lacks some answers.")
                    outcomes[outcome.id] = outcome
        except InputError:
            raise
        except ValidationError as error:
            raise InputError(f"Line {number} of {path.name}: {first_problem(error)}.") from error
        except (ValueError, RecursionError) as error:
            if header is not None and not line.endswith((b"\n", b"\r")):
                break
            raise InputError(f"Line {number} of {path.name} is not a line of results.") from error
    if header is None:
        raise InputError(f"{path.name} is empty.")
    return Results(header, list(outcomes.values()))


def _header(path: Path, fields: Any) -> Header:
    version = fields.get("results_format") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path.name} is not a results file of `decodelens eval`.")
    if version > FORMAT:
        raise InputError(f"{path.name} has format {version}; please upgrade DecodeLens to read it.")
    return Header.model_validate(fields)


def _line(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"


class Journal:
    def __init__(self, path: Path, file: io.FileIO, results: Results) -> None:
        # Unbuffered: closing a buffered file would try a failed write again.
        self._path, self._file, self.results = path, file, results

    def add(self, outcome: Outcome) -> None:
        rest, whole = _line(outcome), self._file.tell()
        with saving(self._path):
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
                os.fsync(self._file.fileno())
            except OSError:
                self._file.truncate(whole)
                self._file.seek(whole)
                raise
        self.results.outcomes.append(outcome)


@contextmanager
def open_journal(path: Path, header: Header) -> Iterator[Journal]:
    """Start a results file, or go on with one that was made under the same settings."""
    check_writable(path)
    if path.suffix == ".gz":
        raise InputError("Results are written as plain JSON Lines; name a .jsonl file.")
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
    with saving(path):
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(f"Another evaluation is writing to {path.name}.") from error
    try:
        earlier = _read_earlier(path)
        # With no answer yet there is nothing to lose, as after a mistyped model name.
        results = (
            Results(earlier.header, earlier.scored)
            if earlier and earlier.scored
            else Results(header, [])
        )
        _check_same(path, results.header, header)
        # Written anew without a line that a kill cut short, and without failures, to retry them.
        write_atomically(path, map(_line, (results.header, *results.outcomes)))
        with saving(path):
            file = path.open("ab", buffering=0)
        with file:
            yield Journal(path, file, results)
    finally:
        lock.release()


def _read_earlier(path: Path) -> Results | None:
    if not path.exists() or not path.stat().st_size:
        return None
    try:
        with path.open("rb") as file:
            return _parse(path, _lines(file))
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error


def _check_same(path: Path, old: Header, new: Header) -> None:
    before, now = (
        {"kind": h.kind, **h.settings, "methods or settings": _without_folders(h.columns)}
        for h in (old, new)
    )
    for name, value in now.items():
        if before.get(name) != value:
            raise InputError(
                f"{path.name} was begun with other {name.replace('_', ' ')}; "
                "run it as before, or give another --out."
            )


def _without_folders(columns: list[Column]) -> list[Any]:
    """Version 0.1.0 kept a helper model's whole path in a variant's label, and where unused."""

    def short(name: str, value: Any) -> Any:
        names_a_model = name in ("embedder", "judge", "scorer") and isinstance(value, str)
        return display_name(value) if names_a_model else value

    return [
        (column.method, column.models, {k: short(k, v) for k, v in column.settings.items()})
        for column in columns
    ]
