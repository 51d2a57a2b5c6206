"""How long a comparison may take, learned from the runs that this process has timed."""

from dataclasses import dataclass

from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.hub import display_name
from decodelens.engine.generation import Generation
from decodelens.engine.request import DecoderSpec, Request, plan

TILES_AT_HIGH_DETAIL = 13
FREE_ROWS = 4  # So few rows cost what one does: the step is bound by reading weights.


@dataclass
class StepTimes:
    picture: float  # Seconds to encode and read one tile or frame.
    step: float


# Until a model has been timed: a 500M model on two cores, and a guess for a GPU.
PRIORS = {"cpu": StepTimes(2.0, 0.05), "mps": StepTimes(0.6, 0.04), "cuda": StepTimes(0.05, 0.035)}
_measured: dict[tuple[str, str], StepTimes] = {}


class TimeEstimator:
    def __init__(self, request: Request, frames: int) -> None:
        self.request, self.device = request, pick_device(request.device).type
        tiled = request.resolved_detail() == "high" and frames == 1
        self.pictures = TILES_AT_HIGH_DETAIL if tiled else frames

    def total(self) -> float:
        """Seconds if every answer runs to its limits. Models are taken to be loaded."""
        entries = plan(self.request)
        decoding = sum(self._turn(entry) * self._turns(entry) for entry in entries)
        return self._reading(entries, []) + decoding

    def left(self, generations: list[Generation]) -> float:
        begun = [generation.entry for generation in generations if generation.turns]
        waiting = [generation for generation in generations if generation.finish is None]
        seconds = self._reading([generation.entry for generation in waiting], begun)
        for generation in waiting:
            turn = _timed_turn(generation) or self._turn(generation.entry)
            seconds += turn * max(self._turns(generation.entry) - generation.turns, 1)
        return seconds

    def learn(self, generation: Generation) -> None:
        """From single-stream jobs only, whose time belongs to one model and one row."""
        if len(generation.entry.models) > 1 or generation.entry.settings.effort() != (1, 1, 1):
            return
        old = self._step_times(generation.entry.models[0])
        fresh = generation.meter.borrowed_seconds < generation.meter.prefill_seconds / 10
        picture = generation.meter.prefill_seconds / self.pictures if fresh else old.picture
        new = StepTimes(
            (old.picture + picture) / 2, (old.step + (_timed_turn(generation) or old.step)) / 2
        )
        _measured[display_name(generation.entry.models[0]), self.device] = new

    def _step_times(self, model: str) -> StepTimes:
        return _measured.get((display_name(model), self.device), PRIORS[self.device])

    def _turns(self, entry: DecoderSpec) -> int:
        return self.request.max_new_tokens * entry.settings.effort().passes

    def _turn(self, entry: DecoderSpec) -> float:
        crowding = 1 if self.device == "cuda" else max(entry.settings.effort().rows / FREE_ROWS, 1)
        return float(sum(self._step_times(model).step for model in entry.models) * crowding**0.8)

    def _reading(self, entries: list[DecoderSpec], begun: list[DecoderSpec]) -> float:
        def views(among: list[DecoderSpec], model: str) -> int:
            return max((e.settings.effort().views for e in among if model in e.models), default=0)

        return self.pictures * sum(
            self._step_times(model).picture * max(views(entries, model) - views(begun, model), 0)
            for model in self.request.models
        )


def _timed_turn(generation: Generation) -> float | None:
    return (
        (generation.seconds - generation.meter.prefill_seconds) / generation.turns
        if generation.turns > 4
        else None
    )
