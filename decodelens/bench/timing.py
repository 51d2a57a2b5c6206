"""The timings of one piece of work, and the DecodeLens side of each benchmark row."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import Any, Self

from PIL import Image

from decodelens.backend.local.loading import pool
from decodelens.conversation import Conversation
from decodelens.engine.prefetch import prefetch
from decodelens.engine.preparing import lease_for, load
from decodelens.engine.request import Request, make_request, plan
from decodelens.engine.run import run_job
from decodelens.errors import InputError, Interrupted
from decodelens.evaluation.answering import answer
from decodelens.evaluation.readers.items import Item
from decodelens.evaluation.study import make_study
from decodelens.inputs import snapshot
from decodelens.media import Media
from decodelens.records.events import Done, Edit


@dataclass
class Timed:
    start: float = field(default_factory=time.perf_counter)
    seconds: float = 0
    stamps: list[float] = field(default_factory=list)  # The time at which each token arrived.
    sizes: list[int] = field(default_factory=list)  # The bytes streamed for each token.
    tokens: list[int] = field(default_factory=list)  # The first answer's tokens.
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
        self, prompt: str, methods: str, models: Sequence[str], cold: bool = True, **options: Any
    ) -> Timed:
        """Times one run. `cold` clears the prefix caches first.

        The option `typing` prefetches the picture for up to that many seconds before the run.
        """
        forced, typing = tuple(options.pop("forced", ())), options.pop("typing", 0)
        request = make_request(methods=methods, models=models, **self.options, **options)
        decoders = [replace(decoder, forced=forced) for decoder in plan(request)]
        if cold:
            pool.forget_inputs()
        if typing:
            self._prefetch(request, typing)
        timed = Timed()
        for event in run_job(Conversation.about([self.media], prompt), request, decoders):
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

    def evaluate(
        self, requests: Sequence[tuple[Image.Image, str]], methods: str, models: Sequence[str]
    ) -> tuple[Timed, list[int]]:
        """Times an evaluation of yes/no items, and also returns each item's number of rounds."""
        study = make_study("pope", self.options | {"methods": methods, "models": models})
        spec_indices = range(len(study.specs()))
        pool.forget_inputs()
        timed, rounds = Timed(), []
        questions = (
            (Item(str(index), "", question), [snapshot(picture)], spec_indices)
            for index, (picture, question) in enumerate(requests)
        )
        with lease_for(study.request) as lease:
            for answered in answer(
                study, questions, load(study.decoders(), lease), threading.Event()
            ):
                if answered.outcome.error:
                    raise InputError(answered.outcome.error)
                rounds.append(sum(len(result.rounds) for result in answered.runs[0].results))
        return timed.end(), rounds

    def _prefetch(self, request: Request, seconds: float) -> None:
        """Prefetches for up to `seconds`. As on the page, an unfinished call overlaps the run."""
        run_started = threading.Event()

        def work() -> None:
            with suppress(Interrupted):
                prefetch(request, lambda: Conversation.about([self.media], "?"), run_started)

        (thread := threading.Thread(target=work)).start()
        thread.join(seconds)
        run_started.set()
