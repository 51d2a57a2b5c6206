"""One model's token ids to text."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any

# The logit of a token that must not be emitted. Finite, so that contrast and mixing stay finite.
MASKED_LOGIT = -1e4
BROKEN = "\ufffd"


class Vocabulary:
    def __init__(self, tokenizer: Any, ends: Iterable[int], placeholders: Iterable[int]) -> None:
        self.tokenizer = tokenizer
        self.ends = frozenset(ends)
        self.placeholders = frozenset(placeholders)
        self._labels: dict[int, str] = {}

    @cached_property
    def names(self) -> dict[int, str]:
        return {index: name for name, index in self.tokenizer.get_vocab().items()}

    @cached_property
    def added(self) -> frozenset[int]:
        return frozenset(self.tokenizer.added_tokens_decoder)

    def encode(self, text: str) -> list[int]:
        return list(
            self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )

    def decode(self, tokens: Sequence[int]) -> str:
        known = [token for token in tokens if token in self.names and token not in self.ends]
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(known, **options))

    def pieces(self, tokens: Sequence[int], known: Sequence[str] = ()) -> list[str]:
        """The text that each token adds, going on from the `known` first pieces.

        A character that is split over tokens comes with the last of them.
        """
        pieces, length = list(known), sum(map(len, known))
        for end in range(len(known) + 1, len(tokens) + 1):
            pieces.append(self.decode(tokens[:end]).rstrip(BROKEN)[length:])
            length += len(pieces[-1])
        return pieces

    def label(self, token: int) -> str:
        """One token on its own: with its space, by name if special, as bytes if no whole text."""
        if token not in self._labels:
            self._labels[token] = self._spell(token)
        return self._labels[token]

    def _spell(self, token: int) -> str:
        name = self.names.get(token, f"<unused {token}>")
        if token in self.added or token in self.ends or token not in self.names:
            return name
        # After a word, because SentencePiece drops a space at the start.
        anchor = self.encode("a")
        text = self.decode([*anchor, token])[len(self.decode(anchor)) :]
        if BROKEN not in text or not set(name) <= _byte_alphabet().keys() or name.startswith("<0x"):
            return name if BROKEN in text else text
        escaped = bytes(_byte_alphabet()[c] for c in name).decode(errors="backslashreplace")
        return re.sub(r"\\x(..)", lambda match: f"<0x{match[1].upper()}>", escaped)


@cache
def _byte_alphabet() -> dict[str, int]:
    """Byte-level BPE writes printable bytes as themselves and the rest from U+0100 up."""
    printable = [b for b in range(256) if chr(b).isprintable() and b != ord(" ")]
    others = [b for b in range(256) if b not in printable]
    return {chr(b): b for b in printable} | {chr(256 + i): b for i, b in enumerate(others)}
