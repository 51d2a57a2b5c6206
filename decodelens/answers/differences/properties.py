"""Finds things that the answers give different counts or colours."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Literal

from decodelens.answers.clustering.notation import is_quantity
from decodelens.answers.differences.texts import SHORT_WORDS, Answer, Question
from decodelens.evidence.attributes import (
    Colour,
    Count,
    colour_alone,
    colour_of,
    count_of,
    side_of,
)
from decodelens.evidence.phrases import Phrase
from decodelens.evidence.synonyms import Synonyms
from decodelens.evidence.tagging import sentences
from decodelens.records.run import Difference

MAX_SUBJECTS = 16


def count_differences(
    question: Question, answers: Sequence[Answer], synonyms: Synonyms
) -> list[Difference]:
    def is_counted(phrase: Phrase) -> bool:
        count = count_of(phrase)
        return count is not None and count.explicit

    differences = []
    for subject, is_asked, mentions in _subjects(question, "count", answers, is_counted, synonyms):
        counts = [
            _final_count(answer, phrases) if is_asked else _count(answer, phrases)
            for answer, phrases in zip(answers, mentions, strict=True)
        ]
        if len({count.number for count in counts if count}) > 1:
            values = [str(count.number) if count else None for count in counts]
            differences.append(_difference("count", subject, values, counts))
    return differences


def colour_differences(
    question: Question, answers: Sequence[Answer], synonyms: Synonyms
) -> list[Difference]:
    differences = []
    for subject, is_asked, mentions in _subjects(question, "colour", answers, colour_of, synonyms):
        coloured = [phrase for phrases in mentions for phrase in phrases if colour_of(phrase)]
        any_plural = any(phrase.plural for phrases in mentions for phrase in phrases)
        if not is_asked and any_plural and not all(phrase.plural for phrase in coloured):
            continue  # If there are several cars, two answers may describe different ones.
        colours = [
            _colour(phrases) or (_final_colour(answer) if is_asked else None)
            for answer, phrases in zip(answers, mentions, strict=True)
        ]
        distinct = list({colour.shades for colour in colours if colour})[:MAX_SUBJECTS]
        if any(_clash(a, b) for a, b in combinations(distinct, 2)):
            values = [
                answer.quote(colour.span).lower() if colour else None
                for answer, colour in zip(answers, colours, strict=True)
            ]
            differences.append(_difference("colour", subject, values, colours))
    return differences


def _subjects(
    question: Question,
    kind: Literal["count", "colour"],
    answers: Sequence[Answer],
    has_property: Callable[[Phrase], object],
    synonyms: Synonyms,
) -> Iterator[tuple[str, bool, list[list[Phrase]]]]:
    """Yields each thing's name, whether the question asks about it, and its mentions by answer.

    Only things that have the property in some answer, or that the question asks about, are
    included.
    """
    asked_subject = question.subject if question.wants == kind else None
    if question.wants == kind and asked_subject is None:  # "How many are there?"
        yield question.subject_name, True, [answer.things for answer in answers]
        return
    described = sorted(
        (phrase for answer in answers for phrase in answer.things if has_property(phrase)),
        key=lambda phrase: phrase.start,
    )
    remaining = [asked_subject, *described] if asked_subject else described
    for _ in range(MAX_SUBJECTS):
        if not remaining:
            return
        subject, *remaining = remaining
        mentions = [_mentions(subject, answer, kind, synonyms) for answer in answers]
        covered = {phrase.name for phrases in mentions for phrase in phrases}
        remaining = [phrase for phrase in remaining if phrase.name not in covered]
        sides = {side_of(p) for phrases in mentions for p in phrases if has_property(p)} - {None}
        # "The left car" and "the right car" are different things.
        if subject is asked_subject or len(sides) < 2:
            yield subject.name, subject is asked_subject, mentions


def _mentions(subject: Phrase, answer: Answer, kind: str, synonyms: Synonyms) -> list[Phrase]:
    # In a long answer a synonym may name a different thing, such as a skier's jacket and a dog's
    # coat, so only the same noun counts there. A count needs an exact synonym, because two men can
    # be two of three people.
    things = [t for t in answer.things if answer.is_short or t.head == subject.head]
    return synonyms.same_things(subject, things, exact=kind == "count")


def _count(answer: Answer, phrases: list[Phrase]) -> Count | None:
    """Returns an answer's count, or None if it gives several, which may be parts of a group."""
    counts = [count for count in map(count_of, phrases) if count]
    if len({count.number for count in counts}) != 1:
        return None
    if explicit := [count for count in counts if count.explicit]:
        return explicit[0] if len(explicit) == 1 or explicit[0].number > 1 else None
    # "A dog" means one dog in a short answer. A long answer may mention more dogs later.
    return counts[0] if answer.is_short and len(phrases) == 1 else None


def _final_count(answer: Answer, phrases: list[Phrase]) -> Count | None:
    """Returns the answer's count of the thing that the question asks about."""
    reading = answer.reading
    if reading.kind == "number" and reading.value.isdecimal() and len(reading.value) < 10:
        return Count(int(reading.value), answer.final_span, explicit=True)
    # A count may be only an intermediate step if the answer has other numbers, or if its sentence
    # was cut off.
    if len(set(filter(is_quantity, reading.tokens))) > 1:
        return None
    return _count(answer, [p for p in phrases if answer.complete or p.sentence[-1].text == "."])


def _colour(phrases: list[Phrase]) -> Colour | None:
    """Returns an answer's colour, or None if it gives several, which may be of different things."""
    colours = [colour for colour in map(colour_of, phrases) if colour]
    if not colours or any(_clash(colours[0].shades, other.shades) for other in colours):
        return None
    return colours[0]


def _final_colour(answer: Answer) -> Colour | None:
    if answer.length > SHORT_WORDS or len(parsed := sentences(answer.text)) != 1:
        return None
    return colour_alone(parsed[0])


def _clash(first: Sequence[frozenset[str]], second: Sequence[frozenset[str]]) -> bool:
    """Whether the main colour of either description is missing from the other.

    "Brown and white" only adds detail to "brown", while "red and white" conflicts with "white".
    """
    return not (any(first[0] & s for s in second) and any(second[0] & s for s in first))


def _difference(
    kind: Literal["count", "colour"],
    subject: str,
    values: list[str | None],
    properties: Sequence[Count | Colour | None],
) -> Difference:
    spans = [[stated.span] if stated else [] for stated in properties]
    return Difference(kind=kind, subject=subject, values=values, spans=spans)
