"""Which device to run on, and in which precision."""

import logging
import os
import re
from functools import cache

import torch
import torch.nn.functional as F

from decodelens.environment import on_zero_gpu as on_zero_gpu
from decodelens.errors import InputError, first_line

log = logging.getLogger("decodelens")


def pick_device(wanted: str | None = None) -> torch.device:
    """The argument, else `DECODELENS_DEVICE`, else the best there is. CPU if that fails."""
    name = (wanted or os.environ.get("DECODELENS_DEVICE") or "auto").strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", name):
        raise InputError(f"The device must be auto, cpu, mps, cuda or cuda:N, not {name!r}.")
    if name == "auto":
        if on_zero_gpu():  # Its GPU exists only inside a call, so it cannot be checked here.
            return torch.device("cuda")
        gpu = torch.cuda.is_available()
        name = "cuda" if gpu else "mps" if torch.backends.mps.is_available() else "cpu"
    return torch.device(name if name == "cpu" or _works(name) else "cpu")


def pick_dtype(device: torch.device) -> torch.dtype:
    """Never float16, in which Qwen2-VL gives NaN."""
    if device.type == "cuda" and (on_zero_gpu() or torch.cuda.is_bf16_supported()):
        return torch.bfloat16
    return torch.float32


@cache
def _works(name: str) -> bool:
    try:
        device = torch.device(name)
        x = torch.linspace(-1, 1, 512).view(1, 2, 4, 64)
        there = x.to(device, pick_dtype(device))
        got = F.scaled_dot_product_attention(there, there, there).float().cpu()
        if not torch.allclose(got, F.scaled_dot_product_attention(x, x, x), atol=0.05):
            raise RuntimeError("it computed a wrong result")
    except Exception as error:  # Drivers fail in many ways.
        log.warning("%s failed its start-up check (%s); using the CPU.", name, first_line(error))
        return False
    return True


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
