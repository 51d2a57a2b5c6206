"""Reads the one value that an answer gives, without looking at the references.

The value comes from the first clause, or else from a conclusion in the last clause. It is accepted
only if no later clause retracts it or offers a competing value.
"""

import re
from itertools import dropwhile
from typing import Literal, NamedTuple

from decodelens.evaluation.scorers import choices
from decodelens.evaluation.scorers.matching import same_value
from decodelens.evaluation.scorers.numerals import with_numerals
from decodelens.evaluation.scorers.phrases import is_short, phrase_words
from decodelens.evaluation.scorers.quantities import read_quantity
from decodelens.evaluation.scorers.question import (
    AUXILIARY,
    Question,
    content_words,
    repeats,
    without_question,
    without_stock_phrases,
)
from decodelens.evaluation.scorers.statement import Statement, clauses

_LONGEST_CLAUSE = 400  # Characters. This keeps the time linear in the length of an answer.

_YES_OR_NO = re.compile(
    r"(?:(yes|yeah|yep|true|correct|absolutely|definitely|是的?)|no|nope|false|incorrect|否|不是"
    r"|(?:absolutely|definitely|certainly) not|not at all)",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(
    r"(?:so|therefore|thus|hence|in conclusion)\b|.* is the (?:correct |best )?(?:answer|option)$",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r"(?:but|however|(?:al)?though|yet|also|and)\b", re.IGNORECASE)
REJECTION = re.compile(
    r"(?:(?:it|this|the answer) is )?not (.{1,40})|(.{1,40}?):? (?:is |are )?(?:wrong|incorrect)",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"(?:(?:oh|but|no),? )?(?:wait|actually|correction|on second thought|sorry|oops|hmm|or|maybe"
    r"|perhaps|possibly|alternatively|instead|scratch that|i mean)\b"
    r"|(?:(?:this|that|it|which)(?: option)? is )?(?:wrong|incorrect|unlikely|not correct)$",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"\b(?:(?:it|this|answer) (?:could|might|may) (?:also )?be|not (?:sure|certain|know)|mistake"
    r"|(?:can not|(?:unable|impossible|hard|no way) to) (?:\w+ )?(?:tell|say|determine|answer))\b",
    re.IGNORECASE,
)


class Reading(NamedTuple):
    kind: Literal["option", "yes or no", "number", "phrase"]
    value: str  # Sorted letters for "option", and "yes" or "no" for "yes or no".


def read_answer(question: Question, statement: Statement) -> Reading | None:
    """The value that an answer gives, or None if it cannot be read with certainty."""
    parts = clauses(choices.with_bare_letters(question.options, statement.text))
    parts = [*dropwhile(lambda clause: _is_preamble(question, clause), parts)]
    if not parts:
        return None
    first = read_clause(question, parts[0])
    if parts[1:] and read_quantity(question, with_unit := " ".join(parts[:2])):
        first = Reading("number", with_unit)  # As in "\boxed{5} cm".
    marked = statement.marked and not re.search(rf"\b(?:{AUXILIARY})\b", parts[0])
    if parts[1:] and first and first.kind in ("phrase", "number") and not marked:
        # "There are 7 cubes. Remove the red ones." starts a description, so 7 is not the answer.
        describes = re.search(r"(?i)\b(?:there|shows|see|count)\b", parts[0])
        first = None if describes or question.options else first
    may_list = not re.match(r".*\n\s*\n", statement.text)  # A blank line ends a list.
    if first and not any(
        _competes(question, first, clause, marked, may_list and position == 0)
        for position, clause in enumerate(parts[1:])
    ):
        return first
    last = read_clause(question, parts[-1]) if _concludes(question, parts) else None
    return None if last and last.kind == "phrase" and question.options else last


def _concludes(question: Question, parts: list[str]) -> bool:
    """Whether the last clause is a conclusion, or the only option letter after some reasoning."""
    *reasoning, last = parts
    lists_options = re.compile(r"(?i)\b(?:options|choices)\b|:$")
    is_letter = choices.read_letters(question.options, last) and not any(
        choices.read_letters(question.options, clause) or lists_options.search(clause)
        for clause in reasoning
    )
    return bool(is_letter or _CONCLUSION.match(last))


def read_clause(question: Question, clause: str) -> Reading | None:
    """The value of a clause that is a short phrase, alone or inside a repeat of the question."""
    if len(clause) > _LONGEST_CLAUSE or clause.endswith("?"):
        return None
    # A closing bracket without an opening one is the end of a JSON object or of a remark.
    clause = (clause if {*"{(["} & {*clause} else clause.rstrip("})")).strip(" \"'*“”")
    text = without_stock_phrases(clause)
    if letters := choices.read_letters(question.options, text):
        return Reading("option", letters)
    yes_or_no = read_yes_or_no(question, clause)
    value = without_question(question, text)
    if option := choices.option_by_text(question, value) or (
        yes_or_no and choices.option_by_text(question, yes_or_no)
    ):
        return Reading("option", option)
    if letters := choices.read_letters(question.options, value):
        # In "The centre is B", the letter may label a point of the picture.
        labels = re.search(rf"\b{letters}\b", " ".join([question.stem, *question.options.values()]))
        return None if labels and len(value) == 1 else Reading("option", letters)
    if yes_or_no:
        return Reading("yes or no", yes_or_no)
    if read_quantity(question, value):
        return Reading("number", value)
    is_phrase = is_short(value) and not choices.named_letters(question, value)
    return Reading("phrase", value) if is_phrase else None


def read_yes_or_no(question: Question, clause: str) -> str | None:
    """Reads a word for yes or no, or a clause that affirms or denies the whole question."""
    text = without_stock_phrases(clause.strip("()[]"))
    word = _YES_OR_NO.fullmatch(clause) or _YES_OR_NO.fullmatch(text)
    if word and not question.counts:
        return "yes" if word[1] else "no"
    if question.is_open:
        return None
    if text.lower() in ("y", "n", "none"):
        return "yes" if text.lower() == "y" else "no"
    short = rf"(?:(yes|no) )?(?:there|it|they|he|she) (?:{AUXILIARY})( not)?"
    if match := re.fullmatch(short, clause.lower()):
        return match[1] or ("no" if match[2] else "yes")
    question_words = [
        word for _, word in content_words(without_stock_phrases(question.asked.rstrip("?")))
    ]
    words = [word for _, word in content_words(text) if word != "any"]
    affirmed = [word for word in words if word not in ("no", "not")]
    is_sentence = text != clause or len(affirmed) < len(clause.split())
    if (
        affirmed
        and is_sentence
        and repeats(affirmed, [word for word in question_words if word != "any"])
    ):
        return {0: "yes", 1: "no"}.get(len(words) - len(affirmed))
    return None


def _is_preamble(question: Question, clause: str) -> bool:
    """Whether a clause is only a greeting, or rules a value out: "Sure! Not A; it is B"."""
    if len(clause) > _LONGEST_CLAUSE or read_yes_or_no(question, clause):
        return False
    return not without_stock_phrases(clause) or bool(REJECTION.fullmatch(clause))


def _competes(
    question: Question, first: Reading, clause: str, marked: bool, is_next_entry: bool
) -> bool:
    """Whether a later clause puts the first value in doubt.

    After an answer marker, only a contrast, a conclusion or the next entry of a list can do so.
    """
    if _RETRACTION.match(clause):
        return True
    if (rejection := REJECTION.fullmatch(clause)) and first.kind != "yes or no":
        return _same(question, first, read_clause(question, rejection[1] or rejection[2]))
    contrast = _CONTRAST.match(clause)
    redirects = contrast or _CONCLUSION.match(clause)
    if (
        marked
        and not redirects
        and (not is_next_entry or re.search(rf"\b(?:{AUXILIARY})\b", clause))
    ):
        return False
    if _DOUBT.search(clause) and (is_next_entry or redirects or first.kind != "yes or no"):
        return True
    if clause.lower().startswith(("because ", "since ")):
        return False
    other = read_clause(question, clause[contrast.end() :].strip() if contrast else clause)
    if other and first.kind in ("phrase", other.kind):
        return not _same(question, first, other)
    if first.kind == "option":
        other_letters = choices.named_letters(question, clause) - set(first.value)
        return other == ("yes or no", "no") or bool(redirects and other_letters)
    if first.kind == "number" and (redirects or not marked):
        numbers = re.findall(r"\d+(?:\.\d+)?", with_numerals(clause.lower().replace("none", "0")))
        return any(number not in phrase_words(first.value) for number in numbers) or bool(contrast)
    return first.kind == "phrase" and bool(contrast)


def _same(question: Question, first: Reading, other: Reading | None) -> bool:
    return other == first or bool(other and same_value(question, other.value, first.value))
