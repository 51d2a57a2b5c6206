"""A results file as the page's grid shows it: a row for each item, a cell for each method."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from decodelens.errors import InputError
from decodelens.evaluation.results import Graded, Outcome, Results, parse_item
from decodelens.records.run import Difference

MOST_PICTURES = 4  # The limit on an item's pictures, and on a clip's frames.
# For sorting. A conflict counts for more than a thing that only some answers mention.
DIFFERENCE_WEIGHTS = {"answer": 10, "count": 4, "colour": 4, "mention": 1}
MOST_COMPARED = 32  # The limit on an item's distinct answers, since every pair is compared.


def _credit(answer: Graded) -> float | None:
    """A caption counts as right if it invents no object."""
    if "hallucinating" in answer.counts:
        return 1 - answer.counts["hallucinating"]
    return answer.credit


def _all_earn(outcome: Outcome, credit: float) -> bool:
    return {_credit(answer) for answer in outcome.answers} == {credit}


def _has_unclear(outcome: Outcome) -> bool:
    return any(answer.unclear for answer in outcome.answers)


def _doubts(outcome: Outcome) -> int:
    return sum(len(answer.doubts or ()) for answer in outcome.answers)


FILTERS: dict[str, Callable[[Outcome], bool]] = {
    "all": lambda outcome: True,
    "disagree": lambda outcome: outcome.disputed,
    "doubted": lambda outcome: _doubts(outcome) > 0,
    "unclear": _has_unclear,
    "marked": lambda outcome: any(answer.mark is not None for answer in outcome.answers),
    "wrong": lambda outcome: _all_earn(outcome, 0) and not _has_unclear(outcome),
    "right": lambda outcome: _all_earn(outcome, 1),
    "failed": lambda outcome: bool(outcome.error),
}


class Query(BaseModel):
    """Which rows to list, and in what order."""

    filter: str = "all"
    search: str = Field("", max_length=1000)
    sort: Literal["file", "differences", "doubts", "wins", "losses"] = "file"
    method: NonNegativeInt = 0  # For "wins" and "losses": the two columns that are compared.
    baseline: NonNegativeInt = 0


class Grid:
    """Indexes are built on first use, so a change to the results needs a new `Grid`."""

    def __init__(self, results: Results, whole_lines: dict[str, bytes] | None = None) -> None:
        """`whole_lines` comes from `read_results`, if that has left out the runs' traces."""
        self.results, self._whole_lines = results, whole_lines or {}
        self.columns = [*results.header.columns, *results.header.earlier]
        self._outcomes = {outcome.id: outcome for outcome in results.outcomes}
        # By item id: differences found for the page, with the texts that their spans refer to.
        self.compared: dict[str, tuple[list[str], list[Difference]]] = {}

    def outcome(self, item_id: str) -> Outcome:
        if item_id not in self._outcomes:
            raise InputError("The results hold no such item.")
        return self._outcomes[item_id]

    def with_traces(self, outcome: Outcome) -> Outcome:
        line = self._whole_lines.get(outcome.id)
        return parse_item(line) if line and outcome.run else outcome

    @cached_property
    def layout(self) -> dict[str, Any]:
        """The overview that the page needs before it requests any row."""
        outcomes, scored = self.results.outcomes, self.results.scored
        counts = {name: sum(map(passes, outcomes)) for name, passes in FILTERS.items()}
        lengths = [len(answer.text) for outcome in scored for answer in outcome.answers]
        questions = {outcome.question for outcome in outcomes}
        return {
            "ids": list(self._outcomes),
            "question": questions.pop() if len(questions) == 1 else "",  # Empty unless shared.
            "columns": [
                column.model_dump(include={"label", "method", "models"}) | {"name": column.name}
                for column in self.columns
            ],
            "counts": {name: count for name, count in counts.items() if count},
            "checked": sum(any(a.doubts is not None for a in o.answers) for o in scored),
            "mean_length": sum(lengths) / max(len(lengths), 1),
            "withheld": any(getattr(outcome.run, "withheld", False) for outcome in outcomes),
        }

    def order(self, query: Query) -> dict[str, Any]:
        """The ids of the matching rows. Rows that tie keep the file's order."""
        if query.filter not in FILTERS:
            raise InputError(f"Choose a filter among {', '.join(FILTERS)}.")
        outcomes = list(filter(FILTERS[query.filter], self.results.outcomes))
        for word in set(query.search.casefold().split()):
            outcomes = [outcome for outcome in outcomes if word in self._search_texts[outcome.id]]
        margins = {}
        if query.sort == "differences":
            outcomes.sort(key=lambda outcome: self._divergences[outcome.id], reverse=True)
        elif query.sort == "doubts":
            outcomes.sort(key=_doubts, reverse=True)
        elif query.sort != "file":
            margins = self._margins(outcomes, query.method, query.baseline)
            outcomes = [outcome for outcome in outcomes if outcome.id in margins]
            outcomes.sort(key=lambda outcome: margins[outcome.id], reverse=query.sort == "wins")
        signs = Counter((margin > 0) - (margin < 0) for margin in margins.values())
        tally = {"wins": signs[1], "losses": signs[-1], "ties": signs[0]}
        return {"ids": [outcome.id for outcome in outcomes], "tally": tally}

    def row(self, item_id: str) -> dict[str, Any]:
        """`differences` is None until the answers have been compared."""
        outcome = self.outcome(item_id)
        answers = self._answers(outcome)
        fields = outcome.model_dump(
            include={"id", "media", "question", "truth", "subtask", "error"}
        )
        return fields | {
            "pictures": [
                media.model_dump(include={"name", "kind"})
                | {"frames": [frame.model_dump() for frame in media.frames[:MOST_PICTURES]]}
                for media in self.results.pictured_by(outcome).thumbnails[:MOST_PICTURES]
            ],
            "runs": len(outcome.runs),
            "cells": [answer and _cell(answer) for answer in answers],
            "differences": self._differences(outcome, answers),
        }

    @cached_property
    def _search_texts(self) -> dict[str, str]:
        def text(o: Outcome) -> str:
            answers = (answer.text for answer in (*o.answers, *o.held.values()))
            return "\n".join([o.id, o.media, o.question, o.subtask, o.error, *o.truth, *answers])

        return {outcome.id: text(outcome).casefold() for outcome in self.results.outcomes}

    @cached_property
    def _divergences(self) -> dict[str, tuple[int, float]]:
        """Only stored differences count, so that the order does not depend on what was viewed."""
        scored = self.results.scored
        all_compared = all(_stored_differences(outcome) for outcome in scored)

        def weight(outcome: Outcome) -> int:
            stored = _stored_differences(outcome) if all_compared else None
            return (
                sum(DIFFERENCE_WEIGHTS[difference.kind] for difference in stored[1])
                if stored
                else 0
            )

        return {o.id: (weight(o), _word_distance(o.answers)) for o in self.results.outcomes}

    def _answers(self, outcome: Outcome) -> list[Graded | None]:
        by_key = outcome.by_key(self.results.header.columns)
        earlier = [by_key.get(column.key) for column in self.results.header.earlier]
        if outcome.answers:
            return [*outcome.answers, *earlier]
        return [by_key.get(column.key) for column in self.columns]

    def _margins(self, outcomes: list[Outcome], method: int, baseline: int) -> dict[str, float]:
        """By item id: how much better `method` did. An item that cannot be judged is left out."""
        if max(method, baseline) >= len(self.columns):
            raise InputError("The results have no such column.")
        margins = {}
        for outcome in outcomes:
            answers = self._answers(outcome)
            method_merit, baseline_merit = _merit(answers[method]), _merit(answers[baseline])
            if method_merit is not None and baseline_merit is not None:
                margins[outcome.id] = method_merit - baseline_merit
        return margins

    def _differences(
        self, outcome: Outcome, answers: list[Graded | None]
    ) -> list[dict[str, Any]] | None:
        texts = [answer.text if answer else None for answer in answers]
        if len(set(texts) - {None}) < 2:
            return []
        if not (known := self.compared.get(outcome.id) or _stored_differences(outcome)):
            # Answers with the same verdict differ only in wording, so they need no comparison.
            # Captions always need one, because a caption's verdict is only its grade.
            return None if outcome.disputed or self.results.header.kind == "chair" else []
        compared, differences = known
        return [
            difference.model_dump(include={"kind", "subject"})
            | {"spans": [spans.get(text or "", []) for text in texts]}
            for difference in differences
            for spans in [dict(zip(compared, difference.spans, strict=False))]
        ]


