"""Per-item results to metrics, with bootstrap intervals over images."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from decodelens.errors import InputError
from decodelens.evaluation.reports.bootstrap import Estimate, estimate, resampled_sums
from decodelens.evaluation.results import Column, Outcome, Results
from decodelens.evaluation.scorers import SCORERS, mme
from decodelens.evaluation.scorers.base import Scorer


@dataclass
class MethodSummary:
    column: Column
    metrics: dict[str, Estimate]
    differences: dict[str, Estimate]  # From the reference, paired over images.
    verdict: str  # On the main metric: better, worse, inconclusive or reference.
    tokens: float  # This and the next three are means over items.
    seconds: float
    forward_passes: float
    samples: float
    confident: int  # Items on which sampling stopped as confident.
    confident_accuracy: float | None


@dataclass
class Summary:
    main: str
    reference: int  # The column of the best single model's greedy.
    lines: list[MethodSummary]
    items: int
    images: int
    failed: int


def summarise(results: Results) -> Summary:
    scorer, columns, scored = SCORERS[results.header.kind], results.header.columns, results.scored
    if not scored or not columns:
        why = f" The first failure: {results.outcomes[0].error}" if results.outcomes else ""
        raise InputError(f"No item has been answered.{why}")
    by_image: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    # Sorted, so that the intervals do not depend on the order in which workers finished.
    for outcome in sorted(scored, key=lambda outcome: (outcome.media, outcome.id)):
        by_image[outcome.subtask, outcome.media or outcome.id].append(outcome)
    images = list(by_image.values())
    sums = resampled_sums([_totals(images, c, scorer) for c in range(len(columns))], len(images))
    try:
        draws = [_metrics(results, own) for own in sums]
    except KeyError as error:
        raise InputError(f"The results lack the count {error}.") from error
    main, sign = next(iter(scorer.metrics)), -1 if scorer.lower_is_better else 1
    greedy = [c for c, column in enumerate(columns) if column.method == "greedy"] or [0]
    reference = max(greedy, key=lambda c: sign * draws[c][main][0])
    lines = []
    for c, column in enumerate(columns):
        answers = [outcome.answers[c] for outcome in scored]
        differences = {k: estimate(v - draws[reference][k]) for k, v in draws[c].items()}
        sure = [
            answer.counts.get("correct") for answer in answers if answer.decision == "confident"
        ]
        graded = [right for right in sure if right is not None]
        lines.append(
            MethodSummary(
                column,
                {name: estimate(values) for name, values in draws[c].items()},
                differences,
                "reference" if c == reference else _verdict(differences[main], sign, len(images)),
                fmean(answer.cost.tokens for answer in answers),
                fmean(answer.cost.seconds for answer in answers),
                fmean(answer.cost.forward_passes for answer in answers),
                fmean(answer.samples for answer in answers),
                len(sure),
                100 * fmean(graded) if graded else None,
            )
        )
    failed = len(results.outcomes) - len(scored)
    return Summary(main, reference, lines, len(scored), len(images), failed)


def _totals(images: list[list[Outcome]], c: int, scorer: Scorer) -> Iterator[Counter[str]]:
    for outcomes in images:
        total: Counter[str] = Counter(items=len(outcomes))
        for outcome in outcomes:
            total.update(outcome.answers[c].counts)
        total.update(scorer.per_image([(o.subtask, o.answers[c].counts) for o in outcomes]))
        yield total


def _metrics(results: Results, sums: Mapping[str, Any]) -> dict[str, Any]:
    metrics = {name: rule(sums) for name, rule in SCORERS[results.header.kind].metrics.items()}
    return metrics | {f"{name} score": v for name, v in mme.subtask_scores(sums).items()}


def _verdict(difference: Estimate, sign: int, images: int) -> str:
    # One image resamples to itself, and its interval of no width would prove anything.
    if images < 2 or difference.low - 1e-9 <= 0 <= difference.high + 1e-9:
        return "inconclusive"
    return "better" if sign * difference.low > 0 else "worse"
