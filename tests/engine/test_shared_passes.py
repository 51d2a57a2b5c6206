"""Checks that methods and items share batch-invariant forward passes with no change in results."""

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import decodelens
from decodelens import load_media
from decodelens.backend.local.kernels.llama_step import LlamaStep
from decodelens.backend.local.rows import LocalRows
from decodelens.backend.protocol import View
from decodelens.bench.random_models import Shape, save_smolvlm
from decodelens.engine.cost import PassTimes
from decodelens.engine.generation import Generation
from decodelens.evaluation.answering import Answered
from decodelens.evaluation.readers.items import Item
from decodelens.evaluation.results import read_results
from decodelens.evaluation.runner import locally
from decodelens.evaluation.study import make_study
from decodelens.methods.common.registry import BUILT_IN
from decodelens.methods.pai import Amplify
from decodelens.plugin import Answer, Scores, decode_tokens
from tests.support.families import save_scorer
from tests.support.marks import needs_fbgemm
from tests.support.reference import essence, reader, stepped

pytestmark = needs_fbgemm  # Forward passes are shared only on FBGEMM kernels.
VIEWS = (
    [View()],
    [View(), View(noise=500)],
    [View(), View(prefix="Be odd.")],
    [View(policy=Amplify(0.5, 0), watch="all", layers=[1]), View(pictures=[])],
)
REAL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture
def passes(monkeypatch):
    """Records the sorted row counts of the batches in each fused forward pass."""
    row_counts, original = [], LlamaStep.__call__

    def spy(self, batches):
        row_counts.append(sorted(len(batch.embeds) for batch in batches))
        return original(self, batches)

    monkeypatch.setattr(LlamaStep, "__call__", spy)
    return row_counts


@pytest.fixture(scope="module")
def odd_width_model(tmp_path_factory):
    """Saves a model whose widths are not SIMD multiples, and whose small batches span threads."""
    shape = Shape(36, 2, 6, 3, 5003, vision_width=32, vision_layers=1, side=128, words=300)
    return save_smolvlm(tmp_path_factory.mktemp("odd") / "odd", shape, 0, 0.25)


def assert_batch_invariant(model, mix, passes):
    def start():
        batches = [model.prefill(*VIEWS[views]) for views, _ in mix]
        for rows, (views, size) in zip(batches, mix, strict=True):
            # The built-in step loop also defers the steps of rows that have an attention policy.
            rows.in_plugin = False
            rows.select([row % len(VIEWS[views]) for row in range(size)])
        return batches

    def feed(rows, first):
        rows.step(range(first, first + len(rows.logits)))

    alone = start()
    for rows in alone:
        for first in (70, 90):
            feed(rows, first)
        rows.logits.sum()
    together = start()
    for first in (70, 90):
        for rows in together:
            feed(rows, first)
        together[0].next_pass.run(together)
        assert passes[-1] == sorted(size for _, size in mix)
    for actual, expected in zip(together, alone, strict=True):
        assert torch.equal(actual.logits, expected.logits)
        assert torch.equal(actual.hidden, expected.hidden)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_step_is_batch_invariant(threads, odd_width_model, photo, passes):
    @settings(max_examples=12)
    @given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9)), min_size=2, max_size=4))
    def check(mix):
        assert_batch_invariant(model, mix, passes)

    model, before = reader(odd_width_model, load_media(photo), "What?"), torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        check()
    finally:
        torch.set_num_threads(before)


