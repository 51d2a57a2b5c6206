"""A results file as the plain data that the Benchmarks tab draws."""

from dataclasses import asdict
from statistics import fmean
from typing import Any

from decodelens.evaluation.reports.coverage import Coverage, coverage
from decodelens.evaluation.reports.formatting import cells
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import Results

# By the share of a question's samples that are right.
BINS = ("never", "up to 25%", "25 to 50%", "50 to 75%", "over 75%", "always")
MOST_DISPUTES = 500


def scoreboard(results: Results) -> dict[str, Any]:
    summary, curve = summarise(results), coverage(results)
    timed = any(line.seconds for line in summary.lines)
    disputes = [outcome for outcome in results.scored if outcome.disputed]
    return {
        "title": results.header.title,
        "note": getattr(results.header, "note", ""),
        "main": summary.main,
        "reference": summary.reference,
        "counts": {"items": summary.items, "images": summary.images, "failed": summary.failed},
        "table": cells(summary, timed),
        "points": [
            {
                "label": line.column.label,
                "estimate": line.metrics[summary.main],
                "tokens": line.tokens,
                "forward_passes": line.forward_passes,
                "seconds": line.seconds,
                "budget": line.column.settings.get("max_total_tokens"),
            }
            for line in summary.lines
        ],
        "coverage": curve and asdict(curve) | {"successes": None},
        "difficulty": curve and _difficulty(results, curve),
        "disputed": len(disputes),
        "disputes": [
            {
                "id": outcome.id,
                "question": outcome.question,
                "media": outcome.media,
                "truth": outcome.truth,
                "verdicts": [answer.verdict for answer in outcome.answers],
            }
            for outcome in disputes[:MOST_DISPUTES]
        ],
    }


def _difficulty(results: Results, curve: Coverage) -> dict[str, Any]:
    def place(share: float) -> int:
        return sum((share > 0, share > 0.25, share > 0.5, share > 0.75, share == 1))

    groups = [
        [o for o in results.scored if place(curve.successes[o.id]) == b] for b in range(len(BINS))
    ]
    samples = {
        column.label: [fmean(o.answers[c].samples for o in g) if g else None for g in groups]
        for c, column in enumerate(results.header.columns)
        if column.method == "camd" and not column.settings.get("max_total_tokens")
    }
    return {"bins": BINS, "items": [len(group) for group in groups], "samples": samples}
