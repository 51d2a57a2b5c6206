"""The `Rows` that methods hold. A step is queued, and runs when its result is read."""

import copy
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from decodelens.backend.runtime.cost import CostMeter
from decodelens.backend.runtime.runner import ModelRunner, Output, Prefill, Row
from decodelens.backend.runtime.transfer import to_device

FEWER_ROWS = "lower max_new_tokens, or use fewer rows, fewer frames or low detail"


class Batch:
    def __init__(self, runner: ModelRunner, meter: CostMeter, prefills: list[Prefill]) -> None:
        self._runner, self._meter = runner, meter
        self._rows = [Row(prefill) for prefill in prefills]
        self._start = max(row.length for row in self._rows)
        self._read = 0  # Of each row's tokens, how many are in the cache.
        self._check_memory(len(prefills))
        self._cache = runner.new_cache(self._rows)
        self._output = self._after_prompt()

    @property
    def logits(self) -> Tensor:
        return self._flush().logits

    @property
    def hidden(self) -> Tensor:
        return self._flush().hidden

    @property
    def tokens(self) -> list[list[int]]:
        return [list(row.tokens) for row in self._rows]

    @property
    def attention(self) -> Tensor:
        if (attention := self._flush().attention) is None:
            raise RuntimeError('To read attention, prefill a View with watch="last" or "all"')
        return attention

    @property
    def image(self) -> Tensor:
        return torch.stack([self._pad(row.prefill.image) for row in self._rows])

    @torch.inference_mode()
    def layer_logits(self, normalize: bool = True) -> Tensor:
        if (states := self._flush().states) is None:
            raise RuntimeError("To read a layer's logits, prefill a View with layers=[...]")
        return self._runner.unembed(self._runner.decoder.norm(states) if normalize else states)

    def step(self, tokens: Sequence[int]) -> None:
        if len(tokens) != len(self._rows):
            raise ValueError(f"{len(self._rows)} rows were given {len(tokens)} tokens")
        self._meter.check()
        self._meter.forward_passes += len(tokens)
        pairs = zip(self._rows, tokens, strict=True)
        self._rows = [Row(row.prefill, (*row.tokens, int(token))) for row, token in pairs]
        if any(row.prefill.view.policy for row in self._rows):
            self._flush()  # A policy may have state, which its method changes next.

    @torch.inference_mode()
    def select(self, rows: Sequence[int]) -> None:
        self._flush()
        self._check_memory(len(rows))
        self._cache.select(rows)
        self._follow(rows)

    @torch.inference_mode()
    def fork(self, rows: Sequence[int]) -> "Batch":
        self._flush()
        twin = copy.copy(self)
        twin._check_memory(len(rows))
        twin._cache = self._cache.fork(rows)
        twin._follow(rows)
        return twin

    @torch.inference_mode()
    def truncate(self, length: int) -> None:
        if length >= len(self._rows[0].tokens):
            return
        self._rows = [row.up_to(length) for row in self._rows]
        # Logits are not kept for every position, so the last token is read again.
        self._read = min(self._read, max(length - 1, 0))
        self._cache.rewind(self._start + self._read)
        if length:
            self._meter.forward_passes += len(self._rows)
        else:
            self._output = self._after_prompt()

    def _flush(self) -> Output:
        while self._rows and self._read < len(self._rows[0].tokens):
            self._meter.check()
            self._check_memory(len(self._rows))
            with torch.inference_mode():
                rows = [row.up_to(self._read + 1) for row in self._rows]
                self._output = self._runner.step(rows, self._cache)
            self._read += 1
        return self._output

    def _check_memory(self, rows: int) -> None:
        """For plug-ins, whose rows cannot be known before they start."""
        held = self._meter.batch_bytes
        held[self] = self._runner.kv_bytes(rows, self._start + self._read)
        self._meter.check_memory(sum(held.values()), FEWER_ROWS)

    def _follow(self, rows: Sequence[int]) -> None:
        self._rows = [self._rows[row] for row in rows]
        index, old = to_device(list(rows), self._runner.device), self._output
        attention, states = (None if t is None else t[index] for t in (old.attention, old.states))
        self._output = Output(old.logits[index], old.hidden[index], attention, states)

    def _after_prompt(self) -> Output:
        outputs = [row.prefill.output for row in self._rows]
        attention = [self._pad(o.attention) for o in outputs if o.attention is not None]
        states = [o.states for o in outputs if o.states is not None]
        return Output(
            torch.cat([o.logits for o in outputs]),
            torch.cat([o.hidden for o in outputs]),
            torch.cat(attention) if attention else None,
            torch.cat(states) if states else None,
        )

    def _pad(self, keys: Tensor) -> Tensor:
        return F.pad(keys, (self._start - keys.shape[-1], 0))
