"""Marks that a person gives to answers, in place of the rules' grades."""

from collections.abc import Collection, Iterable
from pathlib import Path

from decodelens.errors import InputError
from decodelens.evaluation.journal import locked
from decodelens.evaluation.results import Graded, Results, read_begun, write_results


def can_be_marked(results: Results) -> bool:
    """Only `vqa` results take marks. The other kinds have an official script or no references."""
    return results.header.kind == "vqa"


def mark_answers(path: Path, item_id: str, texts: Collection[str], mark: float | None) -> Results:
    """Give `mark` to every answer of one item that has one of `texts`. None removes the mark.

    A mark belongs to a text and not to a method, so methods that gave one answer score alike.
    """
    with locked(path, "This evaluation is running; mark its answers when it has stopped."):
        results = read_begun(path)
        if results is None or not can_be_marked(results):
            raise InputError("Only answers to questions that have references can be marked.")
        marked_texts = {text.strip() for text in texts}
        answers = [
            answer
            for outcome in results.outcomes
            if outcome.id == item_id
            for answer in (*outcome.answers, *outcome.held.values())
            if answer.text.strip() in marked_texts
        ]
        if not answers:
            raise InputError("The results hold no such answer.")
        for answer in answers:
            answer.mark = mark
        write_results(path, results)
    return results


def inherited_mark(answer: Graded, earlier: Iterable[Graded]) -> float | None:
    """The mark that the same text already has among an item's `earlier` answers."""
    marks = {other.text.strip(): other.mark for other in earlier}
    return marks.get(answer.text.strip())
