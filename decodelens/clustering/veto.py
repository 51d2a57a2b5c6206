"""Whether two answers contradict each other. Embeddings barely notice."""

from collections import defaultdict
from functools import lru_cache

from decodelens.clustering.lexicon import COLOURS, EXCLUSIVE, FILLER, NEGATIONS, PLACES, UNITS
from decodelens.clustering.reading import Reading
from decodelens.clustering.values import affirmed
from decodelens.clustering.words import PUNCTUATION, is_number, singular, words


def contradicts(a: Reading, b: Reading) -> bool:
    if a.kind == b.kind and a.kind not in (None, "phrase"):
        units = (_claims(each.text)[0] & UNITS for each in (a, b))
        return a.value != b.value or (a.kind == "number" and _differ(*units))
    if (
        _differ(*(set(words(each.text)[:1]) & PLACES for each in (a, b)))
        and a.value == b.value != ()
    ):
        return True  # "In the box" and "on the box".
    (yes_a, no_a), (yes_b, no_b) = _claims(a.text), _claims(b.text)
    if yes_a & no_b or yes_b & no_a:
        return True
    numbers = frozenset(word for word in yes_a | yes_b if is_number(word))
    groups = (*EXCLUSIVE, COLOURS, numbers)
    if any(_differ(yes_a & group, yes_b & group) for group in groups):
        return True
    # "A red car and a blue bus" against "a blue car and a red bus".
    of_a, of_b = _attributes(a.text), _attributes(b.text)
    return any(_differ(of_a[key], of_b[key]) for key in of_a.keys() & of_b.keys())


def _differ(a: set[str], b: set[str]) -> bool:
    """Each names something that the other does not. Saying more is no contradiction."""
    return bool(a - b and b - a)


@lru_cache(maxsize=256)
def _claims(text: str) -> tuple[set[str], set[str]]:
    stated = {singular(word) for word in affirmed(text)} - FILLER
    return stated, {singular(word) for word in words(text)} - stated - FILLER - NEGATIONS


@lru_cache(maxsize=256)
def _attributes(text: str) -> dict[tuple[str, str], set[str]]:
    """The colours, counts and sides that the text gives to each thing."""
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    said = [singular(word) for word in words(text, punctuation=True) if word not in FILLER]
    for i, word in enumerate(said):
        if word in ("left", "right"):
            kind, beside = "side", said[:i][::-1]
        elif word in COLOURS or is_number(word):
            kind, beside = "colour" if word in COLOURS else "count", said[i + 1 :]
        else:
            continue
        thing = next((other for other in beside if other not in COLOURS), ".")
        if thing not in PUNCTUATION:
            found[kind, thing].add(word)
    return found
