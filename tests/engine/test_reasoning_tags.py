"""An answer's text shows where its reasoning is, whichever tokens and models wrote it."""

import shutil
from pathlib import Path

import pytest
import transformers

from decodelens.answers.reasoning import strip_reasoning
from decodelens.backend.spelling import Speller
from decodelens.backend.vocabulary import Vocabulary
from decodelens.methods.common import stepwise
from tests.support.tokenizers import byte_level, sentencepiece


@pytest.mark.parametrize("make_tokenizer", [byte_level, sentencepiece])
@pytest.mark.parametrize(
    ("special", "opening", "closing"),
    [
        ("<think> </think>", "<think>", "</think>"),
        ("[THINK] [/THINK]", "[THINK]", "[/THINK]"),
        ("<|channel> <channel|>", "<|channel>thought", "<channel|>"),
        (
            "<|channel|> <|message|>",
            "<|channel|>analysis<|message|>",
            "<|channel|>final<|message|>",
        ),
    ],
)
def test_special_tokens_of_tags_stay_in_the_text(make_tokenizer, special, opening, closing):
    tokenizer = make_tokenizer()
    tokenizer.add_tokens([*special.split(), "<pad>"], special_tokens=True)
    vocabulary = Vocabulary(tokenizer, [tokenizer.eos_token_id], [])
    text = f"{opening}the cat{closing}the mat"
    tokens = tokenizer.encode(f"{text}<pad>{tokenizer.eos_token}", add_special_tokens=False)
    assert vocabulary.decode(tokens) == "".join(vocabulary.pieces(tokens)) == text
    # An ensemble feeds each member the text so far, in which a tag must be the special token.
    spelled = Speller(vocabulary).spell(text.encode())
    assert vocabulary.decode(spelled) == text
    assert set(tokenizer.convert_tokens_to_ids(special.split())) <= set(spelled)


@pytest.fixture(scope="module")
def reasoner(tiny, tmp_path_factory):
    """A model whose prompt opens a reasoning block, and whose tags are special tokens."""
    folder = Path(shutil.copytree(tiny(), tmp_path_factory.mktemp("models") / "reasoner"))
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text() + "{{ '<think>' }}")
    processor = transformers.AutoProcessor.from_pretrained(folder)
    processor.tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    processor.save_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    model.resize_token_embeddings(len(processor.tokenizer), mean_resizing=False)
    model.save_pretrained(folder)
    return folder


def test_reasoning_between_special_tokens_that_is_cut_off_is_no_answer(compare, reasoner):
    for result in compare("greedy", "ated", "beam", models=reasoner, max_new_tokens=3).results:
        assert result.text.startswith("<think>")
        assert strip_reasoning(result.text) == ""


@pytest.mark.parametrize("reasoner_is_first", [True, False])
@pytest.mark.parametrize(("written", "answer"), [("abc", ""), ("ab", "ab")])
def test_if_only_some_members_reason_an_answer_counts_once_it_ends(
    reasoner_is_first, written, answer, compare, reasoner, tiny, monkeypatch
):
    def record_scripted_token(task, scores, token):
        letter = next(letters, None)
        scripted = task.vocabulary.encode(letter) if letter else sorted(task.ends)
        return record(task, scores, token.new_tensor(scripted[0]))

    letters, record = iter(written), stepwise.record
    monkeypatch.setattr(stepwise, "record", record_scripted_token)
    models = [reasoner, tiny()][:: 1 if reasoner_is_first else -1]
    (result,) = compare("ated", models=models, max_new_tokens=3).results
    assert result.text.startswith(written)
    assert strip_reasoning(result.text) == answer
