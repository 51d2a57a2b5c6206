"""The waiting line for the models, and the flags that stop a visitor's run."""

import threading
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from decodelens.errors import InputError, Interrupted
from decodelens.events import Status
from decodelens.limits import limit


class StopFlag:
    """Also a file, so that a forked ZeroGPU worker sees it."""

    def __init__(self, folder: Path) -> None:
        self.path, self._set = folder / f"stop-{uuid.uuid4().hex}", False

    def set(self) -> None:
        self._set = True
        with suppress(OSError):
            self.path.touch()

    def is_set(self) -> bool:
        return self._set or self.path.exists()


class Line:
    """Gradio's own queue cannot stop a run and still deliver what it had written."""

    def __init__(self, folder: Path, at_once: int = 1) -> None:
        self.folder, self.at_once = folder, at_once
        self._tickets: dict[StopFlag, tuple[Any, ...]] = {}
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._tickets)

    @contextmanager
    def join(self, *names: str | None) -> Iterator[StopFlag]:
        """`stop` finds the ticket by any of its names: the run's, or the browser session's."""
        ticket = StopFlag(self.folder)
        with self._changed:
            if (waiting := len(self._tickets) - self.at_once) >= limit("queue"):
                raise InputError(f"The queue is full, with {waiting} waiting; try again shortly.")
            self._tickets[ticket] = names
        try:
            yield ticket
        finally:
            with self._changed:
                del self._tickets[ticket]
                self._changed.notify_all()
                ticket.path.unlink(missing_ok=True)

    def wait(self, ticket: StopFlag) -> Generator[Status, None, None]:
        told = 0
        while not ticket.is_set():
            with self._changed:
                place = list(self._tickets).index(ticket) + 1 - self.at_once
                if place <= 0:
                    return
                if place == told:
                    self._changed.wait(1)
                    continue
            told = place
            yield Status(message=f"Waiting: you are number {place} in the queue")
        raise Interrupted

    def stop(self, name: str | None) -> None:
        with self._changed:
            for ticket, names in self._tickets.items():
                if name and name in names:
                    ticket.set()
            self._changed.notify_all()

    def stop_all(self) -> None:
        """Returns once the runs have let go, since Python cannot exit in the middle of torch."""
        with self._changed:
            for ticket in self._tickets:
                ticket.set()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._tickets, timeout=10)
