"""Clock readings of one piece of work, and the product's side of each."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import Any, Self

from decodelens.backend.loading import pool
from decodelens.conversation import Conversation
from decodelens.engine.comparison import run_decoders
from decodelens.engine.request import make_request, plan
from decodelens.errors import InputError
from decodelens.events import Done, Edit
from decodelens.media import Media


@dataclass
class Timed:
    start: float = field(default_factory=time.perf_counter)
    seconds: float = 0
    stamps: list[float] = field(default_factory=list)  # When each token came.
    sizes: list[int] = field(default_factory=list)  # The bytes streamed for each.
    tokens: list[int] = field(default_factory=list)  # Of the first answer.
    generated: int = 0
    rounds: int = 0

    def end(self) -> Self:
        self.seconds = time.perf_counter() - self.start
        return self

    @property
    def first_token(self) -> float:
        return self.stamps[0] - self.start

    @property
    def per_token(self) -> float:
        if len(self.stamps) < 2:
            raise InputError("The answer ended after one token, so decoding cannot be timed.")
        return median(b - a for a, b in pairwise(self.stamps))


@dataclass
class Product:
    media: Media
    options: dict[str, Any]

    def run(
        self, prompt: str, methods: str, models: Sequence[str], cold: bool = True, **more: Any
    ) -> Timed:
        """`cold` forgets the image first."""
        forced = tuple(more.pop("forced", ()))
        request = make_request(methods=methods, models=models, **self.options, **more)
        decoders = [replace(decoder, forced=forced) for decoder in plan(request)]
        if cold:
            pool.forget_inputs()
        timed = Timed()
        for event in run_decoders(Conversation.about([self.media], prompt), request, decoders):
            if isinstance(event, Edit):
                timed.stamps.append(time.perf_counter())
                timed.sizes.append(len(event.model_dump_json()))
        assert isinstance(event, Done)
        results = event.run.results
        for result in results:
            if result.error:
                raise InputError(result.error)
        timed.tokens = results[0].token_ids
        timed.generated = sum(result.cost.tokens for result in results)
        timed.rounds = sum(len(result.rounds) for result in results)
        return timed.end()
