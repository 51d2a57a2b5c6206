"""A word's usual part of speech, from TextBlob's lexicon."""

import warnings
from functools import cache
from typing import Any

from decodelens.evaluation.scorers.lexicon import COLOURS, EMPTY, PREPOSITIONS

ALSO_THINGS = ("orange", "cream")


def is_noun(word: str) -> bool:
    if word in EMPTY or word in PREPOSITIONS or word in COLOURS:
        return word in ALSO_THINGS
    return word.isalpha() and tag(word).startswith("NN") and not word.endswith("ing")


def tag(word: str) -> str:
    """A Penn Treebank tag. An unknown word is taken for a name."""
    return str(_tags().get(word, "NNP"))


@cache
def _tags() -> Any:
    from textblob.en import lexicon  # Here, since it imports all of NLTK.

    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        len(lexicon)  # Reads its file, and leaves it open.
    return lexicon
