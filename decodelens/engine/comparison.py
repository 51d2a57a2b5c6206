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
from decodelens.backend.runtime.bound_model import BoundModel, RunInput
from decodelens.backend.runtime.feature_cache import FeatureDiskCache
from decodelens.backend.runtime.prefill_cache import CostMeter, Flag
from decodelens.engine.eta import TimeEstimator
from decodelens.engine.generation import Generation
from decodelens.engine.preparing import Loaded, load_with_progress
from decodelens.engine.request import DecoderSpec, Request, check_media, plan
from decodelens.engine.scheduler import StopOrDeadline, take_turns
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
        start, halt = time.perf_counter(), StopOrDeadline(stop, deadline)
        run_input = RunInput(media, request.prompt, request.seed, run.detail, request.template)
        run_input.feature_cache = (
            FeatureDiskCache(Path(request.feature_folder)) if request.feature_folder else None
        )
        generations = [
            _generation(i, e, request, run_input, loaded) for i, e in enumerate(plan(request))
        ]
        for generation, result in zip(generations, run.results, strict=True):
            result.remark = (
                generation.entry.method.check(generation.task, generation.entry.settings) or ""
            )
            generation.seconds, generation.meter.stop = generation.meter.prefill_seconds, halt
        run.models = [checkpoint.info for checkpoint in loaded.checkpoints.values()]
        yield Started(run=run.model_copy(deep=True))
        for event in take_turns(generations, halt, TimeEstimator(request, len(media.frames))):
            views = [Saw(seen=seen) for seen in list(run_input.seen.values())[len(run.seen) :]]
            for each in (event, *views):
                fold(run, each)
                yield each
        run.seconds = round(time.perf_counter() - start, 3)
    if any(result.finish == "error" for result in run.results):
        pool.free_memory()
    yield Done(run=run)


def _generation(
    index: int, entry: DecoderSpec, request: Request, run_input: RunInput, loaded: Loaded
) -> Generation:
    meter = CostMeter()
    readers = [BoundModel(loaded.checkpoints[model], run_input, meter) for model in entry.models]
    for reader in readers:
        reader.check_fits(request.max_new_tokens)
        if not set(request.forced) <= reader.vocabulary.names.keys():
            raise InputError(f"That token is not in the vocabulary of {reader.name}.")
    task = Task(
        readers,
        request.prompt,
        request.max_new_tokens,
        request.seed,
        run_input.media.frames,
        request.forced,
        loaded.aux_models,
    )
    return Generation(index, entry, task, meter)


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


def blank_result(entry: DecoderSpec) -> Result:
    folders = {spec.source: display_name(spec.source) for spec in entry.settings.aux_models()}
    values = entry.settings.model_dump(mode="json")
    return Result(
        method=entry.method.name,
        title=entry.label or entry.method.title,
        models=[display_name(model) for model in entry.models],
        settings={k: folders.get(v, v) if isinstance(v, str) else v for k, v in values.items()},
        changed=list(entry.changed),
        stepwise=entry.method.stepwise,
    )
