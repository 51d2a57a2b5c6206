"""Tests the choice of device and precision, with torch.cuda and NVML mocked."""

import re
import shlex
import sys

import pynvml
import pytest
import torch
from packaging.version import Version

from decodelens.backend.local.loading import device, nvidia
from decodelens.backend.local.loading.device import describe_device, pick_device, pick_dtype
from decodelens.errors import InputError
from tests.support.gpus import A100, RTX_5090, T4, V100, fake_driver
from tests.support.requirements import REQUIRED

CPU = torch.device("cpu")
CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120".split()


@pytest.fixture(autouse=True)
def _fresh_process(monkeypatch):
    def clear_caches():
        device._start_up_check.cache_clear()
        device._warn_once.cache_clear()

    for name in ("DECODELENS_DEVICE", "CUDA_VISIBLE_DEVICES", "SPACES_ZERO_GPU"):
        monkeypatch.delenv(name, raising=False)
    fake_driver(monkeypatch.setattr, "", failure=pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)
    before = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(True)
    clear_caches()
    yield
    clear_caches()
    torch.backends.cuda.enable_cudnn_sdp(before)


@pytest.fixture
def torch_sees(monkeypatch):
    """Returns a function that makes torch report the given GPUs.

    That function returns a list, which records whether cuDNN attention was enabled at each start-up
    check.
    """

    def fake(*cards, cuda="13.0", works=True):
        def try_attention(_):
            cudnn_states.append(torch.backends.cuda.cudnn_sdp_enabled())
            if not (cards and works):
                raise RuntimeError("CUDA error")

        fakes = {
            "is_available": lambda: bool(cards),
            "device_count": lambda: len(cards),
            "is_bf16_supported": lambda: True,  # Torch also reports emulated support.
            "get_device_name": lambda gpu: cards[gpu.index or 0][0],
            "get_device_capability": lambda gpu: cards[gpu.index or 0][1],
            "get_arch_list": lambda: CUDA_13,
        }
        for name, function in fakes.items():
            monkeypatch.setattr(torch.cuda, name, function)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(device, "_try_attention", try_attention)
        cudnn_states = []
        return cudnn_states

    return fake


@pytest.mark.parametrize(
    ("cards", "wanted", "described"),
    [
        ([T4], "auto", "Tesla T4, float32"),
        ([V100], "auto", "Tesla V100, float32"),
        ([A100], "auto", "NVIDIA A100, bfloat16"),
        ([A100, T4], "cuda:1", "Tesla T4, float32"),
        ([T4, A100], "cuda:1", "NVIDIA A100, bfloat16"),
    ],
)
def test_the_dtype_depends_on_the_chosen_gpu(cards, wanted, described, torch_sees):
    torch_sees(*cards)
    chosen = pick_device(wanted)
    assert describe_device(chosen) == described
    assert pick_dtype(chosen) == getattr(torch, described.split()[-1])


def test_cudnn_attention_is_off_only_during_the_start_up_check(torch_sees):
    cudnn_states = torch_sees(A100)
    assert pick_device("cpu") == CPU and torch.backends.cuda.cudnn_sdp_enabled()
    assert pick_device().type == "cuda"
    assert cudnn_states == [False] and torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("wanted", ["auto", "cuda"])
def test_the_zero_gpu_parent_process_makes_no_cuda_call(wanted, monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    for name in ("_lazy_init", "is_available", "get_device_name", "get_device_capability"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: pytest.fail("CUDA was touched"))
    chosen = pick_device(wanted)
    assert (chosen.type, pick_dtype(chosen)) == ("cuda", torch.bfloat16)
    assert describe_device(chosen) == "ZeroGPU"


@pytest.mark.parametrize("name", ["gpu", "cuda:01", "cuda:-1"])
def test_a_misspelt_device_is_refused(name):
    with pytest.raises(InputError, match="must be auto"):
        pick_device(name)


@pytest.mark.parametrize("wanted", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("card", "driver", "cuda", "visible", "cause", "tag"),
    [
        (T4, "581.57", None, False, "built without CUDA", "cu130"),
        (T4, "560.94", None, False, "built without CUDA", "cu126"),
        (
            A100,
            "550.54.15",
            "13.0",
            False,
            "driver 580 or later, and the NVIDIA A100 has 550",
            "cu126",
        ),
        (RTX_5090, "570.86.10", "13.0", False, "driver 580 or later", "cu128"),
        (V100, "580.65.06", "13.0", True, "no kernels for the Tesla V100", "cu126"),
        (T4, "470.82.01", "13.0", False, "Update the driver to 580", "cu130"),
    ],
)
def test_an_unusable_gpu_gets_one_warning_with_an_install_command(
    wanted, card, driver, cuda, visible, cause, tag, torch_sees, monkeypatch, caplog
):
    fake_driver(monkeypatch.setattr, driver, card)
    torch_sees(*[card] * visible, cuda=cuda, works=False)
    assert [pick_device(wanted), pick_device(wanted)] == [CPU, CPU]
    (message,) = caplog.messages
    assert cause in message
    command = shlex.split(message.partition("run: ")[2])
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert re.fullmatch(rf"torch==\S+\+{tag} torchvision==\S+\+{tag}", " ".join(command[4:6]))
    assert command[6:] == ["--index-url", f"https://download.pytorch.org/whl/{tag}"]


@pytest.mark.parametrize("build", nvidia.BUILDS, ids=lambda build: build.tag)
def test_each_advised_torch_and_torchvision_pair_matches_and_meets_the_requirements(build):
    assert build.torch in REQUIRED["torch"] and build.torchvision in REQUIRED["torchvision"]
    torch_version, vision_version = Version(build.torch), Version(build.torchvision)
    assert vision_version.minor == torch_version.minor + 15
    assert vision_version.micro == torch_version.micro


def test_gpu_faults_that_reinstalling_cannot_fix_get_no_pip_command(torch_sees, monkeypatch):
    def advice(wanted):
        device._start_up_check.cache_clear()
        text = str(device.device_problem(wanted))
        assert "pip install" not in text
        return text

    fake_driver(monkeypatch.setattr, "580.65.06", A100)
    torch_sees(A100, works=False)
    assert advice("cuda:1") == "There is no cuda:1; the last GPU is cuda:0."
    assert advice("cuda") == "cuda failed its start-up check (CUDA error)."
    torch_sees()
    assert "cannot start CUDA" in advice("auto")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert advice("auto").endswith("run: unset CUDA_VISIBLE_DEVICES")
    fake_driver(monkeypatch.setattr, "580.65.06")
    assert "lists no GPU" in advice("auto")
    mismatch = pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
    fake_driver(monkeypatch.setattr, "580.65.06", A100, failure=mismatch)
    assert "a driver update needs a restart" in advice("auto")


def test_no_warning_without_a_gpu_or_when_the_cpu_was_chosen(torch_sees, monkeypatch, caplog):
    torch_sees(cuda=None)
    assert pick_device() == CPU
    device._start_up_check.cache_clear()
    fake_driver(monkeypatch.setattr, "581.57", T4)
    assert pick_device("cpu") == CPU
    monkeypatch.setenv("DECODELENS_DEVICE", "cpu")
    assert pick_device() == CPU
    assert caplog.messages == []
