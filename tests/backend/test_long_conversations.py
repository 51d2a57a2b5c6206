"""Checks that the work of building a conversation's prompt is linear in its length."""

import pytest

import decodelens
from decodelens import InputError
from decodelens.backend.local import prompt
from decodelens.plugin import Answer


def messages(count):
    return [{"role": ("user", "assistant")[n % 2], "content": "hi"} for n in range(count)]


def test_tokenisation_work_grows_linearly_with_the_number_of_messages(compare, pair, monkeypatch):
    encode, turns = prompt._encode, []

    def counting(family, chat, *arguments):
        turns[-1] += len(chat)
        return encode(family, chat, *arguments)

    decodelens.register_method("no_prefill", lambda *_: iter([Answer([70])]), stepwise=False)
    monkeypatch.setattr(prompt, "_encode", counting)
    for count in (125, 499):
        turns.append(0)
        compare("no_prefill", media=None, prompt=None, messages=messages(count), models=pair[:1])
    assert 0 < turns[1] <= 5 * turns[0]


def test_messages_beyond_the_limit_are_refused_before_a_model_loads(compare):
    with pytest.raises(InputError, match="has 1,001 messages; the limit is 1,000"):
        compare("greedy", media=None, prompt=None, messages=messages(1001), models=["/absent"])
