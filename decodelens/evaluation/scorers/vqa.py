"""Short answers against references, or, with no references, against greedy decoding."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from decodelens.clustering.lexicon import COLOURS, NEGATIONS, SIDES
from decodelens.clustering.question import Question, read_question
from decodelens.clustering.reading import final_part, read_answer
from decodelens.clustering.values import affirmed
from decodelens.clustering.words import singular, words
from decodelens.evaluation.scorers.base import Grade, Scorer, percent

POLARITIES = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
ARTICLES = ("a", "an", "the")


def _plain(said: Sequence[str]) -> list[str]:
    """A last word is no article: vitamin A."""
    return [singular(w) for at, w in enumerate(said, 1) if w not in ARTICLES or at == len(said)]


def _number(said: Sequence[str]) -> Fraction | None:
    whole = len(said) == 1 and re.fullmatch(r"-?\d{1,30}(\.\d{1,30}|/[1-9]\d{0,30})?", said[0])
    return Fraction(said[0]) if whole else None


def matches(question: str, answer: str, reference: str) -> bool:
    # A decimal comma, as European spreadsheets write it. Three digits after it are thousands.
    reference = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", reference)
    asked, wanted = read_question(question), words(reference)
    if len(wanted) == 1 and wanted[0] in POLARITIES:
        read = read_answer(replace(asked, kind="polarity"), answer)
        return read.value == (POLARITIES[wanted[0]],)
    if wanted == ["none"] and asked.kind == "number":
        wanted = ["0"]
    if _number(wanted) is not None:
        return _states_number(asked, answer, wanted)
    read = read_answer(asked, answer)
    if asked.options and re.fullmatch(r"\W*[A-H]\W*", reference):
        return read.value == (wanted[0].upper(),)
    if read.kind == "option" and asked.options:
        answer = dict(asked.options).get(read.value[0], answer)
    if read.kind in ("colour", "side") and set(wanted) - {"and"} <= COLOURS | SIDES:
        return set(wanted) - {"and"} <= set(read.value) and "or" not in words(answer)
    return _states_phrase(final_part(answer), reference) if wanted else reference == answer.strip()


def _states_number(asked: Question, answer: str, wanted: list[str]) -> bool:
    final = final_part(answer).rpartition("=")[2]
    stated = affirmed(final)
    if {"or", "than"} & set(stated):
        return False
    if "no" not in words(final) and len(numbers := {_number([w]) for w in stated} - {None}) == 1:
        return numbers == {_number(wanted)}
    # Which of several numbers answers the question, or "none".
    chosen = _number(read_answer(replace(asked, kind="number"), answer).value)
    return chosen == _number(wanted) and (not chosen or wanted[0] in stated)


def _states_phrase(final: str, reference: str) -> bool:
    if (
        len(parts := final.split(",")) > 2
        and "," not in reference
        and max(len(words(p)) for p in parts) <= 2
    ):
        return False  # A list of all the candidates chooses none.
    wanted = _plain(words(reference))
    said = _plain(words(final) if NEGATIONS & set(wanted) else affirmed(final))
    if "".join(said) == "".join(wanted):  # "Hotdog" and "hot dog".
        return True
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
