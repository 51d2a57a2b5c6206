"""Decodes a study's answers to its items, and returns them in the items' order."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from decodelens.backend.protocol import Flag
from decodelens.engine.many_runs import RunSpec, run_many
from decodelens.engine.preparing import Loaded
from decodelens.engine.request import DecoderSpec
from decodelens.errors import explain
from decodelens.evaluation.measures import measured, peak_memory
from decodelens.evaluation.readers.items import Item, conversation, pictures_hash
from decodelens.evaluation.results import Graded, Outcome
from decodelens.evaluation.reviewing import Reviewer
from decodelens.evaluation.study import Study, blank_outcome
from decodelens.evidence.checker import NOTHING
from decodelens.media import Media
from decodelens.media.pictures import thumbnail
from decodelens.records.run import Run
from decodelens.seeds import media_seed

RUN_THUMBNAIL, ITEM_THUMBNAIL = 320, 160  # The longer side, in pixels.
# An item, its pictures or the error from reading them, and the indices in `Study.specs` to run.
Question = tuple[Item, Sequence[Media] | str, Collection[int]]


@dataclass
class Answered:
    """One item's error, or its new and ungraded answers by their indices in `Study.specs`."""

    outcome: Outcome
    answers: dict[int, Graded] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    interrupted: bool = False


class _PendingRun(NamedTuple):
    """A run that has been passed to `run_many`. An item has one for each seed."""

    answered: Answered
    spec: RunSpec
    places: list[int]


def answer(
    study: Study,
    questions: Iterable[Question],
    loaded: Loaded,
    stop: Flag,
    reviewer: Reviewer | None = None,
) -> Iterator[Answered]:
    """If any method fails, the whole item fails, so that all methods are scored on the same items.

    Items that `stop` interrupts are left out.
    """
    in_progress: deque[tuple[Item, Answered]] = deque()
    pending: deque[_PendingRun] = deque()

    def specs() -> Iterator[RunSpec]:
        for item, media, places in questions:
            answered, planned = _plan(study, item, media, places)
            in_progress.append((item, answered))
            pending.extend(planned)
            yield from (run.spec for run in planned)

    def completed() -> Iterator[Answered]:
        while in_progress and not (pending and pending[0].answered is in_progress[0][1]):
            item, answered = in_progress.popleft()
            if error := answered.outcome.error:
                failed = blank_outcome(item, error)
                failed.thumbnail = answered.outcome.thumbnail
                answered = Answered(failed, interrupted=answered.interrupted)
            if not answered.interrupted:
                yield answered

    groups = run_many(specs(), loaded, stop, study.feature_folder, study.batch_size)
    while True:
        with peak_memory() as memory:
            runs = next(groups, None)
        for run in runs or ():
            _record(pending.popleft(), run, memory, reviewer)
            yield from completed()
        if runs is None:
            yield from completed()
            return


def _plan(
    study: Study, item: Item, media: Sequence[Media] | str, places: Collection[int]
) -> tuple[Answered, list[_PendingRun]]:
    if isinstance(media, str):
        return Answered(blank_outcome(item, media)), []
    try:
        item_input = conversation(study.prompt(item), media, study.system)
    except Exception as error:
        return Answered(blank_outcome(item, explain(error))), []
    outcome = blank_outcome(item)
    outcome.sha256 = pictures_hash(item, media)
    if item_input.frames:
        outcome.thumbnail = thumbnail(item_input.frames[0], ITEM_THUMBNAIL)
    by_seed: dict[int, dict[int, DecoderSpec]] = defaultdict(dict)
    for index, (decoder, seed) in enumerate(study.specs()):
        if index in places:
            by_seed[study.request.seed if seed is None else seed][index] = decoder
    answered, planned = Answered(outcome), []
    for seed, decoders in by_seed.items():
        request = study.request.model_copy(update={"seed": media_seed(seed, outcome.sha256)})
        spec = RunSpec(item_input, request, list(decoders.values()))
        planned.append(_PendingRun(answered, spec, list(decoders)))
    return answered, planned


def _record(
    pending: _PendingRun, run: Run | Exception, memory: dict[str, int], reviewer: Reviewer | None
) -> None:
    answered, outcome = pending.answered, pending.answered.outcome
    if isinstance(run, Exception):
        outcome.error = outcome.error or explain(run)
        return
    for result in run.results:
        answered.interrupted |= result.finish == "cancelled"
        if result.error:
            outcome.error = outcome.error or f"{result.title}: {result.error}"
    if reviewer and not (outcome.error or answered.interrupted):
        answered.interrupted = not reviewer.review(run, pending.spec)
    for index, result in zip(pending.places, run.results, strict=True):
        answered.answers[index] = graded = measured(result, memory)
        graded.batch_size = run.batch_size
        # An answer that could not be checked must not pass for one that raised no doubt.
        if result.claims or result.claims_note == NOTHING:
            graded.doubts = [(claim.start, claim.end) for claim in result.claims if claim.doubted]
    frames = (frame for media in run.all_media for frame in media.frames)
    for frame, picture in zip(frames, pending.spec.conversation.frames, strict=True):
        frame.thumbnail = thumbnail(picture, RUN_THUMBNAIL)
    run.seen = []
    answered.runs.append(run)
