"""Parses the question and its answers into noun phrases and final values, for comparison."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from decodelens.answers.clustering.clusters import Clusters
from decodelens.answers.clustering.meaning import MeaningJudge
from decodelens.answers.clustering.reading import Reading, read_answer
from decodelens.answers.reasoning import blank_reasoning
from decodelens.evidence.concreteness import is_part, keep_visible
from decodelens.evidence.lexicon import COLOURS, NUMBERS, singular_words
from decodelens.evidence.phrases import Phrase, noun_phrases
from decodelens.evidence.tagging import is_english, sentences
from decodelens.evidence.text_models import TextModels

MAX_CHARACTERS = 2000  # Only this much of each text is searched for things.
MAX_NOUNS = 400  # The limit on distinct nouns over all answers, since each one is embedded.
MAX_CLUSTERED = 12  # The limit on distinct short answers, since the NLI model reads each one.
VALUE_KINDS = ("yes_no", "option", "number", "json")
SHORT_WORDS = 30  # About two sentences.

Wanted = Literal["count", "colour", "description"]
_WANTED: dict[Wanted, str] = {
    "count": r"\bhow many\b|\b(what is the|what's the|give the) (total )?number of\b|^count\b",
    "colour": r"\b(what|which)( is| are|'s)?( the)?( \w+)? colou?rs?\b",
    "description": r"\b(describ|descript|caption|summar|tell me about)",
}
_NOT_SUBJECTS = frozenset("color colour number total image picture photo video kind type".split())
# A finished sentence does not end in a word with one of these tags.
_OPEN_TAGS = ("DT", "IN", "CC", "TO", "PRP$", ",")


@dataclass
class Question:
    text: str
    wants: Wanted | None
    subject: Phrase | None  # The "cups" of "How many cups are there?".
    words: frozenset[str]  # In the singular.

    @property
    def subject_name(self) -> str:
        return self.subject.name if self.subject else "answer"


@dataclass(eq=False)
class Answer:
    text: str  # Reasoning blocks are blanked, so offsets are those of the original.
    reading: Reading  # Answers with the same meaning share one reading.
    complete: bool  # False if it was cut off, or if its end was not searched for things.
    length: int  # In words.
    words: frozenset[str]  # In the singular.
    things: list[Phrase]  # The visible things that it asserts.
    denied: list[Phrase]

    @property
    def is_short(self) -> bool:
        return self.complete and self.length <= SHORT_WORDS

    @property
    def final_span(self) -> tuple[int, int]:
        """The span of the word that gives the final value, or else of the whole answer."""
        start, value = len(self.text) - len(self.text.lstrip()), self.reading.value
        words = [word for words in sentences(self.text[: start + MAX_CHARACTERS]) for word in words]
        matches = [
            word for word in words if value in (word.text, word.lower, str(NUMBERS.get(word.lower)))
        ]
        return (matches[0].start, matches[0].end) if len(matches) == 1 else (start, len(self.text))

    def quote(self, span: tuple[int, int]) -> str:
        return self.text[span[0] : span[1]]


def read_question(text: str) -> Question:
    searched = text[-MAX_CHARACTERS:]
    cues = ((kind, re.search(cue, searched, re.IGNORECASE)) for kind, cue in _WANTED.items())
    wants, start = next(((kind, match.start()) for kind, match in cues if match), (None, 0))
    subjects = (
        phrase
        for phrase in noun_phrases(searched)
        if phrase.start >= start
        and phrase.head not in _NOT_SUBJECTS
        and [word.lower for word in phrase.after[:1]] != ["'s"]
    )
    return Question(text, wants, next(subjects, None), singular_words(searched))


def looks_cut_off(text: str) -> bool:
    """Guesses whether a text that has no finish reason stops in the middle of a sentence."""
    ending = blank_reasoning(text).rstrip()[-MAX_CHARACTERS:]
    if len(ending.split()) < 3 or not (ending[-1].isalnum() or ending[-1] == ","):
        return False
    last = sentences(ending)[-1][-1]
    is_option = last.text.isupper()  # "The answer is A"
    return not is_option and (last.tag in _OPEN_TAGS or len(ending.split()) > SHORT_WORDS)


def read_answers(
    question: Question, texts: Sequence[str], complete: Sequence[bool], models: TextModels
) -> list[Answer]:
    keys = list(zip(texts, complete, strict=True))
    answers = {key: _read(question, *key) for key in dict.fromkeys(keys)}
    if question.wants != "description":
        _share_readings(question, list(answers.values()), models)
    _keep_visible_things(question, list(answers.values()), models)
    return [answers[key] for key in keys]


def _share_readings(question: Question, answers: list[Answer], models: TextModels) -> None:
    """Gives each short answer the reading of its cluster, so "It is shut." can become a no."""
    short = [a for a in answers if a.reading.kind in ("text", *VALUE_KINDS)][:MAX_CLUSTERED]
    if any(answer.reading.kind == "text" for answer in short):
        clusters = Clusters(question.text, MeaningJudge(question.text, models.nli, models.embedder))
        cluster_ids = [clusters.add(answer.text) for answer in short]
        for answer, cluster in zip(short, cluster_ids, strict=True):
            # Use the first member that has a value, or else the first member.
            members = [clusters.readings[member] for member in clusters.members[cluster]]
            shared = max(members, key=lambda reading: bool(reading.value))
            # "A mosque" joins "the Blue Mosque", but must not be quoted as having said the latter.
            if shared.value or not set(answer.reading.tokens) < set(shared.tokens):
                answer.reading = shared


def _keep_visible_things(question: Question, answers: list[Answer], models: TextModels) -> None:
    # Visibility depends only on a phrase's name and on whether "of" follows it, so each such pair
    # is judged once.
    distinct = {
        (phrase.name, phrase.before_of): phrase
        for answer in answers
        for phrase in answer.things + answer.denied
    }
    phrases = list(distinct.values())[:MAX_NOUNS]
    if phrases:
        phrases = [*keep_visible(phrases, models.embedder), *filter(is_part, phrases)]
    visible = {(phrase.name, phrase.before_of) for phrase in phrases}
    asked_noun = (
        question.subject.head if question.subject and question.wants != "description" else ""
    )
    for answer in answers:
        for answer_phrases in (answer.things, answer.denied):
            answer_phrases[:] = [
                p
                for p in answer_phrases
                if (p.name, p.before_of) in visible or p.head == asked_noun
            ]


def _read(question: Question, original: str, complete: bool) -> Answer:
    reading = read_answer(question.text, original, complete)
    text = blank_reasoning(original).rstrip()
    limit = len(text) - len(text.lstrip()) + MAX_CHARACTERS
    searched, complete = text[:limit], complete and len(text) <= limit
    phrases = [
        phrase
        for phrase in (noun_phrases(searched) if is_english(searched) else [])
        # The last word of a truncated text may be only part of a name.
        if (complete or phrase.end < len(searched)) and not _is_colour(phrase)
    ]
    things, denied = ([p for p in phrases if p.stance == s] for s in ("asserted", "denied"))
    length = len(searched.split())
    return Answer(text, reading, complete, length, singular_words(text), things, denied)


def _is_colour(phrase: Phrase) -> bool:
    """Whether a phrase is a colour that was tagged as a noun. "An orange" is a thing."""
    determined = any(word.tag in ("DT", "CD") for word in phrase.before[-1:])
    return phrase.name in COLOURS and not determined
