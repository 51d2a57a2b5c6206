"""Work through the answers that a results file still lacks, one picture at a time."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PureWindowsPath

from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.pool import Lease
from decodelens.backend.runtime.cost import Flag
from decodelens.backend.runtime.feature_cache import CACHE_NOT_SAVED
from decodelens.engine.preparing import load_with_progress
from decodelens.errors import InputError, Interrupted
from decodelens.evaluation.answering import Answered, answer
from decodelens.evaluation.columns import Match, arranged, match_columns, with_added
from decodelens.evaluation.grading import describe_regrading, graded, is_current, regrade
from decodelens.evaluation.journal import Journal
from decodelens.evaluation.readers.items import Item, by_pictures, load_pictures, pictures_hash
from decodelens.evaluation.results import Outcome, Results
from decodelens.evaluation.study import Study
from decodelens.events import Status
from decodelens.media import Media
from decodelens.trace import Run

# Pictures, or why they could not be read; and each question, with the columns that it lacks.
Group = tuple[list[Media] | str, list[tuple[Item, set[int]]]]
Executor = Callable[[Study, Iterable[Group]], Iterator[Answered | Status]]


class Notice(Status):
    """Unlike progress, it must stay in view."""


def locally(
    study: Study, groups: Iterable[Group], stop: Flag | None = None
) -> Iterator[Answered | Status]:
    stop = stop or threading.Event()
    # Pinned, so that all items get the same weights though training overwrites the folder.
    with Lease(pick_device(study.request.device), pin=True) as lease, suppress(Interrupted):
        # First, so that a model which cannot load ends the run and does not fail every item.
        loaded = yield from load_with_progress(study.decoders(), lease, stop)
        yield Status(message="Answering the first item")
        questions = ((item, media, places) for media, own in groups for item, places in own)
        yield from answer(study, questions, loaded, stop)


def evaluate(
    study: Study, items: Sequence[Item], journal: Journal, execute: Executor = locally
) -> Iterator[Status]:
    match = match_columns(study, journal.header, journal.path.name)
    lacking = {item.id: _lacking(item, journal, match) for item in items}
    _check_pictures(items, journal)
    match.header.planned = len(lacking.keys() | journal.outcomes.keys())
    results = Results(match.header, journal.results.outcomes)
    if not is_current(results):
        before, results = results, regrade(results, study.grader)
        match.notices.append(describe_regrading(before, results))
    if _mixes_clusterings(journal, items):
        match.notices.append(
            f"{journal.path.name} was begun by version 0.1.0, which clustered some samples "
            "differently. Methods that vote keep their earlier answers, and go on with today's "
            "clusters."
        )
    journal.rewrite(results)
    yield from (Notice(message=message) for message in match.notices)

    waiting = by_pictures(item for item in items if lacking[item.id])
    groups = ((_load(g[0], study), [(item, lacking[item.id]) for item in g]) for g in waiting)
    finished = frozenset(range(len(study.specs()))).difference(*lacking.values())
    left, done, start = sum(map(len, waiting)), 0, time.monotonic()
    failures, repeated = {}, False
    for event in execute(replace(match.study, finished=finished), groups) if waiting else ():
        if isinstance(event, Status):
            start = start if done else time.monotonic()
            yield event
            continue
        name, error = event.outcome.id, event.outcome.error
        if CACHE_NOT_SAVED in error:  # Every later item would fail as well.
            raise InputError(error[error.index(CACHE_NOT_SAVED) :])
        repeated |= name in journal.outcomes
        if error and name in journal.outcomes:  # Its earlier answers stand.
            failures[name] = error
        else:
            journal.add(event.outcome if error else _merged(event, journal, match))
        done, left = done + 1, left - 1
        minutes = (time.monotonic() - start) / done * left / 60
        wait = f"{minutes:.0f} min" if minutes >= 1.5 else f"{minutes * 60:.0f} s"
        note = f" (item {name} failed: {error})" if error else ""
        message = f"{len(items) - left} of {len(items)} items, about {wait} left{note}"
        yield Status(message=message, fraction=1 - left / len(items))
    if repeated or journal.header.adding:
        yield from _finish_adding(journal, match, failures)


def _lacking(item: Item, journal: Journal, match: Match) -> set[int]:
    """The places in the study of the columns that have yet to answer."""
    outcome, columns = journal.outcomes.get(item.id), journal.header.columns
    has = outcome.by_key(columns) if outcome else {}
    if unnamed := [c.label for c in columns if c.key not in has and c.key not in match.places]:
        raise InputError(
            f"{journal.path.name} was begun with other methods or settings: item {item.id} still "
            f"needs '{unnamed[0]}'. Name that too, or give another --out."
        )
    return {at for key, at in match.places.items() if key not in has}


def _mixes_clusterings(journal: Journal, items: Sequence[Item]) -> bool:
    header = journal.header
    return (
        "scorer_version" not in header.model_fields_set
        and any("clusterer" in column.settings for column in header.columns)
        and any(item.id not in journal.outcomes for item in items)
    )


def _check_pictures(items: Sequence[Item], journal: Journal) -> None:
    for item, *_ in by_pictures(item for item in items if item.id in journal.outcomes):
        if (known := journal.outcomes[item.id].sha256) and known != pictures_hash(item):
            name = PureWindowsPath(item.media).name
            raise InputError(
                f"{name} has changed since these results were begun; give another --out."
            )


def _load(item: Item, study: Study) -> list[Media] | str:
    try:
        return load_pictures(item, study.request.frames)
    except InputError as error:
        return str(error)


def _merged(new: Answered, journal: Journal, match: Match) -> Outcome:
    """The item with its new answers graded, beside those that it had."""
    columns, outcome = journal.header.columns, journal.outcomes.get(new.outcome.id, new.outcome)
    had = outcome.by_key(columns)
    fresh = {k: new.answers[at] for k, at in match.places.items() if k not in had}
    baseline, grader = (had | fresh)[columns[0].key].text, match.study.grader
    answers = had | {k: graded(answer, outcome, baseline, grader) for k, answer in fresh.items()}
    outcome = arranged(outcome, answers, columns)
    outcome.sha256, outcome.scorer_version = new.outcome.sha256, journal.header.scorer_version
    if match.study.keep_traces or len({answer.verdict for answer in answers.values()}) > 1:
        outcome.run, *outcome.more_runs = _joined([*outcome.runs, *new.runs])
    return outcome


def _joined(runs: Sequence[Run]) -> list[Run]:
    """One run for each seed and preset, which a run names once for all its answers."""
    joined: dict[tuple[int, str], Run] = {}
    for run in runs:
        if first := joined.get((run.seed, run.preset)):
            models = {model.id: model for model in (*first.models, *run.models)}
            changes = {"results": first.results + run.results, "models": list(models.values())}
            run = first.model_copy(update=changes | {"seconds": first.seconds + run.seconds})
        joined[run.seed, run.preset] = run
    return list(joined.values())


def _finish_adding(journal: Journal, match: Match, failures: dict[str, str]) -> Iterator[Status]:
    results = with_added(journal.results, failures)
    answered = {key for outcome in results.outcomes for key in outcome.held}
    waiting = [column for column in results.header.adding if column.key in answered]
    futile = [c for c in results.header.adding if c.key in match.places and c.key not in answered]
    header = results.header.model_copy(update={"adding": waiting})
    journal.rewrite(Results(header, results.outcomes))
    if futile and failures:
        raise InputError(
            f"Nothing was added to {journal.path.name}, since every item failed. The first "
            f"failure: {next(iter(failures.values()))}"
        )
    for column in waiting:
        have = sum(column.key in outcome.held for outcome in results.scored)
        yield Notice(
            message=f"'{column.label}' has answered {have} of the {len(results.scored)} items in "
            f"{journal.path.name}, and joins its table once it has tried them all."
        )
