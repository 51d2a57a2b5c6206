"""Tests detokenisation for byte-level BPE and for SentencePiece with byte fallback."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decodelens.backend.vocabulary import Vocabulary
from tests.support.tokenizers import TEXTS, byte_level, sentencepiece


@pytest.mark.parametrize("make", [byte_level, sentencepiece])
def test_pieces_are_what_each_token_adds_to_the_whole_text(make):
    vocabulary = Vocabulary(make(), (), ())

    @given(TEXTS, st.integers(0, 30))
    def check(text, known):
        tokens, expected = vocabulary.encode(text), []
        for end in range(1, len(tokens) + 1):
            whole = vocabulary.tokenizer.decode(tokens[:end]).rstrip("\ufffd")
            expected.append(whole[len("".join(expected)) :])
        assert vocabulary.pieces(tokens, expected[:known]) == expected

    check()


def test_incremental_detokenisation_decodes_a_bounded_window_of_tokens(monkeypatch):
    vocabulary, lengths = Vocabulary(byte_level(), (), ()), []
    tokens, decode = vocabulary.encode("the 猫 sat 😀 " * 100), vocabulary.decode
    monkeypatch.setattr(vocabulary, "decode", lambda ids: lengths.append(len(ids)) or decode(ids))
    assert "".join(vocabulary.pieces(tokens)) == "the 猫 sat 😀 " * 100
    assert max(lengths) < 12
