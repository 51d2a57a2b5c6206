"""Tests how the response chunks that real servers send are parsed into tokens."""

import pytest

from decodelens.backend.remote.replies import Choice, Completion


def logprob_entry(string, log_prob=-1.0):
    raw = string if isinstance(string, bytes) else string.encode()
    return {"token": raw.decode(errors="replace"), "bytes": list(raw), "logprob": log_prob}


def parse_chunks(*chunks, finish="stop"):
    choice = Choice()
    for content, *token_strings in chunks:
        choice.add(
            {
                "delta": {"content": content},
                "logprobs": {"content": list(map(logprob_entry, token_strings))},
            }
        )
    choice.add({"delta": {}, "finish_reason": finish})
    return [(token.text and token.text.decode(), token.log_prob) for token in choice.tokens]


CAT = "猫".encode()


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([("a b", "a", " b", "</s>")], [("a", -1), (" b", -1), (None, -1)]),
        ([("a", "a"), ("", "")], [("a", -1), (None, -1)]),
        ([("猫", CAT[:2], CAT[2:])], [(b"", -1), ("猫", -1), (None, None)]),
        ([("猫", CAT[2:])], [("猫", -1), (None, None)]),
        ([("", ""), ("猫", "猫")], [(b"", -1), ("猫", -1), (None, None)]),
        ([("a </s>", "a ", "</s>")], [("a ", -1), ("</s>", -1), (None, None)]),
        ([("A cat", " cat")], [("A", None), (" cat", -1), (None, None)]),
        ([([{"type": "text", "text": "Hi"}],), (None,)], [("Hi", None), (None, None)]),
    ],
)
def test_the_text_comes_from_content_and_the_probabilities_from_logprobs(chunks, expected):
    assert parse_chunks(*chunks) == expected


def test_a_refusal_message_becomes_the_answer_text():
    choice = Choice()
    choice.add({"message": {"content": None, "refusal": "I cannot."}})
    assert [token.text for token in choice.tokens] == [b"I cannot.", None]


@pytest.mark.parametrize(("total", "counts"), [(9, [4, 5]), (1, [1, 1]), (None, [1, 1])])
def test_reported_usage_is_applied_only_if_it_covers_all_choices(total, counts):
    completion = Completion([Choice(), Choice()])
    choices = [{"index": index, "message": {"content": "Many words."}} for index in range(2)]
    completion.add({"choices": choices, "usage": {"completion_tokens": total}})
    completion.apply_usage()
    assert [choice.count for choice in completion.choices] == counts
