"""The `Rows` of a local model: sequences that share one KV cache, and their decode step."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from decodelens.backend.local.kernels.attention import AttentionContext
from decodelens.backend.local.kv_cache import KVCache, Span
from decodelens.backend.local.runner import ModelRunner, Output, PassInput
from decodelens.backend.protocol import CostMeter, Limits, Sharing, View
from decodelens.backend.transfer import to_device
from decodelens.inference import inference


@dataclass
class Prefill:
    """One view's prefilled prompt. Rows copy its keys and values, so it can be shared."""

    view: View
    spans: list[Span]
    image: Tensor  # [prompt length]
    position: int  # The position id of the answer's first token.
    output: Output


@dataclass(frozen=True)
class DecodeStep:
    runner: ModelRunner
    sharing: Sharing

    @inference()
    def run(self, batch: Sequence["LocalRows"]) -> None:
        outputs = self.runner.decode([rows.next_input() for rows in batch])
        for rows, output in zip(batch, outputs, strict=True):
            rows.receive(output)


class LocalRows:
    needs_vision = False
    in_plugin = False  # True for rows from `Model.prefill`, which run outside the step loop.

    def __init__(
        self, runner: ModelRunner, meter: CostMeter, limits: Limits, prefills: list[Prefill]
    ) -> None:
        self.runner, self.meter, self.limits = runner, meter, limits
        self._prefills = prefills  # One for each row.
        self._tokens: list[list[int]] = [[] for _ in prefills]
        self._cached = 0  # How many of each row's tokens are in the KV cache.
        self._output_position = 0  # The position that the cached logits belong to.
        self._cache: KVCache
        self._restart()

    @property
    def logits(self) -> Tensor:
        return self._result().logits

    @property
    def hidden(self) -> Tensor:
        return self._result().hidden

    @property
    def tokens(self) -> list[list[int]]:
        return [list(tokens) for tokens in self._tokens]

    @property
    def attention(self) -> Tensor:
        if (attention := self._result().attention) is None:
            raise RuntimeError('To read attention, prefill a View with watch="last" or "all"')
        return attention

    @property
    def image(self) -> Tensor:
        return torch.stack([self._pad(prefill.image) for prefill in self._prefills])

    @inference()
    def layer_logits(self, normalize: bool = True) -> Tensor:
        if (states := self._result().states) is None:
            raise RuntimeError("To read a layer's logits, prefill a View with layers=[...]")
        return self.runner.unembed(self.runner.decoder.norm(states) if normalize else states)

    def step(self, tokens: Sequence[int]) -> None:
        if len(tokens) != self.size:
            raise ValueError(f"{self.size} rows were given {len(tokens)} tokens")
        for fed, token in zip(self._tokens, tokens, strict=True):
            fed.append(int(token))
        if self.in_plugin and any(prefill.view.policy for prefill in self._prefills):
            # Run now, since a plug-in may change its policy's state after this call.
            self._result()

    @inference()
    def select(self, rows: Sequence[int]) -> None:
        self._result()
        self._check_memory(len(rows))
        self._cache.select(rows)
        self._select_row_state(rows)

    @inference()
    def fork(self, rows: Sequence[int]) -> "LocalRows":
        self._result()
        forked = copy.copy(self)
        forked._check_memory(len(rows))
        forked._cache = self._cache.fork(rows)
        forked._select_row_state(rows)
        return forked

    @inference()
    def truncate(self, length: int) -> None:
        if length >= len(self._tokens[0]):
            return
        self._tokens = [tokens[:length] for tokens in self._tokens]
        if length >= self._output_position:
            return
        if not length or any(self.runner.recurrent):
            self._restart()
        else:  # Logits are not kept for every position, so the last token is decoded again.
            self._cached = min(self._cached, length - 1)
            self._cache.set_length(self._prompt_length + self._cached)

    @property
    def size(self) -> int:
        return len(self._prefills)

    @property
    def next_pass(self) -> DecodeStep | None:
        if not self._tokens or self._cached == len(self._tokens[0]):
            return None
        runner = self.runner
        if any(runner.recurrent) or self._prompt_length + self._cached >= runner.window:
            return DecodeStep(runner, Sharing.NEVER)
        return DecodeStep(runner, Sharing.EXACT if runner.batch_invariant else Sharing.ROUNDED)

    def next_input(self) -> PassInput:
        """Builds the decode step's input from each row's first token that is not yet cached."""
        self._check_memory(self.size)
        runner, prefills, count = self.runner, self._prefills, self._cached + 1
        device, keys = runner.device, self._prompt_length + count
        ids = to_device([[tokens[self._cached]] for tokens in self._tokens], device)
        positions = to_device([[prefill.position + self._cached] for prefill in prefills], device)
        context = AttentionContext()
        if all(prefill is prefills[0] for prefill in prefills):
            context.shared_prefix = self._prompt_length
        padding = [[self._prompt_length - len(prefill.image)] for prefill in prefills]
        if any(width for (width,) in padding):
            context.key_mask = torch.arange(keys, device=device) >= to_device(padding, device)
        if runner.answer_window and count > runner.answer_window:
            index = torch.arange(keys, device=device)[None]
            window = (index < self._prompt_length) | (index >= keys - runner.answer_window)
            context.key_mask = window if context.key_mask is None else context.key_mask & window
        if any(prefill.view.policy for prefill in prefills):
            context.policies = [prefill.view.policy for prefill in prefills]
            context.image = F.pad(self.image, (0, count))
        return PassInput(runner.embed(ids), positions, self._cache, context, prefills[0].view)

    def receive(self, output: Output) -> None:
        self._output = output
        self._cached = self._output_position = self._cached + 1
        self.meter.forward_passes += self.size

    def _result(self) -> Output:
        """Runs these rows alone if they are pending, which happens only for plug-ins."""
        while step := self.next_pass:
            self.limits.check_stop()
            # A policy may read the prefix cache. Take its lock before the runner's, as a prefill
            # does, so that two threads cannot wait for each other.
            with self.runner.prefill_cache.lock:
                step.run([self])
        return self._output

    def _restart(self) -> None:
        """Resets the KV cache and the output to the end of the prompts."""
        self._prompt_length = max(len(prefill.image) for prefill in self._prefills)
        self._cached = self._output_position = 0
        self._check_memory(self.size)
        self._cache = self.runner.new_cache([prefill.spans for prefill in self._prefills])
        outputs = [prefill.output for prefill in self._prefills]
        attention = [self._pad(o.attention) for o in outputs if o.attention is not None]
        states = [o.states for o in outputs if o.states is not None]
        self._output = Output(
            torch.cat([o.logits for o in outputs]),
            torch.cat([o.hidden for o in outputs]),
            torch.cat(attention) if attention else None,
            torch.cat(states) if states else None,
        )

    def _check_memory(self, rows: int) -> None:
        self.limits.hold(self, self.runner.kv_bytes(rows, self._prompt_length + self._cached))

    def _select_row_state(self, rows: Sequence[int]) -> None:
        self._prefills = [self._prefills[row] for row in rows]
        self._tokens = [list(self._tokens[row]) for row in rows]
        index, old = to_device(list(rows), self.runner.device), self._output
        attention, states = (None if t is None else t[index] for t in (old.attention, old.states))
        self._output = Output(old.logits[index], old.hidden[index], attention, states)

    def _pad(self, keys: Tensor) -> Tensor:
        return F.pad(keys, (self._prompt_length - keys.shape[-1], 0))
