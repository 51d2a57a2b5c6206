"""The number, with its unit, that an answer gives."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from decodelens.evaluation.scorers.lexicon import UNITS
from decodelens.evaluation.scorers.numerals import written
from decodelens.evaluation.scorers.text import (
    among,
    asking_sentence,
    content,
    declines,
    folded,
    sentences,
    starts_with_answer,
    words,
)

_UNIT = "|".join(sorted(map(re.escape, UNITS), key=len, reverse=True))
_QUANTITY = re.compile(
    r"(?P<currency>[$€£¥₹])? ?(?<![\w.:/])(?P<number>(?:(?<!\))-)?\d{1,30}(?:\.\d{1,30})?"
    r"(?:/[1-9]\d{0,30})?)(?!\d|[.:/]\d)(?:st|nd|rd|th)?"
    rf"(?:[ -]?(?:degrees? (?=celsius|fahrenheit))?(?P<shape>square |sq |cubic )?"
    rf"(?P<unit>{_UNIT})s?(?:\^?\{{?(?P<power>[23])\}}?)?"
    rf"(?:(?:/| per )(?P<per>{_UNIT})(?:\^?(?P<per_power>2))?)?)?(?!\w)"
)
# Beside these a number is a bound, one of several guesses, or a term of an expression.
_LOOSE_BEFORE = re.compile(
    r"(?:\b(?:than|least|most|between|over|under|up to|or|sqrt\(?|root of)|[<>≤≥±+*×÷^√{/]|\^\("
    r"|[\d)] ?[-x]|\d to|\b[a-z] ?-|between \S+ and) ?$"
)
_LOOSE_AFTER = re.compile(
    r",? or\b| ?(?:[+*×÷^√π}]|\\(?![)\]])|[-x/] ?\d|/\w|to \d|pi\b|squared|cubed|- ?[a-z]\b)"
)
_DENIED = re.compile(r"\b(?:not|never|instead of|(?:up|down) from)(?: (?:be|see|exactly|have))? ?$")
_ZERO = re.compile(r"\b(?:no(?![,.])|not (?:\w+ ){0,2}any)\b")
_MEASURED = re.compile(
    r"\bhow \w+|\b(?:length|width|height|area|volume|distance|radius|perimeter|weight|mass|speed"
    r"|angle|price|cost|total|value|age|temperature|duration|time|size|find|calculate|compute)\b"
)


class Quantity(NamedTuple):
    value: Fraction
    unit: str = ""

    @property
    def label(self) -> str:
        return f"{written(self.value)} {self.unit}".strip()


class _Mention(NamedTuple):
    quantity: Quantity | None  # None: no exact number.
    before: str
    after: str


def read_reference(question: str, reference: str) -> Quantity | None:
    """None unless it is one number, with at most a unit or the thing that the question counts."""
    # A decimal comma, as European spreadsheets write it. Three digits after it are thousands.
    text = _prepared(re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", reference))
    text = re.sub(r"^[a-z]? ?= ?|^\+", "", text).removesuffix(".")
    if text == "none" and _counted(question):
        return Quantity(Fraction(0))
    found = _QUANTITY.match(text)
    if not found or re.match(r"0\d", text):  # 007 is a name.
        return None
    rest = text[found.end() :]
    if rest and not (words(rest) and all(among(w, _counted(question)) for w in words(rest))):
        return None
    return _quantity(found)


def read_answer(question: str, final: str) -> Quantity | None:
    """None where it gives no number, or several and no way to choose."""
    if declines(final):
        return None
    if re.search(r"(?m)^1[.)] .*\n+2[.)] ", final):  # The numbers of a list count nothing.
        final = re.sub(r"(?m)^\d+[.)] ", "", final)
    parts = sentences(final)
    if starts_with_answer(final) and _mentions(parts[0]):
        parts = parts[:1]
    found = [mentions for part in parts if (mentions := _mentions(part))]
    every = [mention for mentions in found for mention in mentions]
    counted = _counted(question)
    if not every:
        return _in_other_words(final, counted)
    given = {mention.quantity for mention in _mentions(question[-1000:])} - {None}
    nothing = [
        _Mention(Quantity(Fraction(0)), "", text[zero.end() :][:60])
        for text in map(_prepared, parts)
        for zero in _ZERO.finditer(text)
    ]
    for chosen in (
        [m for m in every if _is_result(m)][-1:],
        [m for m in (*every, *nothing) if _counts(m, counted)],
        every,
        [m for m in every if m.quantity not in given],
        [m for m in every if "(" not in m.before.rpartition(")")[2]],
        found[-1],
    ):
        if len({mention.quantity for mention in chosen}) == 1:
            return chosen[0].quantity
    return None


def same_quantity(question: str, said: Quantity, wanted: Quantity) -> bool:
    if said.unit and wanted.unit:
        units = {said.unit, wanted.unit}
        if len(units) > 1 and units not in ({"°", "°c"}, {"°", "°f"}):
            return False
    elif "%" in (said.unit, wanted.unit):
        share, other = (said, wanted) if said.unit else (wanted, said)
        if share.value / 100 == other.value and other.value <= 1:
            return True
    elif wanted.unit.isalpha():  # A bare number has the unit only if a measure was asked for.
        named = {UNITS.get(word.removesuffix("s")) for word in words(question)}
        if wanted.unit not in named and not _MEASURED.search(question.lower()):
            return False
    # As MathVista asks.
    if places := re.search(r"\b(\d) decimal places?\b", folded(question)):
        step = Fraction(1, 10 ** int(places[1]))
        return _rounded(said.value, step) == _rounded(wanted.value, step)
    # A decimal cannot spell 1/3, so four places do.
    endless = ["/" in written(each.value) for each in (said, wanted)]
    if endless[0] != endless[1]:
        return math.isclose(said.value, wanted.value, rel_tol=0, abs_tol=5e-5)
    return said.value == wanted.value


def _rounded(value: Fraction, step: Fraction) -> int:
    return int(abs(value) / step + Fraction(1, 2)) * (1 if value > 0 else -1)


def _prepared(text: str) -> str:
    text = re.sub(r"(?<![A-Za-z])([⁰¹²³⁴-⁹⁻]+)", r"^\1", text)
    text = re.sub(r"\$([^$]*[^$\s-])\$(?!\d)", r"\1", text)  # TeX's dollars are no money.
    text = folded(text).replace("per cent", "percent").replace("° ", "°")
    text = re.sub(r"(?<=\d) ?in(?=[23^]|\.?$)", " inch", text)
    text = re.sub(r"°(?=[a-z]{2})", "° ", text)
    return text.replace("miles per hour", "mph").replace("kph", "km/h").strip()


def _quantity(found: re.Match[str]) -> Quantity:
    top, _, bottom = found["number"].partition("/")
    unit = UNITS.get(found["unit"] or found["currency"], "")
    unit += found["power"] or {None: "", "cubic ": "3"}.get(found["shape"], "2")
    if found["per"]:
        unit += f"/{UNITS[found['per']]}{found['per_power'] or ''}"
    return Quantity(Fraction(top) / int(bottom or 1), unit)


def _mentions(sentence: str) -> list[_Mention]:
    text = _prepared(sentence)
    claim = re.split(r"\b(?:because|since)\b|(?<=[a-z]): ", text)[0]
    text = claim if _QUANTITY.search(claim) else text
    if text.endswith("="):
        return [_Mention(None, "=", "")]
    mentions = []
    for found in _QUANTITY.finditer(text):
        before, after = text[: found.start()][-40:], text[found.end() :][:60]
        loose = _LOOSE_BEFORE.search(before) or _LOOSE_AFTER.match(after)
        if not _DENIED.search(before):
            mentions.append(_Mention(None if loose else _quantity(found), before, after))
    return mentions


def _counted(question: str) -> list[str]:
    asked = re.search(r"\b(?:how many|number of|count)\b(.*)", folded(asking_sentence(question)))
    if not asked:
        return []
    return content(words(re.split(r"\b(?:is|are|do|does|can|in|on)\b", asked[1])[0])) or [""]


def _counts(mention: _Mention, counted: list[str]) -> bool:
    following = words(re.split(r"[,.;\d]|\b(?:and|with|of)\b", mention.after)[0])[:3]
    return any(among(word, counted) for word in following)


def _is_result(mention: _Mention) -> bool:
    before = r"(?:[=≈]|\\approx|\b(?:equals|total(?: of| is|:)?|making|so)(?: there are)?,?) ?$"
    after = r"(?: \w+)? (?:in total|total|in all|altogether)\b"
    return bool(re.search(before, mention.before) or re.match(after, mention.after))


def _in_other_words(final: str, counted: list[str]) -> Quantity | None:
    text = folded(sentences(final)[0])
    nothing = re.search(r"\b(?:none|nobody|nothing)\b|^no\W*$", text)
    denied = [content(words(text[zero.end() :][:40]))[:2] for zero in _ZERO.finditer(text)]
    # "No dogs" counts dogs; "no way to tell" counts nothing.
    general = counted in ([], [""])
    if nothing or any(not d or general or any(among(w, counted) for w in d) for d in denied):
        return Quantity(Fraction(0))
    for word, value in (("a single", 1), ("once", 1), ("twice", 2)):
        if re.search(rf"\b{word}\b", text):
            return Quantity(Fraction(value))
    return None
