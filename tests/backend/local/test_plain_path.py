"""Tests the plain path, on which a model with no family adapter uses its own forward and cache."""

import pytest
import torch

import decodelens
from decodelens import InputError, load_media
from decodelens.backend.local import families
from decodelens.backend.local.loading import pool, probe
from decodelens.backend.protocol import View
from tests.support.reference import Reference, essence, reader, stepped

QUESTION, ANSWER = "What is this?", [70, 71, 72, 73]


@pytest.fixture(params=["qwen3_5", "gemma3"])
def source(request, tiny, monkeypatch):
    """Yields a tiny model whose family adapter is removed.

    Qwen3.5 covers recurrent states and M-RoPE, and Gemma 3 covers a sliding window.
    """
    monkeypatch.delitem(families.FAMILIES, request.param)
    yield tiny(request.param, 5)
    pool.unload()


def stock_for(source, photo, **options):
    stock = Reference(source)
    stock.kind = "plain"  # The reference keeps the processor's default image sizes.
    stock.banned = [
        i for i in stock.banned if i in reader(source, photo, "?").vocabulary.placeholders
    ]
    return stock, stock.inputs(load_media(photo), QUESTION, **options)


def test_logits_match_transformers_after_rows_are_forked_and_truncated(source, photo):
    def assert_close(actual, expected):
        torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)

    stock, inputs = stock_for(source, photo)
    rows = reader(source, photo, QUESTION).prefill(View(), View(noise=500))
    clean, noised = stepped(rows, ANSWER)
    assert_close(clean, stock.logits(inputs, ANSWER))
    assert_close(noised, stock.logits(stock_for(source, photo, noise=500)[1], ANSWER))
    forked = rows.fork([0])
    rows.select([0, 0])
    rows.step([80, 81])
    assert_close(
        rows.logits, torch.stack([stock.logits(inputs, [*ANSWER, t])[-1] for t in (80, 81)])
    )
    forked.truncate(2)
    forked.step([82])
    assert_close(forked.logits[0], stock.logits(inputs, [*ANSWER[:2], 82])[-1])


def test_supported_methods_run_and_the_others_are_refused_with_a_reason(source, photo, compare):
    supported = ["greedy", "sample", "vcd", "icd", "m3id", "beam", "ated", "camd", "checked"]
    run = compare(*supported, models=[source], max_new_tokens=4)
    assert (run.models[0].family, {r.error for r in run.results}) == ("plain", {""})
    needs = {"opera": "to read attention", "sid": "to change attention", "dola": "inner layers"}
    for name, need in needs.items():
        with pytest.raises(InputError, match=f"{need}.* plain path"):
            compare("greedy", name, models=[source])
    stock, inputs = stock_for(source, photo)
    assert run.results[0].token_ids == stock.generate(inputs, 4)
    assert run.results[5].token_ids == stock.generate(inputs, 4, num_beams=5)
    assert len({candidate.alignment for candidate in run.results[7].rounds[0].candidates}) > 1
    pool.forget_inputs()
    (alone,) = compare("camd", models=[source], max_new_tokens=4).results
    assert essence(alone) == essence(run.results[7])


def test_conversations_videos_typed_placeholders_and_text_only_prompts_are_answered(
    source, photo, clip, compare
):
    turns = [("user", [{"type": "image", "path": photo}, {"type": "text", "text": "<image>?"}])]
    turns += [("assistant", "A cup."), ("user", "Is <|image_pad|> a tag?")]
    messages = [{"role": role, "content": content} for role, content in turns]
    for inputs in (
        {"messages": messages},
        {"media": clip, "prompt": "?"},
        {"prompt": "No picture"},
    ):
        result = decodelens.generate(**inputs, method="vcd", models=[source], max_new_tokens=2)
        assert (result.error, len(result.token_ids)) == ("", 2)


def test_the_probe_catches_a_wrong_mask_in_bfloat16(tiny, compare, monkeypatch):
    from decodelens.backend.local.loading import loader

    monkeypatch.delitem(families.FAMILIES, "gemma3")
    monkeypatch.setattr(probe, "may_be_generic", lambda model: True)
    monkeypatch.setattr(loader, "pick_dtype", lambda *_: torch.bfloat16)
    run = compare("greedy", models=[tiny("gemma3", 6), tiny("generic", 6)])
    pool.unload()
    assert [(model.dtype, model.family) for model in run.models] == [
        ("bfloat16", "plain"),
        ("bfloat16", "generic"),
    ]
