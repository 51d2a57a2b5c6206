"""The part of an answer that is graded, and its words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from decodelens.evaluation.scorers.lexicon import DENIALS, EMPTY, PREPOSITIONS, SAME_WORD
from decodelens.evaluation.scorers.numerals import with_numerals
from decodelens.evaluation.scorers.plurals import same_noun

MOST_CHARACTERS = 4000  # Of a final answer. It bounds the time that any text can take.
MARKS = frozenset(",;:./()")

_ANNOUNCED = re.compile(
    r"\b(?:answer|correct (?:option|choice))"
    r"(?: to (?:the|this|your) question)?"
    r"(?: (?:is|would be|must be|should be)\b(?! (?:based|because|not|in the)\b) ?:?| ?:)"
    r"|答案(?:是|为|:)",
    re.IGNORECASE,
)
_SENTENCE_START = r"(?:(?<=[.!?] )|(?<=\n))"
_CORRECTED = re.compile(
    rf"(?:{_SENTENCE_START}|(?<=, ))(?:(?:no,? )?wait\b(?:,? no,)?(?=\W*[,.!]| no)|actually,"
    r"|on second thought|correction:|i mean\b)[,.!]?",
    re.IGNORECASE,
)
_CONCLUDED = re.compile(
    rf"{_SENTENCE_START}(?:therefore|thus|hence|in conclusion|so(?=,| the| it\b))\b,?", re.I
)
_DECLINED = re.compile(
    r"\b(?:can not|could not|unable to|impossible to|not possible to|hard to|difficult to|no way"
    r"(?: to| of)|not able to|not enough \w+ to) (?:\w+ )?"
    r"(?:tell|say|know|determin|answer|count|identif|confirm|be sure)"
    r"|\b(?:not (?:know|sure|certain|clear)|no (?:idea|clue|comment|information|answer)"
    r"|nobody knows|none of the (?:above|options)|unclear|unknown|unsure|uncertain"
    r"|not enough information)\b"
)
_TOKEN = re.compile(
    r"(?<![\w)])-?\d+(?:[.:/]\d+)*|\d+(?:[.:/]\d+)*|\b[a-z]{1,2}(?:\++|#|-)(?![\w+-])|'s\b"
    r"|[^\W\d_]+|[,;:./()&]"
)


def final_answer(text: str) -> str:
    """What is left once reasoning, and anything that the model took back, is set aside."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"\*\*(?!\d)|(?<!\w)\*\*|__|`", "", text))
    text = text.replace("’", "'").replace("−", "-").replace("：", ":")
    if "<answer>" in text:
        text = text.rpartition("<answer>")[2].partition("</answer>")[0]
    if "\\boxed{" in text:
        text = _until_closed(text.rpartition("\\boxed{")[2])
    text = re.sub(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1", text)
    text = _after_last(_CORRECTED, text)
    announced = _after_last(_ANNOUNCED, text)
    if announced != text:
        text = sentences(announced[:MOST_CHARACTERS])[0]
    elif not starts_with_answer(text):
        text = _after_last(_CONCLUDED, text)
    return text.strip()[:MOST_CHARACTERS]


def starts_with_answer(text: str) -> bool:
    """A short first sentence is the answer, and the rest explains it."""
    first = sentences(text[:MOST_CHARACTERS])[0]
    if re.match(r"\W*(let\b|step\b|first\b|sure\b|certainly|of course|ok\b|okay|hmm)", first, re.I):
        return False
    short = len(first.split()) <= 3 and not first.endswith(":") and "=" not in first
    return short or bool(re.match(r"\W*(yes|no)[,.!]", first, re.IGNORECASE))


def _after_last(marker: re.Pattern[str], text: str) -> str:
    ends = [found.end() for found in marker.finditer(text)]
    return text[ends[-1] :] if ends and text[ends[-1] :].strip(" \n.") else text


def _until_closed(text: str) -> str:
    depth = 1
    for at, character in enumerate(text):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if not depth:
            return text[:at]
    return ""  # Cut off.


def sentences(text: str) -> list[str]:
    """At least one. An initial, as in "E. B. White", or a title ends none."""
    end = r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Dr|St|Mt)\.)(?<!\bMrs\.) +|\n"
    return [part.strip() for part in re.split(end, text) if part.strip()] or [""]


@lru_cache(maxsize=256)
def folded(text: str) -> str:
    """In lower case, with numerals for number words, and "not" for "n't"."""
    text = unicodedata.normalize("NFKD", with_numerals(text)).casefold().replace("’", "'")
    text = unicodedata.normalize("NFC", re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", text))
    text = re.sub(r"\b(?:can't|cannot)\b", "can not", text).replace("n't", " not")
    text = re.sub(r"\b(it|that|there|he|she|what|who|where)'s\b", r"\1 is", text)
    return re.sub(r"\b(?:[a-z]\.){2,}", lambda initials: initials[0].replace(".", ""), text)


def tokens(text: str) -> list[str]:
    """Words, numbers with their signs, and `MARKS`."""
    found = _TOKEN.findall(re.sub(r"[!?\n]", ".", folded(text)))
    return [SAME_WORD.get(token, token) for token in found]


def words(text: str) -> list[str]:
    return [token for token in tokens(text) if token not in MARKS]


def content(said: Iterable[str]) -> list[str]:
    return [w for w in said if w not in EMPTY and w not in PREPOSITIONS and w not in MARKS]


def among(word: str, others: Iterable[str]) -> bool:
    return any(same_noun(word, other) for other in others)


def undenied(said: Sequence[str]) -> list[str]:
    """Without what stands between a denial and the end of its clause."""
    kept, denying = [], False
    for token in said:
        if token in DENIALS:
            denying = True
        elif token in (",", ";", ":", ".", "but", "just", "only"):
            denying = False
        if not denying:
            kept.append(token)
    return kept


def declines(text: str) -> bool:
    """It says that it cannot answer, and adds no "but ..."."""
    return bool(_DECLINED.search(re.split(r"\b(?:but|however)\b", folded(sentences(text)[0]))[-1]))


def asking_sentence(question: str) -> str:
    """The question itself, without a hint before it or an instruction after it."""
    parts = sentences(question[-MOST_CHARACTERS:])
    return next((part for part in reversed(parts) if part.endswith("?")), parts[0])