def _stored_differences(outcome: Outcome) -> tuple[list[str], list[Difference]] | None:
    """The saved run's differences with their texts, if they cover all of the item's answers."""
    if not (outcome.run and outcome.run.disagreement):
        return None
    texts = [result.text for result in outcome.run.results]
    covered = {answer.text for answer in outcome.answers} <= set(texts)
    return (texts, outcome.run.disagreement.differences) if covered else None


def _merit(answer: Graded | None) -> float | None:
    """Higher is better: the credit, or without references, fewer doubted claims."""
    if answer is None:
        return None
    if (credit := _credit(answer)) is not None:
        return credit
    return None if answer.doubts is None else -len(answer.doubts)


def _word_distance(answers: list[Graded]) -> float:
    """The mean Jaccard distance between the words of each pair of answers.

    A pair with the same verdict and grade counts as 0.
    """
    groups = Counter(
        ((answer.verdict, answer.credit), frozenset(re.findall(r"\w+", answer.text.casefold())))
        for answer in answers
    ).most_common(MOST_COMPARED)
    total, compared = 0.0, sum(count for _, count in groups)
    for ((grade, words), count), ((other_grade, others), other_count) in combinations(groups, 2):
        if grade != other_grade:
            # The + 1 keeps the distance above zero where the same words earn different grades.
            total += count * other_count * (1 - len(words & others) / (len(words | others) + 1))
    return 2 * total / max(compared * (compared - 1), 1)


def _cell(answer: Graded) -> dict[str, Any]:
    return {
        "text": answer.text,
        "verdict": answer.verdict,
        "credit": _credit(answer),
        "unclear": answer.unclear,
        "marked": answer.mark is not None,
        "doubts": answer.doubts,
        "official": _official(answer),
    }


def _official(answer: Graded) -> str:
    """How POPE's official script reads the answer, if that changes its grade."""
    counts = answer.counts
    if "said_yes" not in counts or counts.get("correct") == answer.credit:
        return ""
    return "yes" if counts["said_yes"] else "no"
