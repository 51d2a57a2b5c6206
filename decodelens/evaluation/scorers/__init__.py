"""One scorer for each kind of evaluation."""

from collections.abc import Sequence

from decodelens.errors import InputError
from decodelens.evaluation.scorers import chair, mme, pope, vqa
from decodelens.evaluation.scorers.base import Grade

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
) -> Grade:
    """Grade from what a results file keeps.

    "unlabelled" also needs `baseline`, the first column's answer. "chair" also needs `objects`,
    which no results file keeps.
    """
    if kind == "chair":
        if objects is None:
            raise InputError("Captions cannot be graded without the synonyms file.")
        return chair.grade(answer, truth, objects)
    if kind == "unlabelled":
        return vqa.grade_change(question, answer, baseline)
    if not truth:
        raise InputError("An answer cannot be graded without a reference.")
    if kind == "vqa":
        return vqa.grade(question, answer, truth)
    return {"pope": pope.grade, "mme": mme.grade}[kind](answer, truth[0])
