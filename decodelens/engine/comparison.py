"""One comparison, from a checked request and decoded media to its last event."""

import threading
import time
from collections.abc import Generator
from datetime import UTC, datetime
from pathlib import Path

import torch
import transformers

import decodelens
from decodelens.backend.loading import pool
from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.hub import display_name
from decodelens.backend.runtime.bound_model import Reader, Scene
from decodelens.backend.runtime.feature_cache import Shelf
from decodelens.backend.runtime.prefill_cache import Flag, Meter
from decodelens.engine.eta import Clock
from decodelens.engine.generation import Job
from decodelens.engine.preparing import Loaded, load_with_progress
from decodelens.engine.request import Entry, Request, check_media, plan
from decodelens.engine.scheduler import Halt, take_turns
from decodelens.errors import InputError, Interrupted
from decodelens.events import Done, Event, Saw, Started, fold
from decodelens.media import Media
from decodelens.media.pictures import describe
from decodelens.methods.common.base import Task
from decodelens.trace import ModelInfo, Result, Run


def run_comparison(
    request: Request, media: Media, stop: Flag | None = None, deadline: float | None = None
) -> Generator[Event, None, None]:
    """Ends with `Done`, also when stopped or out of time. `deadline` is in seconds of decoding."""
    check_media(request, media)
    stop = stop or threading.Event()
    run = _blank_run(request, media)
    with pool.Lease(pick_device(request.device)) as lease:
        try:
            loaded = yield from load_with_progress(request, lease, stop)
        except Interrupted:
            for result in run.results:
                result.finish = "cancelled"
            yield Done(run=run)
            return
        start, halt = time.perf_counter(), Halt(stop, deadline)
        scene = Scene(media, request.prompt, request.seed, run.detail, request.template)
        scene.shelf = Shelf(Path(request.feature_folder)) if request.feature_folder else None
        jobs = [_job(i, e, request, scene, loaded) for i, e in enumerate(plan(request))]
        for job, result in zip(jobs, run.results, strict=True):
            result.remark = job.entry.method.check(job.task, job.entry.settings) or ""
            job.seconds, job.meter.stop = job.meter.prefill_seconds, halt
        run.models = [checkpoint.info for checkpoint in loaded.checkpoints.values()]
        yield Started(run=run.model_copy(deep=True))
        for event in take_turns(jobs, halt, Clock(request, len(media.frames))):
            views = [Saw(seen=seen) for seen in list(scene.seen.values())[len(run.seen) :]]
            for each in (event, *views):
                fold(run, each)
                yield each
        run.seconds = round(time.perf_counter() - start, 3)
    if any(result.finish == "error" for result in run.results):
        pool.free_memory()
    yield Done(run=run)


def _job(index: int, entry: Entry, request: Request, scene: Scene, loaded: Loaded) -> Job:
    meter = Meter()
    readers = [Reader(loaded.checkpoints[model], scene, meter) for model in entry.models]
    for reader in readers:
        reader.check_fits(request.max_new_tokens)
        if not set(request.forced) <= reader.vocabulary.names.keys():
            raise InputError(f"That token is not in the vocabulary of {reader.name}.")
    task = Task(
        readers,
        request.prompt,
        request.max_new_tokens,
        request.seed,
        scene.media.frames,
        request.forced,
        loaded.helpers,
    )
    return Job(index, entry, task, meter)


def _blank_run(request: Request, media: Media) -> Run:
    return Run(
        prompt=request.prompt,
        seed=request.seed,
        preset=request.preset,
        max_new_tokens=request.max_new_tokens,
        frames=request.frames,
        detail=request.resolved_detail(),
        processor=request.processor and display_name(request.processor),
        template=request.template,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={
            "decodelens": decodelens.__version__,
            "torch": str(torch.__version__),
            "transformers": transformers.__version__,
        },
        media=describe(media),
        models=[ModelInfo(id=display_name(model)) for model in request.models],
        results=[blank_result(entry) for entry in plan(request)],
    )


def blank_result(entry: Entry) -> Result:
    folders = {need.source: display_name(need.source) for need in entry.settings.needs()}
    values = entry.settings.model_dump(mode="json")
    return Result(
        method=entry.method.name,
        title=entry.label or entry.method.title,
        models=[display_name(model) for model in entry.models],
        settings={k: folders.get(v, v) if isinstance(v, str) else v for k, v in values.items()},
        changed=list(entry.changed),
        stepwise=entry.method.stepwise,
    )
