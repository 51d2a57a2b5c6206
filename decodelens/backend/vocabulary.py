"""Converts between one model's token ids and text."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import takewhile
from typing import Any

from decodelens.backend.reasoning_tags import tag_tokens

# The logit of a token that must not be emitted. It is finite, so that contrast and mixing stay
# finite.
MASKED_LOGIT = -1e4
BROKEN = "\ufffd"
LONGEST_CHARACTER = 4  # UTF-8 needs at most this many bytes, and so tokens, for a character.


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

    @cached_property
    def special(self) -> frozenset[int]:
        added = self.tokenizer.added_tokens_decoder if self.added else {}
        return frozenset(token for token in added if added[token].special)

    @cached_property
    def special_tags(self) -> frozenset[int]:
        """The special tokens that stay in the text, because they delimit a reasoning block."""
        tokens = {self.names.get(token, ""): token for token in self.special - self.ends}
        return frozenset(tokens[name] for name in tag_tokens(tokens.keys()))

    @cached_property
    def size(self) -> int:
        return max([*self.names, *self.ends]) + 1

    @cached_property
    def strings(self) -> dict[int, bytes]:
        """The text of each token that has any, as bytes, since it may be part of a character."""
        kind = repr(self.tokenizer.backend_tokenizer.decoder)

        def string(token: int, name: str) -> bytes:
            if token in self.added:
                return (name if "ByteLevel" in kind else name.replace("▁", " ")).encode()
            if "ByteLevel" in kind and set(name) <= _byte_alphabet().keys():
                return bytes(_byte_alphabet()[letter] for letter in name)
            if "WordPiece" in kind:
                return (name[2:] if name.startswith("##") else f" {name}").encode()
            if re.fullmatch("<0x[0-9A-F]{2}>", name):
                return bytes.fromhex(name[3:5])
            return name.replace("▁", " ").encode()

        textless = self.ends | self.placeholders | (self.special - self.special_tags)
        texts = ((token, string(token, name)) for token, name in self.names.items())
        return {token: text for token, text in texts if text and token not in textless}

    def encode(self, text: str) -> list[int]:
        """Tokenizes a text, without adding or recognising special tokens.

        Args:
            text: Any text.

        Returns:
            Its token ids.

        Example:
            >>> tokens = task.model.vocabulary.encode(" yes")
        """
        return list(
            self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )

    def decode(self, tokens: Sequence[int]) -> str:
        """Converts token ids to text.

        Args:
            tokens: Token ids in this vocabulary.

        Returns:
            Their text, without special tokens, end tokens and unknown ids.

        Example:
            >>> text = task.model.vocabulary.decode(rows.tokens[0])
        """
        known = [token for token in tokens if token in self.names and token not in self.ends]
        if has_tags := not self.special_tags.isdisjoint(known):
            known = [t for t in known if t in self.special_tags or t not in self.special]
        options = {"skip_special_tokens": not has_tags, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(known, **options))

    def pieces(self, tokens: Sequence[int], known: Sequence[str] = ()) -> list[str]:
        """Returns the text that each token adds. `known` holds the pieces of the first tokens.

        A character that is split over several tokens belongs to the last of them.
        """
        return [*known, *self.pieces_from(tokens, len(known))]

    def pieces_from(self, tokens: Sequence[int], start: int) -> list[str]:
        """Returns the pieces of `tokens[start:]`, in a time that does not depend on `start`."""
        pieces = []
        for end in range(start, len(tokens)):
            before = self._context(tokens, end)
            length = len(text := self.decode(before))
            # After a partial character, SentencePiece decodes the whole run of byte tokens as
            # invalid.
            if text.endswith(BROKEN):
                shorter = (
                    before[: max(len(before) - count, 0)] for count in range(LONGEST_CHARACTER)
                )
                length = max(len(self.decode(prefix).rstrip(BROKEN)) for prefix in shorter)
            pieces.append(self.decode([*before, tokens[end]]).rstrip(BROKEN)[length:])
        return pieces

    def _context(self, tokens: Sequence[int], end: int) -> Sequence[int]:
        """Returns enough tokens before `end` to decode the next one, from a character boundary.

        tokenizers' `DecodeStream` cannot roll back, which beam search and checked decoding need.
        """
        count = LONGEST_CHARACTER
        while count < end and self.decode(tokens[end - count : end]).lstrip()[:1] in ("", BROKEN):
            count += 1 + count // 8
        return tokens[max(end - count, 0) : end]

    def label(self, token: int) -> str:
        """Returns a token's display text: special tokens by name, partial characters as bytes."""
        if token not in self._labels:
            self._labels[token] = self._spell(token)
        return self._labels[token]

    def _spell(self, token: int) -> str:
        name = self.names.get(token, f"<unused {token}>")
        if token in self.added or token in self.ends or token not in self.names:
            return name
        # The token is decoded after a word, because SentencePiece drops a leading space.
        anchor = self.encode("a")
        text = self.decode([*anchor, token])[len(self.decode(anchor)) :]
        if BROKEN not in text or not set(name) <= _byte_alphabet().keys() or name.startswith("<0x"):
            return name if BROKEN in text else text
        return show_bytes(bytes(_byte_alphabet()[c] for c in name))


def show_bytes(string: bytes) -> str:
    """Decodes UTF-8, and writes any invalid byte in the form <0xE7>."""
    text = string.decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda match: f"<0x{ord(match[0]) - 0xDC00:02X}>", text)


@cache
def _byte_alphabet() -> dict[str, int]:
    """Byte-level BPE writes printable bytes as themselves and the rest from U+0100 up."""
    printable = [b for b in range(256) if chr(b).isprintable() and b != ord(" ")]
    others = [b for b in range(256) if b not in printable]
    return {chr(b): b for b in printable} | {chr(256 + i): b for i, b in enumerate(others)}


def common_length(a: Iterable[int], b: Iterable[int]) -> int:
    """Returns the length of two sequences' common prefix."""
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))
