"""Search settings offline, on the first-token logits that experiments/record_logits.py recorded."""

import argparse
import math
import random
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoTokenizer

from decodelens.backend.distributions import contrast, keep_only, plausible, sampling_probs
from decodelens.evaluation.reports.formatting import markdown
from decodelens.lineups import DEFAULT, LINEUPS
from decodelens.methods.ated import AtedSettings, fuse_step
from decodelens.methods.camd import CamdSettings, equations, stopping
from experiments.blocks import DOCS, write_block

KEPT = 300  # Only each stream's likeliest tokens are kept. The others have negligible mass.
ANSWER_TOKENS = 3  # An answer is "Yes", "." and the end token. The last two are nearly certain.
REPLAYS = 100


class Recorded:
    def __init__(self, folder: Path) -> None:
        files = [load_file(path) for path in sorted(folder.glob("*.safetensors"))]
        logits = torch.cat([file["logits"] for file in files])
        ids = logits.topk(KEPT).indices.unique()
        tokenizer = AutoTokenizer.from_pretrained(LINEUPS[DEFAULT][0])
        words = [str(tokenizer.decode([token])).strip().lower() for token in ids.tolist()]
        self.logits, self.images = logits[..., ids], len(files)
        self.truth = torch.cat([file["truth"] for file in files])
        # 0 for no, 1 for yes, 2 for any other word.
        self.meaning = torch.tensor([{"no": 0, "yes": 1}.get(word, 2) for word in words])

    def accuracy(self, meanings: Tensor) -> float:
        return 100 * float(((meanings != 0) == self.truth).float().mean())

    def greedy(self, logits: Tensor) -> float:
        return self.accuracy(self.meaning[logits.argmax(-1)])

    def pooled(self, logits: Tensor) -> Tensor:
        return torch.stack([logits[..., self.meaning == k].logsumexp(-1) for k in range(3)], -1)


def _fuse(logits: Tensor, **settings: Any) -> Tensor:
    return torch.stack([fuse_step(row, AtedSettings(**settings)).logits for row in logits])


def token_methods(data: Recorded) -> Iterator[tuple[str, float]]:
    z = data.logits
    for m, model in enumerate(LINEUPS[DEFAULT]):
        yield f"greedy {model.split('/')[-1]}", data.greedy(z[:, m, 0])
    for alpha, beta in product((1, 0.5, 0.25, 0.1), (0.1, 0.5)):
        logits = keep_only(contrast(z[:, 0, 0], z[:, 0, 1], alpha), plausible(z[:, 0, 0], beta))
        yield f"vcd alpha={alpha} beta={beta}", data.greedy(logits)
    for alpha, weighting in product((1, 0.5, 0.25, 0), ("ugo", "inverse_entropy", "uniform")):
        logits = _fuse(z, alpha=alpha, weighting=weighting)
        yield f"ated alpha={alpha} weighting={weighting}", data.greedy(logits)
    yield "ated alpha=1 beta=0.5", data.greedy(_fuse(z, beta=0.5))
    # The product has no setting for the following ideas.
    pooled = _fuse(data.pooled(z), alpha=0).argmax(-1)
    yield "ated alpha=0, spellings pooled", data.accuracy(pooled)
    for heat in (0.7, 1.4):
        warmed = z / torch.tensor([1, heat]).view(2, 1, 1)
        yield (
            f"ated alpha=0, second model at temperature {heat}",
            data.greedy(_fuse(warmed, alpha=0)),
        )
    for prior in (0.65, 0.8):
        logits = prior * z[:, 0, 0] + (1 - prior) * z[:, 1, 0]
        yield f"ated alpha=0, first model's weight fixed at {prior}", data.greedy(logits)


def replay(
    sampling_odds: list[float],
    model_probs: list[float],
    rng: random.Random,
    settings: Any,
    scale: float,
) -> tuple[int, int]:
    """Replays CAMD on a question's first token. Returns its answer and its number of samples."""
    rule = stopping.coverage if settings.stop == "coverage" else stopping.leader
    drawn: list[int] = []
    guided = sampling_odds
    while True:
        count = min(settings.round_size, settings.max_samples - len(drawn))
        drawn += rng.choices(range(3), guided, k=count)
        meanings = list(dict.fromkeys(drawn))
        clusters = [[i for i, meaning in enumerate(drawn) if meaning == k] for k in meanings]
        scores = [scale * math.log(model_probs[k]) / ANSWER_TOKENS for k in drawn]
        posterior = equations.posteriors(scores, clusters)
        votes = [len(members) for members in clusters]
        verdict = rule(posterior, votes, settings.delta, settings.max_samples - len(drawn))
        if verdict.decision != "continue":
            return meanings[verdict.leader], len(drawn)
        weights = dict(zip(meanings, equations.dirichlet_mean(posterior, len(drawn)), strict=True))
        guided = [
            p + settings.guidance * (weights.get(k, 0) - p) for k, p in enumerate(sampling_odds)
        ]


def sampling_methods(data: Recorded) -> Iterator[tuple[str, float, float]]:
    clean = data.logits[:, 0, 0]
    sampling_odds = data.pooled(sampling_probs(clean, 0.7, top_p=0.9).log()).exp().tolist()
    model_probs = data.pooled(clean).softmax(-1).tolist()
    trials: list[dict[str, Any]] = [{"round_size": 16}, {}, {"guidance": 0}, {"guidance": 0.6}]
    trials += [{"scale": 3}, {"scale": 10}, {"delta": 0.2}, {"round_size": 3}, {"round_size": 2}]
    trials += [
        {"stop": "leader", "round_size": size, "delta": delta}
        for size, delta in product((4, 3, 2), (0.05, 0.1, 0.2))
    ]
    for trial in trials:
        name = " ".join(["camd", *(f"{key}={value}" for key, value in trial.items())])
        if trial == {"round_size": 16}:
            name, trial = "self_consistency", trial | {"stop": "leader"}
        scale = trial.pop("scale", 1)
        settings, rng = CamdSettings(**trial), random.Random(0)
        runs = [
            [
                replay(*question, rng, settings, scale)
                for question in zip(sampling_odds, model_probs, strict=True)
            ]
            for _ in range(REPLAYS)
        ]
        accuracy = fmean(data.accuracy(torch.tensor([k for k, _ in run])) for run in runs)
        yield name, accuracy, fmean(samples for run in runs for _, samples in run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that holds logits/")
    parser.add_argument("--publish", action="store_true", help="write the tables into the docs")
    args = parser.parse_args()
    data = Recorded(args.work / "logits")
    tokens = [[name, f"{accuracy:.1f}"] for name, accuracy in token_methods(data)]
    rules = [[name, f"{a:.1f}", f"{samples:.1f}"] for name, a, samples in sampling_methods(data)]
    tables = {
        "tokens": markdown([["method", "accuracy"], *tokens]),
        "stopping": markdown([["method", "expected accuracy", "samples"], *rules]),
    }
    print(f"{len(data.truth)} questions on {data.images} images.", *tables.values(), sep="\n\n")
    for name, table in tables.items() if args.publish else ():
        write_block(DOCS / "results.md", f"search: {name}", table)


if __name__ == "__main__":
    main()
