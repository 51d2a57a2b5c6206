"""POPE: yes/no questions about objects. Yes is the positive class."""

import re

from decodelens.evaluation.scorers.base import Counts, Grade, Metric, Scorer, percent, ratio
from decodelens.evaluation.scorers.question import read_question
from decodelens.evaluation.scorers.reading import read_answer
from decodelens.evaluation.scorers.statement import answer_text, find_statement

# These are counted for the official reading, and with the prefix "fair_" for ours.
_PER_READING = ("correct", "said_yes", "true_yes")


def official(answer: str) -> str:
    """Reads an answer as POPE's script does, in which "NO" and an empty answer mean yes."""
    words = answer.split(".")[0].replace(",", "").split(" ")
    return "no" if {"No", "no", "not"} & set(words) else "yes"


def strict(answer: str) -> str | None:
    first = re.match(r"\W*(yes|no)\b(?!-)", answer, re.IGNORECASE)
    return first[1].lower() if first else None


def grade(output: str, label: str, question: str = "") -> Grade:
    answer, statement = answer_text(output), find_statement(output)
    reading = read_answer(read_question(question), statement)
    fair = reading.value if reading and reading.kind == "yes or no" else None
    counts = {"is_yes": label == "yes", "unclear": not fair and bool(statement.text)}
    for prefix, prediction in (("", official(answer)), ("fair_", fair)):
        marks = (prediction == label, prediction == "yes", prediction == label == "yes")
        counts |= {prefix + name: mark for name, mark in zip(_PER_READING, marks, strict=True)}
    counts |= {"strict_correct": strict(answer) == label, "unparsed": strict(answer) is None}
    return Grade(fair or "other", {name: int(value) for name, value in counts.items()})


def _fair_counts_of_old_results(counts: list[tuple[str, Counts]]) -> Counts:
    """Uses the official counts for answers that were graded before the fair reading existed."""
    old = [item for _, item in counts if "fair_correct" not in item]
    return {f"fair_{name}": sum(item.get(name, 0) for item in old) for name in _PER_READING}


def _f1(true_yes: str, said_yes: str) -> Metric:
    return lambda sums: 200 * ratio(sums[true_yes], sums[said_yes] + sums["is_yes"])


SCORER = Scorer(
    {
        "accuracy": percent("fair_correct", "items"),
        "precision": percent("fair_true_yes", "fair_said_yes"),
        "recall": percent("fair_true_yes", "is_yes"),
        "F1": _f1("fair_true_yes", "fair_said_yes"),
        "said yes": percent("fair_said_yes", "items"),
        "official accuracy": percent("correct", "items"),
        "official F1": _f1("true_yes", "said_yes"),
        "strict accuracy": percent("strict_correct", "items"),
        "unparsed": lambda sums: sums["unparsed"],
    },
    per_image=_fair_counts_of_old_results,
    version=3,
)
