"""Whose turn it is."""

import math
import time
from collections.abc import Iterator
from itertools import accumulate

from decodelens.backend.runtime.cost import Flag
from decodelens.engine.eta import TimeEstimator
from decodelens.engine.generation import Generation
from decodelens.events import Event, Progress

AT_ONCE = 4  # Each generation in progress holds its key-value caches.
REPORT_EVERY = 0.4


class StopOrDeadline:
    """Set by the user's Stop, or by the deadline."""

    def __init__(self, stop: Flag, seconds: float | None) -> None:
        self.stop, self.seconds = stop, math.inf if seconds is None else seconds
        self._end = time.monotonic() + self.seconds

    def is_set(self) -> bool:
        return self.stop.is_set() or time.monotonic() >= self._end


def next_generation(waiting: list[Generation], share: float, memory: float) -> Generation:
    """The first answer runs ahead, so that there is something to read after one vision pass.

    Then the one that has had least time goes. Under a deadline the first gets only its `share`
    of the seconds ahead, and all others start at once, so that none starves. Either way, no more
    are in progress than `memory` holds.
    """
    if waiting[0].index == 0 and waiting[0].seconds < share:
        return waiting[0]
    admitted = waiting if share < math.inf else waiting[:AT_ONCE]
    fitting = sum(total <= memory for total in accumulate(each.memory for each in admitted))
    return min(admitted[: max(fitting, 1)], key=lambda generation: generation.seconds)


def take_turns(
    generations: list[Generation], halt: StopOrDeadline, estimator: TimeEstimator, memory: float
) -> Iterator[Event]:
    reported = dict.fromkeys(range(len(generations)), -math.inf)

    def progress(generation: Generation, note: str) -> Progress:
        reported[generation.index] = time.monotonic()
        left = round(min(estimator.left(generations), halt.seconds), 1)
        return Progress(index=generation.index, note=note, cost=generation.cost, seconds_left=left)

    while (waiting := [each for each in generations if each.finish is None]) and not halt.is_set():
        generation = next_generation(waiting, halt.seconds / len(generations), memory)
        if reported[generation.index] == -math.inf:
            yield progress(generation, "reading the input")
        if event := generation.advance():
            yield event
        if generation.finish is not None:
            estimator.learn(generation)
        elif generation.turns == 1 or time.monotonic() - reported[generation.index] > REPORT_EVERY:
            yield progress(generation, generation.note)
    for generation in waiting:
        yield generation.end("cancelled" if halt.stop.is_set() else "deadline")
