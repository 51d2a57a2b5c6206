"""Runs an evaluation: decodes, grades and saves the answers that a results file still lacks."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import PureWindowsPath

from decodelens.backend.protocol import Flag
from decodelens.engine.preparing import lease_for, load_with_progress
from decodelens.errors import CACHE_NOT_SAVED, InputError, Interrupted
from decodelens.evaluation.answering import Answered, answer
from decodelens.evaluation.columns import Match, arranged, match_columns, set_aside, with_added
from decodelens.evaluation.grading import (
    Grader,
    by_rule,
    describe_regrading,
    graded,
    is_current,
    regrade,
)
from decodelens.evaluation.journal import Journal
from decodelens.evaluation.marking import inherited_mark
from decodelens.evaluation.readers.items import Item, by_pictures, load_pictures, pictures_hash
from decodelens.evaluation.results import Outcome, Results, disagree
from decodelens.evaluation.reviewing import Reviewer
from decodelens.evaluation.study import Study, grading_fields
from decodelens.evidence.text_models import TextModels
from decodelens.media import Media
from decodelens.records.events import Status
from decodelens.records.run import Run

# One set of pictures, or the error from reading them, and its items with their missing columns.
Group = tuple[list[Media] | str, list[tuple[Item, set[int]]]]
Executor = Callable[[Study, Iterable[Group]], Iterator[Answered | Status]]


class Notice(Status):
    """A message that must stay in view, unlike a progress update."""


def locally(
    study: Study, groups: Iterable[Group], stop: Flag | None = None
) -> Iterator[Answered | Status]:
    stop = stop or threading.Event()
    # The lease is pinned, so all items get the same weights even if training overwrites the folder.
    with lease_for(study.request, pin=True) as lease, suppress(Interrupted):
        # Models load first, so that a failure to load ends the run and does not fail every item.
        loaded = yield from load_with_progress(study.decoders(), lease, stop, study.checkers())
        yield Status(message="Answering the first items")
        questions = (
            (item, media, places) for media, group_items in groups for item, places in group_items
        )
        reviewer = Reviewer(study, loaded, TextModels(lease), stop)
        yield from answer(study, questions, loaded, stop, reviewer)


def evaluate(
    study: Study, items: Sequence[Item], journal: Journal, execute: Executor = locally
) -> Iterator[Status]:
    """Add the answers that the journal lacks for `items`, and report progress meanwhile."""
    if study.hub_sources():
        yield Status(message="Looking up the models' revisions")
    match = match_columns(study, journal.results, journal.path.name)
    _check_all_columns_named(items, journal, match)
    _check_pictures(items, journal)
    superseded = {column.key for column in match.header.columns if column.superseded}
    comparable = [item for item in items if superseded <= _answered_keys(item, journal)]
    has_further_items = len(comparable) < len(items)
    if has_further_items:
        _check_new_rows_can_join(items, journal, match)
    journal.rewrite(_brought_up_to_date(items, journal, match))
    yield from (Notice(message=message) for message in match.notices)
    unchecked = sum(a.doubts is None for o in journal.results.scored for a in o.answers)
    if study.request.check and unchecked:
        yield Notice(
            message=f"{journal.path.name} has {unchecked} unchecked answers, and resuming checks "
            "only new ones. To check every answer, give another --out."
        )

    if has_further_items:
        # The new columns first answer the items of the columns that they supersede. The file then
        # holds a complete table whenever the evaluation is stopped.
        if not (yield from _answer_lacking(comparable, journal, match, execute)):
            return
        results = set_aside(journal.results)
        # Without references, answers are graded against the first column, which may be new.
        changed = study.kind == "unlabelled"
        journal.rewrite(regrade(results, _grader(match)) if changed else results)
    yield from _answer_lacking(items, journal, match, execute)


def _grader(match: Match) -> Grader:
    return by_rule(match.study.kind, match.study.objects, match.header.votes)


def _brought_up_to_date(items: Sequence[Item], journal: Journal, match: Match) -> Results:
    """The journal's results under the matched header, graded by today's rules."""
    match.header.planned = len({item.id for item in items} | journal.outcomes.keys())
    fields = {item.id: grading_fields(item) for item in items}
    outcomes = [o.model_copy(update=fields.get(o.id, {})) for o in journal.results.outcomes]
    results = Results(match.header, outcomes)
    if is_current(results):
        return results
    regraded = regrade(results, _grader(match))
    match.notices.append(describe_regrading(results, regraded))
    return regraded


def _answer_lacking(
    items: Sequence[Item], journal: Journal, match: Match, execute: Executor
) -> Generator[Status, None, bool]:
    """Returns True if every item was tried, and False after a stop."""
    missing_places = {item.id: _lacking_places(item, journal, match) for item in items}
    waiting = by_pictures(item for item in items if missing_places[item.id])
    groups = (
        (_load(group[0], match.study), [(item, missing_places[item.id]) for item in group])
        for group in waiting
    )
    finished = frozenset(range(len(match.study.specs()))).difference(*missing_places.values())
    remaining, done, start = sum(map(len, waiting)), 0, time.monotonic()
    failures, repeated = {}, False
    pictured = {o.sha256 for o in journal.results.scored if o.run or o.thumbnail}
    if (
        requests := remaining
        and remaining * replace(match.study, finished=finished).most_requests()
    ):
        yield Notice(message=f"The token-by-token methods will make up to {requests:,} requests.")
    for event in execute(replace(match.study, finished=finished), groups) if waiting else ():
        if isinstance(event, Status):
            start = start if done else time.monotonic()
            yield event
            continue
        name, error = event.outcome.id, event.outcome.error
        if CACHE_NOT_SAVED in error:  # Every later item would fail as well.
            raise InputError(error[error.index(CACHE_NOT_SAVED) :])
        repeated |= name in journal.outcomes
        if error and name in journal.outcomes:  # The item keeps its earlier answers.
            failures[name] = error
        elif error:
            journal.add(event.outcome)
        else:
            outcome = _merged(event, journal, match)
            # One thumbnail of a picture is enough, and benchmarks ask many questions about each.
            if outcome.run or (name not in journal.outcomes and outcome.sha256 in pictured):
                outcome.thumbnail = ""
            pictured.add(outcome.sha256)
            journal.add(outcome)
        done, remaining = done + 1, remaining - 1
        minutes = (time.monotonic() - start) / done * remaining / 60
        wait = f"{minutes:.0f} min" if minutes >= 1.5 else f"{minutes * 60:.0f} s"
        note = f" (item {name} failed: {error})" if error else ""
        message = f"{len(items) - remaining} of {len(items)} items, about {wait} left{note}"
        yield Status(message=message, fraction=1 - remaining / len(items))
    if repeated or journal.header.adding:
        yield from _finish_adding(journal, match, failures)
    return not remaining


def _answered_keys(item: Item, journal: Journal) -> set[str]:
    outcome = journal.outcomes.get(item.id)
    return set(outcome.by_key(journal.header.columns)) if outcome else set()


def _lacking_places(item: Item, journal: Journal, match: Match) -> set[int]:
    """The indices in `Study.specs` of the columns that have yet to answer the item."""
    answered = _answered_keys(item, journal)
    return {index for key, index in match.places.items() if key not in answered}


def _check_all_columns_named(items: Sequence[Item], journal: Journal, match: Match) -> None:
    unnamed = [c for c in match.header.columns if c.key not in match.places and not c.superseded]
    for item, column in product(items, unnamed):
        if column.key not in _answered_keys(item, journal):
            raise InputError(
                f"{journal.path.name} was begun with other methods or settings: item {item.id} "
                f"still needs '{column.label}'. Name that too, or give another --out."
            )


def _check_new_rows_can_join(items: Sequence[Item], journal: Journal, match: Match) -> None:
    named, columns = {item.id for item in items}, journal.header.columns
    for outcome in journal.results.scored:
        if outcome.id not in named and match.places.keys() - outcome.by_key(columns).keys():
            raise InputError(
                f"A method in {journal.path.name} was run under other rules, so it must first "
                f"answer the file's items again, such as {outcome.id}. Include those, or give "
                "another --out."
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
    """Grades the new answers, and adds them to the item's earlier ones."""
    columns, outcome = journal.header.columns, journal.outcomes.get(new.outcome.id, new.outcome)
    earlier = outcome.by_key(columns)
    fresh = {key: new.answers[index] for key, index in match.places.items() if key not in earlier}
    baseline, answers = (earlier | fresh)[columns[0].key].text, dict(earlier)
    for key, ungraded in fresh.items():
        answers[key] = graded(ungraded, outcome, baseline, _grader(match))
        answers[key].mark = inherited_mark(ungraded, earlier.values())
    outcome = arranged(outcome, answers, columns)
    outcome.sha256, outcome.scorer_version = new.outcome.sha256, journal.header.scorer_version
    doubted = any(answer.doubts for answer in fresh.values())
    if match.study.keep_traces or doubted or disagree(answers.values()):
        outcome.run, *outcome.more_runs = _joined([*outcome.runs, *new.runs])
    return outcome


