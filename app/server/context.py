"""What this server offers, and to whom."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from starlette.requests import HTTPConnection

import models
from app.server import hosting, uploads
from app.server.callers import Caller, client_of
from app.server.jobs import run_job
from app.server.page_jobs import PageJobs
from app.server.prefetcher import Prefetcher
from app.server.run_queue import RunQueue
from decodelens.backend.loading.hub import display_name
from decodelens.engine.request import DEFAULT_METHODS, Request, plan
from decodelens.environment import on_zero_gpu
from decodelens.errors import InputError
from decodelens.limits import limit
from decodelens.methods.common.registry import METHODS
from models import Lineup
from models.placement import check_fits, fits, preload

LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")
ZERO_GPU_CALLS = 4  # Each gets a GPU of its own.


@dataclass
class ServerContext:
    host: str
    hosted: bool  # Visitors are strangers, who choose among the line-ups and name nothing else.
    lineups: dict[str, Lineup]
    queue: RunQueue
    execute: hosting.Execute
    deadline: int | None = None  # The most seconds that a run decodes for.
    cpu_memory: float = math.inf  # The most working bytes that a run takes on a CPU.
    plugins: Sequence[Path] = ()
    typed: dict[str, str] = field(default_factory=dict)  # Folders that a local user has named.

    def __post_init__(self) -> None:
        self.jobs, self.prefetcher = PageJobs(self.queue), Prefetcher(self.queue)

    def models_for(self, text: str) -> list[str]:
        """A run names a folder without its path, so a what-if has to find the folder again."""
        offered = {display_name(m): m for each in self.lineups.values() for m in each.models}
        names = [name.strip() for name in text.split(",") if name.strip()]
        if text in self.lineups or not names:
            chosen = list(self.lineups[text if names else next(iter(self.lineups))].models)
        elif not self.hosted:
            chosen = [(offered | self.typed).get(name, name) for name in models.resolve(text)]
            self.typed |= {display_name(model): model for model in chosen}
        elif set(names) <= offered.keys():
            chosen = [offered[name] for name in names]
        else:
            raise InputError(
                f"This server offers only its own line-ups: {', '.join(self.lineups)}."
            )
        check_fits(chosen)
        return chosen

    @staticmethod
    def names(lineup: Lineup) -> list[str]:
        return [display_name(model) for model in lineup.models]

    def caller(self, request: HTTPConnection, session: str | None, *calls: str | None) -> Caller:
        host = request.client.host if request.client else ""
        names = tuple(name for name in (session, *calls) if name)
        return Caller(client_of(host, session) if self.hosted else None, names)

    def check(self, request: Request) -> None:
        if not self.hosted:
            return
        for entry in plan(request):
            if not set(entry.settings.aux_models()) <= set(entry.method.settings().aux_models()):
                raise InputError("This server uses only its own helper models.")


def make_context(host: str | None, offered: Sequence[str] | None, hosted: bool) -> ServerContext:
    on_space = bool(os.environ.get("SPACE_ID"))
    host = host or os.environ.get("GRADIO_SERVER_NAME") or ("0.0.0.0" if on_space else LOOPBACK[0])
    hosted = hosted or on_space or on_zero_gpu() or host not in LOOPBACK
    lineups = dict(_lineups(offered or os.environ.get("DECODELENS_LINEUPS", "").split(), hosted))
    if not lineups:
        raise InputError("No line-up fits this machine's memory; see DECODELENS_MEMORY_GB.")
    name, first = next(iter(lineups.items()))
    deadline = limit("hosted_seconds")
    if on_zero_gpu():
        # What a forked worker loads is lost with it, so all is loaded now and never let go.
        preload(first.models, list(METHODS))
        queue = RunQueue(uploads.folder(), ZERO_GPU_CALLS)
        deadline = min(deadline, hosting.LONGEST_CALL - hosting.MARGIN)
        return ServerContext(host, True, {name: first}, queue, hosting.through_zero_gpu(), deadline)
    queue = RunQueue(uploads.folder())
    if not hosted:
        return ServerContext(host, False, lineups, queue, run_job)
    threading.Thread(target=_warm_up, args=[first], daemon=True).start()
    memory = limit("hosted_working_megabytes") * 10**6
    execute = partial(run_job, deadline=deadline, cpu_memory=memory)
    return ServerContext(host, True, lineups, queue, execute, deadline, memory)


def _lineups(offered: Sequence[str], hosted: bool) -> Iterator[tuple[str, Lineup]]:
    for text in offered:
        chosen = tuple(models.resolve(text))
        if not chosen:
            raise InputError("Choose at least one model.")
        check_fits(chosen)
        names = [display_name(model) for model in chosen]
        own = Lineup(" + ".join(name.split("/")[-1] for name in names), chosen)
        yield (text, models.LINEUPS[text]) if text in models.LINEUPS else (",".join(names), own)
    if not offered:
        # A stranger must not start a download of 30 GB that the host never asked for.
        names = ["default", "three", "small"] if hosted else list(models.LINEUPS)
        yield from (
            (n, models.LINEUPS[n]) for n in names if not hosted or fits(models.LINEUPS[n].models)
        )


def _warm_up(lineup: Lineup) -> None:
    # A failure here is met again, and reported, by the first run.
    with suppress(InputError), preload(lineup.models, DEFAULT_METHODS):
        pass
