"""Finds words in an answer. Offsets count code points."""

import re
import unicodedata
from typing import Literal

from decodelens.errors import InputError

Span = tuple[int, int]

# These scripts do not put spaces between words. Each entry is the start of the Unicode names of a
# script's characters.
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def find_words(text: str, words: str, occurrence: int | Literal["all"]) -> list[Span]:
    """Find `words` in `text` as whole words. Any run of white space matches any other."""
    if not words.split():
        raise InputError("Give the words to mark.")
    # A lookahead, so that a match inside a word cannot hide a whole one that overlaps it.
    pattern = "(?=({}))".format(r"\s+".join(map(re.escape, words.split())))
    matches = [match.span(1) for match in re.finditer(pattern, text)]
    spans = [span for span in matches if not any(_inside_word(text, offset) for offset in span)]
    if not spans:
        qualifier = " as whole words" if matches else ""
        raise InputError(f"The answer does not contain {words!r}{qualifier}.")
    if occurrence == "all":
        return spans
    if not isinstance(occurrence, int) or not 1 <= abs(occurrence) <= len(spans):
        times = "once" if len(spans) == 1 else f"{len(spans)} times"
        raise InputError(
            f"The answer contains {words!r} {times}, so there is no occurrence {occurrence!r}; "
            "count from 1, or back from -1, or give 'all'."
        )
    return [spans[occurrence - 1 if occurrence > 0 else occurrence]]


def _inside_word(text: str, offset: int) -> bool:
    return (
        0 < offset < len(text)
        and _is_word_character(text[offset - 1])
        and _is_word_character(text[offset])
    )


def _is_word_character(character: str) -> bool:
    """Whether this is a letter, digit or accent of a script that puts spaces between words."""
    name = unicodedata.name(character, "")
    return unicodedata.category(character)[0] in "LMN" and not name.startswith(UNSPACED)
