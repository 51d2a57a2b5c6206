"""POPE: yes/no questions about objects. Yes is the positive class."""

import re

from decodelens.evaluation.scorers.base import Grade, Scorer, percent, ratio


def official(answer: str) -> str:
    """As the benchmark's own script reads it, so an empty answer is a yes."""
    words = answer.split(".")[0].replace(",", "").split(" ")
    return "no" if {"No", "no", "not"} & set(words) else "yes"


def strict(answer: str) -> str | None:
    first = re.match(r"\W*(yes|no)\b(?!-)", answer, re.IGNORECASE)
    return first[1].lower() if first else None


def grade(answer: str, label: str) -> Grade:
    said = official(answer)
    counts = {
        "correct": said == label,
        "said_yes": said == "yes",
        "is_yes": label == "yes",
        "true_yes": said == label == "yes",
        "strict_correct": strict(answer) == label,
        "unparsed": strict(answer) is None,
    }
    return Grade(said, {name: int(value) for name, value in counts.items()})


SCORER = Scorer(
    {
        "accuracy": percent("correct", "items"),
        "precision": percent("true_yes", "said_yes"),
        "recall": percent("true_yes", "is_yes"),
        "F1": lambda sums: 200 * ratio(sums["true_yes"], sums["said_yes"] + sums["is_yes"]),
        "said yes": percent("said_yes", "items"),
        "strict accuracy": percent("strict_correct", "items"),
        "unparsed": lambda sums: sums["unparsed"],
    }
)
