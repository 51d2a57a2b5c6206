"""Appends to a results file under a lock, and leaves the file valid after every item."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from decodelens.errors import InputError
from decodelens.evaluation.results import (
    Header,
    Outcome,
    Results,
    as_line,
    read_begun,
    write_results,
)
from decodelens.files import check_writable, saving


class Journal:
    def __init__(self, path: Path, results: Results) -> None:
        self.path, self.header = path, results.header
        self.outcomes = {outcome.id: outcome for outcome in results.outcomes}
        self._file: io.FileIO | None = None

    @property
    def results(self) -> Results:
        return Results(self.header, list(self.outcomes.values()))

    def rewrite(self, results: Results) -> None:
        """Call this before any `add`, since it also drops a line that a kill truncated."""
        self.close()
        write_results(self.path, results)
        self.header, self.outcomes = results.header, {o.id: o for o in results.outcomes}
        with saving(self.path):
            # Unbuffered: closing a buffered file would try a failed write again.
            self._file = self.path.open("ab", buffering=0)

    def add(self, outcome: Outcome) -> None:
        assert self._file
        unwritten, valid_size = as_line(outcome), self._file.tell()
        with saving(self.path):
            try:
                while unwritten:
                    unwritten = unwritten[self._file.write(unwritten) :]
                os.fsync(self._file.fileno())
            except OSError:
                self._file.truncate(valid_size)
                self._file.seek(valid_size)
                raise
        self.outcomes[outcome.id] = outcome

    def close(self) -> None:
        if self._file:
            self._file.close()


@contextmanager
def locked(path: Path, if_busy: str = "") -> Iterator[None]:
    """Locks the file against other writers. `if_busy` is the error if it is already locked."""
    check_writable(path)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
    with saving(path):
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(if_busy or f"Another evaluation is writing to {path.name}.") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_journal(path: Path, header: Header) -> Iterator[Journal]:
    """Starts a results file, or resumes one that has the same data and options."""
    if path.suffix == ".gz":
        raise InputError("Results are written as plain JSON Lines; name a .jsonl file.")
    with locked(path):
        earlier = read_begun(path)
        if earlier and earlier.header.judge:
            raise InputError(f"{path.name} holds a judge's scores; name the file they came from.")
        # Failed items are dropped, so that they are tried again.
        kept = [o for o in earlier.outcomes if o.held or not o.error] if earlier else []
        # A file with no answers, as after a mistyped model name, takes the new header.
        journal = Journal(path, Results(earlier.header if earlier and kept else header, kept))
        _check_same(path, journal.header, header)
        held_keys = {key for outcome in kept for key in outcome.held}
        journal.header.adding = [
            column for column in journal.header.adding if column.key in held_keys
        ]
        if journal.header.votes is None:  # Files of release 0.2 and earlier do not record it.
            journal.header.votes = header.votes
        try:
            yield journal
        finally:
            journal.close()


def _check_same(path: Path, old: Header, new: Header) -> None:
    before, now = ({"kind": header.kind, **header.settings} for header in (old, new))
    before.setdefault("precision", now.get("precision"))  # `make_study` has checked this one.
    for name, value in now.items():
        if before.get(name) != value:
            raise InputError(
                f"{path.name} was begun with other {name.replace('_', ' ')}; "
                "run it as before, or give another --out."
            )
