"""Benchmarks DecodeLens against stock transformers, alternating the two in one process."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import transformers

from decodelens.backend.local.kernels.fastpath import weight_bytes
from decodelens.backend.local.loading import pool
from decodelens.backend.local.loading.device import pick_device
from decodelens.bench import machine, rows
from decodelens.bench.rows import PROMPT, ROWS, Setup
from decodelens.bench.stock import Stock
from decodelens.bench.timing import Product
from decodelens.errors import InputError
from decodelens.model_names import display_name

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
    if "memory" in parts:  # Measure this first, before this process has loaded any model.
        peaks = {n: machine.peak_memory(product, PROMPT, models[:n], tokens) for n in (2, 3)}
        report["peak_gigabytes"] = {f"{n} models": peak / 1e9 for n, peak in peaks.items()}
        say(
            f"peak memory: {peaks[2] / 1e9:.1f} GB with two models, {peaks[3] / 1e9:.1f} with three"
        )

    baseline = [Stock(model, device) for model in models]
    setup = Setup(models, product, baseline, tokens, partial(_floors, models, device))
    # Loads the models and warms them up.
    product.run(PROMPT, "greedy,camd", models, max_new_tokens=2)
    for member in setup.baseline:
        member.generate(product.media.frames[0], PROMPT, 2)
    report["floor"] = floor = setup.floors()
    say(
        f"floor at {floor['gigabytes_a_second']:.1f} GB/s: {floor['greedy_decode'] * 1e3:.1f} ms a "
        f"token for greedy, {floor['ated_decode'] * 1e3:.1f} ms for ATED"
    )
    # Interleave the rows, so that a period of machine load spoils only one repeat of each.
    for repeat, name in itertools.product(range(1, repeats + 1), (n for n in ROWS if n in parts)):
        reading = ROWS[name](setup)
        report["rows"].setdefault(name, []).append(reading._asdict())
        say(f"{repeat} of {repeats}: {name} {reading.baseline / reading.product:.1f}x")
    say(f"{'median of ' + str(repeats):18}{'baseline':>11}{'product':>11}{'ratio':>8}  spread")
    for name, readings in report["rows"].items():
        row = rows.summarise(readings)
        report["ratios"][name] = row.ratio
        above = f"{row.above_floor:.1f}x the floor, " if row.above_floor else ""
        say(
            f"{name:18}{row.baseline:9.3f} s{row.product:9.3f} s{row.ratio:7.1f}x  "
            f"{row.lowest:.1f} to {row.highest:.1f}  {above}{readings[-1]['note']}"
        )
    if "growth" in parts:
        report["growth"] = grown = rows.growth(setup)
        say(
            f"from {tokens} to {tokens * 10} tokens: {grown['time_a_token']:.2f}x the time a "
            f"token, {grown['streamed_bytes']:.1f}x the streamed bytes"
        )
    return report


def _floors(models: Sequence[str], device: torch.device) -> dict[str, float]:
    """Returns the memory-bound minimum step times: one read of the language model and its head."""
    with pool.Lease(device) as lease:
        loaded = [lease.checkpoint(model) for model in models]
    parts = [(c.model.get_decoder().layers, c.model.get_output_embeddings()) for c in loaded]
    step_bytes = [sum(map(weight_bytes, modules)) for modules in parts]
    speed = machine.bandwidth(device)
    return {
        "gigabytes_a_second": speed / 1e9,
        "greedy_decode": step_bytes[0] / speed,
        "ated_decode": sum(step_bytes) / speed,
    }
