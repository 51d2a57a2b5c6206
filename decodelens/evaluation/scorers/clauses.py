"""The clauses of an answer that reply to the question, without what they only mention."""

import re

from decodelens.evaluation.scorers.lexicon import (
    COMPARATIVES,
    COPULAS,
    DENIALS,
    PREPOSITIONS,
    PRONOUNS,
    VERBS,
)
from decodelens.evaluation.scorers.tags import is_noun, tag
from decodelens.evaluation.scorers.text import (
    among,
    asking_sentence,
    content,
    declines,
    sentences,
    starts_with_answer,
    tokens,
    undenied,
    words,
)

_VERB = "(?:is|are|was|were|has|have)"
_SUBJECT = rf"(?:the|his|her|its|their) (?:\w+ ){{1,2}}{_VERB} "
_NEXT_CLAUSE = re.compile(rf" (?:;|but|while|whereas|(?:, and|and|,)(?= {_SUBJECT})) ")
_REASON = re.compile(r" (?:because|since|although|though|even if) .*?(?= , (?:the|it|this) |$)")
_CONTRAST = re.compile(
    r" (?:unlike|rather than|instead of|compared (?:to|with)|as opposed to|resembling"
    rf"|(?<=^ )between) .*?(?= , | {_VERB} |$)"
)
_LANDMARK = re.compile(
    r" (next to|beside|near|behind|in front of|(?:to the )?(?:left|right) of|under|above) "
    rf".*?(?= , | {_VERB} |$)"
)


def replying_clauses(question: str, final: str) -> list[list[str]]:
    final = re.sub(r"(?<!\w)\w+-(?:like|shaped)\b(?= \w)", "", final)
    if all(len(part.split()) < 3 for part in final.split(";")):
        final = final.replace(";", ",")
    asked, parts = words(asking_sentence(question)), sentences(final)
    if starts_with_answer(final) and content(set(words(parts[0])) - {"yes", "no"}):
        # One word to a line is a list, and is judged as one.
        parts = [", ".join(parts)] if all(len(p.split()) < 3 for p in parts) else parts[:1]
    found = []
    for sentence in (part for part in parts if not declines(part)):
        text = f" {' '.join(tokens(sentence))} ".replace(" . ", " ")
        text = _CONTRAST.sub(" ", text if "why" in asked else _REASON.sub(" ", text))
        clauses = [_trimmed(asked, f" {clause} ") for clause in _NEXT_CLAUSE.split(text)]
        found += _on_topic(asked, [clause for clause in clauses if clause])
    return [_subject(asked, clause) for clause in found]


def _trimmed(asked: list[str], clause: str) -> list[str]:
    if re.search(r" (?:would|if|whether) ", clause) and not re.search(r" (?:i|it) would ", clause):
        return clause.split() if {"would", "if"} & set(asked) else []
    clause = re.sub(r"^.* not (?:as|so) \w+ as ", " ", clause)
    said = _LANDMARK.sub(lambda found: _without_landmark(asked, found), clause).split()
    kept = undenied(said)
    if kept != said and not DENIALS.intersection(asked):
        # "The man is not the taller one" denies the man.
        first = next(at for at, word in enumerate(said) if word in DENIALS)
        denied = [word for word in content(said[first + 1 :]) if word not in kept]
        if first and said[first - 1] in COPULAS and all(among(w, asked) for w in denied):
            return kept[first:]
    return _actor(asked, _compared(asked, kept))


def _without_landmark(asked: list[str], found: re.Match[str]) -> str:
    """ "A cat next to a dog" names a cat, unless the question is about the cat."""
    new = [word for word in content(found.string[: found.start()].split()) if word not in asked]
    in_subject = found.string[found.end() :].split()[:1] not in ([], [","])
    placing = {"where", "side", "left", "right", "position"}.intersection(asked)
    named = any(not word.endswith("ing") for word in new) and found[1].split()[0] not in asked
    return " " if in_subject or (named and not placing) else found[0]


def _compared(asked: list[str], said: list[str]) -> list[str]:
    """Of "X is taller than Y", X; or Y, if the question is who is shorter."""
    if "than" not in said:
        return said
    at = said.index("than")
    for more, less in COMPARATIVES:
        for ours, theirs in ((more, less), (less, more)):
            if ours & set(asked) and theirs & set(said[:at]) and not theirs & set(asked):
                return said[at + 1 :]
    given = all(among(word, asked) for word in content(said[:at]))
    return said if given and asked[-1:] == ["than"] else said[:at]


def _actor(asked: list[str], said: list[str]) -> list[str]:
    """Of "The cat chases the dog", the cat if asked who chases, and the dog if who is chased."""
    subject = r"(?:who|(?:what|which)(?: \w+)??) (?:(?:is|are|was|were) (being )?)?"
    found = re.match(
        subject + r"(\w{2,}?)(ing|ed|es|s)\b(?! (?:is|are|do|does)\b)", " ".join(asked)
    )
    if not found or found[2] in ("doe", "do", "thi", "wa", "ha"):
        return said
    verb = re.compile(rf"{re.escape(found[2])}e?(?:ing|ed|s)")
    at = next((at for at, word in enumerate(said) if verb.fullmatch(word)), None)
    if at is None or not content(said[:at]) or not content(said[at + 1 :]):
        return said
    if COPULAS.intersection(said[at + 1 :]):  # "The one chasing the dog is the cat."
        return said
    passive = said[at + 1] == "by"
    return said[:at] if passive == bool(found[1] or found[3] == "ed") else said[at + 1 :]


def _subject(asked: list[str], said: list[str]) -> list[str]:
    """To "Who won?" and "What is on top?", the first of "X beat Y" and "X is on top of Y"."""
    first, second, third, *_ = [*asked, "", "", ""]
    acts = first == "who" and second not in VERBS
    lies = first in ("who", "what") and second in COPULAS and third in PREPOSITIONS - {"in"}
    for at, word in enumerate(said[:-1]):
        if not any(is_noun(each) and not among(each, asked) for each in said[max(at - 1, 0) : at]):
            continue
        if lies and word in COPULAS and said[at + 1] in PREPOSITIONS:
            return said[:at]
        if acts and word not in VERBS and tag(word).startswith("VB") and "by" not in said:
            return said if COPULAS.intersection(said) else said[:at]
    return said


def _on_topic(asked: list[str], clauses: list[list[str]]) -> list[list[str]]:
    """Of "The dog is black and the cat is white", the clause with most of the question's words."""
    topic = content(asked)
    shared = [sum(among(word, clause) for word in topic) for clause in clauses]
    return [
        clause
        for clause, count in zip(clauses, shared, strict=True)
        if count == max(shared) or clause[0] in PRONOUNS or not COPULAS.intersection(clause)
    ]
