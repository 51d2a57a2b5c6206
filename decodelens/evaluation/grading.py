"""Grades the answers in a results file, and regrades them when a scorer's rules change."""

from collections.abc import Callable, Sequence
from functools import cache

from decodelens.errors import InputError
from decodelens.evaluation.results import UNKNOWN, Column, EarlierGrade, Graded, Outcome, Results
from decodelens.evaluation.scorers import SCORERS, grade_answer
from decodelens.evaluation.scorers.base import Grade, credit
from decodelens.evaluation.scorers.chair import Objects
from decodelens.evaluation.scorers.consensus import hold_votes

# A grader takes an item, an answer to it, and the first column's answer.
Grader = Callable[[Outcome, str, str], Grade]


def by_rule(kind: str, objects: Objects | None = None, votes: bool | None = None) -> Grader:
    """The grader of one kind of evaluation. `votes` is the decision for the whole data set."""

    def grader(outcome: Outcome, text: str, baseline: str) -> Grade:
        verdict, counts = grade_answer(
            kind,
            outcome.question,
            text,
            outcome.truth,
            baseline=baseline,
            objects=objects,
            votes=votes,
            precision=outcome.precision,
            unit=outcome.unit,
        )
        rotations = {"rotations": outcome.rotations} if outcome.rotations else {}
        return Grade(verdict, counts | rotations)

    return grader


def graded(answer: Graded, outcome: Outcome, baseline: str, grader: Grader) -> Graded:
    """A copy of `answer` with its verdict, its counts and the number of its right samples."""
    grade = cache(lambda text: grader(outcome, text, baseline))
    verdict, counts = grade(answer.text)
    right = 0
    if "correct" in counts and len(answer.sample_texts) < answer.samples:
        right = UNKNOWN
    elif "correct" in counts:  # A sample with partial credit does not count as right.
        right = sum(credit(grade(text).counts) == 1 for text in answer.sample_texts)
    changes = {"verdict": verdict, "counts": counts, "correct_samples": right}
    return answer.model_copy(update=changes)


def scorer_versions(results: Results) -> set[int]:
    """The versions of the rules behind a file's grades. Files of release 0.1.0 may mix several."""
    found = {o.scorer_version for o in results.outcomes if o.answers or o.held}
    return found or {results.header.scorer_version}


def is_current(results: Results) -> bool:
    return scorer_versions(results) == {SCORERS[results.header.kind].version}


def regrade(results: Results, grader: Grader | None = None) -> Results:
    """A copy under today's rules, in which each answer keeps its earlier grade and hand mark.

    Captions need `by_rule("chair", objects)`, since no results file keeps the synonyms.
    """
    header, version = results.header, SCORERS[results.header.kind].version
    if header.judge:
        raise InputError("These results were scored by a judge; regrade the file they came from.")
    if (newest := max(scorer_versions(results))) > version:
        raise InputError(
            f"These results were graded by version {newest} of the {header.kind} rules, and this "
            f"DecodeLens has version {version}; please upgrade."
        )
    header = header.model_copy(update={"scorer_version": version})
    if header.kind == "vqa" and header.votes is None:
        header.votes = hold_votes([outcome.truth for outcome in results.outcomes])
    grader = grader or by_rule(header.kind, votes=header.votes)
    outcomes = [_regraded(outcome, header.columns, grader, version) for outcome in results.outcomes]
    return Results(header, outcomes)


def _regraded(outcome: Outcome, columns: Sequence[Column], grader: Grader, version: int) -> Outcome:
    first = outcome.by_key(columns).get(columns[0].key) if columns else None
    traces = [result for run in outcome.runs for result in run.results]

    def regraded(answer: Graded, place: int | None = None) -> Graded:
        changes: dict[str, object] = {}
        if outcome.scorer_version != version:
            earlier = EarlierGrade(**answer.model_dump(include=set(EarlierGrade.model_fields)))
            changes["earlier_grades"] = answer.earlier_grades | {
                str(outcome.scorer_version): earlier
            }
        # Files of version 0.1.0 have the samples only in the run, in the order of the columns.
        if place is not None and place < len(traces) and not answer.sample_texts:
            trace = traces[place]
            texts = [sample.text for round_ in trace.rounds for sample in round_.candidates]
            if (trace.method, trace.text) == (columns[place].method, answer.text):
                changes["sample_texts"] = texts if len(texts) == answer.samples else []
        new = graded(
            answer.model_copy(update=changes), outcome, first.text if first else "", grader
        )
        if outcome.scorer_version == version and new.correct_samples == UNKNOWN:
            new.correct_samples = answer.correct_samples
        return new

    return outcome.model_copy(
        update={
            "answers": [regraded(answer, place) for place, answer in enumerate(outcome.answers)],
            "held": {label: regraded(answer) for label, answer in outcome.held.items()},
            "scorer_version": version,
        }
    )


def describe_regrading(before: Results, after: Results) -> str:
    pairs = [
        pair
        for old, new in zip(before.scored, after.scored, strict=True)
        for pair in zip(old.answers, new.answers, strict=True)
    ]
    changed = sum(
        credit(new.counts) != credit(old.counts)
        or any(new.counts.get(name, value) != value for name, value in old.counts.items())
        for old, new in pairs
    )
    earlier, version = sorted(scorer_versions(before)), after.header.scorer_version
    rules = f"version {version} of the {after.header.kind} rules"
    if earlier == [version]:
        return f"Graded {len(pairs)} answers again under {rules}: {changed} grades changed."
    message = (
        f"Regraded {len(pairs)} answers from version {' and '.join(map(str, earlier))} to {rules}: "
        f"{changed} grades changed, and the earlier ones are kept beside the new."
    )
    if lost := sum(new.correct_samples == UNKNOWN for _, new in pairs):
        message += f" The samples behind {lost} answers were not kept, and cannot be regraded."
    return message
