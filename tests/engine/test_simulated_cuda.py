"""Checks on a simulated GPU that no method mixes devices or synchronises twice in a step."""

from collections import Counter

import pytest
import torch

import decodelens
from decodelens.backend.local.loading import device
from decodelens.backend.local.rows import DecodeStep
from decodelens.engine import preparing
from decodelens.evaluation.results import read_results
from decodelens.methods.common.registry import BUILT_IN
from tests.support.families import save_scorer
from tests.support.simulated_cuda import SimulatedCuda, pretend_to_have_a_gpu
from tests.support.tokenizers import with_other_words

TOKENS = 6


@pytest.fixture(scope="module")
def cuda():
    simulation, load = SimulatedCuda(), preparing.load

    def load_in_simulation(*arguments):
        with simulation:  # Loading runs on another thread, and a torch mode is thread-local.
            return load(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparing, "load", load_in_simulation)
        pretend_to_have_a_gpu(patch)
        patch.setattr(device, "_check", lambda name: None)
        yield simulation
        decodelens.unload()


def test_the_simulation_detects_mixed_devices_and_host_synchronisations(cuda):
    with cuda:
        on_gpu = torch.ones(3, device="cuda:0")
        with pytest.raises(RuntimeError, match="both"):
            on_gpu + torch.ones(3)
        cuda.synchronisations.clear()
        (on_gpu * 2).sum()
        assert on_gpu[1:].device.type == "cuda" and not cuda.synchronisations
        on_gpu.sum().item(), on_gpu[[0, 1]], on_gpu[on_gpu > 0], on_gpu.cpu()
    assert len(cuda.synchronisations) == 4


def synchronisations_by_step(cuda, monkeypatch, run):
    """Returns the host synchronisations between consecutive decode steps of the first model."""
    steps, original = [], DecodeStep.run

    def recording_run(step, batch):
        steps.append((step.runner, len(cuda.synchronisations)))
        original(step, batch)

    monkeypatch.setattr(DecodeStep, "run", recording_run)
    with cuda:
        results = run().results
    assert [result.error for result in results if result.error] == []
    starts = [start for runner, start in steps if runner is steps[0][0]]
    return [cuda.synchronisations[a:b] for a, b in zip(starts, starts[1:], strict=False)]  # noqa: RUF007


@pytest.mark.parametrize("name", [method.name for method in BUILT_IN])
def test_a_decode_step_synchronises_with_the_gpu_once(
    name, cuda, compare, tiny, monkeypatch, tmp_path
):
    models = [tiny(), tiny("idefics3", 1)][: 2 if name == "ated" else 1]
    settings = {"scorer": save_scorer(tmp_path / "scorer")} if name == "cgd" else {}
    options = {"models": models, "device": "cuda:0", "detail": "low", "max_new_tokens": TOKENS}

    def run():
        return compare(name, settings={name: settings}, **options)

    steps = synchronisations_by_step(cuda, monkeypatch, run)
    # The end of a round or sentence adds transfers, so the limit applies to the most common step.
    ((usual, _),) = Counter(map(tuple, steps)).most_common(1)
    assert len(usual) == 1, usual


@pytest.mark.parametrize("family", ["qwen3_5", "gemma3", "qwen3_vl", "llava_next", "instructblip"])
@pytest.mark.slow
def test_other_families_mix_no_devices_and_synchronise_once_per_step(
    family, cuda, compare, tiny, monkeypatch
):
    options = {"models": [tiny(family)], "device": "cuda:0", "max_new_tokens": 4, "check": True}
    steps = synchronisations_by_step(cuda, monkeypatch, lambda: compare("beam", **options))
    assert {len(step) for step in steps} == {1}, steps


def test_an_ensemble_across_tokenizers_synchronises_once_per_step(
    cuda, compare, tiny, monkeypatch, tmp_path
):
    models = [tiny(), with_other_words(tiny("idefics3", 1), tmp_path / "other")]
    options = {"models": models, "device": "cuda:0", "detail": "low", "max_new_tokens": TOKENS}
    steps = synchronisations_by_step(cuda, monkeypatch, lambda: compare("ated", **options))
    assert max(map(len, steps[1:])) == 1, steps


def test_an_evaluation_batches_its_items_on_the_gpu(cuda, tiny, photo, tmp_path):
    rows = [f"{photo.name},Is it {'very ' * n}near?,no" for n in range(9)]
    (tmp_path / "set.csv").write_text("\n".join(["image,question,answer", *rows]))
    options = {"models": [tiny()], "methods": ["vcd"], "device": "cuda:0", "max_new_tokens": 2}
    with cuda:
        out = tmp_path / "out.jsonl"
        decodelens.evaluate("vqa", tmp_path / "set.csv", media=photo.parent, out=out, **options)
    outcomes = read_results(out).outcomes
    assert [(o.error, o.answers[0].batch_size) for o in outcomes] == [("", 9)] * 9
