"""Parses a question, and removes its wording from an answer that repeats it.

A value is read from a sentence such as "The mug is red." only if every other word is a stock phrase
or repeats the question in order. A sentence with any other word is left whole, so negations, hedges
and swapped subjects need no rules of their own.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from decodelens.evaluation.scorers.numerals import with_numerals
from decodelens.evaluation.scorers.plurals import same_noun
from decodelens.evaluation.scorers.statement import plain, sentences

AUXILIARY = "is|are|was|were|do|does|did|has|have|had"
_FUNCTION_WORD = re.compile(rf"{AUXILIARY}|the|an?|of|there|it|this|that|these|those|they|shown|")
_AFTER_A_NAME = re.compile(rf"{_FUNCTION_WORD.pattern}|and|or|from|to|in|on|at")
_WH_WORD = "how|what|when|where|which|who|whose|why"
_PICTURE = r"(?:the|this) (?:given |provided )?(?:image|picture|photo|photograph|video|scene)"
_OPENING = re.compile(
    r"(?:(?:sure|certainly|of course|okay|well)(?:[,!] |$)|(?:so|therefore|thus|hence|total:) "
    rf"|(?:in|from|based on|according to|looking at) {_PICTURE}\b,? ?|in (?:total|conclusion),? "
    r"|i (?:think|believe|would say)(?: that)? |(?:probably|most likely|clearly|definitely) "
    r"|(?:it|s?he|this|that|they|these|there) (?:is|are|(?:appears?|seems?) to be|looks? like) "
    rf"|it (?:says|reads|costs) |{_PICTURE} (?:shows|contains|depicts) "
    r"|an? (?:picture|photo|image) of |i (?:can )?(?:see|count) )*",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    rf" in {_PICTURE}\b(?!')| (?:(?:is |are |can be )?(?:shown|seen|visible|pictured|depicted)"
    r"|(?:is|are|(?<=not )) ?present|in total|altogether|in colou?r|colou?red|is correct"
    r"|is the (?:correct |best )?(?:answer|option|choice))$",
    re.IGNORECASE,
)
_THERE_IS_NO = re.compile(
    rf"^(?:not|i (?:do|can) not see|{_PICTURE} does not (?:show|contain)) (?:any|an?) ", re.I
)
# The words that name what is asked for: "colour" in "What colour is the mug?".
_FOCUS = re.compile(
    rf"(?:(?:how many|how much|what) (?=((?:\w+ ){{1,3}}?)(?:{AUXILIARY})\b)"
    rf"|(?:what (?:is|was)|find|calculate) the (?=(\w+ )of\b)|(?:which|how(?! many)) (?=(\w+ )))"
)


@dataclass(frozen=True)
class Question:
    stem: str  # The text before the options.
    options: dict[str, str]  # By letter.
    asked: str  # The asking sentence in lower case, without a hint or an instruction.
    decimals: int | None  # The decimal places to which numbers are compared.
    unit: str  # The unit that the data set gives for the reference.

    @property
    def is_open(self) -> bool:
        """Whether it asks what, where, how many and so on, and not for a yes or a no."""
        closed = rf"(?:^|[,:] )(?:{AUXILIARY}|can|could|will|would|should) (?!you )"
        asks = re.search(rf"\b(?:{_WH_WORD}|count)\b", self.asked)
        return bool(asks) and not re.search(closed, self.asked)

    @property
    def counts(self) -> bool:
        return self.is_open and bool(re.search(r"\b(?:how many|number of|count)\b", self.asked))


@lru_cache(maxsize=64)
def read_question(text: str, decimals: int | None = None, unit: str = "") -> Question:
    stem, options = _split_options(text)
    parts = sentences(plain(stem).lower())
    asked = next((part for part in reversed(parts) if part.endswith("?")), parts[0])
    places = re.search(r"\b(\d|one|two|three|four) decimal places?\b", stem.lower())
    if places and decimals is None:
        decimals = int(with_numerals(places[1]))
    return Question(stem, options, asked[-400:], decimals, unit)


def _split_options(text: str) -> tuple[str, dict[str, str]]:
    """Options are lines such as "A. cat", or else "(A) cat (B) dog" within a line."""
    for form in (r"(?m)^[ \t]*(?:\({0}\)|{0}[.):])", r"(?<!\S)(?:(?i:\(?{0}\))|{0}[.:])"):
        # Use the last list, since a hint may contain another one.
        for start in [*re.finditer(form.format("A"), text)][::-1][:20]:
            marks = [start]
            for letter in ascii_uppercase[1:]:
                if not (mark := re.compile(form.format(letter)).search(text, marks[-1].end())):
                    break
                marks.append(mark)
            if len(marks) > 1:
                ends = [*(mark.start() for mark in marks[1:]), len(text)]
                parts = (text[mark.end() : end] for mark, end in zip(marks, ends, strict=True))
                lines = (plain(part.partition("\n")[0]).strip(" ,;.") for part in parts)
                return text[: start.start()], dict(zip(ascii_uppercase, lines, strict=False))
    return text, {}


def without_stock_phrases(clause: str) -> str:
    """Removes phrases such as "I think it is" and "is shown in the image"."""
    text = _THERE_IS_NO.sub("no ", _OPENING.sub("", clause, count=1))
    return _CLOSING.sub("", _CLOSING.sub("", text))


def content_words(text: str) -> list[tuple[int, str]]:
    """The words that are not function words, in lower case, each with its position in the text."""
    words = [word.strip(",.?!:\"'").replace("color", "colour") for word in text.lower().split()]
    # "A" is a name where no noun follows it, as in "vitamin A" and "point A is near".
    names = {index for index, word in enumerate([*words[1:], ""]) if _AFTER_A_NAME.fullmatch(word)}
    return [
        (position, word)
        for position, word in enumerate(words)
        if not _FUNCTION_WORD.fullmatch(word) or (word == "a" and position in names)
    ]


def repeats(words: list[str], expected: list[str]) -> bool:
    return len(words) == len(expected) and all(map(same_noun, words, expected))


def without_question(question: Question, text: str) -> str:
    """Extracts the value from a text that repeats the question, or returns the text unchanged."""
    raw, content = text.split(), content_words(text)
    words, (focus, topic, ends) = [word for _, word in content], _topic(question.asked)
    echoes = [topic[:end] for end in (range(len(topic) + 1) if question.counts else ends)]
    frames = [frame for echo in echoes for frame in (focus + echo, echo + focus, echo)]
    if question.counts:
        frames += [[*start, "number", *focus, *topic] for start in ([], ["total"])]
    for frame in sorted((frame for frame in frames if 0 < len(frame) < len(words)), key=len)[::-1]:
        for start in range(len(frame) + 1):
            end = start + len(words) - len(frame)
            if not repeats(words[:start] + words[end:], frame):
                continue
            first, last = content[start][0], content[end - 1][0]
            gap = raw[content[start - 1][0] + 1 : first] if start else []
            # The value is the subject, follows a verb such as "is" or the focus, or is the object
            # that the question leaves out: "The dog is chasing a cat."
            is_object = frame[:start] == topic and raw[0].lower() == "the"
            if frame[:start] in ([], focus) or is_object or re.search(AUXILIARY, " ".join(gap)):
                return " ".join(raw[first : last + 1])
    return text


def without_left_side(question: Question, text: str) -> str:
    """Extracts the result from "2 + 3 = 5" or "x = 5". "34 + y = 39" is returned unchanged."""
    left, *steps = re.split(r"[=≈]|\\approx", text)
    names = set(re.findall(r"[^\W\d]+", re.sub(r"\\\w+|\bthe\b", "", left.lower())))
    if not any(steps[-1:]) or re.search(r"[-+*/^×÷\d!<>]|\\(?!angle)" if names else "[!<>]", left):
        return text
    question_words = set(re.findall(r"[^\W\d]+", question.asked))
    is_asked = names <= question_words or (
        len(left.strip()) == 1 and not question_words & set("xyz")
    )
    return steps[-1].strip() if is_asked and not re.search(", | and | or ", text) else text


def _topic(asked: str) -> tuple[list[str], list[str], list[int]]:
    """A question's focus, its other content words, and where a partial repeat of those may end.

    "The roof is red" answers a question about "the roof of the house", but "The car is red" does
    not answer one about "the car door". So a repeat ends only before a function word or a comma.
    """
    text, focus = without_stock_phrases(re.sub(r"\b(?:kind|type|sort) of |\?$", "", asked)), ""
    if (match := _FOCUS.search(text)) and content_words(focus := "".join(match.groups(""))):
        text = text[: match.start()] + text[match.end() + len(focus) :]
    text = re.sub(rf"\b(?:how many|{_WH_WORD}|find|calculate|doing)\b", "", text)
    raw, content = text.split(), content_words(text)
    ends = [
        index
        for index, (position, word) in enumerate(content)
        if not index
        or content[index - 1][0] < position - 1
        or raw[position - 1].endswith(",")
        or word in ("in", "on", "at", "with")
    ]
    if (choice := text.find(" or ")) > 0:  # "Is the door open or closed?" asks about the door.
        ends += range(len(content_words(text[:choice])))
    words = [word for _, word in content]
    return [word for _, word in content_words(focus)], words, [*ends, len(words)]
