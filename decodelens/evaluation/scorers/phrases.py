"""Whether an answer gives a reference in words: as its answer, whole, and not as one of a list."""

import re
from itertools import groupby

from decodelens.evaluation.scorers import lexicon
from decodelens.evaluation.scorers.clauses import replying_clauses
from decodelens.evaluation.scorers.lexicon import ARTICLES, COLOURS, DENIALS, EMPTY, PREPOSITIONS
from decodelens.evaluation.scorers.plurals import same_noun, stem
from decodelens.evaluation.scorers.tags import ALSO_THINGS, is_noun, tag
from decodelens.evaluation.scorers.text import (
    MARKS,
    among,
    asking_sentence,
    content,
    sentences,
    tokens,
    words,
)

_JOINERS = frozenset((",", "and", "or", "/"))
# A reference with one of these is looked for in the whole answer, since clauses are cut at them.
_STRUCTURE = DENIALS | frozenset(
    "above although because behind beside but front if near next since than under while".split()
)


def states(question: str, final: str, reference: str) -> bool:
    wanted, said = _bare(words(reference)), _bare(words(final))
    if not wanted:  # Symbols alone.
        return reference.strip() == final.strip(" .")
    if _same(said, wanted) or _run_together(said) == _run_together(wanted):
        return True
    asked = words(asking_sentence(question))
    if _STRUCTURE.intersection(wanted):
        places = _places(said, wanted)
        return any(not (DENIALS | {"or"}).intersection(said[max(at - 2, 0) : at]) for at in places)
    if lexicon.COPULAS.intersection(wanted[1:-1]):  # A sentence: what it adds to the question.
        new = [word for word in content(wanted) if not among(word, asked)]
        wanted = new if len(new) == 1 else wanted
    clauses = replying_clauses(question, final)
    thing = len(wanted) == 1 and wanted[0] in ALSO_THINGS and "colour" not in asked
    if set(wanted) - {"and"} <= COLOURS and not thing:
        return _colours(asked, clauses) == set(wanted) - {"and"}
    if "and" in wanted or "," in reference:
        items = sorted(_items(_bare(tokens(reference))))
        if any(items == sorted(_items(_bare(clause))) for clause in clauses):
            return True
    if _is_address(final):
        clauses = [words(part) for part in sentences(final)[0].split(",")]
    return any(_names(asked, clause, wanted) for clause in clauses)


def gist(question: str, final: str) -> str:
    """What an answer adds to the question, so that "Red." and "The mug is red." read the same."""
    said, asked = _bare(words(final)), words(asking_sentence(question))
    kept = [word for word in said if word not in EMPTY] + [w for w in said[-1:] if w == "a"]
    new = [word for word in kept if not among(word, asked)]
    if "or" in asked and not new:
        at = asked.index("or")
        new = [w for w in kept if among(w, content(asked[:at])[-1:] + content(asked[at + 1 :])[:1])]
    return " ".join(new if 0 < len(new) <= 4 else kept or said) or final.strip()


def _bare(said: list[str]) -> list[str]:
    """Without articles. A last word is none: vitamin A."""
    ends = [*said[1:], "."] if said else []
    return [w for w, end in zip(said, ends, strict=True) if w not in ARTICLES or end in MARKS]


def _same(a: list[str], b: list[str]) -> bool:
    return len(a) == len(b) and all(map(same_noun, a, b))


def _run_together(said: list[str]) -> str:
    """ "Hotdog" is "hot dog", and "Joes" is "Joe's"; but "1 2" is not "12"."""
    return re.sub(r"'|(?<!\d) | (?![\d-])", "", " ".join(said))


def _places(said: list[str], wanted: list[str]) -> list[int]:
    return [at for at in range(len(said)) if _same(said[at : at + len(wanted)], wanted)]


def _items(said: list[str]) -> list[list[str]]:
    runs = groupby(said, lambda word: word in _JOINERS - {"or"} or word == ".")
    return [[stem(word) for word in content(run)] for joins, run in runs if not joins]


def _colours(asked: list[str], clauses: list[list[str]]) -> set[str]:
    """Those of the thing asked about, from the first clause that gives it any."""
    topic = [word for word in content(asked) if word not in COLOURS and word != "colour"]
    about = [clause for clause in clauses if any(among(word, topic) for word in clause)]
    given = set() if "or" in asked else COLOURS.intersection(asked)
    for clause in (*about, *clauses):
        if "or" in clause and len(COLOURS.intersection(clause)) > 1:
            return set()
        runs = [list(run) for _, run in groupby(clause, lambda w: w in COLOURS or w in _JOINERS)]
        found = [
            (colours, after[:2], before[-2:])
            for before, run, after in zip([[], *runs], runs, [*runs[1:], []], strict=False)
            if (colours := COLOURS.intersection(run) - given)
        ]
        own = [c for c, after, _ in found if any(among(word, topic) for word in after[:1])]
        stated = [c for c, _, before in found if lexicon.COPULAS.intersection(before[-1:])]
        if found:
            return set((own or stated or [found[0][0]])[0])
    return set()


