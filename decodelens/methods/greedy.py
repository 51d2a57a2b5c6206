"""Greedy decoding and plain sampling."""

from collections.abc import Iterator

import torch
from pydantic import Field

from decodelens.backend.runtime.transfer import to_device
from decodelens.backend.runtime.vocabulary import MASKED_LOGIT
from decodelens.methods.common.base import Method, Settings, Task
from decodelens.methods.common.distributions import penalise, sampling_probs
from decodelens.methods.common.stepwise import Scores, decode_tokens
from decodelens.trace import Step


def greedy(task: Task, settings: Settings) -> Iterator[Step]:
    rows = task.model.prefill()
    yield from decode_tokens(task, [rows], lambda: Scores(rows.logits[0]))


class PlainSamplingSettings(Settings):
    temperature: float = Field(1, ge=0.01, le=3, description="Divides the logits.")
    top_k: int = Field(0, ge=0, le=200, description="Keep this many tokens; 0 keeps all.")
    top_p: float = Field(1, ge=0.01, le=1, description="Keep the likeliest tokens up to this mass.")
    repetition_penalty: float = Field(
        1, ge=1, le=2, description="Weakens tokens already in the prompt or the answer."
    )


def sample(task: Task, settings: PlainSamplingSettings) -> Iterator[Step]:
    rows, used = task.model.prefill(), task.model.prompt_ids()

    def score() -> Scores:
        own = rows.logits[0]
        logits = penalise(own, to_device(used, own.device), settings.repetition_penalty)
        p = sampling_probs(logits, settings.temperature, settings.top_k, settings.top_p)
        return Scores(torch.where(p > 0, p.log(), MASKED_LOGIT), {"model": own})

    for step in decode_tokens(task, [rows], score, temperature=1):
        used.append(step.token_id)
        yield step


GREEDY = Method(
    "greedy",
    "Greedy",
    "Takes the likeliest token at every step. It runs once for each model.",
    greedy,
    models="each",
    stepwise=True,
)
SAMPLE = Method(
    "sample",
    "Sampling",
    "Draws each token at random from the model's distribution.",
    sample,
    PlainSamplingSettings,
    stepwise=True,
)
