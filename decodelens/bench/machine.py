"""The hardware, its memory bandwidth, and the product's peak memory on it."""

import multiprocessing
import platform
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers

from decodelens.backend.local.loading.device import pick_device, synchronize
from decodelens.bench.timing import Product


def describe(device: torch.device) -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processor": f"{processor} ({torch.backends.cpu.get_cpu_capability()})",
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
        "transformers": transformers.__version__,
    }


def bandwidth(device: torch.device) -> float:
    """Returns bytes per second, as the best of several passes over data that no cache can hold."""
    data, best = torch.ones(2**27, device=device), float("inf")
    for _ in range(6):
        synchronize(device)
        start = time.perf_counter()
        data.sum()
        synchronize(device)
        best = min(best, time.perf_counter() - start)
    return data.nbytes / best


def peak_memory(product: Product, prompt: str, models: Sequence[str], tokens: int) -> int:
    """Returns the peak bytes of loading and one default comparison, in a fresh process."""
    # The worker exits after its task, so that it frees its models even if this process is killed.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as process:
        return process.submit(_measure_peak, product, prompt, models, tokens).result()


def _measure_peak(product: Product, prompt: str, models: Sequence[str], tokens: int) -> int:
    peak, done = 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.02):
            peak = max(peak, psutil.Process().memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    product.run(prompt, "greedy,ated,camd", models, max_new_tokens=tokens)
    done.set()
    device = pick_device(product.options.get("device"))
    return torch.cuda.max_memory_allocated(device) if device.type == "cuda" else peak
