"""The page's jobs. Each keeps a log of its events, which a browser can read from any line.

A job's id is a secret that its browser generated. Reading the owner's job also needs the token.
"""

import asyncio
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from app.server.run_queue import RunQueue
from decodelens.errors import InputError, explain
from decodelens.limits import limit
from decodelens.records.events import Done, Started
from decodelens.records.run import Record

BATCH_SECONDS = 0.2
POLL_SECONDS = 2  # The longest that a poll waits for new events.
BATCH_CHARACTERS = 500_000  # Small enough that a slow connection does not time out.
KEPT_SECONDS = 3600
ID_LENGTHS = range(16, 65)
log = logging.getLogger("decodelens")


@dataclass
class _Log:
    private: bool
    lines: list[str] = field(default_factory=list)
    characters: int = 1000  # An empty log also takes some memory.
    ended: float | None = None

    def add(self, line: str) -> None:
        self.lines.append(line)
        self.characters += len(line)

    def batch(self, after: int) -> list[str]:
        lines, characters_left = [], BATCH_CHARACTERS
        for line in self.lines[after:]:
            lines.append(line)
            if (characters_left := characters_left - len(line)) < 0:
                break
        return lines


class PageJobs:
    def __init__(self, queue: RunQueue) -> None:
        self._queue = queue
        self._logs: dict[str, _Log] = {}
        self._lock = threading.Lock()

    def start(self, job_id: str, events: Callable[[], Iterator[Record]], private: bool) -> None:
        """Is idempotent, so a browser may repeat a call that may have been lost."""
        if len(job_id) not in ID_LENGTHS:
            raise InputError("A job needs a random id of 16 to 64 characters.")
        with self._lock:
            if job_id in self._logs:
                return
            self._logs[job_id] = job_log = _Log(private)
        # ZeroGPU reads the copied context to find whose quota to spend.
        threading.Thread(
            target=copy_context().run, args=[_work, events, job_log], daemon=True
        ).start()
        self.sweep()

    async def read(self, job_id: str, after: int, owner: bool) -> list[str] | None:
        """Returns the next lines as soon as there are any. None if there is no such job."""
        lines, deadline = None, time.monotonic() + POLL_SECONDS
        with self._queue.listening(job_id):
            while not lines and time.monotonic() < deadline:
                await asyncio.sleep(BATCH_SECONDS)
                job_log = self._logs.get(job_id)
                lines = job_log.batch(after) if job_log and (owner or not job_log.private) else None
        return lines

    def sweep(self) -> None:
        """Forgets the jobs that ended an hour ago, and the oldest others beyond the size limit."""
        remaining_size = limit("run_megabytes") * 10**6
        with self._lock:
            ended = [(job.ended, name) for name, job in self._logs.items() if job.ended]
            for end_time, name in sorted(ended, reverse=True):
                age = time.monotonic() - end_time
                remaining_size -= self._logs[name].characters
                if age > KEPT_SECONDS or (remaining_size < 0 and age > limit("reconnect_seconds")):
                    del self._logs[name]


def _work(events: Callable[[], Iterator[Record]], job_log: _Log) -> None:
    started = False
    try:
        for event in events():
            if isinstance(event, Done) and started:  # Earlier events have built the run.
                job_log.add(_line(type="done", seconds=event.run.seconds))
            else:
                job_log.add(event.model_dump_json())
            started = started or isinstance(event, Started)
    except Exception as error:
        if not isinstance(error, InputError):
            log.exception("A run failed")
        job_log.add(_line(type="refused", message=explain(error)))
    finally:
        job_log.add(_line(type="closed"))
        job_log.ended = time.monotonic()


def _line(**fields: Any) -> str:
    return json.dumps(fields)
