import warnings

import pytest
import torch

import decodelens
from app.commands.cli import main
from decodelens.backend.local.loading import pool
from decodelens.backend.local.loading.sizes import model_weights
from decodelens.doctor.tiny_models import NAMES
from decodelens.methods.common.plugins import load_plugin
from decodelens.methods.common.registry import BUILT_IN
from tests.support.families import save_scorer
from tests.support.serving import ODD_METHODS

pytestmark = pytest.mark.cuda


def test_the_doctor_command_passes_on_a_gpu(capsys):
    status, report = main(["doctor", "--device", "cuda"]), capsys.readouterr().out
    assert status == 0 and "cuDNN off" in report, report


@pytest.mark.parametrize("name", NAMES)
def test_bf16_on_the_gpu_is_close_to_float32_on_the_cpu(name, tiny, compare):
    cpu, gpu = (
        compare("greedy", models=[tiny(name)], device=d, detail="low") for d in ("cpu", "cuda")
    )
    assert gpu.models[0].dtype == (
        "bfloat16" if torch.cuda.get_device_capability() >= (8, 0) else "float32"
    )
    gpu_step, cpu_step = (run.results[0].steps[0] for run in (gpu, cpu))
    assert gpu_step.entropy == pytest.approx(cpu_step.entropy, abs=0.2)
    assert gpu_step.token_id in [choice.token_id for choice in cpu_step.top]


def test_every_method_runs(compare, tmp_path):
    settings = {"cgd": {"scorer": save_scorer(tmp_path / "scorer")}}
    run = compare(*(method.name for method in BUILT_IN), settings=settings, device="cuda")
    assert [result.error for result in run.results if result.error] == []


@pytest.mark.parametrize("method", ["greedy", "ated", "vcd"])
def test_a_decode_step_synchronises_with_the_gpu_once(method, compare):
    events = (e for e in compare(method, device="cuda", call=decodelens.stream) if e.type == "edit")
    next(events)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            next(events)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("synchroniz" in str(warning.message) for warning in caught) == 1


def test_running_out_of_memory_leaves_the_gpu_usable(compare):
    load_plugin(ODD_METHODS)
    assert "Memory ran out" in compare("hungry", device="cuda").results[0].error
    assert compare("ated", device="cuda").results[0].token_ids


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are not two GPUs")
def test_ensemble_members_are_spread_over_gpus(compare, tiny, monkeypatch):
    pool.unload()
    monkeypatch.setenv(
        "DECODELENS_MEMORY_GB", str(3 * model_weights(tiny(), print).parameters / 1e9)
    )
    run = compare("ated", device="cuda")
    assert ([model.device for model in run.models], run.results[0].error) == (
        ["cuda:0", "cuda:1"],
        "",
    )
