"""How much memory models may take, and on which device each should go."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from decodelens.backend.loading.device import on_zero_gpu
from decodelens.errors import InputError

# The rest is for activations, key-value caches and the server.
WEIGHT_SHARE = 0.75
ZERO_GPU_BYTES = 48 * 2**30


def devices_like(device: torch.device) -> list[torch.device]:
    """Plain "cuda" stands for every GPU."""
    if device.type == "cuda" and device.index is None and not on_zero_gpu():
        return [torch.device("cuda", i) for i in range(torch.cuda.device_count())]
    return [device]


def budget(device: torch.device) -> int:
    """Bytes of weights that may be loaded on one device."""
    if chosen := os.environ.get("DECODELENS_MEMORY_GB"):
        try:
            return int(float(chosen) * 1e9)
        except (ValueError, OverflowError) as error:
            raise InputError(f"DECODELENS_MEMORY_GB must be a number, not {chosen!r}.") from error
    if device.type != "cuda":
        total = psutil.virtual_memory().total
        with suppress(OSError, ValueError):  # A container sees its host's memory but not its use.
            total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    elif on_zero_gpu():
        total = ZERO_GPU_BYTES
    else:
        total = torch.cuda.get_device_properties(device).total_memory
    return int(WEIGHT_SHARE * total)


def place(size: int, free: dict[torch.device, int]) -> torch.device | None:
    """The first device with room, so that members share a GPU until it is full."""
    return next((device for device, room in free.items() if size <= room), None)
