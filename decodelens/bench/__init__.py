"""The product against stock transformers, in turn and in one process."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import transformers

from decodelens.backend.kernels.fastpath import weight_bytes
from decodelens.backend.loading import pool
from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.hub import display_name
from decodelens.bench import machine, rows
from decodelens.bench.rows import PROMPT, ROWS, Setup
from decodelens.bench.stock import Stock
from decodelens.bench.timing import Product
from decodelens.errors import InputError

PARTS = (*ROWS, "growth", "memory")


def benchmark(
    product: Product,
    models: list[str],
    parts: Sequence[str] = PARTS,
    repeats: int = 3,
    tokens: int = 64,
    say: Callable[[str], None] = print,
) -> dict[str, Any]:
    for part in set(parts) - set(PARTS):
        raise InputError(f"There is no part {part!r}; choose from {', '.join(PARTS)}.")
    transformers.utils.logging.disable_progress_bar()
    device = pick_device(product.options.get("device"))
    report: dict[str, Any] = {"ratios": {}, "rows": {}, "hardware": machine.describe(device)}
    report |= {"models": [display_name(model) for model in models], "repeats": repeats}
    say(", ".join(f"{name} {value}" for name, value in report["hardware"].items()))
    if "memory" in parts:  # First, while this process holds nothing.
        peaks = {n: machine.peak_memory(product, PROMPT, models[:n], tokens) for n in (2, 3)}
        report["peak_gigabytes"] = {f"{n} models": peak / 1e9 for n, peak in peaks.items()}
        say(
            f"peak memory: {peaks[2] / 1e9:.1f} GB with two models, {peaks[3] / 1e9:.1f} with three"
        )

    setup = Setup(models, product, [Stock(model, device) for model in models], tokens)
    product.run(PROMPT, "greedy,camd", models, max_new_tokens=2)  # Loads, and warms up.
    for member in setup.baseline:
        member.generate(product.media.frames[0], PROMPT, 2)
    report["floor"] = floor = _floor(setup)
    say(
        f"floor at {floor['gigabytes_a_second']:.1f} GB/s: {floor['greedy_decode'] * 1e3:.1f} ms a "
        f"token for greedy, {floor['ated_decode'] * 1e3:.1f} ms for ATED"
    )
    say(f"{'median of ' + str(repeats):18}{'baseline':>11}{'product':>11}{'ratio':>8}")
    for name in (name for name in ROWS if name in parts):
        readings = [ROWS[name](setup) for _ in range(repeats)]
        theirs, ours = median(r.baseline for r in readings), median(r.product for r in readings)
        report["ratios"][name] = theirs / ours
        report["rows"][name] = [reading._asdict() for reading in readings]
        say(f"{name:18}{theirs:9.3f} s{ours:9.3f} s{theirs / ours:7.1f}x  {readings[-1].note}")
    if "growth" in parts:
        report["growth"] = grown = rows.growth(setup)
        say(
            f"from {tokens} to {tokens * 10} tokens: {grown['time_a_token']:.2f}x the time a "
            f"token, {grown['streamed_bytes']:.1f}x the streamed bytes"
        )
    return report


def _floor(setup: Setup) -> dict[str, float]:
    """A step reads each decoder layer and the output head once, however many rows it has."""
    device = setup.baseline[0].device
    with pool.Lease(device) as lease:
        loaded = [lease.checkpoint(model) for model in setup.models]
    read = [weight_bytes(c.runner.decoder.layers) + weight_bytes(c.runner.head) for c in loaded]
    speed = machine.bandwidth(device)
    return {
        "gigabytes_a_second": speed / 1e9,
        "greedy_decode": read[0] / speed,
        "ated_decode": sum(read) / speed,
    }
