"""Streams of one model, advancing as the rows of one batch."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from decodelens.backend.kernels.attention import AttentionContext
from decodelens.backend.protocol import View
from decodelens.backend.runtime.checkpoint import Checkpoint, Output
from decodelens.backend.runtime.kv_cache import KVCache, Span
from decodelens.backend.runtime.prefill_cache import CostMeter
from decodelens.backend.runtime.transfer import to_device


@dataclass
class Prefill:
    """One view, read to its end. Batches copy it, so it can be shared."""

    view: View
    spans: list[Span]
    image: Tensor  # [prompt length]
    position: int  # Of the answer's first token.
    output: Output


class Batch:
    def __init__(self, checkpoint: Checkpoint, meter: CostMeter, prefills: list[Prefill]) -> None:
        self._checkpoint, self._meter = checkpoint, meter
        self._origins = prefills
        self._fed: list[tuple[int, ...]] = [() for _ in prefills]
        self._start = max(len(prefill.image) for prefill in prefills)
        self._cache = KVCache(checkpoint.depth, [prefill.spans for prefill in prefills])
        self._restart()

    @property
    def attention(self) -> Tensor:
        if self._attention is None:
            raise RuntimeError('To read attention, prefill a View with watch="last" or "all"')
        return self._attention

    @property
    def image(self) -> Tensor:
        return torch.stack([self._pad(origin.image) for origin in self._origins])

    @torch.inference_mode()
    def step(self, tokens: Sequence[int]) -> None:
        if len(tokens) != len(self._origins):
            raise ValueError(f"{len(self._origins)} rows were given {len(tokens)} tokens")
        self._meter.check()
        self._meter.forward_passes += len(tokens)
        checkpoint, fed = self._checkpoint, len(self._fed[0])
        ids = to_device([[int(token)] for token in tokens], checkpoint.device)
        positions = to_device(
            [[origin.position + fed] for origin in self._origins], checkpoint.device
        )
        self._show(
            checkpoint.predict(
                checkpoint.embed(ids), positions, self._cache, self._attention_context()
            )
        )
        self._fed = [(*row, int(token)) for row, token in zip(self._fed, tokens, strict=True)]

    @torch.inference_mode()
    def select(self, rows: Sequence[int]) -> None:
        self._cache.select(rows)
        self._follow(rows)

    def _follow(self, rows: Sequence[int]) -> None:
        self._origins = [self._origins[row] for row in rows]
        self._fed = [self._fed[row] for row in rows]
        index = to_device(list(rows), self._checkpoint.device)
        attention = None if self._attention is None else self._attention[index]
        self._show(Output(self.logits[index], self.hidden[index], attention))

    @torch.inference_mode()
    def fork(self, rows: Sequence[int]) -> "Batch":
        twin = copy.copy(self)
        twin._cache = KVCache(self._checkpoint.depth, [[self._cache.span(0, r)] for r in rows])
        twin._follow(rows)
        return twin

    @torch.inference_mode()
    def truncate(self, length: int) -> None:
        if length >= len(self._fed[0]):
            return
        last = [row[length - 1] for row in self._fed]
        # Logits are not kept for every position, so the last token is fed again.
        self._fed = [row[: max(length - 1, 0)] for row in self._fed]
        self._cache.rewind(self._start + len(self._fed[0]))
        if length:
            self.step(last)
        else:
            self._restart()

    def _restart(self) -> None:
        outputs = [origin.output for origin in self._origins]
        watched = [self._pad(o.attention) for o in outputs if o.attention is not None]
        logits, hidden = (
            torch.cat([o.logits for o in outputs]),
            torch.cat([o.hidden for o in outputs]),
        )
        self._show(Output(logits, hidden, torch.cat(watched) if watched else None))

    def _show(self, output: Output) -> None:
        self.logits, self.hidden, self._attention = output.logits, output.hidden, output.attention

    def _pad(self, keys: Tensor) -> Tensor:
        return F.pad(keys, (self._start - keys.shape[-1], 0))

    def _attention_context(self) -> AttentionContext:
        attention_context = AttentionContext(
            watched=self._checkpoint.watched(self._origins[0].view.watch)
        )
        if all(origin is self._origins[0] for origin in self._origins):
            attention_context.common = self._start
        answer = len(self._fed[0]) + 1
        padding = [[self._start - len(origin.image)] for origin in self._origins]
        if any(pad for (pad,) in padding):
            device = self._checkpoint.device
            attention_context.real = torch.arange(self._start + answer, device=device) >= to_device(
                padding, device
            )
        if any(origin.view.policy for origin in self._origins):
            attention_context.policies = [origin.view.policy for origin in self._origins]
            attention_context.image = F.pad(self.image, (0, answer))
        return attention_context
