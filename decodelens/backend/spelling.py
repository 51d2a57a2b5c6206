"""Tokenizes raw bytes for one model, so that it can continue text that other models wrote."""

import re
from functools import cached_property, lru_cache

from decodelens.backend.vocabulary import Vocabulary
from decodelens.errors import InputError

# Matches bytes that are not valid UTF-8, as "surrogateescape" decodes them.
STRAY_BYTES = "[\udc80-\udcff]+"
# SentencePiece adds a space at the start of a text, so the text is encoded after one of these.
ANCHORS = ("", "\n", "a")


class Speller:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        strings, self.tokens = vocabulary.strings, dict[bytes, int]()
        # Two tokens may have the same text, such as a line break and SentencePiece's <0x0A>.
        # `twins` maps each duplicate to the usual token.
        for token in sorted(strings, key=lambda t: (vocabulary.names[t].startswith("<0x"), t)):
            self.tokens.setdefault(strings[token], token)
        self.twins = {t: self.tokens[s] for t, s in strings.items() if self.tokens[s] != t}
        self._bytes = {string[0] for string in self.tokens if len(string) == 1}
        # The tokenizer would encode these as plain text, which the model does not know as tags.
        tags = [re.escape(vocabulary.names[token]) for token in vocabulary.special_tags]
        self._boundaries = re.compile(f"({'|'.join([STRAY_BYTES, *tags])})")

    @cached_property
    def spaced(self) -> list[int]:
        return [token for string, token in self.tokens.items() if string.startswith(b" ")]

    def first_piece(self, string: bytes) -> bytes:
        """Returns the longest token text that is a prefix of `string`, or b"" if there is none."""
        while string and string not in self.tokens:
            string = string[:-1]
        return string

    def can_spell(self, string: bytes) -> bool:
        return self._bytes.issuperset(string) or self._longest_match(string) is not None

    def spell(self, text: bytes) -> list[int]:
        """Returns tokens that spell exactly `text`, preferring the tokenizer's own segmentation."""
        tokens: list[int] = []
        for part in filter(None, self._boundaries.split(text.decode(errors="surrogateescape"))):
            string = part.encode(errors="surrogateescape")
            standard = None if self._boundaries.match(part) else self._encode(part)
            if (part_tokens := standard or self._longest_match(string)) is None:
                raise InputError(f"One of the models has no tokens for {string[:40]!r}.")
            tokens += part_tokens
        return tokens

    def _encode(self, text: str) -> list[int] | None:
        wanted, strings = text.encode(), self.vocabulary.strings
        for anchor in ANCHORS:
            tokens, ending = self._encode_mid_text(anchor + text), b""
            for index in reversed(range(len(tokens))):
                ending = strings.get(tokens[index], b"\xff") + ending
                if ending == wanted:
                    return tokens[index:]
        return None

    def _encode_mid_text(self, text: str) -> list[int]:
        """Encodes `text` as if more followed, since GPT-2 splits final whitespace differently."""
        if text[-1].isspace():
            *tokens, last = self.vocabulary.encode(f"{text}A")
            if self.vocabulary.strings.get(last) == b"A":
                return tokens
        return self.vocabulary.encode(text)

    def _longest_match(self, string: bytes) -> list[int] | None:
        tokens = []
        while string:
            if not (piece := self.first_piece(string[:256])):
                return None
            tokens.append(self.tokens[piece])
            string = string[len(piece) :]
        return tokens


speller_of = lru_cache(maxsize=8)(Speller)
