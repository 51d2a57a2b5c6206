"""Whose turn it is."""

import math
import time
from collections.abc import Iterator

from decodelens.backend.runtime.prefill_cache import Flag
from decodelens.engine.eta import Clock
from decodelens.engine.generation import Job
from decodelens.events import Event, Progress

AT_ONCE = 4  # Each job in progress holds its key-value caches.
REPORT_EVERY = 0.4


class Halt:
    """Set by the user's Stop, or by the deadline."""

    def __init__(self, stop: Flag, seconds: float | None) -> None:
        self.stop, self.seconds = stop, math.inf if seconds is None else seconds
        self._end = time.monotonic() + self.seconds

    def is_set(self) -> bool:
        return self.stop.is_set() or time.monotonic() >= self._end


def next_job(waiting: list[Job], share: float) -> Job:
    """The first answer runs ahead, so that there is something to read after one vision pass.

    Then the job that has had least time goes. Under a deadline the first gets only its `share`
    of the seconds ahead, and all others start at once, so that none starves.
    """
    if waiting[0].index == 0 and waiting[0].seconds < share:
        return waiting[0]
    return min(waiting if share < math.inf else waiting[:AT_ONCE], key=lambda job: job.seconds)


def take_turns(jobs: list[Job], halt: Halt, clock: Clock) -> Iterator[Event]:
    reported = dict.fromkeys(range(len(jobs)), -math.inf)

    def progress(job: Job, note: str) -> Progress:
        reported[job.index] = time.monotonic()
        left = round(min(clock.left(jobs), halt.seconds), 1)
        return Progress(index=job.index, note=note, cost=job.cost, seconds_left=left)

    while (waiting := [job for job in jobs if job.finish is None]) and not halt.is_set():
        job = next_job(waiting, halt.seconds / len(jobs))
        if reported[job.index] == -math.inf:
            yield progress(job, "reading the input")
        if event := job.advance():
            yield event
        if job.finish is not None:
            clock.learn(job)
        elif job.turns == 1 or time.monotonic() - reported[job.index] > REPORT_EVERY:
            yield progress(job, job.note)
    for job in waiting:
        yield job.end("cancelled" if halt.stop.is_set() else "deadline")
