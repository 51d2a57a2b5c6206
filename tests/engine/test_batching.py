"""Tests batching of evaluation items through transformers' own layers, which is the GPU path."""

import json
import threading

import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import decodelens
from assets import EXAMPLES
from decodelens.backend.local.runner import ModelRunner
from decodelens.doctor.tiny_models import NAMES
from decodelens.engine.many_runs import RunSpec, run_many
from decodelens.engine.preparing import lease_for, load
from decodelens.engine.request import make_request, plan
from decodelens.evaluation.results import read_results
from decodelens.inputs import read_input
from tests.support.reference import essence


def stock(folder):
    """Returns a preloaded model and processor, which never take the CPU fast path."""
    return AutoModelForImageTextToText.from_pretrained(folder), AutoProcessor.from_pretrained(
        folder
    )


def picture(number):
    return Image.open(EXAMPLES / "coffee.png").rotate(11 * number).resize((96, 64))


def answer_items(model, methods, batch_size, media=picture):
    """Returns the results of three items whose prompts differ in length. Two share a picture."""
    request = make_request([model], methods=methods, max_new_tokens=4)
    specs = [
        RunSpec(read_input(media(n % 2), f"What is {'very ' * n}near?"), request, plan(request))
        for n in range(3)
    ]
    with lease_for(request) as lease:
        groups = run_many(specs, load(plan(request), lease), threading.Event(), None, batch_size)
        return [run.results for group in groups for run in group]


def assert_equal_up_to_rounding(batched, alone):
    for actual, expected in zip(sum(batched, []), sum(alone, []), strict=True):  # noqa: RUF017
        assert (actual.error, actual.token_ids) == ("", expected.token_ids)
        assert actual.cost.forward_passes == expected.cost.forward_passes
        entropies = [[step.entropy for step in result.steps] for result in (actual, expected)]
        assert entropies[0] == pytest.approx(entropies[1], abs=2e-3)


@pytest.fixture
def packed_sizes(monkeypatch):
    """Records the number of inputs in each packed forward pass that succeeds."""
    sizes, original = [], ModelRunner.run_packed

    def spy(runner, inputs, *args):
        outputs = original(runner, inputs, *args)
        sizes.append(len(inputs))
        return outputs

    monkeypatch.setattr(ModelRunner, "run_packed", spy)
    return sizes


@pytest.mark.parametrize("family", NAMES)
def test_batched_results_match_unbatched_results_for_each_family(family, tiny, packed_sizes):
    model = stock(tiny(family))
    alone = answer_items(model, ["vcd"], 1)
    assert packed_sizes == []
    assert_equal_up_to_rounding(answer_items(model, ["vcd"], 3), alone)
    # Qwen3.5 is recurrent, and this prompt is longer than the tiny Gemma's sliding window.
    assert (3 in packed_sizes) == (family not in ("qwen3_5", "gemma3"))


@pytest.mark.parametrize("family", ["smolvlm", "qwen2_vl", "video_llava"])
def test_batched_results_match_unbatched_results_for_videos(family, tiny, clip):
    def frames(number):
        return decodelens.load_media(clip, 2 + 2 * number)

    model = stock(tiny(family))
    batched, alone = (answer_items(model, ["greedy"], size, frames) for size in (3, 1))
    assert_equal_up_to_rounding(batched, alone)


def test_batched_results_match_unbatched_results_for_attention_and_layer_methods(tiny):
    model, methods = stock(tiny()), ["dola", "pai", "ed", "opera", "beam"]
    assert_equal_up_to_rounding(answer_items(model, methods, 3), answer_items(model, methods, 1))


def test_a_batched_methods_result_does_not_depend_on_the_other_methods(tiny):
    model = stock(tiny())
    alone, beside = (answer_items(model, names, 3) for names in (["vcd"], ["beam", "vcd", "icd"]))
    assert [essence(results[1]) for results in beside] == [essence(r[0]) for r in alone]


def test_a_batched_run_caches_nothing_that_changes_a_later_unbatched_run(tiny):
    folder = tiny("llava_next")
    decodelens.unload()
    exact = answer_items(folder, ["greedy"], 1)
    decodelens.unload()
    answer_items(folder, ["greedy"], 3)
    again = answer_items(folder, ["greedy"], 1)
    assert [essence(r[0]) for r in again] == [essence(r[0]) for r in exact]


def test_a_batch_that_runs_out_of_memory_is_retried_item_by_item(tiny, monkeypatch):
    model = stock(tiny())
    alone, forward = answer_items(model, ["greedy"], 1), ModelRunner.forward

    def fail_on_large_batch(runner, embeds, positions, cache, context, *args, **options):
        outputs = forward(runner, embeds, positions, cache, context, *args, **options)
        if len(context.parts) > 2:  # The pass fails after it has written to the KV caches.
            raise torch.OutOfMemoryError
        return outputs

    monkeypatch.setattr(ModelRunner, "forward", fail_on_large_batch)
    assert_equal_up_to_rounding(answer_items(model, ["greedy"], 3), alone)


@pytest.mark.parametrize("can_pack", [True, False])
def test_retrying_a_failed_decode_step_feeds_no_token_twice(can_pack, tiny, monkeypatch):
    model = stock(tiny())
    alone, forward, is_decode_step = answer_items(model, ["greedy"], 1), ModelRunner.forward, []

    def fail_once(runner, embeds, *args, **options):
        outputs = forward(runner, embeds, *args, **options)
        is_decode_step.append(embeds.shape[1] <= 3)  # A prefill chunk is longer.
        if is_decode_step[-1] and sum(is_decode_step) == 2:
            raise torch.OutOfMemoryError
        return outputs

    monkeypatch.setattr(ModelRunner, "can_pack", can_pack)
    monkeypatch.setattr(ModelRunner, "forward", fail_once)
    assert_equal_up_to_rounding(answer_items(model, ["greedy"], 3), alone)
    assert sum(is_decode_step) > 2


def test_batching_32_items_takes_at_most_a_quarter_of_the_forward_passes(tiny, tmp_path):
    rows = [{"image": f"{n}.png", "text": f"Is it {n}?", "label": "no"} for n in range(32)]
    (tmp_path / "pope.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for n in range(32):
        picture(n).save(tmp_path / f"{n}.png")
    model, calls, texts, call_counts = stock(tiny()), [], {}, {}
    for part in (model[0].model.vision_model, model[0].model.text_model):
        part.register_forward_hook(lambda module, *_: calls.append(type(module)))
    for size in (1, None):
        calls.clear()
        options = {"methods": ["greedy"], "max_new_tokens": 2, "out": tmp_path / f"{size}.jsonl"}
        table = decodelens.evaluate(
            "pope", tmp_path / "pope.jsonl", models=[model], batch_size=size, **options
        )
        answers = [outcome.answers[0] for outcome in read_results(options["out"]).outcomes]
        texts[size] = [answer.text for answer in answers]
        call_counts[size] = list(map(calls.count, set(calls)))
        assert {answer.batch_size for answer in answers} == {size or 8}
        assert ("--batch-size 1" in str(table)) == (size is None)
    assert texts[None] == texts[1]
    for batched, unbatched in zip(call_counts[None], call_counts[1], strict=True):
        assert 4 * batched <= unbatched
