"""Tests chat templates that open the reasoning block in the prompt, as Qwen3.5's does."""

import shutil
from pathlib import Path

import pytest

from decodelens.answers.reasoning import strip_reasoning
from decodelens.methods.checked import CheckedSettings
from decodelens.methods.checked import decode as decode_checked
from decodelens.methods.common.base import Task
from tests.support.scripted import Scripted, Words, decode, logs

WORDS = ("<think>", "</think>", "\n", "Yes", ".", "No", "<end>")


def reasoner(prompt, answer=("Yes", ".", "</think>", "No", "<end>")):
    model = Scripted(lambda _, fed: logs(*(w == answer[len(fed)] for w in WORDS)), Words(*WORDS))
    model.prompt_ids = lambda: [WORDS.index(word) for word in prompt]
    return model


def test_truncated_reasoning_is_not_treated_as_an_answer(compare, tiny, tmp_path):
    folder = Path(shutil.copytree(tiny("qwen3_5"), tmp_path / "reasoner"))
    template = folder / "chat_template.jinja"
    block = r"{{ '<think>\n' if enable_thinking else '<think>\n\n</think>\n\n' }}"
    template.write_text(template.read_text() + block)
    methods = "greedy", "ated", "beam", "camd"
    options = {"models": folder, "max_new_tokens": 3, "settings": {"camd": {"max_samples": 2}}}
    run = compare(*methods, thinking=True, **options)
    for result in run.results:
        assert result.text.startswith("<think>")
        assert result.text == "".join(result.pieces).strip()
        assert strip_reasoning(result.text) == ""
    assert all(cluster.abstains for cluster in run.results[-1].rounds[-1].clusters)
    assert "<think>" not in compare("greedy", models=folder, max_new_tokens=3).results[0].text


@pytest.mark.parametrize(("tokens", "label"), [(2, "cut off"), (5, "no")])
def test_only_the_text_after_the_reasoning_block_counts_as_a_vote(tokens, label):
    model = reasoner(["<think>", "\n"])
    (round_,) = decode("self_consistency", model, tokens=tokens, max_samples=2).rounds
    assert {cluster.label for cluster in round_.clusters} == {label}


def test_checked_decoding_passes_the_opening_tag_to_the_claim_checker():
    model, texts = reasoner(["<think>"]), []
    model.vocabulary.pieces = lambda ids, known: [*known, model.vocabulary.decode(ids[-1:])]
    task = Task([model], "?", 5, check_claims=lambda _, text, cut: texts.append(text) or [])
    list(decode_checked(task, CheckedSettings()))
    assert texts == ["<think>Yes.", "<think>Yes.</think>No"]


def test_no_opening_tag_is_added_when_the_reasoning_block_might_never_close():
    opened, closed = reasoner(["<think>"]), reasoner(["<think>", "\n", "</think>", "\n"])
    ensembles = [opened, opened], [opened, closed], [closed]
    tags = [Task(models, "?", 5, fuses_text=True).reasoning_tag for models in ensembles]
    assert tags == ["<think>", "", ""]
