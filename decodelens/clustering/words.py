"""Text to plain words, with numbers as numerals."""

import re
import unicodedata

from decodelens.clustering.lexicon import IRREGULAR, SCALES, SMALL_NUMBERS, SPELLINGS, TENS

NUMERAL = re.compile(r"-?\d+(?:\.\d+)?")
_WORD = re.compile(r"(?<![\w)])-\d+(?:\.\d+)?|\d+(?:[:/]\d+)+|\d+(?:\.\d+)?|[^\W\d_]+|[.,;!?\n]")
PUNCTUATION = frozenset(".,;!?\n")


def words(text: str, punctuation: bool = False) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    text = re.sub(r"\b(can)(?:'t|not)\b", r"\1 not", text.replace("\u2212", "-"))
    text = re.sub(r"n't\b", " not", text).replace("no one", "nobody")
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    text = re.sub(r"(?<![\w.])\.(?=\d)", "0.", text)
    text = re.sub(r"\b(\d{1,9}(?:\.\d+)?) (thousand|million|billion)\b", _scaled, text)
    found = _numerals([SPELLINGS.get(word, word) for word in _WORD.findall(text)])
    return found if punctuation else [word for word in found if word not in PUNCTUATION]


def _scaled(match: re.Match[str]) -> str:
    return str(round(float(match[1]) * SCALES[match[2]]))


def is_number(word: str) -> bool:
    return NUMERAL.fullmatch(word) is not None


def singular(word: str) -> str:
    if word in IRREGULAR:
        return IRREGULAR[word]
    if word.endswith("men") and word not in ("abdomen", "omen", "ramen", "specimen"):
        return word[:-3] + "man"
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("ches", "shes", "sses", "xes", "oes")) else word[:-1]


def _numerals(found: list[str]) -> list[str]:
    """'twenty one' and '21.0' both become '21'."""
    result: list[str] = []
    total = group = 0
    room = 0  # Only a smaller number word continues a number: "one two" is two numbers.
    for i, word in enumerate(found):
        value = SMALL_NUMBERS.get(word, TENS.get(word))
        following = found[i + 1] if i + 1 < len(found) else ""
        if word == "and" and room >= 100 and (following in SMALL_NUMBERS or following in TENS):
            continue
        if word == "one" and i and found[i - 1] in ("the", "this", "that", "which", "each"):
            value = None
        if value is None and word not in SCALES:
            plain = word.rstrip("0").rstrip(".") if is_number(word) and "." in word else word
            result.append(plain)
            total = group = room = 0
            continue
        if (value is not None and value >= room) or not (total or group):
            result.append("")
            total = group = 0
        if value is not None:
            group, room = group + value, 10 if word in TENS else 0
        elif SCALES[word] < 1000:
            group, room = (group or 1) * SCALES[word], 100
        else:
            total, group, room = total + (group or 1) * SCALES[word], 0, 1000
        result[-1] = str(total + group)
    return result
