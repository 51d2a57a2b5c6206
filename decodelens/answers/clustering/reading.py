"""Reads an answer's final value where it is unambiguous. No model is involved."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

from decodelens.answers.clustering.notation import is_quantity, strip_markup, tokenize
from decodelens.answers.clustering.question import Question, read_question, sentences, squeeze
from decodelens.answers.reasoning import strip_reasoning

Kind = Literal["yes_no", "option", "number", "json", "text", "long", "none"]

MAX_SHORT_WORDS = 40
QUALIFIERS = frozenset("no not never cannot without or and more less fewer least most".split())
# These words are ignored when checking whether a sentence states only one value.
_FILLER = frozenset(
    "a an the it its it's this that there i is are was were be of in on can see shown shows "
    "visible image picture photo video total so".split()
)
_MARKER = re.compile(
    r"\\boxed\{(?P<boxed>(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}|<answer>(?P<tagged>[^<]*+)</"
    r"|\banswer ?(?:is\b(?! based| because)(?: ?:)?|:|would be\b)",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(r"(?:^|[.!,] |\n)(?:therefore|thus|hence|in conclusion|so)\b,? ", re.I)
_COURTESY = r"(?:sure|certainly|absolutely|of course|indeed)"
_YES_NO = re.compile(
    rf"(?P<yes>yes\b(?! ?(?:/|and\b|or\b))|(?:yeah|yep|true|correct|{_COURTESY})(?=[.,!\n]|$))"
    r"|(?:no|nope|false|incorrect)(?= ?[.,!:;\n(]| [-–—]|$)",
    re.IGNORECASE,
)
_LEADING_LETTER = re.compile(
    r"(?i:option |choice )?(?:\(?([A-Za-z])(?:\)|\.?$)"
    r"|([A-Z])(?:[.:,\n]| (?:because|since|[-–—(])))"
    r"(?!\W{0,3}(?:(?:or|and) )?\(?[B-H]\b(?:[.,)]|$)| is (?:not|wrong|incorrect))"
)
_NAMED_LETTER = re.compile(
    r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice|choose|pick|it is|it's) ([A-Z])\b(?!['+-])"
    r"|^([A-Z]) is (?:the )?(?:correct|right|best)"
)


@dataclass(frozen=True)
class Reading:
    """An answer as the clustering sees it.

    `kind` is the kind of its value, or else "text" for a sentence or two, "long" for anything
    longer, and "none" for a sample that is empty or was cut off before it answered.
    """

    kind: Kind
    text: str  # The final answer, without reasoning or markup.
    value: str = ""
    unit: str = ""

    @property
    def abstains(self) -> bool:
        return self.kind == "none"

    @property
    def label(self) -> str:
        if self.abstains:
            return "cut off" if self.text else "no answer"
        if self.kind == "text":
            return self.text.rstrip(".")
        return f"{self.value}{' ' * self.unit.isalpha()}{self.unit}"

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """The text's tokens without articles. A final "a" is a letter, as in "vitamin A"."""
        *tokens, last = tokenize(self.text) or (self.text,)
        is_formula = not any(len(token) > 1 and token.isalpha() for token in (*tokens, last))
        return (*(token for token in tokens if is_formula or token not in ("a", "an", "the")), last)


def read_answer(question: str, text: str, complete: bool = True) -> Reading:
    """Finds the final answer in a model's output.

    Args:
        question: The question, with its options if it has any.
        text: The model's whole output.
        complete: False if a token limit cut the output off.

    Returns:
        The answer's value if it has an unambiguous one, and otherwise its text.

    Example:
        >>> read_answer("How long is it?", "It is five centimetres long.").label
        '5 cm'
    """
    parsed_question, answer = read_question(question), strip_reasoning(text).strip()
    if not re.search(r"[^\s.,;:!?*_\-]", answer):
        return Reading("none", "" if complete else text.strip())
    if structured := _read_json(answer, complete):
        return structured
    answer = strip_markup(squeeze(answer))
    openers = _COURTESY if parsed_question.kind in ("yes_no", "unknown") else f"(?:{_COURTESY}|yes)"
    answer = re.sub(rf"^{openers}[,.!:]\s", "", answer, flags=re.IGNORECASE)
    if parsed_question.kind == "description" and not complete:
        # A truncated caption counts as an answer if it has at least one complete sentence.
        return Reading("long" if len(sentences(answer)) > 1 else "none", answer)

    if markers := [] if parsed_question.kind == "description" else list(_MARKER.finditer(answer)):
        enclosed = markers[-1]["boxed"] or markers[-1]["tagged"]
        answer = (enclosed or answer[markers[-1].end() :]).strip()
        complete = complete or bool(enclosed)
    if value := _read_leading_value(parsed_question, answer, complete):
        return value
    if not complete or not answer:
        return Reading("none", answer)
    conclusion = _CONCLUSION.split(answer)[-1] if parsed_question.kind != "description" else answer
    if value := _read_leading_value(parsed_question, conclusion, True) or _read_value(
        parsed_question, conclusion
    ):
        return value
    if len(answer.split()) > MAX_SHORT_WORDS:
        answer = sentences(answer)[0] if markers else conclusion
    is_caption = parsed_question.kind == "description" and len(sentences(answer)) > 2
    return Reading(
        "long" if is_caption or len(answer.split()) > MAX_SHORT_WORDS else "text", answer
    )


