"""Load what a request needs, reporting progress meanwhile."""

import queue
import threading
from collections.abc import Generator
from dataclasses import dataclass, field

from decodelens.backend.loading import pool
from decodelens.backend.loading.aux_models import AuxModel, AuxModelSpec
from decodelens.backend.runtime.checkpoint import Checkpoint
from decodelens.backend.runtime.prefill_cache import Flag
from decodelens.engine.request import Request, plan
from decodelens.errors import Interrupted
from decodelens.events import Status


@dataclass
class Loaded:
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    aux_models: dict[AuxModelSpec, AuxModel] = field(default_factory=dict)


def load(request: Request, lease: pool.Lease) -> Loaded:
    entries = plan(request)
    used = dict.fromkeys(model for entry in entries for model in entry.models)
    aux_models = dict.fromkeys(spec for entry in entries for spec in entry.settings.aux_models())
    return Loaded(
        {model: lease.checkpoint(model, request.processor) for model in used},
        {spec: lease.aux_model(spec) for spec in aux_models},
    )


def load_with_progress(
    request: Request, lease: pool.Lease, stop: Flag
) -> Generator[Status, None, Loaded]:
    """Raises `Interrupted` soon after `stop` is set. A download then resumes on the next try."""
    messages: queue.SimpleQueue[Status | Loaded | BaseException] = queue.SimpleQueue()
    abandoned = threading.Event()

    def report(message: str, fraction: float | None) -> None:
        if abandoned.is_set():
            raise Interrupted
        messages.put(Status(message=message, fraction=fraction))

    def work() -> None:
        # A lease of its own, which it gives up itself even if nobody is waiting any more.
        with pool.Lease(lease.device, report) as own:
            try:
                messages.put(load(request, own))
            except BaseException as error:
                messages.put(error)
            abandoned.wait()

    threading.Thread(target=work, daemon=True).start()
    try:
        while not stop.is_set():
            try:
                message = messages.get(timeout=0.1)
            except queue.Empty:
                continue
            if isinstance(message, BaseException):
                raise message
            if isinstance(message, Loaded):
                return load(request, lease)
            yield message
        raise Interrupted
    finally:
        abandoned.set()
