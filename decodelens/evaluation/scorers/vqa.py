"""Grades short answers against references, or against greedy decoding if there are none."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from decodelens.evaluation.scorers import consensus
from decodelens.evaluation.scorers.base import Counts, Grade, Scorer, credit, percent
from decodelens.evaluation.scorers.matching import alternatives, matches_any, same_value
from decodelens.evaluation.scorers.numerals import written
from decodelens.evaluation.scorers.phrases import phrase_words, same_words
from decodelens.evaluation.scorers.quantities import read_quantity
from decodelens.evaluation.scorers.question import Question
from decodelens.evaluation.scorers.reading import REJECTION, Reading, read_answer, read_yes_or_no
from decodelens.evaluation.scorers.statement import (
    Statement,
    answer_text,
    clauses,
    find_statement,
    plain,
    sentences,
)

_FLAGS = {"1": "yes", "0": "no"}  # As spreadsheets write yes and no.


def is_right(question: Question, answer: str, references: Sequence[str]) -> bool | None:
    """Whether an answer gives one of the references, or None if that is unclear."""
    statement = find_statement(answer)
    if not statement.text:
        return False
    references = [find_statement(text).text if "\\boxed" in text else text for text in references]
    references = [plain(text).removesuffix(".") for text in references if text.strip()]
    lone_letters = all(re.fullmatch(r"\(?[A-MO-XZ]\)?", text) for text in references)
    if lone_letters and not question.options:  # The options are in the picture.
        question = replace(question, options=dict.fromkeys(ascii_uppercase, ""))
    reading = read_answer(question, statement)
    expected = (read_answer(question, Statement(text, marked=True)) for text in references)
    if question.options and (letters := {r.value for r in expected if r and r.kind == "option"}):
        return _matches_option(question, reading, letters)
    references = [entry for text in references for entry in alternatives(question, text)]
    answer_text = statement.text.removesuffix(".")
    if any(
        same_words(answer_text, text) and same_value(question, answer_text, text)
        for text in references
    ):
        return True
    if not reading:
        return None
    result = _matches_reference(question, reading, references)
    if result is False and reading.kind != "number" and not statement.marked:
        # The real answer may be in a sentence that was not read.
        words = f" {' '.join(phrase_words(statement.text))} "
        mentioned = any(f" {' '.join(phrase_words(text))} " in words for text in references)
        is_word = reading.kind == "phrase" or question.is_open
        return None if mentioned and is_word and sentences(statement.text)[1:] else False
    return result


def _matches_option(question: Question, reading: Reading | None, letters: set[str]) -> bool | None:
    if not reading or reading.kind == "option":
        return reading and reading.value in letters
    # The answer names no single option. It is unclear if it resembles the correct option, or if
    # that option has no text. Otherwise it is wrong.
    texts = [question.options.get(letter, "") for letter in letters]
    differs = (text and same_value(question, reading.value, text) is False for text in texts)
    return False if reading.kind != "yes or no" and all(differs) else None


def _matches_reference(question: Question, reading: Reading, references: list[str]) -> bool | None:
    value = reading.value
    if reading.kind == "option":
        value = question.options.get(value) or value
    # "Is it 0 or 1?" asks for one of those, and not for a yes or a no.
    flags = {} if question.is_open or re.search(r"\b\w or \w\b", question.asked) else _FLAGS
    yes_or_no = value if reading.kind == "yes or no" else flags.get(value)
    in_words = {read_yes_or_no(question, [*clauses(text), ""][0]) for text in references} - {None}
    if yes_or_no and (expected := in_words or {flags.get(text) for text in references} - {None}):
        return yes_or_no in expected
    result = matches_any(question, value, references)
    if not result and not question.is_open and (in_words or reading.kind == "yes or no"):
        return None  # Only one side is a yes or no, and the other may mean the same in other words.
    return result


def verdict(question: Question, answer: str) -> str:
    """Returns an answer in a normal form, which rewordings share. No reference is used."""
    statement = find_statement(answer)
    reading = read_answer(question, statement)
    if reading and reading.kind == "option":
        return reading.value
    if reading and (quantity := read_quantity(question, reading.value)):
        return f"{written(quantity.value)} {quantity.unit}".strip()
    words = phrase_words(reading.value if reading else statement.text)
    return " ".join(words) or statement.text or "no answer"


def circular_counts(rows: Sequence[tuple[str, Counts]]) -> Counts:
    """MMBench's circular rule: a question is right if every rotation of its options is right.

    Each row has its rotation group and its counts. A question is left out until all of its
    rotations have been answered.
    """
    groups = defaultdict(list)
    for group, counts in rows:
        if group:
            groups[group].append(counts)
    complete = [group for group in groups.values() if len(group) >= group[0].get("rotations", 0)]
    right = sum(all(credit(counts) == 1 for counts in group) for group in complete)
    return {"circular_questions": len(complete), "circular_correct": right} if complete else {}


def _circular_accuracy(sums: Mapping[str, Any]) -> dict[str, Any]:
    if "circular_questions" not in sums:
        return {}
    return {"circular accuracy": percent("circular_correct", "circular_questions")(sums)}


def grade(question: Question, answer: str, references: Sequence[str], votes: bool = False) -> Grade:
    if votes and len(references) >= consensus.FEWEST_VOTES:
        text, statement = answer_text(answer), find_statement(answer)
        # The official rule compares the whole answer. It predates models that reason first.
        if statement.marked and (text != answer or "\\boxed" in answer):
            text = sentences(statement.text)[0]
        counts = {"correct": consensus.accuracy(text, references), "unclear": 0}
        return Grade(consensus.normalised(text) or "no answer", counts)
    right = is_right(question, answer, references)
    if right is None and (rejected := REJECTION.fullmatch(answer_text(answer).strip(" .\n"))):
        # "Not B." is wrong if B is right. Otherwise it may imply the right answer.
        right = False if is_right(question, rejected[1] or rejected[2], references) else None
    counts = {"correct": int(bool(right)), "unclear": int(right is None)}
    return Grade(verdict(question, answer), counts)


def grade_change(question: Question, answer: str, baseline: str) -> Grade:
    answer_verdict = verdict(question, answer)
    return Grade(answer_verdict, {"changed": int(answer_verdict != verdict(question, baseline))})


SCORER = Scorer({"accuracy": percent("correct", "items")}, breakdown=_circular_accuracy, version=3)
UNLABELLED = Scorer({"changed": percent("changed", "items")}, lower_is_better=True, version=3)
