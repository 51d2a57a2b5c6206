"""One scorer for each kind of evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from decodelens.errors import InputError
from decodelens.evaluation.scorers import chair, mme, pope, vqa
from decodelens.evaluation.scorers.base import Grade
from decodelens.evaluation.scorers.consensus import hold_votes
from decodelens.evaluation.scorers.question import read_question

SCORERS = {
    "pope": pope.SCORER,
    "chair": chair.SCORER,
    "mme": mme.SCORER,
    "vqa": vqa.SCORER,
    "unlabelled": vqa.UNLABELLED,
}


def grade_answer(
    kind: str,
    question: str,
    answer: str,
    truth: Sequence[str],
    *,
    baseline: str = "",
    objects: chair.Objects | None = None,
    votes: bool | None = None,
    precision: int | None = None,
    unit: str = "",
) -> Grade:
    """Grades one answer from the fields that a results file stores.

    The kind "unlabelled" also needs `baseline`, which is the first column's answer. "chair" also
    needs `objects`, which results files do not store. `votes` says whether the references are
    several people's answers. If it is None, that is inferred from this item's references.
    """
    if kind == "chair":
        if objects is None:
            raise InputError("Captions cannot be graded without the synonyms file.")
        return chair.grade(answer, truth, objects)
    if kind == "unlabelled":
        return vqa.grade_change(read_question(question), answer, baseline)
    if not any(truth):
        raise InputError("An answer cannot be graded without a reference.")
    if kind == "vqa":
        votes = hold_votes([truth]) if votes is None else votes
        return vqa.grade(read_question(question, precision, unit), answer, truth, votes)
    return pope.grade(answer, truth[0], question) if kind == "pope" else mme.grade(answer, truth[0])


def grade(
    question: str, answer: str, references: str | Iterable[str | float], unclear: Any = 0.0
) -> Any:
    r"""Scores one answer as `decodelens eval vqa` does.

    Args:
        question: The question. It may list options as "A. cat", "B. dog".
        answer: The model's whole output, including any reasoning block.
        references: One reference or several. Five or more with repeats are taken as people's
            votes, and the score is VQA accuracy. Otherwise they are alternatives, and the answer
            must match one of them.
        unclear: What to return when the rules cannot read the answer with certainty.

    Returns:
        A float from 0 to 1, or `unclear`.

    Raises:
        InputError: If there is no reference, or if an argument has the wrong type.

    Example:
        >>> grade("Which is it?\nA. cat\nB. dog", "The answer is (B).", ["B"])
        1.0
        >>> grade("What is it?", "Something that a dog would chase.", ["dog"], unclear=0.5)
        0.5
    """
    if not isinstance(question, str) or not isinstance(answer, str):
        raise InputError("The question and the answer must be text.")
    is_list = isinstance(references, Iterable) and not isinstance(references, str | bytes | Mapping)
    truth = [_as_text(reference) for reference in (references if is_list else [references])]
    counts = grade_answer("vqa", question, answer, truth).counts
    return unclear if counts["unclear"] else float(counts["correct"])


def _as_text(reference: object) -> str:
    if isinstance(reference, Mapping):  # As VQAv2 lists them.
        reference = reference.get("answer")
    if not isinstance(reference, str | Real) or reference != reference:
        raise InputError(f"A reference must be text or a number, not {reference!r:.60}.")
    return str(reference).strip()
