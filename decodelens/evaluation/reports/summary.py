"""Computes metrics from per-item results, with bootstrap intervals over images."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from decodelens.errors import InputError
from decodelens.evaluation.grading import is_current, scorer_versions
from decodelens.evaluation.reports.bootstrap import Estimate, estimate, resampled_sums
from decodelens.evaluation.results import Column, Graded, Outcome, Results
from decodelens.evaluation.scorers import SCORERS, vqa
from decodelens.evaluation.scorers.base import Scorer, percent
from decodelens.evaluation.versions import rule_versions

TOO_FEW = "too few to tell"
FEWEST_IMAGES = 10  # With fewer, no interval is given.
# A verdict needs this many images on which two methods differ. With five, a sign test cannot
# reach the 5% level.
FEWEST_DIFFERING = 6
MOST_CATEGORIES, MOST_CELLS = 200, 5000  # A cell is one column in one category.
# The fields that a category's summary takes from the summary of the whole evaluation.
_SHARED_FIELDS = ("planned", "unfinished", "peak_bytes", "peak_gpu_bytes", "batch_size")


class Comparison(NamedTuple):
    line: int  # The index in `Summary.lines` of the method that it is compared with.
    difference: Estimate  # On the main metric, paired over images.
    verdict: str


@dataclass
class MethodSummary:
    """The figures of one method. If it ran under several seeds, they are means over the seeds."""

    column: Column
    places: list[int]  # Its indices in the header's columns, one for each seed.
    metrics: dict[str, Estimate]  # Without an interval, the low and high ends equal the value.
    spread: dict[str, float]  # Standard deviations over seeds. Empty with one seed.
    differences: dict[str, Estimate]  # From the reference, paired over images.
    conclusive: set[str]  # The metrics whose difference from the reference is conclusive.
    verdict: str  # On the main metric: better, worse, inconclusive, TOO_FEW or reference.
    own_greedy: Comparison | None  # With greedy on the same model, if the method uses one model.
    # These four are means over items. `seconds` is 0 if the file records no times.
    tokens: float
    seconds: float
    forward_passes: float
    samples: float
    confident: int  # The number of answers for which sampling stopped as confident.
    confident_accuracy: float | None
    marked: float  # The number of answers that were marked by hand.
    # The remaining fields are None if the file does not record them.
    unclear: float | None  # The number of answers that the rules could not read.
    median_seconds: float | None
    p95_seconds: float | None
    steps_led: list[float] | None  # The percentage of steps that each ensemble member led.


@dataclass
class Summary:
    main: str  # The name of the main metric.
    labelled: bool  # Without reference answers, no method is better or worse than another.
    reference: int  # The index in `lines` of greedy decoding on the best single model.
    lines: list[MethodSummary]
    items: int
    images: int
    text_only: int  # Items that were asked without a picture.
    too_few: bool  # Whether the bootstrap has too few images for an interval.
    failed: int
    planned: int
    unfinished: str  # See `Results.unfinished`.
    # These peaks are of the whole evaluation, because all the methods run in one process.
    peak_bytes: int | None
    peak_gpu_bytes: int | None
    batch_size: int  # The most items that were decoded together.
    lower_is_better: bool
    scorer_version: int
    notes: list[str]  # Remarks that change what the figures mean.


def summarise(results: Results) -> Summary:
    scorer, columns, scored = SCORERS[results.header.kind], results.header.columns, results.scored
    if not scored or not columns:
        reason = f" The first failure: {results.outcomes[0].error}" if results.outcomes else ""
        raise InputError(f"No item has been answered.{reason}")
    version, *others = sorted(scorer_versions(results))
    if others:
        raise InputError(
            f"These answers were graded partly by version {version} of the rules and partly by "
            f"version {others[0]}; run `decodelens regrade` on the file."
        )
    images, groups = _by_image(results), seed_groups(columns)
    try:
        totals = [_totals(images, c, scorer) for c in range(len(columns))]
        draws = [_metrics(results, sums) for sums in resampled_sums(totals, len(images))]
    except KeyError as error:
        raise InputError(f"The results lack the count {error}.") from error
    names = [name for name in draws[0] if all(name in metrics for metrics in draws)]
    if not names:
        raise InputError("The results hold no counts that can be summarised.")
    means = [{k: np.mean([draws[c][k] for c in group], 0) for k in names} for group in groups]
    main, sign = names[0], -1 if scorer.lower_is_better else 1
    greedy = [index for index, group in enumerate(groups) if columns[group[0]].method == "greedy"]
    greedy_of = {tuple(columns[groups[index][0]].models): index for index in reversed(greedy)}
    reference = max(greedy or [0], key=lambda index: sign * means[index][main][0])
    labelled = results.header.kind != "unlabelled"

    def interval(values: Any) -> Estimate:
        return estimate(values if len(images) >= FEWEST_IMAGES else values[[0, 0]])

    @cache
    def enough_differ(line: int, other: int) -> bool:
        return _differing(images, groups[line], groups[other]) >= FEWEST_DIFFERING

    def compare(line: int, other: int, metric: str = main) -> Comparison:
        difference = interval(means[line][metric] - means[other][metric])
        if len(images) < FEWEST_IMAGES:
            return Comparison(other, difference, TOO_FEW)
        if difference.low - 1e-9 <= 0 <= difference.high + 1e-9:
            return Comparison(other, difference, "inconclusive")
        if not enough_differ(line, other):
            return Comparison(other, difference, TOO_FEW)
        return Comparison(other, difference, "better" if sign * difference.low > 0 else "worse")

    lines = []
    for index, group in enumerate(groups):
        column, answers = columns[group[0]], [o.answers[c] for o in scored for c in group]
        baseline = None if column.method == "greedy" else greedy_of.get(tuple(column.models))
        comparisons = {name: compare(index, reference, name) for name in names}
        lines.append(
            MethodSummary(
                column,
                group,
                metrics={name: interval(values) for name, values in means[index].items()},
                spread={
                    name: stdev(float(draws[c][name][0]) for c in group)
                    for name in names
                    if len(group) > 1
                },
                differences={name: comparisons[name].difference for name in names},
                conclusive={n for n in names if comparisons[n].verdict in ("better", "worse")},
                verdict="reference" if index == reference else comparisons[main].verdict,
                own_greedy=None if baseline is None else compare(index, baseline),
                **_costs(answers),
                **_ungraded(answers, len(group)),
            )
        )
    answers = [answer for outcome in scored for answer in outcome.answers]
    return Summary(
        main,
        labelled,
        reference,
        lines,
        items=len(scored),
        images=sum(bool(outcomes[0].media) for outcomes in images),
        text_only=sum(not outcome.media for outcome in scored),
        too_few=len(images) < FEWEST_IMAGES,
        failed=len(results.outcomes) - len(scored),
        planned=max(results.header.planned or 0, len(results.outcomes)),
        unfinished=results.unfinished,
        batch_size=max(answer.batch_size for answer in answers),
        peak_bytes=max(answer.peak_bytes or 0 for answer in answers) or None,
        peak_gpu_bytes=max(answer.peak_gpu_bytes or 0 for answer in answers) or None,
        lower_is_better=labelled and scorer.lower_is_better,
        scorer_version=version,
        notes=list(_notes(results, version)),
    )


def by_category(results: Results, overall: Summary) -> dict[str, Summary]:
    """Summarises each category. Empty if there is only one, or too many for a table."""
    categories = defaultdict(list)
    for outcome in results.scored:
        categories[outcome.subtask or "(none)"].append(outcome)
    if not 1 < len(categories) <= min(MOST_CATEGORIES, MOST_CELLS / len(results.header.columns)):
        return {}
    shared = {name: getattr(overall, name) for name in _SHARED_FIELDS}
    return {
        name: replace(summarise(Results(results.header, outcomes)), **shared)
        for name, outcomes in sorted(categories.items())
    }


def of_earlier(results: Results) -> list[Summary]:
    """Summarises each superseded column that lacks some items, on the items that it answered."""
    if len(results.header.earlier) > MOST_CELLS:
        raise InputError("The results hold too many superseded rows to be summarised.")
    return [summarise(part) for part in results.earlier_parts()]


def seed_groups(columns: Sequence[Column]) -> list[list[int]]:
    """Returns, for each row of the table, the indices of its columns: one for each seed.

    A method that was requested under two labels gets two rows, and each row has all its seeds.
    """
    by_conditions: dict[str, list[int]] = defaultdict(list)
    for index, c in enumerate(columns):
        settings, commits = sorted(c.settings.items()), list((c.revisions or {}).values())
        conditions = c.method, c.models, settings, c.weights, c.versions, commits
        by_conditions[repr(conditions)].append(index)
    groups = []
    for indices in by_conditions.values():
        first_of_seed: dict[int | None, int] = {}
        for index in indices:
            first_of_seed.setdefault(columns[index].seed, index)
        lead_seed = None if None in first_of_seed else columns[indices[0]].seed
        others = [index for seed, index in first_of_seed.items() if seed != lead_seed]
        groups += [[index, *others] for index in indices if columns[index].seed == lead_seed]
    return sorted(groups)


def _by_image(results: Results) -> list[list[Outcome]]:
    images: dict[object, list[Outcome]] = defaultdict(list)
    # Sorted, so that the intervals do not depend on the order in which workers finished.
    for o in sorted(results.scored, key=lambda outcome: (outcome.media, outcome.id)):
        if not o.media:
            images[None, o.rotation_group or o.id].append(o)
        elif results.header.kind == "mme":  # Its subtasks reuse file names for different images.
            images[o.subtask, o.media].append(o)
        else:
            images[o.sha256 or o.media].append(o)
    return list(images.values())


def _totals(images: list[list[Outcome]], column: int, scorer: Scorer) -> Iterator[Counter[str]]:
    for outcomes in images:
        total: Counter[str] = Counter(items=len(outcomes))
        graded = [(outcome, outcome.answers[column].final_counts) for outcome in outcomes]
        for _, counts in graded:
            total.update(counts)
        total.update(scorer.per_image([(o.subtask, counts) for o, counts in graded]))
        total.update(vqa.circular_counts([(o.rotation_group, counts) for o, counts in graded]))
        yield total


def _metrics(results: Results, sums: Mapping[str, Any]) -> dict[str, Any]:
    metrics = {"judge score": percent("judged", "items")(sums)} if results.header.judge else {}
    # Grades of another version may lack the counts of some current metrics.
    tolerated = () if is_current(results) else (KeyError,)
    for name, rule in SCORERS[results.header.kind].metrics.items():
        with suppress(*tolerated):
            metrics[name] = rule(sums)
    return metrics | SCORERS[results.header.kind].breakdown(sums)


def _differing(images: list[list[Outcome]], columns: list[int], baseline: list[int]) -> int:
    """Counts the images on which two methods earn different credit, or have different counts."""

    def grades(outcomes: list[Outcome], column: int) -> list[object]:
        answers = [outcome.answers[column] for outcome in outcomes]
        return [answer.counts if answer.credit is None else answer.credit for answer in answers]

    return sum(
        any(grades(image, column) != grades(image, baseline[0]) for column in columns)
        for image in images
    )


def _ungraded(answers: list[Graded], seeds: int) -> dict[str, Any]:
    """Counts the answers that the rules did not grade: the hand-marked and the unclear."""
    counted = any("unclear" in answer.counts for answer in answers)
    return {
        "marked": sum(answer.mark is not None for answer in answers) / seeds,
        "unclear": sum(answer.unclear for answer in answers) / seeds if counted else None,
    }


def _costs(answers: list[Graded]) -> dict[str, Any]:
    confident = [a.credit for a in answers if a.decision == "confident"]
    graded = [credit for credit in confident if credit is not None]
    times = [a.cost.seconds for a in answers if a.cost.seconds]
    steps_by_model = [
        sum(member) for member in zip(*filter(None, (a.steps_led for a in answers)), strict=False)
    ]
    return {
        "tokens": fmean(a.cost.tokens for a in answers),
        "seconds": fmean(times or [0]),
        "forward_passes": fmean(a.cost.forward_passes for a in answers),
        "samples": fmean(a.samples for a in answers),
        "confident": len(confident),
        "confident_accuracy": 100 * fmean(graded) if graded else None,
        "median_seconds": float(np.median(times)) if times else None,
        "p95_seconds": float(np.percentile(times, 95)) if times else None,
        "steps_led": [100 * steps / sum(steps_by_model) for steps in steps_by_model]
        if sum(steps_by_model)
        else None,
    }


def _notes(results: Results, version: int) -> Iterator[str]:
    header = results.header
    if version != (current := SCORERS[header.kind].version):
        remedy = "run `decodelens regrade` to apply it" if version < current else "please upgrade"
        yield (
            f"These grades follow version {version} of the {header.kind} rules, and this "
            f"DecodeLens has version {current}; {remedy}."
        )
    if header.judge:
        only_unclear = ", and it graded only the answers that the rules could not read"
        yield (
            f"The judge is {header.judge}, under rubric {header.rubric_version}"
            f"{only_unclear if header.judged_only_unclear else ''}. "
            f"Accuracy is by version {version} of the rules."
        )
        answers = (answer for outcome in results.scored for answer in outcome.answers)
        if unjudged := sum(bool(answer.counts.get("unjudged")) for answer in answers):
            yield f"Answers that the judge gave no score keep the rules' grade: {unjudged}."
    yield from _earlier_rules(header.columns)
    if header.adding:
        labels = ", ".join(column.label for column in header.adding)
        yield f"Unfinished, and left out until they have answered every item: {labels}."


def _earlier_rules(columns: Sequence[Column]) -> Iterator[str]:
    """Names the methods whose rules have since changed, unless their row is marked superseded."""
    methods: dict[str, dict[str, None]] = defaultdict(dict)
    for column in (column for column in columns if not column.superseded):
        current = rule_versions(column.method, column.settings)
        if changed := {n for n in current if column.versions.get(n, 0) < current[n]}:
            rules = "earlier clustering and scores" if "clustering" in changed else "earlier rules"
            methods[rules][column.method] = None
    for rules, names in methods.items():
        yield f"These methods were decoded with {rules}: {', '.join(names)}."
