"""MME: two yes/no questions an image, scored for each subtask."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from decodelens.evaluation.scorers.base import Counts, Grade, Scorer, percent, ratio
from decodelens.evaluation.scorers.pope import strict


def grade(answer: str, label: str) -> Grade:
    said = strict(answer)
    return Grade(said or "other", {"correct": int(said == label), "unparsed": int(said is None)})


def per_image(counts: list[tuple[str, Counts]]) -> Counts:
    marks: dict[str, list[float]] = defaultdict(list)
    for subtask, count in counts:
        marks[subtask].append(count["correct"])
    sums: Counts = {"images": len(marks), "both": sum(map(all, marks.values()))}
    for subtask, right in marks.items():
        own = {"items": len(right), "correct": sum(right), "images": 1, "both": int(all(right))}
        sums |= {f"{name} in {subtask}": value for name, value in own.items()}
    return sums


def subtask_scores(sums: Mapping[str, Any]) -> dict[str, Any]:
    """100 x (accuracy + accuracy+) for each."""

    def share(top: str, bottom: str, subtask: str) -> Any:
        return ratio(sums[f"{top} in {subtask}"], sums[f"{bottom} in {subtask}"])

    subtasks = [name.removeprefix("both in ") for name in sums if name.startswith("both in ")]
    return {s: 100 * (share("correct", "items", s) + share("both", "images", s)) for s in subtasks}


SCORER = Scorer(
    {
        "score": lambda sums: sum(subtask_scores(sums).values()),
        "accuracy": percent("correct", "items"),
        "accuracy+": percent("both", "images"),
        "unparsed": lambda sums: sums["unparsed"],
    },
    per_image=per_image,
)
