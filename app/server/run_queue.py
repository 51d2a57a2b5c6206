"""The waiting line for the models, and the flags that stop a visitor's run."""

import threading
import time
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from app.server.callers import Caller
from app.server.errors import Busy
from decodelens.errors import Interrupted
from decodelens.events import Status
from decodelens.limits import limit

WATCH_SECONDS = 0.5
UNATTENDED = "The run was stopped, since nobody was waiting for its result."


class StopFlag:
    """Also a file, so that a forked ZeroGPU worker sees it."""

    def __init__(self, folder: Path) -> None:
        self.path, self._set = folder / f"stop-{uuid.uuid4().hex}", False
        self.unattended = False

    def set(self) -> None:
        self._set = True
        with suppress(OSError):
            self.path.touch()

    def is_set(self) -> bool:
        return self._set or self.path.exists()


@dataclass
class _Entry:
    client: str | None
    names: set[str]
    collected: bool  # Whether its client has ever listened.
    grace: int  # The seconds that it gets to connect again.
    attended: float = field(default_factory=time.monotonic)  # When it last did.


class RunQueue:
    """Gradio's own queue cannot stop a run and still deliver what it had written."""

    def __init__(self, folder: Path, at_once: int = 1) -> None:
        self.folder, self.at_once = folder, at_once
        self._runs: dict[StopFlag, _Entry] = {}
        self._listeners: list[str] = []
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._runs)

    @contextmanager
    def join(self, caller: Caller, connected: bool = False) -> Iterator[StopFlag]:
        """`stop` finds the run by any of its caller's names."""
        stop_flag = StopFlag(self.folder)
        grace = limit("reconnect_seconds" if caller.reconnects else "unattended_seconds")
        collected = connected or caller.reconnects
        with self._changed:
            if (waiting := len(self._runs) - self.at_once) >= limit("queue"):
                raise Busy(f"The queue is full, with {waiting} waiting; try again shortly.")
            own = sum(entry.client == caller.client for entry in self._runs.values())
            # However short the queue is, one client leaves a place in it.
            if caller.client and own >= min(limit("runs_per_client"), limit("queue")):
                raise Busy(f"You already have {own} in the queue; wait for one of them to end.")
            self._runs[stop_flag] = _Entry(caller.client, set(caller.names), collected, grace)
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
            for stop_flag, entry in self._runs.items():
                if name and name in entry.names:
                    stop_flag.set()
            self._changed.notify_all()

    @contextmanager
    def listening(self, name: str) -> Iterator[None]:
        """Held while a client's connection waits for the results of this session or call."""
        self._listeners.append(name)
        try:
            yield
        finally:
            self._listeners.remove(name)
            # A short poll may fall between two rounds of the watcher.
            for entry in list(self._runs.values()):
                if name in entry.names:
                    entry.attended = time.monotonic()

    def keep_stopping_unattended(self) -> None:
        """A run ends once its client has been gone for its grace time.

        A script may post its calls and collect them much later, so one that has yet to be
        collected runs on. Among strangers, it gives way to a listening client behind it.
        """
        while True:
            time.sleep(WATCH_SECONDS)
            with self._changed:
                listeners, now = set(self._listeners), time.monotonic()
                awaited = False
                for place, (stop_flag, entry) in reversed(list(enumerate(self._runs.items()))):
                    if entry.names & listeners:
                        entry.attended, entry.collected = now, True
                        awaited = awaited or place >= self.at_once
                    elif now - entry.attended > entry.grace and (
                        entry.collected or (awaited and entry.client)
                    ):
                        stop_flag.unattended = True
                        stop_flag.set()
                        self._changed.notify_all()

    def stop_all(self) -> None:
        """Returns once the runs have let go, since Python cannot exit in the middle of torch."""
        with self._changed:
            for stop_flag in self._runs:
                stop_flag.set()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._runs, timeout=10)
