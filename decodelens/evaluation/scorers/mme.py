"""MME, which asks two yes/no questions per image and is scored by subtask."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from decodelens.evaluation.scorers.base import Counts, Grade, Scorer, percent, ratio
from decodelens.evaluation.scorers.statement import answer_text

TOTALS = {
    "Perception": "existence count position color posters celebrity scene landmark artwork ocr",
    "Cognition": "commonsense_reasoning numerical_calculation text_translation code_reasoning",
}


def official(answer: str) -> str | None:
    """Reads an answer as MME does: from its first four characters, so "Not sure" means no."""
    start = answer.lower().strip().replace(".", "")[:4]
    return next((word for word in ("yes", "no") if word in start or start == word[0]), None)


def grade(answer: str, label: str) -> Grade:
    prediction = official(answer_text(answer))
    counts = {
        "correct": prediction == label,
        "unparsed": prediction is None,
        "unclear": prediction is None,
    }
    return Grade(prediction or "other", {name: int(value) for name, value in counts.items()})


def per_image(counts: list[tuple[str, Counts]]) -> Counts:
    marks: dict[str, list[float]] = defaultdict(list)
    for subtask, count in counts:
        marks[subtask].append(count["correct"])
    sums: Counts = {"images": len(marks), "both": sum(map(all, marks.values()))}
    for subtask, right in marks.items():
        counted = {"items": len(right), "correct": sum(right), "images": 1, "both": int(all(right))}
        sums |= {f"{name} in {subtask}": value for name, value in counted.items()}
    return sums


def subtask_scores(sums: Mapping[str, Any]) -> dict[str, Any]:
    """Returns 100 x (accuracy + accuracy+) for each subtask."""

    def share(top: str, bottom: str, subtask: str) -> Any:
        return ratio(sums[f"{top} in {subtask}"], sums[f"{bottom} in {subtask}"])

    subtasks = [name.removeprefix("both in ") for name in sums if name.startswith("both in ")]
    return {s: 100 * (share("correct", "items", s) + share("both", "images", s)) for s in subtasks}


def breakdown(sums: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the two totals and each subtask's score. A total's label notes missing subtasks."""
    scores, totals = subtask_scores(sums), {}
    for total, names in TOTALS.items():
        present = [s for s in scores if s.lower().replace(" ", "_") in names.split()]
        subtask_count = len(names.split())
        label = (
            total
            if len(present) == subtask_count
            else f"{total} ({len(present)} of {subtask_count} subtasks)"
        )
        if present:
            totals[label] = sum(scores[subtask] for subtask in present)
    return totals | {f"{subtask} score": score for subtask, score in scores.items()}


SCORER = Scorer(
    {
        "score": lambda sums: sum(subtask_scores(sums).values()),
        "accuracy": percent("correct", "items"),
        "accuracy+": percent("both", "images"),
        "unparsed": lambda sums: sums["unparsed"],
    },
    per_image=per_image,
    breakdown=breakdown,
    version=3,
)
