"""Reads and compares texts that consist of one number and an optional unit."""

import re
from fractions import Fraction
from typing import NamedTuple

from decodelens.evaluation.scorers.numerals import with_numerals
from decodelens.evaluation.scorers.question import Question, without_left_side

# Each spelling of a unit, mapped to the first one. Plurals in -s are not listed.
_UNITS = {
    spelling: spellings.split()[0]
    for spellings in """
    mm millimetre millimeter, cm centimetre centimeter, m metre meter, km kilometre kilometer,
    nm nanometre nanometer, in inch inches, ft foot feet, yd yard, mi mile, mg milligram, g gram,
    kg kilogram kilo, lb pound £, oz ounce, ton tonne, ml millilitre milliliter, l litre liter,
    gal gallon, ms millisecond, s sec second, min minute, h hr hour, day, week, month, yr year,
    mph, % percent, ° degree deg, °c celsius, °f fahrenheit, rad radian, kelvin, unit,
    $ dollar usd, € euro eur, ¥ yen yuan, ₹ rupee, ¢ cent, kb, mb, gb, tb, hz hertz, khz, mhz, ghz,
    w watt, kw kilowatt, kwh, v volt, amp ampere, ohm ω, n newton, j joule, kj, cal calorie kcal,
    pa pascal, kpa, mol mole, am, pm, bc bce, ad ce
    """.split(",")
    for spelling in spellings.split()
}
_UNIT = "|".join(sorted(map(re.escape, _UNITS), key=len, reverse=True))
_QUANTITY = re.compile(
    r"(?:(?:about|approximately|around|roughly|exactly|only|a total of) |[=≈~+] ?)?"
    r"(?P<currency>[$€£¥₹])? ?(?P<top>-?(?!0\d)\d{1,30}(?:\.\d{1,30})?)"
    r"(?:/(?P<bottom>[1-9]\d{0,30}))?(?:st|nd|rd|th)?"
    rf"(?: ?(?:degrees? (?=celsius|fahrenheit))?(?P<shape>square |sq |cubic )?(?P<unit>{_UNIT})s?"
    rf"(?:\^?\{{?(?P<power>[23²³])\}}?)?(?:(?:/| per )(?P<per>{_UNIT})(?P<squared>\^?[2²])?)?)?"
)
_COUNTS = {"no": 0, "none": 0, "nobody": 0, "single": 1, "a single": 1, "once": 1, "twice": 2}


class Quantity(NamedTuple):
    value: Fraction
    unit: str = ""


def read_quantity(question: Question, text: str) -> Quantity | None:
    """The number that a text consists of, or None if the text holds anything else."""
    text = without_left_side(question, text)
    if question.unit:  # It may be any word, such as "million" or "g/mol".
        text = re.sub(rf"(?<=\d) ?{re.escape(question.unit)}\.?$", "", text)
    # A comma before one or two digits is a decimal comma. Before three, it separates thousands.
    text = with_numerals(re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", text)).lower().strip(" .")
    if question.counts and text in _COUNTS:
        return Quantity(Fraction(_COUNTS[text]))
    match = _QUANTITY.fullmatch(text.replace("° ", "°").replace("miles per hour", "mph"))
    if not match:
        return None
    unit = _UNITS.get(match["unit"] or match["currency"], "")
    if match["power"] or match["shape"]:
        unit += "³" if (match["power"] or match["shape"]) in ("3", "³", "cubic ") else "²"
    if match["per"]:
        unit += f"/{_UNITS[match['per']]}{'²' if match['squared'] else ''}"
    return Quantity(Fraction(match["top"]) / int(match["bottom"] or 1), unit)


def same_quantity(question: Question, answer: Quantity, reference: Quantity) -> bool | None:
    """Compares two quantities. Units are not converted, so "500 cm" against "5 m" is unclear."""
    equal = _same_number(answer.value, reference.value, question.decimals)
    if {answer.unit, reference.unit} == {"%", ""}:
        percent, share = (answer, reference) if answer.unit else (reference, answer)
        equal = equal or percent.value / 100 == share.value <= 1
    unit_match = re.search(rf"\b(?:in|unit:|how many) ({_UNIT})s?(?![\w/^²³])", question.asked)
    named = question.unit.lower().removesuffix("s") or (unit_match[1] if unit_match else "")
    units = {answer.unit, reference.unit or _UNITS.get(named, "")} - {""}
    if len(units) > 1 and units not in ({"°", "°c"}, {"°", "°f"}):
        return False if equal else None
    # "Ten" matches "10 cm" if the question asks for a measurement, but it does not match "10
    # pounds" as the name of a banknote.
    measured = re.search(r"\b(?:how|what(?: is|s)? the|find|calculate|time)\b", question.asked)
    return (
        None if equal and reference.unit.isalpha() and not answer.unit and not measured else equal
    )


def _same_number(answer: Fraction, reference: Fraction, decimals: int | None) -> bool:
    # A fraction such as 1/3 has no exact decimal, so four matching places are enough.
    repeating = [10**30 % number.denominator > 0 for number in (answer, reference)]
    if decimals is None and repeating[0] != repeating[1]:
        decimals = 4
    if decimals is None:
        return answer == reference
    scale, half = 10 ** min(max(decimals, 0), 30), Fraction(1, 2)
    return len({int(n * scale + (half if n > 0 else -half)) for n in (answer, reference)}) == 1
