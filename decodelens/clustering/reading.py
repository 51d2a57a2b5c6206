"""An answer's normalised final answer, where it has one."""

import re
from dataclasses import dataclass

from decodelens.clustering import lexicon
from decodelens.clustering.lexicon import COLOURS, FILLER, NEGATIONS, SIDES
from decodelens.clustering.question import Question
from decodelens.clustering.words import PUNCTUATION, is_number, singular, words

_MARKER = re.compile(
    r"\\boxed\{|</think>|<answer>|\banswer\**\s*(?:is\b\s*:?|:|would be\b)"
    r"|(?:^|(?<=[.!\n]))\s*(?:therefore|thus|hence|so|in conclusion)\b,?",
    re.IGNORECASE,
)
_REASONING = re.compile(
    r"\W*(let'?s|let me|let us|first\b|step 1|to (find|determine|answer|solve))", re.I
)
_UNSURE = re.compile(
    r"\b(can not|unable to|hard to|impossible to|not possible to) (be )?(tell|say|determine)"
    r"|\bnot (know|sure|clear)\b|\bunclear\b|\bmaybe\b"
)
_LETTER = re.compile(r"\W*(?:(?:option|choice)\s+)?\(?([A-H])(?:[.):,]|\W*$)", re.IGNORECASE)
_NAMED_LETTER = re.compile(
    r"\(([A-H])\)|\b(?i:option|choice|is|choose|pick)\s+([A-H])\b|^([A-H]) is"
)
SHORT = 4


@dataclass(frozen=True)
class Reading:
    text: str
    kind: str | None = None  # None: free text, to be compared by meaning.
    value: tuple[str, ...] = ()
    abstains: bool = False  # It gives no answer, so it agrees with nothing.

    @property
    def label(self) -> str:
        return "no answer" if self.abstains else " ".join(self.value)


def final_part(text: str) -> str:
    """What follows the last "the answer is" or the like; all of it where there is none."""
    markers = list(_MARKER.finditer(text))
    final = text[markers[-1].end() :] if markers else text
    if markers and markers[-1][0].lower() in ("\\boxed{", "<answer>"):
        final = re.split(r"}(?!.*})|</answer>", final)[0]
    return final


def read_answer(question: Question, text: str, complete: bool = True) -> Reading:
    """`complete` is False for an answer that the token limit cut off."""
    markers = list(_MARKER.finditer(text)) if question.kind != "description" else []
    final = final_part(text) if markers else text
    if not re.search(r"[^\s.,;:!?*_\-]", final) or ("<think>" in text and "</think>" not in text):
        return Reading(text, abstains=True)
    reasoning = not markers and (question.wants_reasoning or bool(_REASONING.match(text)))
    leading = _leading_answer(question, final)
    if leading is None and markers:  # "Yes, there is a dog. So it must be a park."
        leading = _leading_answer(question, text) if question.kind == "polarity" else None
    if leading:
        return Reading(text, *leading)
    sentences = [s for s in re.split(r"(?<=[.!?])\s+|\n+", final.strip()) if words(s)] or [final]
    cut = not complete and len(sentences) == 1 and not final.rstrip().endswith((".", "!", "?"))
    if question.kind != "description" and not complete and reasoning:
        return Reading(text, abstains=True)
    if _UNSURE.search(" ".join(words(final))) and len(sentences) == 1:
        return Reading(text, "phrase", ("unsure",))
    sentence = sentences[-1] if reasoning else sentences[0]
    if not (cut and question.kind == "polarity") and (
        found := _asked_for(question, sentence, final)
    ):
        return Reading(text, *found)
    if not complete and question.kind not in ("fact", "description"):
        return Reading(text, abstains=True)
    if len(sentences) == 1 and not cut and (phrase := _phrase(question, final)):
        return Reading(text, "phrase", phrase)
    return Reading(text)


def _leading_answer(question: Question, text: str) -> tuple[str, tuple[str, ...]] | None:
    """A yes, a no or an option letter at the very start."""
    letter = _LETTER.match(text)
    if letter and (question.options or len(words(text)) == 1 or letter[1].isupper()):
        return "option", (letter[1].upper(),)
    first, second, *_ = [*words(text, punctuation=True), "", ""]
    alone = second in PUNCTUATION or not second
    if question.kind == "polarity" or (alone and question.kind in ("fact", "description")):
        if first in lexicon.YES:
            return "polarity", ("no" if second == "not" else "yes",)
        if first in lexicon.NO:
            return "polarity", ("no",)
    return None