@pytest.mark.slow
@pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() == "AVX2", reason="the other tests already use AVX2"
)
def test_the_avx2_kernels_are_batch_invariant_too(request):
    """The libraries choose their kernels once, so this needs a new process."""
    switches = ("FBGEMM_ENABLE_INSTRUCTIONS", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA")
    env = os.environ | dict.fromkeys(switches, "AVX2") | {"ATEN_CPU_CAPABILITY": "avx2"}
    chosen = "step_is_batch_invariant or equals_transformers_layers"
    command = [sys.executable, "-m", "pytest", __file__, "-k", chosen, "-p", "no:cacheprovider"]
    done = subprocess.run(
        command, env=env, cwd=request.config.rootpath, capture_output=True, text=True
    )
    assert (done.returncode, "3 passed" in done.stdout) == (0, True), done.stdout


@pytest.mark.real
def test_real_weights_are_batch_invariant_too(passes):
    model = reader(REAL, None, "What?")
    for mix in ([(0, 1), (0, 2), (0, 4)], [(0, 16), (2, 2), (0, 1)]):
        assert_batch_invariant(model, mix, passes)


def test_the_fused_step_equals_transformers_layers(odd_width_model, photo, monkeypatch):
    def results():
        rows = model.prefill(*VIEWS[2], *VIEWS[3])
        return stepped(rows, range(70, 140)), rows.attention, rows.layer_logits()

    model = reader(odd_width_model, load_media(photo), "What?")
    fused = results()  # The answer outgrows the KV cache's first allocation.
    monkeypatch.setattr(model.runner, "_llama_step", None)
    torch.testing.assert_close(fused, results(), atol=1e-3, rtol=0)


def test_methods_share_forward_passes_and_are_charged_their_solo_cost(compare, passes, monkeypatch):
    alone = [compare(name).results for name in ("greedy", "ated", "vcd", "beam")]
    original = LlamaStep.__call__
    monkeypatch.setattr(LlamaStep, "__call__", lambda *call: time.sleep(0.02) or original(*call))
    passes.clear()
    results = compare("greedy", "ated", "vcd", "beam").results
    assert list(map(essence, results)) == [essence(result) for solo in alone for result in solo]
    # Each greedy run, each of ATED's two models, VCD and beam search take seven decode steps.
    steps = {1: 14, 2: 21, 5: 7}
    assert Counter(rows for batches in passes for rows in batches) == steps
    assert [1, 2, 2, 5] in passes and len(passes) <= 2 * 7 + 2
    for result, step_count in zip(results, (7, 7, 14, 7, 7), strict=True):
        assert result.cost.seconds > 0.02 * step_count


@pytest.mark.parametrize("name", ["dola", "m3id", "pai", "sid", "ed", "opera", "farsight"])
def test_methods_that_use_attention_or_hidden_states_also_share_forward_passes(
    name, compare, passes, tiny
):
    (alone,) = compare(name, models=[tiny()]).results
    passes.clear()
    _, beside = compare("greedy", name, models=[tiny()]).results
    assert essence(beside) == essence(alone) and any(len(batches) == 2 for batches in passes)


def test_no_built_in_method_forces_a_pending_decode_step_by_reading_its_rows(
    compare, monkeypatch, tiny
):
    result = LocalRows._result

    def only_when_ready(rows):
        assert rows.next_pass is None
        return result(rows)

    monkeypatch.setattr(LocalRows, "_result", only_when_ready)
    settings = {"camd": {"members": "all", "max_samples": 4}, "opera": {"threshold": 1}}
    settings["cgd"] = {"scorer": save_scorer(Path(tiny()).with_name("explicit-scorer"))}
    run = compare(*(method.name for method in BUILT_IN), settings=settings, max_new_tokens=5)
    assert [result.error for result in run.results if result.error] == []


def test_a_batchs_share_of_a_pass_is_interpolated_from_the_fastest_measured_times():
    times = PassTimes()
    times.add(8, 7)
    # The fixed cost of a pass is assumed to equal that of 8 rows.
    assert times.share(2, 8) == 10 / 16
    for rows, seconds in ((2, 9), (2, 3), (8, 6), (4, 5)):
        times.add(rows, seconds)
    assert [times.share(rows, 8) for rows in (1, 2, 4, 8)] == [2.5 / 6, 3 / 6, 4 / 6, 1]


@pytest.mark.parametrize(("family", "recomputed_passes"), [("idefics3", 1), ("qwen3_5", 2)])
def test_truncating_in_steps_or_at_once_restores_the_earlier_logits(
    family, recomputed_passes, tiny, photo
):
    model = reader(tiny(family), load_media(photo), "What?")
    rows, other = model.prefill(), model.prefill()
    expected = stepped(rows, [70, 71, 72, 73])[:, 2]
    rows.truncate(3)
    rows.truncate(2)
    assert torch.equal(rows.logits, expected)
    stepped(other, [70, 71, 72, 73])
    before = model.meter.forward_passes
    other.truncate(2)
    assert torch.equal(other.logits, expected)
    assert model.meter.forward_passes == before + recomputed_passes


def test_an_invalid_token_from_a_plugin_fails_no_other_method(compare, passes):
    def wrong(task, settings):
        rows = task.model.prefill()
        rows.step([10**7])
        for _ in range(20):
            time.sleep(0.002)
            yield Answer([70])
        rows.logits.sum()

    decodelens.register_method("wrong", wrong, stepwise=False)
    results = compare("greedy", "vcd", "wrong", max_new_tokens=30).results
    assert [bool(result.error) for result in results] == [False, False, False, True]


def test_stop_keeps_the_finished_items_of_a_batch_and_starts_no_other_batch(
    tiny, photo, monkeypatch
):
    study = make_study("vqa", {"models": [tiny()], "methods": ["greedy"], "max_new_tokens": 2})
    stop, original, ended = threading.Event(), Generation.end, []

    def stop_after_two(self, *args):
        ended.append(self)
        if len(ended) == 2:
            stop.set()
        return original(self, *args)

    monkeypatch.setattr(Generation, "end", stop_after_two)
    group = [load_media(photo)], [(Item(str(n), "", f"Is it {n}?"), {0}) for n in range(9)]
    answered = [event for event in locally(study, [group], stop) if isinstance(event, Answered)]
    assert [event.runs[0].results[0].finish for event in answered] == ["length"] * 8
    assert len(ended) == 8


def test_rows_do_not_advance_until_a_plugin_has_yielded_its_step(compare, passes):
    def watches(task, settings):
        rows = task.model.prefill()
        for position, step in enumerate(
            decode_tokens(task, [rows], lambda: Scores(rows.logits[0]))
        ):
            assert (len(rows.tokens[0]), int(rows.logits.argmax())) == (position, step.token_id)
            yield step

    decodelens.register_method("watches", watches)
    first, _, plugin = compare("greedy", "watches").results
    assert (plugin.token_ids, plugin.error) == (first.token_ids, "")


def test_evaluation_items_share_forward_passes_and_match_their_solo_answers(
    tiny, photo, passes, tmp_path
):
    (tmp_path / "a.png").write_bytes(photo.read_bytes())
    questions = [f"What is {'very ' * n}near?" for n in range(6)]
    lines = ["image,question,answer", *(f"a.png,{question},cup" for question in questions)]
    (tmp_path / "set.csv").write_text("\n".join(lines))
    options = {"models": [tiny()], "methods": ["greedy"], "max_new_tokens": 4}
    decodelens.evaluate("vqa", tmp_path / "set.csv", out=tmp_path / "out.jsonl", **options)
    assert passes == [[1] * 6] * 3
    outcomes = read_results(tmp_path / "out.jsonl").outcomes
    for outcome, question in zip(outcomes, questions, strict=True):
        prompt = f"{question} Answer with a single word or a short phrase."
        (alone,) = decodelens.compare(photo, prompt, **options).results
        assert (outcome.question, outcome.answers[0].text) == (question, alone.text)
