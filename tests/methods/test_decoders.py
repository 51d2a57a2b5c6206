"""Checks on a real architecture that neutral settings change nothing and default settings do."""

import pytest
import torch

import decodelens
from decodelens import load_media
from decodelens.backend.protocol import View
from decodelens.methods.farsight import Registers
from decodelens.methods.sid import LeastAttended
from tests.support.reference import Reference, essence, reader, stepped
from tests.support.scripted import Scripted, decode

ONE_TOKEN = {"top_k": 1, "repetition_penalty": 1}
NEUTRAL = {
    "ated": {"alpha": 0},
    "vcd": {"alpha": 0},
    "icd": {"alpha": 0},
    "sid": {"keep": 1},
    "ed": {"alpha": 0, "beta": 0},
    "checked": {"min_support": 0},
    "m3id": {"decay": 0},
    "pai": {"alpha": 0, "gamma": 1},
    "farsight": {"sigma": 100},
    "sample": ONE_TOKEN,
    "camd": ONE_TOKEN | {"max_samples": 4},
    "self_consistency": ONE_TOKEN,
    "best_of_n": ONE_TOKEN,
    "adaptive_consistency": ONE_TOKEN | {"max_samples": 2},
    "threshold": ONE_TOKEN,
    "beta_bernoulli": ONE_TOKEN,
    "expected_improvement": ONE_TOKEN,
}


@pytest.mark.parametrize("name", NEUTRAL)
def test_a_neutral_setting_equals_greedy(name, compare, tiny):
    greedy, other = compare("greedy", name, models=[tiny()], settings={name: NEUTRAL[name]}).results
    assert other.token_ids == greedy.token_ids, other.error


def test_neutral_opera_equals_beam_search():
    def script(_, fed):
        return torch.randn(4, generator=torch.Generator().manual_seed(hash(fed) % 2**31)).tolist()

    model = Scripted(script, attention=lambda fed: [1.0] * (1 + len(fed)))
    neutral = decode("opera", model, tokens=14, beams=3, weight=0, max_rollbacks=0, candidates=4)
    assert neutral.tokens == decode("beam", model, tokens=14, beams=3).tokens


@pytest.mark.parametrize("name", ["ated", "vcd", "icd", "sid", "ed", "farsight", "opera"])
def test_a_method_changes_the_logits_at_every_step_after_the_first(name, compare, tiny, photo):
    settings = {name: {"beta": 0}} if name in ("vcd", "icd", "sid", "ed") else {}
    (result,) = compare(name, models=[tiny()], settings=settings).results
    plain = stepped(reader(tiny(), load_media(photo), "What is this?").prefill(), result.token_ids)[
        0
    ]
    assert len(result.steps) == 8
    for position, step in enumerate(result.steps[1:], 1):
        assert (
            max(abs(choice.logit - plain[position, choice.token_id]) for choice in step.top) > 1e-3
        )


@pytest.mark.parametrize("family", ["idefics3", "qwen2_vl"])
@pytest.mark.parametrize(("beams", "penalty"), [(2, 1), (5, 1), (7, 0), (4, 2)])
def test_beam_search_matches_transformers_generate(family, beams, penalty, compare, tiny, photo):
    stock, settings = Reference(tiny(family)), {"beams": beams, "length_penalty": penalty}
    inputs = stock.inputs(load_media(photo), "What is this?")
    run = compare("beam", models=[tiny(family)], max_new_tokens=20, settings={"beam": settings})
    assert run.results[0].token_ids == stock.generate(
        inputs, 20, num_beams=beams, length_penalty=penalty
    )


def test_watched_attention_equals_eager_attention(tiny, photo):
    stock, media = Reference(tiny(), attn_implementation="eager"), load_media(photo)
    expected = stock.forward(stock.inputs(media, "What?"), [70], output_attentions=True).attentions
    rows = reader(tiny(), media, "What?").prefill(View(watch="all"))
    rows.step([70])
    torch.testing.assert_close(
        rows.attention, torch.stack(expected, 1)[..., -1, :], atol=1e-4, rtol=0
    )


def test_forked_reordered_and_truncated_rows_equal_fresh_ones(tiny, photo):
    model = reader(tiny(), load_media(photo), "What?")

    def check(rows, *answers):
        for logits, answer in zip(rows.logits, answers, strict=True):
            torch.testing.assert_close(
                logits, stepped(model.prefill(), answer)[0, -1], atol=1e-3, rtol=0
            )

    rows = model.prefill()
    rows.select([0] * 8)
    rows.step(range(70, 78))
    rows.select([1, 0, 0, 7, 6, 5, 4, 3, 2])
    rows.step([80] * 9)
    check(rows, *([first, 80] for first in (71, 70, 70, 77, 76, 75, 74, 73, 72)))
    forked = rows.fork([3])
    rows.select([4, 0])
    rows.truncate(1)
    forked.step([81])
    check(rows, [76], [71])
    check(forked, [77, 80, 81])


def test_growing_the_kv_cache_does_not_change_the_logits_of_a_long_answer(tiny, photo):
    stock, media, answer = Reference(tiny()), load_media(photo), [*range(60, 210)]
    actual = stepped(reader(tiny(), media, "What?").prefill(), answer)[0]
    torch.testing.assert_close(
        actual, stock.logits(stock.inputs(media, "What?"), answer), atol=2e-3, rtol=0
    )


def test_a_cancelled_attention_method_leaves_the_model_as_it_was(compare, tiny, photo):
    before = compare("greedy", prompt="Before and after?").results
    events = compare("sid", "farsight", "opera", call=decodelens.stream)
    assert next(event for event in events if event.type == "edit")
    events.close()
    model = reader(tiny(), load_media(photo), "What?")
    model.prefill(View(policy=LeastAttended(0.1)), View(policy=Registers(0.8))).step([70, 70])
    model.runner.prefill_cache.clear()
    after = compare("greedy", prompt="Before and after?").results
    assert [essence(result) for result in after] == [essence(result) for result in before]
