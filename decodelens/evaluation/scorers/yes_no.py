"""Whether an answer says yes or no, as a person would read it."""

import re

from decodelens.evaluation.scorers.lexicon import COMPOUNDS, DENIALS, EMPTY, PREPOSITIONS, VERBS, WH
from decodelens.evaluation.scorers.text import (
    among,
    asking_sentence,
    content,
    declines,
    folded,
    sentences,
    tokens,
    undenied,
    words,
)

_PLAIN = dict.fromkeys(
    ("yes", "yeah", "yep", "yup", "true", "correct", "affirmative", "是", "是的"), "yes"
)
_PLAIN |= dict.fromkeys(("no", "nope", "nah", "false", "incorrect", "否", "不是"), "no")
_ALONE = {"y": "yes", "n": "no", "1": "yes", "0": "no", "none": "no", "negative": "no"}
# They agree to answer, and mean yes only where no answer follows.
_ASSENT = re.compile(
    r"\W*(?:certainly|sure|of course|absolutely|definitely|indeed|no doubt|no problem|okay|ok)"
    r"\b(?! not\b)\W*"
)
_BOTH = re.compile(r"\b(?:yes\W*(?:(?:and|or|maybe)\W+)?no|no\W*(?:(?:and|or)\W+)?yes)\b(?! \w)")
_HEDGED = re.compile(r"\b(?:maybe|perhaps|possibly|may|might|could|whether|if)\b")


def is_closed(question: str) -> bool:
    """Whether it asks for a yes or a no."""
    if re.search(r"\byes\W+(?:or\W+)?no\b|\btrue\W+(?:or\W+)?false\b", question, re.IGNORECASE):
        return True
    asked = folded(asking_sentence(question))
    starts = {start for part in re.split("[,:]", asked) for start in words(part)[:1]}
    request = re.match(r"\w+ you (?:tell|count|name|give|say|know|read|describe|identify)", asked)
    return bool(starts & VERBS) and not (starts & WH or request)


def read_reference(question: str, reference: str) -> str | None:
    """ "Yes", "Y", "1" and "Yes, there is" are all yes; "no parking" is neither."""
    said = tokens(reference.strip(" ."))
    if not said:
        return None
    if said[0] in _PLAIN and (len(said) == 1 or said[1] in (",", ".", "there", "it", "they")):
        return _PLAIN[said[0]]
    if not is_closed(question):
        return None
    if len(said) == 1:
        return _ALONE.get(said[0])
    return None if "or" in words(asking_sentence(question)) else read_answer(question, reference)


def read_answer(question: str, final: str) -> str | None:
    text = folded(final)
    assent = _ASSENT.match(text)
    text = text[assent.end() :] if assent else text
    said = tokens(text.lstrip(" \n\"'*([-"))
    if declines(text) or _BOTH.search(text):
        return None
    if len(said) < 3 and len(words(text)) == 1 and said[0] in _ALONE:
        return _ALONE[said[0]]
    if said and said[0] in _PLAIN and not re.match(r"\W*no-[a-z]", text):
        return _PLAIN[said[0]]
    if last := re.search(r"(?:[,.:;\n] ?|\b(?:so|say|is) )(yes|no)(?:[,.!]|\W*$)", text):
        return last[1]
    clauses = (c for part in sentences(text) for c in re.split(r";|\b(?:but|because)\b", part))
    stated = (_restated(question, clause) for clause in clauses)
    agrees = assent and not (DENIALS | {"only"}).intersection(said)
    return next(filter(None, stated), "yes" if agrees else None)


def _restated(question: str, clause: str) -> str | None:
    """ "There is a dog" says yes to "Is there a dog?", and "There is a cat" says nothing."""
    if _HEDGED.search(clause):
        return None
    asked = words(asking_sentence(question))
    for name in sorted(n for n in COMPOUNDS if n in clause and n not in question.lower()):
        clause = clause.replace(name, name.replace(" ", ""))  # A hot dog is no dog.
    topic = [word for word in content(asked) if word not in DENIALS]
    said, kept = words(clause), undenied(tokens(clause))
    rest = [word for word in content(said) if word not in DENIALS and word != "so"]
    if DENIALS.intersection(said):
        denied = [word for word in rest if word not in kept]
        about = not topic or not rest or any(among(word, topic) for word in rest)
        if any(among(word, topic) for word in denied) or (about and not (denied and topic)):
            return "no"
        if set(rest) <= {"absolutely", "certainly", "course", "all", "true", "correct"}:
            return "no"
    if {"absent", "missing"} & (set(kept) - set(topic)) and any(among(w, topic) for w in kept):
        return "no"
    if not topic:
        return "yes" if re.match(r"\W*there (is|are)\b", clause) else None
    # "The cat is under the table" does not say that it is on it.
    places = [PREPOSITIONS.intersection(each) - EMPTY - {"in"} for each in (asked, kept)]
    if all(among(word, kept) for word in topic) and not (places[0] and places[1] - places[0]):
        order = [next(at for at, w in enumerate(kept) if among(w, [word])) for word in topic]
        # Nor does "The cat chases the dog" say that the dog chases the cat.
        swapped = len(order) > 2 and order[0] > order[1] > order[-1] and "by" not in kept
        return None if swapped else "yes"
    return "yes" if not rest and VERBS.intersection(kept[-3:]) and len(said) <= 4 else None
