"""Compares the fast path on real checkpoints with stock transformers in float32."""

from copy import copy
from functools import cache

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoProcessor

import decodelens
from assets import EXAMPLES
from decodelens.backend.local.loading import pool
from decodelens.backend.protocol import View
from decodelens.lineups import SMOL2_500M, SMOL_256M
from decodelens.methods.common import voting
from decodelens.methods.common.llm_judge import LlmJudge
from decodelens.methods.common.registry import BUILT_IN
from tests.support.reference import Reference, essence, reader, stepped

pytestmark = pytest.mark.real

QUESTION = "Describe this image."
MEDIA = decodelens.load_media(EXAMPLES / "coffee.png")
# With this tolerance, greedy can differ from float32 only where two logits are within 0.002.
LOGIT_ERROR = 1e-3


def compare(*methods, model=SMOL_256M, **options):
    options = {"max_new_tokens": 10} | options
    return decodelens.compare(MEDIA, QUESTION, methods=methods, models=[model], **options).results


@pytest.fixture(scope="module")
def reference():
    """Returns a cached loader of stock models that encode each distinct picture only once."""

    @cache
    def load(source):
        stock, features = Reference(source), {}
        tower = stock.model.model.vision_model
        encode = tower.forward

        def encode_once(pixel_values, **options):
            key = pixel_values.numpy().tobytes()
            if key not in features:
                features[key] = encode(pixel_values=pixel_values, **options)
            return copy(features[key])

        tower.forward = encode_once
        return stock

    return load


@pytest.mark.parametrize("source", [SMOL_256M, SMOL2_500M])
def test_greedy_and_single_model_ated_without_contrast_match_transformers_generate(
    source, reference
):
    stock = reference(source)
    content = [{"type": "image", "image": MEDIA.frames[0]}, {"type": "text", "text": QUESTION}]
    inputs = AutoProcessor.from_pretrained(stock.source).apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs={"do_image_splitting": False},
    )
    settings = {"ated": {"alpha": 0}}
    greedy, ated = compare(
        "greedy", "ated", model=stock.source, max_new_tokens=16, settings=settings
    )
    assert greedy.token_ids == ated.token_ids == stock.generate(inputs, 16)
    assert "only greedy decoding" in ated.remark


@pytest.mark.parametrize(("source", "noises"), [(SMOL_256M, [None, 500]), (SMOL2_500M, [None])])
def test_cached_logits_equal_transformers_uncached_logits(source, noises, reference):
    stock, model = reference(source), reader(source, MEDIA, QUESTION)
    answer = model.vocabulary.encode(" A cup of coffee stands on a red saucer.")
    rows = model.prefill(*(View(noise=noise) for noise in noises))
    for actual, noise in zip(stepped(rows, answer), noises, strict=True):
        expected = stock.logits(stock.inputs(MEDIA, QUESTION, noise), answer)
        torch.testing.assert_close(actual, expected, atol=LOGIT_ERROR, rtol=0)


def test_a_result_depends_on_its_seed_and_not_on_the_other_methods():
    together = compare("sample", "greedy", "vcd", "camd")
    pool.forget_inputs()
    alone = [*compare("camd"), *compare("vcd"), *compare("sample")]
    assert [essence(r) for r in alone] == [essence(together[i]) for i in (3, 2, 0)]
    assert compare("sample", seed=1)[0].token_ids != together[0].token_ids


def test_every_method_answers():
    results = compare(*(method.name for method in BUILT_IN), model=SMOL_256M, max_new_tokens=3)
    assert [(r.method, r.error) for r in results] == [(method.name, "") for method in BUILT_IN]
    assert all(r.text and r.cost.forward_passes and (r.steps or r.rounds) for r in results)


@pytest.mark.parametrize("judge", ["", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_the_llm_clusterer_gives_the_probabilities_of_transformers(judge, monkeypatch, reference):
    pairs = [("A cup of coffee.", "A coffee cup."), ("No.", "Not at all.")]
    similarities = []

    def also_ask_about_the_pairs(*args):
        llm = LlmJudge(*args)
        similarities[:] = [llm.similarity(*pair) for pair in pairs]
        return llm

    monkeypatch.setattr(voting, "LlmJudge", also_ask_about_the_pairs)
    settings = {"camd": {"clusterer": "llm", "judge": judge, "max_samples": 4}}
    (result,) = compare("camd", settings=settings, max_new_tokens=4)
    assert sorted(i for c in result.rounds[0].clusters for i in c.members) == [0, 1, 2, 3]

    processor = AutoProcessor.from_pretrained(judge or SMOL_256M)
    if judge:
        model = AutoModelForCausalLM.from_pretrained(judge, dtype=torch.float32)
    else:
        model = reference(SMOL_256M).model
        processor.image_processor.do_image_splitting = False
    encode = getattr(processor, "tokenizer", processor).encode
    yes, no = (
        [encode(word, add_special_tokens=False)[0] for word in spellings]
        for spellings in (("yes", "Yes", " yes", " Yes"), ("no", "No", " no", " No"))
    )

    @torch.inference_mode()
    def probability_of_yes(first, second):
        text = (
            f"Question: {QUESTION}\nFirst answer: {first}\nSecond answer: {second}\n"
            "Do the two answers mean the same thing? Answer yes or no."
        )
        parts = [{"type": "image", "image": MEDIA.frames[0]}, {"type": "text", "text": text}]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": text if judge else parts}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        probs = model(**inputs).logits[0, -1].softmax(0)
        return float(probs[yes].sum() / probs[yes + no].sum())

    assert similarities == pytest.approx([probability_of_yes(*pair) for pair in pairs], abs=1e-3)


def test_a_character_split_over_tokens_is_one_piece():
    vocabulary = reader(SMOL_256M, MEDIA, QUESTION).vocabulary
    tokens = vocabulary.encode("a 猫😀\n")
    assert "".join(vocabulary.pieces(tokens)) == "a 猫😀\n"
    assert "" in vocabulary.pieces(tokens)
    assert "<0xE7>" in "".join(map(vocabulary.label, tokens))
