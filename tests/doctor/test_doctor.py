"""Checks that `decodelens doctor` passes a working device and fails one with injected faults."""

import socket
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from app.commands.cli import main
from decodelens.doctor import checks, recorder, samples, suite
from decodelens.doctor.suite import Case
from decodelens.doctor.tiny_models import NAMES
from decodelens.methods.common.registry import BUILT_IN


@pytest.fixture
def doctor(monkeypatch, capsys):
    """Returns a function that runs the command on some cases and returns its status and report."""

    def run(*cases):
        monkeypatch.setattr(suite, "all_cases", lambda: cases)
        return main(["doctor", "--device", "cpu"]), capsys.readouterr().out

    return run


@pytest.fixture(params=["float32", "bfloat16"])
def dtype(request, monkeypatch):
    """bfloat16 on the CPU stands in for a GPU. The stock reference stays in float32."""
    # A later first import would keep the patched function for good.
    import_module("decodelens.api")
    for name, module in list(sys.modules.items()):
        if name.startswith("decodelens.") and hasattr(module, "pick_dtype"):
            monkeypatch.setattr(module, "pick_dtype", lambda *_: getattr(torch, request.param))
    return request.param


@pytest.mark.slow
def test_all_checks_pass_offline_and_the_report_contains_no_local_path(capsys, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    status, report = main(["doctor", "--device", "cpu"]), capsys.readouterr().out
    assert status == 0 and report.splitlines()[-1].startswith("PASSED"), report
    passed = {line[6:].split("  ")[0] for line in report.splitlines() if line.startswith("ok ")}
    assert passed >= {method.name for method in BUILT_IN}
    assert passed >= {f"{family}, video, ated" for family in NAMES}
    assert str(torch.__version__) in report and "SDPA" in report
    assert sys.prefix not in report and str(Path.home()) not in report


def test_rounding_error_alone_does_not_fail_a_check(dtype, doctor):
    status, report = doctor(Case("beam", "beam"), Case("qwen", "ated", "qwen2_vl", 1, video=True))
    assert status == 0 and dtype in report, report


def test_wrong_attention_over_the_kv_cache_fails_the_check(dtype, doctor, monkeypatch):
    def sabotaged(query, key, value, *args, **options):
        cached = query.shape[-2] < key.shape[-2]
        return original(query, key, value.roll(1, -2) if cached else value, *args, **options)

    original = F.scaled_dot_product_attention
    monkeypatch.setattr(F, "scaled_dot_product_attention", sabotaged)
    status, report = doctor(Case("greedy", "greedy", members=1))
    assert status == 1 and "is over" in report, report
    assert report.splitlines()[-1] == "FAILED: 1 of 1 checks on cpu."


@pytest.mark.parametrize("family", ["idefics3", "llava", "qwen2_vl"])
def test_encoding_the_wrong_picture_fails_the_check(family, dtype, doctor, monkeypatch):
    original = checks._run
    monkeypatch.setattr(
        checks,
        "_run",
        lambda method, media, **options: original(method, samples._picture(1), **options),
    )
    status, report = doctor(Case("greedy", "greedy", family, 1))
    assert status == 1 and "is over" in report, report


def test_wrong_arithmetic_in_a_method_fails_the_check(doctor, monkeypatch):
    def deliver(self, value):
        on_host[:] = [self.on_host]
        return original_deliver(self, value)

    def search(*arguments, **options):
        found = original_search(*arguments, **options)
        return found if on_host[0] else (found - 1).clamp(min=0)

    on_host = [True]
    original_deliver, original_search = recorder.Recording.deliver, torch.searchsorted
    monkeypatch.setattr(recorder.Recording, "deliver", deliver)
    monkeypatch.setattr(torch, "searchsorted", search)
    status, report = doctor(Case("sample", "sample", members=1))
    assert status == 1 and "another result on the CPU" in report, report


def test_a_crash_is_reported_without_paths_and_later_checks_still_run(doctor, monkeypatch):
    def crash(folder):
        raise OSError(f"{folder} is full")

    monkeypatch.setitem(samples.AUX_MAKERS, samples.Embedder, crash)
    status, report = doctor(Case("camd", "camd", members=1), Case("greedy", "greedy", members=1))
    assert status == 1 and "OSError: ..." in report and "ok    greedy" in report, report


@pytest.mark.parametrize("fault", [torch.nan, torch.inf, -1e30])
def test_nan_infinite_and_extreme_logits_are_never_within_tolerance(fault):
    assert checks.relative_error(torch.full((9,), fault), torch.arange(9.0)) == torch.inf


def test_an_unusable_device_fails_rather_than_falls_back(capsys):
    assert main(["doctor", "--device", "cuda:63"]) == 1
    report = capsys.readouterr().out
    assert report.splitlines()[-1].startswith("FAILED") and "ok " not in report
