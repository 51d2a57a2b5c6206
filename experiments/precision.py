"""Compare bfloat16 with float32 on a CPU: the answers that change, and the time that is saved.

    python -m experiments.precision DATA WORK

The float32 answers are the published ones. The timing needs an idle processor that has bfloat16
instructions, and is skipped on any other.
"""

import time
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import decodelens
from assets import EXAMPLES
from decodelens.backend.local.loading import pool
from decodelens.bench.rows import PROMPT
from decodelens.evaluation.results import read_results
from decodelens.lineups import SMOL_500M
from experiments.arguments import data_parser
from experiments.publish import packed

REPEATS = 3


def emulated_linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Rounds the operands and the result to bfloat16 and sums in float32, as the hardware does.

    Without the instructions, torch's own bfloat16 product is eight times slower than this.
    """
    if not torch.is_autocast_enabled("cpu"):
        return F.linear(inputs, layer.weight, layer.bias)
    operands = [t.bfloat16().float() for t in (inputs, layer.weight, layer.bias) if t is not None]
    with torch.autocast("cpu", enabled=False):
        return F.linear(*operands).bfloat16()


def changed_answers(data: Path, work: Path, is_native: bool) -> str:
    with nullcontext() if is_native else patch.object(nn.Linear, "forward", emulated_linear):
        table = decodelens.evaluate(
            "pope",
            data / "pope/adversarial_style_val.jsonl",
            media=data / "coco/images",
            out=work / "bfloat16.jsonl",
            methods=["greedy"],
            models=[SMOL_500M],
            device="cpu",
            detail="low",
            precision="bfloat16",
        )
    exact = {item.id: item.answers[0].text for item in read_results(packed("yes-no")).scored}
    items = table.results.scored
    changed = sum(item.answers[0].text != exact[item.id] for item in items)
    kind = "Native" if is_native else "Emulated"
    return f"{kind} bfloat16 changes {changed} of {len(items)} greedy answers.\n{table}"


def speed_up() -> str:
    seconds = defaultdict(list)
    for _ in range(REPEATS):
        for precision in ("float32", "bfloat16"):
            options = {"device": "cpu", "detail": "low", "precision": precision}
            decodelens.compare(EXAMPLES / "coffee.png", PROMPT, max_new_tokens=1, **options)
            pool.forget_inputs()  # The models are now loaded, and the picture is new again.
            start = time.perf_counter()
            decodelens.compare(EXAMPLES / "coffee.png", PROMPT, max_new_tokens=64, **options)
            seconds[precision].append(time.perf_counter() - start)
    ratio = median(seconds["float32"]) / median(seconds["bfloat16"])
    return f"The default comparison is {ratio:.2f} times as fast at bfloat16."


def main() -> None:
    args = data_parser(__doc__).parse_args()
    is_native = torch.cpu._is_avx512_bf16_supported()
    print(changed_answers(args.data, args.work, is_native))
    print(speed_up() if is_native else "This processor has no bfloat16 instructions to time.")


if __name__ == "__main__":
    main()
