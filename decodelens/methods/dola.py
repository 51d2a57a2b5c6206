"""DoLa: Decoding by Contrasting Layers (arXiv 2309.03883)."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

import decodelens
from decodelens.plugin import Scores, Settings, Task, View, decode_tokens


class DolaSettings(Settings):
    layers: Literal["low", "high"] = Field("low", description="The half that candidates come from.")
    beta: float = Field(
        0.1, ge=0.001, le=1, description="Drop tokens below this share of the top probability."
    )
    repetition_penalty: float = Field(
        1.2, ge=1, le=2, description="Weakens tokens already in the prompt or the answer."
    )
    temperature: float = Field(0, ge=0, le=3, description="0 is greedy; above 0 it samples.")


def jensen_shannon(log_p: Tensor, log_q: Tensor) -> Tensor:
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum(-1) / 2


def decode(task: Task, settings: DolaSettings) -> Iterator[Any]:
    half = max(task.model.depth // 2, 1)
    layers = range(0, half, 2) if settings.layers == "low" else range(half, task.model.depth, 2)
    rows, prompt = task.model.prefill(View(layers=layers)), task.model.prompt_ids()

    def score() -> Scores:
        mature = rows.logits[0].log_softmax(-1)
        # The paper's early exit applies the output head alone.
        early = rows.layer_logits(normalize=False)[0].log_softmax(-1)
        farthest = jensen_shannon(mature, early).argmax()
        premature = early.index_select(0, farthest[None])[0]
        z, penalty = mature - premature, settings.repetition_penalty
        used = torch.tensor(prompt + rows.tokens[0], dtype=torch.long, device=z.device)
        z[used] = torch.where(z[used] < 0, z[used] * penalty, z[used] / penalty)
        z[mature < mature.max() + math.log(settings.beta)] = -torch.inf
        values = {"premature layer": layers.start + 2 * farthest}
        return Scores(z, {"last layer": mature, "premature layer": premature}, values)

    return decode_tokens(task, [rows], score, settings.temperature)


decodelens.register_method(
    "dola",
    decode,
    settings=DolaSettings,
    title="DoLa",
    summary="Subtracts the prediction of the early layer that differs most from the last one.",
)