def _is_address(final: str) -> bool:
    """ "Paris, Texas, USA" is one place, and "Paris, Rome, London" are three."""
    parts = [" ".join(words(part)) for part in sentences(final)[0].split(",")]
    parts = [part for part in parts if part not in ("africa", "asia", "europe")]
    ranks = [2 * (part in lexicon.COUNTRIES) + (part in lexicon.REGIONS) for part in parts]
    rising = ranks == sorted(ranks) and ranks.count(2) < 2 and ranks[1:].count(1) < 2
    return len(ranks) > 1 and ranks.count(0) < 3 and rising and ranks[-1] > ranks[0]


def _names(asked: list[str], clause: list[str], wanted: list[str]) -> bool:
    said = _bare(clause)
    for sides in lexicon.OPPOSITE_SIDES:
        if sides.intersection(wanted) and sides.intersection(said) - set(wanted):
            return False
    for at in _places(said, wanted):
        before, after = said[:at], said[at + len(wanted) :]
        singular = bool(ARTICLES.intersection(clause[: clause.index(said[at])]))
        if not (
            _is_listed(asked, before, wanted, after, clause)
            or _ends_another_name(asked, before, wanted)
            or _starts_another_name(asked, wanted, after, singular)
        ):
            return True
    return False


def _is_listed(
    asked: list[str], before: list[str], wanted: list[str], after: list[str], clause: list[str]
) -> bool:
    if "or" in (*before[-2:], *after[:2]):
        return True
    if len(clause) > 2 and all(word.endswith("ing") for word in clause):
        return True
    # The neighbouring items, where a comma or an "and" joins it to one.
    left = re.search(r"(\S+) (, and|,|and|/)(?: \w+)?$", " ".join(before))
    right = re.match(r"(, and|,|and|/) ((?:\w+ )?\w+)(?: [,/]| and\b| or\b|$)", " ".join(after))
    rivals = [left[1]] if left and not lexicon.VERBS.intersection(before[-1:]) else []
    if left and left[2] == "," and before[0] in PREPOSITIONS | {"based", "according"}:
        rivals = []
    rivals += right[2].split()[-1:] if right else []
    rivals = [word for word in content(rivals) if word not in ("yes", "no", "sure", "well")]
    # "A dog, a poodle" says one thing twice.
    renamed = re.fullmatch(r"[^,]* , an? [^,]*", " ".join(clause)) and "and" not in clause
    if renamed and before[-1:] != [","] and len(content(after)) > 1:
        return False
    alternatives = asked if "or" in asked else []
    return any(
        is_noun(rival) == is_noun(wanted[-1]) and (rival in alternatives or rival not in asked)
        for rival in rivals
    )


def _ends_another_name(asked: list[str], before: list[str], wanted: list[str]) -> bool:
    """A hot dog is no dog, and New York is not York; a brown dog is a dog."""
    if not before or (before[-1] in asked and "or" not in asked):
        return False
    name = f"{before[-1]} {' '.join(wanted)}"
    if {name, f"{before[-1]} {stem(wanted[0])}"} & lexicon.COMPOUNDS:
        return True
    if before[-1] in lexicon.IMITATIONS or before[-1] == "non":
        return True
    if before[-1] in lexicon.PLACE_PREFIXES:
        return tag(wanted[0]) == "NNP" or name in lexicon.REGIONS | lexicon.COUNTRIES
    if before[-1][-1].isdigit() and wanted[0][0].isdigit():
        return True
    nouns = [word for word in before[-2:] if is_noun(word) and not among(word, asked)]
    return len(nouns) == 2  # "Cat horse dog" is a list without its commas.


def _starts_another_name(
    asked: list[str], wanted: list[str], after: list[str], singular: bool
) -> bool:
    """A dog bowl is no dog; but a tennis racket answers "What kind of racket?"."""
    if not after or after[0] in lexicon.SORTS or (among(after[0], asked) and "or" not in asked):
        return False
    if after[0][0].isdigit():
        return wanted[-1][-1].isdigit()
    if after[0] == "'s":
        return "whose" not in asked and len(after) > 1
    if {"kind", "type", "material", "made", "brand", "make", "shape", "sport"}.intersection(asked):
        return len(after) > 1 and is_noun(after[0]) and is_noun(after[1])
    # After "a bus", "stop" is a noun and "stops" a verb, whatever they usually are.
    if singular and stem(wanted[-1]) == wanted[-1]:
        follows = tag(after[0]) == "VB" or (is_noun(after[0]) and tag(after[0]) != "NNS")
        return is_noun(wanted[-1]) and follows and after[0] not in EMPTY
    return is_noun(wanted[-1]) and is_noun(after[0])
