"""The official VQA accuracy, which scores an answer against the answers of ten people."""

import re
from collections.abc import Sequence
from statistics import fmean

from num2words import num2words

FEWEST_VOTES = 5  # With fewer references than this, they are always treated as alternatives.

_DIGITS = {num2words(n): str(n) for n in range(11)} | {"none": "0"}
_PUNCTUATION = ';/[]"{}()=+\\_-><@`!'
# Contractions that match with or without their apostrophes. "We'll" is not listed, since "well" is
# a different word.
_CONTRACTION = re.compile(
    r"(ai|are|ca|could|did|does|do|had|has|have|is|might|must|need|ought|sha|should|was|were|wo"
    r"|would)n'?t|(could|might|must|not|should|would|they|we|what|where|who|you)'?ve"
    r"|(he|how|it|someone|something|there|they|where|who|you)'?d"
    r"|(how|it|somebody|someone|something|they|what|who|why|you)'?ll"
    r"|(there|they|what|why|you)'?re|ma'?am|o'?clock|y'?all|'?twas|somebody'?d"
)


def hold_votes(data_set: Sequence[Sequence[str]]) -> bool:
    """Whether the items' references are several people's answers, and not alternatives.

    People often give the same answer, and nobody lists an alternative twice on purpose. So the
    references are votes if at least a tenth of them repeat another one of their item.
    """
    repeats = sum(len(item) - len(set(item)) for item in data_set if len(item) >= FEWEST_VOTES)
    return repeats > 0 and 10 * repeats >= sum(map(len, data_set))


def normalised(answer: str) -> str:
    text = re.sub("[,?]", "", answer.lower()).replace("'s", " 's")
    text = re.sub("[\n\t]", " ", text).strip()
    # A punctuation mark that is next to a space anywhere is removed everywhere. Any other mark
    # becomes a space.
    marks = {ord(m): "" if f" {m}" in text or f"{m} " in text else " " for m in _PUNCTUATION}
    words = re.sub(r"\.(?!\d)", "", text.translate(marks)).split()
    words = [word.replace("'", "") if _CONTRACTION.fullmatch(word) else word for word in words]
    # Restore a double contraction, such as "couldn't've", that lacks one of its apostrophes.
    words = [re.sub(r"(n't|'d)ve$|(nt|(?<=[^l'])d)'ve$", _restored, word) for word in words]
    return " ".join(_DIGITS.get(word, word) for word in words if word not in ("a", "an", "the"))


def _restored(match: re.Match[str]) -> str:
    return "n't've" if match[0].startswith("n") else "'d've"


def accuracy(answer: str, references: Sequence[str]) -> float:
    """min(1, matches / 3), averaged over the ways to leave one reference out."""
    prediction = normalised(answer)
    matches = [normalised(reference) == prediction for reference in references]
    return round(fmean(min(1, (sum(matches) - left_out) / 3) for left_out in matches), 12)