def _read_json(answer: str, complete: bool) -> Reading | None:
    """Reads a JSON object or array, which may have prose or a code fence around it."""
    start = re.search(r"""^\[(?=[\s\d"{\[\]-])|(?:\[\s*+)?\{(?=\s*+["'])|(?<=\n)\[""", answer)
    if not start:
        return None
    decoder = json.JSONDecoder(parse_float=lambda number: _json_number(Decimal(number)))
    try:
        parsed, end = decoder.raw_decode(answer, start.start())
        value = json.dumps(parsed, sort_keys=True, ensure_ascii=False)
    except (ValueError, ArithmeticError, RecursionError):
        value, end = "", len(answer)
    if value and not re.search(r"^ *\w|[{\[\d]", answer[end:]):
        return Reading("json", answer, value)
    if not value and not re.search("[\"'] ?[:,]", answer):
        return None
    # Broken JSON, or several JSON values, can only match identical text.
    return Reading("json", answer, answer) if complete else Reading("none", answer)


def _json_number(number: Decimal) -> float:
    """Converts a whole number to int, so that 120 and 120.0 are equal."""
    return int(number) if abs(number) < 2**53 and number == int(number) else float(number)


def _read_leading_value(question: Question, text: str, complete: bool) -> Reading | None:
    """Reads a leading yes, no, option letter or number. The rest is taken as explanation."""
    text = text.lstrip("\"'[ ").rstrip("\"'] ")
    verdict = None if question.options else _YES_NO.match(text)
    if verdict and (question.kind in ("yes_no", "unknown") or len(text.split()) == 1):
        return Reading("yes_no", text, "yes" if verdict["yes"] else "no")
    match = _LEADING_LETTER.match(text)
    if match and (complete or text not in ("A", "I")):
        letter = (match[1] or match[2]).upper()
        lists_options = re.search(rf"\n\(?(?!{letter})[A-H][.):]", text)
        if letter in question.options and not lists_options:
            return Reading("option", text, letter)
        if not question.options and complete and re.search(r"\)|because|since", match[0]):
            return Reading("text", letter)  # The options are in the picture.
    first, *rest = sentences(text) or [""]
    starts_list = first == "1." and rest
    if (complete or rest) and not starts_list and len(tokenize(first)) == 1:
        return _read_value(question, first)
    return None


def _read_value(question: Question, text: str) -> Reading | None:
    """Reads an option or a number, if the text adds nothing else to the question's words."""
    sides = re.split(r"(?<![<>!])=", text)
    tokens = tokenize(sides[1] if len(sides) == 2 else text)
    content = [token for token in tokens if token not in _FILLER]
    added = [t for t in content if t not in question.tokens or t in QUALIFIERS] or content
    if question.options:
        letter = _find_option(question, text, [content, added])
        return Reading("option", text, letter) if letter else None
    if added == ["none"] and "many" in question.tokens:
        return Reading("number", text, "0")
    if len(added) == 1 and is_quantity(added[0]) and all(map(_is_word_or_quantity, tokens)):
        number, _, unit = added[0].partition(" ")
        implied = unit == "%" and question.tokens & {"percent", "percentage"}
        return Reading("number", text, number, "" if implied else unit)
    return None


def _is_word_or_quantity(token: str) -> bool:
    """False for a symbol, which would make a number part of a formula."""
    return is_quantity(token) or token[0].isalpha()


def _find_option(question: Question, text: str, wordings: list[list[str]]) -> str | None:
    for wording in filter(None, wordings):
        letters = [
            letter
            for letter, option in question.options.items()
            if wording == [token for token in tokenize(option) if token not in _FILLER]
        ]
        if len(letters) == 1:
            return letters[0]
    named = {
        "".join(groups)
        for clause in re.split(r"[.;\n] ?", text)
        if not re.search(r"\b(?:not|wrong|incorrect|than|out)\b|n't", clause, re.IGNORECASE)
        for groups in _NAMED_LETTER.findall(clause)
    }
    return named.pop() if len(named) == 1 and named <= question.options.keys() else None