def _asked_for(question: Question, sentence: str, whole: str) -> tuple[str, tuple[str, ...]] | None:
    said = words(sentence)
    value: tuple[str, ...] = ()
    match question.kind:
        case "polarity":
            value = _polarity(question, sentence, whole)
        case "number":
            value = _count(question, sentence) or _count(question, whole)
        case "option":
            value = _option(question, sentence)
        case "colour" | "side":
            known = COLOURS if question.kind == "colour" else SIDES
            named = {word for word in affirmed(sentence) if word in known}
            # "The car beside the red bus is blue" repeats the question's red.
            value = tuple(sorted(named - set(question.words) or named))
        case _ if len(said) == 1 and is_number(said[0]):
            return "phrase", (said[0],)
    return (question.kind, value) if value else None


def affirmed(text: str) -> list[str]:
    """The words that no negation in their clause stands before."""
    kept, denied = [], False
    for word in words(text, punctuation=True):
        denied = word in NEGATIONS or (denied and word not in PUNCTUATION and word != "but")
        if not denied and word not in PUNCTUATION:
            kept.append(word)
    return kept


def _polarity(question: Question, sentence: str, whole: str) -> tuple[str, ...]:
    if verdict := re.search(r"\b(yes|no)\W*$", whole, re.IGNORECASE):
        return (verdict[1].lower(),)
    asked = re.split(r"\b(?:please|answer)\b", " ".join(question.words))[0].split()
    topic = {singular(word) for word in asked if word not in FILLER | {"any"}}
    stated = {singular(word) for word in affirmed(sentence)}
    if topic and topic <= stated:
        return ("yes",)
    mentioned = {singular(word) for word in words(sentence)}
    denied = mentioned - stated - NEGATIONS - FILLER - {"any"}
    if mentioned & NEGATIONS and (denied & topic or not denied):
        return ("no",)
    bare = mentioned and mentioned <= FILLER and mentioned & lexicon.AUXILIARIES  # "There is."
    return ("yes",) if bare else ()


def _count(question: Question, text: str) -> tuple[str, ...]:
    said = words(text.rpartition("=")[2])
    places = [i for i, word in enumerate(said) if is_number(word)]
    if not places:
        if {"no", "none", "nobody", "nothing"} & set(said) or {"not", "any"} <= set(said):
            return ("0",)
        return ("1",) if "single" in said else ()
    asked = " ".join(question.words).partition("how many ")[2].split()[:2]
    nouns = {singular(word) for word in asked if word not in FILLER}
    totals = [
        i for i in places if "total" in said[max(i - 3, 0) : i] or said[i + 2 : i + 3] == ["total"]
    ]
    for reach in (1, 2):
        counted = [i for i in places if nouns & set(map(singular, said[i + 1 : i + 1 + reach]))]
        if counted:
            break
    fresh = [i for i in places if said[i] not in question.words]
    return (said[(totals or counted or fresh or places)[0]],)


def _option(question: Question, text: str) -> tuple[str, ...]:
    if named := _NAMED_LETTER.search(text.strip()):
        return (named[1] or named[2] or named[3],)
    said = {singular(word) for word in affirmed(text)} | set(words(text)[:1])
    options = {
        letter: {singular(word) for word in words(option)} - FILLER - {"or"}
        for letter, option in question.options
    }
    matches = {
        letter: content for letter, content in options.items() if content and content <= said
    }
    best = [a for a, content in matches.items() if all(c <= content for c in matches.values())]
    return (best[0],) if len(best) == 1 else ()


def _phrase(question: Question, text: str) -> tuple[str, ...]:
    """What a short answer adds to the question: 'The animal is a cat' says 'cat'."""
    content = list(dict.fromkeys(singular(w) for w in words(text) if w not in FILLER))
    asked = {singular(word) for word in question.words}
    if "or" in asked:  # The alternatives are themselves the answers.
        at = question.words.index("or")
        nearby = [word for word in question.words[at + 1 :] if word not in FILLER][:1]
        nearby += [word for word in question.words[:at] if word not in FILLER][-1:]
        asked -= {singular(word) for word in nearby}
    added = [word for word in content if word not in asked - NEGATIONS] or content
    if not words(text):
        return (text.strip(),)
    return tuple(added) if len(added) <= SHORT else ()
