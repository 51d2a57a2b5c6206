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


class RunQueue:
    """Gradio's own queue cannot stop a run and still deliver what it had written."""

    def __init__(self, folder: Path, at_once: int = 1) -> None:
        self.folder, self.at_once = folder, at_once
        self._runs: dict[StopFlag, tuple[Any, ...]] = {}
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._runs)

    @contextmanager
    def join(self, *names: str | None) -> Iterator[StopFlag]:
        """`stop` finds the ticket by any of its names: the run's, or the browser session's."""
        stop_flag = StopFlag(self.folder)
        with self._changed:
            if (waiting := len(self._runs) - self.at_once) >= limit("queue"):
                raise InputError(f"The queue is full, with {waiting} waiting; try again shortly.")
            self._runs[stop_flag] = names
        try:
            yield stop_flag
        finally:
            with self._changed:
                del self._runs[stop_flag]
                self._changed.notify_all()
                stop_flag.path.unlink(missing_ok=True)

    def wait(self, stop_flag: StopFlag) -> Generator[Status, None, None]:
        told = 0
        while not stop_flag.is_set():
            with self._changed:
                place = list(self._runs).index(stop_flag) + 1 - self.at_once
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
            for stop_flag, names in self._runs.items():
                if name and name in names:
                    stop_flag.set()
            self._changed.notify_all()

    def stop_all(self) -> None:
        """Returns once the runs have let go, since Python cannot exit in the middle of torch."""
        with self._changed:
            for stop_flag in self._runs:
                stop_flag.set()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._runs, timeout=10)
