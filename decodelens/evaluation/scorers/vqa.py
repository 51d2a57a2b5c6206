"""Short answers against references, or, with no references, against greedy decoding."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from decodelens.clustering.lexicon import NEGATIONS
from decodelens.clustering.question import read_question
from decodelens.clustering.reading import affirmed, final_part, read_answer
from decodelens.clustering.words import singular, words
from decodelens.evaluation.scorers.base import Grade, Scorer, percent

ARTICLES = ("a", "an", "the")


def _plain(said: Sequence[str]) -> list[str]:
    return [singular(word) for word in said if word not in ARTICLES or len(said) == 1]


def _number(said: Sequence[str]) -> Fraction | None:
    whole = len(said) == 1 and re.fullmatch(r"-?\d{1,30}(\.\d{1,30}|/[1-9]\d{0,30})?", said[0])
    return Fraction(said[0]) if whole else None


def matches(question: str, answer: str, reference: str) -> bool:
    # A decimal comma, as European spreadsheets write it. Three digits after it are thousands.
    reference = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", reference)
    asked, wanted, final = read_question(question), words(reference), final_part(answer)
    if wanted in (["yes"], ["no"]):
        return list(read_answer(replace(asked, kind="polarity"), answer).value) == wanted
    if (number := _number(wanted)) is not None:
        stated = affirmed(final.rpartition("=")[2])
        numbers = {_number([word]) for word in stated} - {None}
        if len(numbers) != 1:  # Which of several numbers answers the question, or "none".
            numbers = {_number(read_answer(replace(asked, kind="number"), answer).value)}
            return (
                numbers == {number} and (not number or wanted[0] in stated) and "or" not in stated
            )
        return numbers == {number}
    if asked.options and re.fullmatch(r"\W*[A-H]\W*", reference):
        return read_answer(asked, answer).value == (wanted[0].upper(),)
    if not wanted:
        return reference.strip() == answer.strip()
    said = _plain(words(final) if NEGATIONS & set(wanted) else affirmed(final))
    wanted = _plain(wanted)
    for at in range(len(said)):
        # "Red or blue" names red without answering it.
        hedged = "or" in said[max(at - 1, 0) : at] + said[at + len(wanted) : at + len(wanted) + 1]
        if said[at : at + len(wanted)] == wanted and not hedged:
            return True
    return False


def verdict(question: str, answer: str) -> str:
    return read_answer(read_question(question), answer).label or " ".join(words(answer))


def grade(question: str, answer: str, references: Sequence[str]) -> Grade:
    right = any(matches(question, answer, reference) for reference in references)
    return Grade(verdict(question, answer), {"correct": int(right)})


def grade_change(question: str, answer: str, baseline: str) -> Grade:
    said = verdict(question, answer)
    return Grade(said, {"changed": int(said != verdict(question, baseline))})


SCORER = Scorer({"accuracy": percent("correct", "items")})
UNLABELLED = Scorer({"changed": percent("changed", "items")}, lower_is_better=True)
