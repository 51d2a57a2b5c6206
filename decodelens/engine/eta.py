"""How long a comparison may take, learned from the runs that this process has timed."""

from dataclasses import dataclass

from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.hub import display_name
from decodelens.engine.generation import Job
from decodelens.engine.request import Entry, Request, plan

TILES_AT_HIGH_DETAIL = 13
FREE_ROWS = 4  # So few rows cost what one does: the step is bound by reading weights.


@dataclass
class Pace:
    picture: float  # Seconds to encode and read one tile or frame.
    step: float


# Until a model has been timed: a 500M model on two cores, and a guess for a GPU.
PRIORS = {"cpu": Pace(2.0, 0.05), "mps": Pace(0.6, 0.04), "cuda": Pace(0.05, 0.035)}
_paces: dict[tuple[str, str], Pace] = {}


class Clock:
    def __init__(self, request: Request, frames: int) -> None:
        self.request, self.device = request, pick_device(request.device).type
        tiled = request.resolved_detail() == "high" and frames == 1
        self.pictures = TILES_AT_HIGH_DETAIL if tiled else frames

    def total(self) -> float:
        """Seconds if every answer runs to its limits. Models are taken to be loaded."""
        entries = plan(self.request)
        decoding = sum(self._turn(entry) * self._turns(entry) for entry in entries)
        return self._reading(entries, []) + decoding

    def left(self, jobs: list[Job]) -> float:
        begun = [job.entry for job in jobs if job.turns]
        waiting = [job for job in jobs if job.finish is None]
        seconds = self._reading([job.entry for job in waiting], begun)
        for job in waiting:
            turn = _timed_turn(job) or self._turn(job.entry)
            seconds += turn * max(self._turns(job.entry) - job.turns, 1)
        return seconds

    def learn(self, job: Job) -> None:
        """From single-stream jobs only, whose time belongs to one model and one row."""
        if len(job.entry.models) > 1 or job.entry.settings.effort() != (1, 1, 1):
            return
        old = self._pace(job.entry.models[0])
        fresh = job.meter.borrowed_seconds < job.meter.prefill_seconds / 10
        picture = job.meter.prefill_seconds / self.pictures if fresh else old.picture
        new = Pace((old.picture + picture) / 2, (old.step + (_timed_turn(job) or old.step)) / 2)
        _paces[display_name(job.entry.models[0]), self.device] = new

    def _pace(self, model: str) -> Pace:
        return _paces.get((display_name(model), self.device), PRIORS[self.device])

    def _turns(self, entry: Entry) -> int:
        return self.request.max_new_tokens * entry.settings.effort().passes

    def _turn(self, entry: Entry) -> float:
        crowding = 1 if self.device == "cuda" else max(entry.settings.effort().rows / FREE_ROWS, 1)
        return float(sum(self._pace(model).step for model in entry.models) * crowding**0.8)

    def _reading(self, entries: list[Entry], begun: list[Entry]) -> float:
        def views(among: list[Entry], model: str) -> int:
            return max((e.settings.effort().views for e in among if model in e.models), default=0)

        return self.pictures * sum(
            self._pace(model).picture * max(views(entries, model) - views(begun, model), 0)
            for model in self.request.models
        )


def _timed_turn(job: Job) -> float | None:
    return (job.seconds - job.meter.prefill_seconds) / job.turns if job.turns > 4 else None