def _joined(runs: Sequence[Run]) -> list[Run]:
    """Merges runs with the same seed, preset and revisions. A run can record only one of each."""
    joined: list[Run] = []
    for run in runs:
        index = next((index for index, first in enumerate(joined) if _can_join(first, run)), None)
        if index is None:
            joined.append(run)
            continue
        first = joined[index]
        models = {m.id: m for m in (*first.models, *run.models)}
        models |= {m.id: m for m in first.models if m.revision}
        changes = {"results": first.results + run.results, "models": list(models.values())}
        joined[index] = first.model_copy(update=changes | {"seconds": first.seconds + run.seconds})
        joined[index].check = first.check or run.check  # A claim's votes refer to its models.
        joined[index].disagreement = None  # Neither run's comparison covers all of the answers.
    return joined


def _can_join(first: Run, second: Run) -> bool:
    revisions = {model.id: model.revision for model in first.models if model.revision}
    if first.check and second.check and first.check.models != second.check.models:
        return False
    return (first.seed, first.preset) == (second.seed, second.preset) and all(
        revisions.get(m.id, m.revision) == m.revision for m in second.models if m.revision
    )


def _finish_adding(journal: Journal, match: Match, failures: dict[str, str]) -> Iterator[Status]:
    results = with_added(journal.results, failures)
    answered = {key for outcome in results.outcomes for key in outcome.held}
    waiting = [column for column in results.header.adding if column.key in answered]
    unanswered = [
        c for c in results.header.adding if c.key in match.places and c.key not in answered
    ]
    header = results.header.model_copy(update={"adding": waiting})
    journal.rewrite(Results(header, results.outcomes))
    if unanswered and failures:
        raise InputError(
            f"Nothing was added to {journal.path.name}, since every item failed. The first "
            f"failure: {next(iter(failures.values()))}"
        )
    for column in waiting:
        answer_count = sum(column.key in outcome.held for outcome in results.scored)
        yield Notice(
            message=f"'{column.label}' has answered {answer_count} of the {len(results.scored)} "
            f"items in {journal.path.name}, and appears in the table once it has tried them all."
        )
