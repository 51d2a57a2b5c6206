"""Chooses the generations to step, and groups their pending work into forward passes."""

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from decodelens.backend.protocol import Flag, ForwardPass, Sharing, Work
from decodelens.engine.generation import Generation

# Each running generation holds KV caches. More than four may run only if their rows fit the limit.
MAX_RUNNING, MAX_RUNNING_ROWS = 4, 16


class StopOrDeadline:
    """A flag that is set by the user's Stop, or when the deadline passes."""

    def __init__(self, stop: Flag, seconds: float | None) -> None:
        self.stop, self.seconds = stop, math.inf if seconds is None else seconds
        self._start = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def is_set(self) -> bool:
        return self.stop.is_set() or self.elapsed >= self.seconds


class Batch(NamedTuple):
    forward_pass: ForwardPass
    members: list[tuple[Generation, Work]]


@dataclass
class Scheduler:
    generations: Sequence[Generation]
    halt: StopOrDeadline
    memory: float  # Bytes for all running generations together.
    # Whether a user is watching. If so, the first answer has priority and starts after one vision
    # pass.
    interactive: bool = True
    _seconds: dict[Generation, float] = field(default_factory=lambda: defaultdict(float))
    _admitted: Sequence[Generation] = ()  # The generations that may hold memory.

    def __post_init__(self) -> None:
        for generation in self.generations:
            if generation.decoder.method.plugin:
                limits = generation.task.model.limits
                limits.held_by_others = partial(self._held_by_others, generation)

    def schedule(self) -> list[Generation]:
        """Returns the generations for the next step, in order, as many as fit in memory."""
        self.generations = sorted(self.generations, key=lambda generation: generation.runs_alone)
        waiting = [generation for generation in self.generations if generation.finish is None]
        if self.halt.is_set():
            return []
        if self._first_has_priority and not waiting[0].steps:
            return waiting[:1]
        # Under a deadline, all generations start.
        if self.interactive and self.halt.seconds == math.inf:
            fitting_rows = _count_within([g.rows for g in waiting], MAX_RUNNING_ROWS)
            waiting = waiting[: max(MAX_RUNNING, fitting_rows)]
        admitted = waiting[: max(_count_within([g.memory for g in waiting], self.memory), 1)]
        self._admitted = admitted
        # A method that has used its share of the deadline waits, so that it cannot starve quicker
        # ones.
        return [g for g in admitted if self._seconds[g] < self._deadline_share] or admitted

    @contextmanager
    def serving(self, *generations: Generation) -> Iterator[None]:
        """Counts the block's wall time against these generations' shares of the deadline."""
        start = time.monotonic()
        yield
        for generation in generations:
            self._seconds[generation] += (time.monotonic() - start) / len(generations)

    def batches(self, running: Sequence[Generation]) -> list[Batch]:
        """Groups the running generations' pending work into as few forward passes as possible."""
        batches: dict[tuple[ForwardPass, Hashable], list[tuple[Generation, Work]]] = defaultdict(
            list
        )
        for generation in running:
            postpones_vision = self._first_has_priority and generation is not self.generations[0]
            for work in generation.pending:
                if (forward_pass := work.next_pass) and not (
                    postpones_vision and work.needs_vision
                ):
                    group = _group(forward_pass.sharing, generation, work)
                    batches[forward_pass, group].append((generation, work))
        # Block on a server only when no generation can make progress otherwise.
        can_wait = all(map(_awaits_server, running))
        return [
            Batch(forward_pass, members)
            for (forward_pass, _), members in batches.items()
            if can_wait or forward_pass.sharing is not Sharing.WAITING
        ]

    def _held_by_others(self, generation: Generation) -> float:
        running = (g for g in self._admitted if g.finish is None and not g.runs_alone)
        return sum(other.memory for other in running if other is not generation)

    @property
    def _deadline_share(self) -> float:
        return self.halt.seconds / len(self.generations)

    @property
    def _first_has_priority(self) -> bool:
        """Whether the first generation goes first. It may use only its share of a deadline."""
        first = self.generations[0]
        return (
            self.interactive
            and first.finish is None
            and self._seconds[first] < self._deadline_share
        )


def _group(sharing: Sharing, generation: Generation, work: Work) -> Hashable:
    """Returns a key such that only work with equal keys shares a forward pass.

    If the kernels are not batch-invariant, the key is the decoder's index in its run. The items of
    an evaluation then share passes, but the methods of one run never affect each other.
    """
    if sharing is Sharing.NEVER:
        return "alone", id(work)
    return generation.index if sharing is Sharing.ROUNDED else None


def _awaits_server(generation: Generation) -> bool:
    passes = [forward_pass for work in generation.pending if (forward_pass := work.next_pass)]
    return bool(passes) and all(waited.sharing is Sharing.WAITING for waited in passes)


def _count_within(amounts: Sequence[float], limit: float) -> int:
    return sum(total <= limit for total in accumulate(amounts))
