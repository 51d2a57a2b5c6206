"""The check of a run's finished answers, or of a text that the user gives."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from decodelens.backend.loading import pool
from decodelens.backend.loading.aux_models import AuxModelSpec, Embedder
from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.spec import ModelSpec
from decodelens.backend.runtime.binding import bind
from decodelens.backend.runtime.bound_model import BoundModel, RunInput
from decodelens.backend.runtime.cost import CostMeter
from decodelens.conversation import Conversation, Message
from decodelens.engine import working_memory
from decodelens.engine.preparing import Loaded, load
from decodelens.engine.request import DecoderSpec, Request
from decodelens.errors import InputError, Interrupted, explain
from decodelens.events import Checked, Grounded
from decodelens.evidence import concreteness
from decodelens.evidence.checker import Checker, Findings
from decodelens.evidence.grounding import Grounder
from decodelens.evidence.measured import HINT
from decodelens.limits import limit
from decodelens.trace import CheckInfo, Claim, Cost, Result, Run

log = logging.getLogger("decodelens")
QUESTION_TOKENS = 32
STOPPED = "The check was stopped before it reached this answer."


def check_answers(
    results: Sequence[Result],
    request: Request,
    run_input: RunInput,
    loaded: Loaded,
    meter: CostMeter,
) -> Iterator[Checked]:
    """One event for each answer. A failure becomes their note, so that the answers are kept."""
    start = time.perf_counter()
    try:
        found = make_checker(request, run_input, loaded, meter).check([r.text for r in results])
    except Interrupted:
        found = [Findings([], STOPPED)] * len(results)
    except Exception as error:
        log.info("The check failed", exc_info=True)
        found = [Findings([], f"The check failed. {explain(error)}")] * len(results)
    yield from _events(found, request, meter, start)


def ground_answers(
    run: Run, decoders: Sequence[DecoderSpec], run_input: RunInput, loaded: Loaded, meter: CostMeter
) -> Iterator[Grounded]:
    """After `check_answers`. An answer that is not reached keeps its claims, and has no maps."""
    if not run.check or not run_input.conversation.media:
        return
    info, start = run.check, time.perf_counter()
    own, grounder = replace(run_input, seen={}), Grounder()  # No method was shown these views.

    @cache
    def bound(spec: ModelSpec) -> BoundModel:
        return bind(loaded.checkpoints[spec], own, meter, spec.template, spec.system)

    for index, (result, decoder) in enumerate(zip(run.results, decoders, strict=True)):
        writers = _writers(result, decoder)
        try:
            grounding = grounder.ground(list(map(bound, writers)), result.token_ids)
        except Interrupted:
            return
        except Exception:
            log.info("An answer could not be read again", exc_info=True)
            continue
        seconds = round(info.cost.seconds + time.perf_counter() - start, 3)
        cost = Cost(seconds=seconds, forward_passes=meter.forward_passes)
        yield Grounded(
            index=index, grounding=grounding, check=info.model_copy(update={"cost": cost})
        )


def _writers(result: Result, decoder: DecoderSpec) -> Sequence[ModelSpec]:
    """Only a stepwise method's answer is all its members' work."""
    if decoder.method.stepwise:
        return decoder.models
    candidates = [each for round_ in result.rounds for each in round_.candidates]
    chosen = result.rounds[-1].chosen if result.rounds else None
    return [decoder.models[0 if chosen is None else candidates[chosen].model]]


def check_length(text: str) -> None:
    if len(text) > (most := limit("prompt_characters")):
        raise InputError(f"The text has {len(text):,} characters; the limit is {most:,}.")


def check_text(conversation: Conversation, text: str, request: Request) -> Checked:
    """Loads the request's models. Of the conversation, only the pictures count."""
    if not isinstance(text, str):
        raise InputError("The text to check must be a string.")
    check_length(text)
    with pool.Lease(pick_device(request.device)) as lease:
        loaded = load([], lease, request.models)
        meter = CostMeter(memory_limit=loaded.working_memory(math.inf))
        working_memory.check_pixels(conversation, meter)
        start, run_input = time.perf_counter(), RunInput(conversation, 0, request.resolved_detail())
        found = make_checker(request, run_input, loaded, meter).check([text])
    return next(_events(found, request, meter, start))


def make_checker(
    request: Request,
    run_input: RunInput,
    loaded: Loaded,
    meter: CostMeter,
    spec: AuxModelSpec | None = None,
) -> Checker:
    # The pictures alone, so that a vote does not depend on what the user asked.
    question = Message("user", (*run_input.conversation.media, "?"))
    own = replace(run_input, conversation=Conversation((question,)), seen={})
    embedder = loaded.aux_models[spec or concreteness.MODEL]
    assert isinstance(embedder, Embedder)
    models = [
        bind(loaded.checkpoints[spec], own, meter, spec.template, spec.system)
        for spec in request.models
    ]
    for model in models:
        model.check_fits(QUESTION_TOKENS)
    return Checker(models, embedder)


def claims_for_a_method(
    request: Request, run_input: RunInput, loaded: Loaded, meter: CostMeter
) -> Callable[[AuxModelSpec, str, bool], list[Claim]]:
    checker = cache(partial(make_checker, request, run_input, loaded, meter))
    return lambda spec, text, cut_short: checker(spec).check([text], cut_short)[0].claims


def _events(
    found: list[Findings], request: Request, meter: CostMeter, start: float
) -> Iterator[Checked]:
    # The time that was added. Unlike a method, the check is not charged for cached pictures.
    cost = Cost(seconds=round(time.perf_counter() - start, 3), forward_passes=meter.forward_passes)
    info = CheckInfo(models=[model.name for model in request.models], cost=cost, hint=HINT)
    for index, (claims, note) in enumerate(found):
        yield Checked(index=index, claims=claims, note=note, check=info)
