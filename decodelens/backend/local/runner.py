"""The model runner, which makes every forward pass through one model's decoder."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from decodelens.backend.local.base_runner import BaseRunner
from decodelens.backend.local.kernels import attention
from decodelens.backend.local.kernels.attention import AttentionContext, PackedPart
from decodelens.backend.local.kernels.llama_step import LlamaStep, StepInput
from decodelens.backend.local.kv_cache import KVCache, Span
from decodelens.backend.local.pass_lock import PassLock
from decodelens.backend.protocol import View
from decodelens.backend.transfer import to_device

ANSWER_WINDOW = "reference_sliding_attention"
# How far a packed pass may differ from separate ones, as a fraction of the hidden states' range.
PACKING_TOLERANCE, HALF_PACKING_TOLERANCE = 1e-3, 0.02


@dataclass
class Output:
    logits: Tensor  # [rows, vocabulary]
    hidden: Tensor  # [rows, width]
    attention: Tensor | None  # [rows, watched layers, heads, keys]
    states: Tensor | None  # [rows, the view's layers, width]


@dataclass
class PassInput:
    """New tokens for the rows of one KV cache: a prefill chunk, or one token for each row."""

    embeds: Tensor  # [rows, tokens, width]
    positions: Tensor  # [rows, tokens], or [3, rows, tokens] for Qwen's rotary positions.
    cache: KVCache
    context: AttentionContext
    view: View | None  # Selects the outputs. With None, the pass only fills the KV cache.

    @property
    def layers(self) -> Sequence[int]:
        return self.view.layers if self.view else ()


class ModelRunner(BaseRunner):
    def __init__(
        self, model: Any, device: torch.device, banned: frozenset[int], cache_bytes: int
    ) -> None:
        super().__init__(model, device, banned, cache_bytes)
        self.decoder, self.head = model.get_decoder(), model.get_output_embeddings()
        self.decoder.set_attn_implementation(attention.NAME)
        # Unlimited OCR attends to its whole prompt, but only to a sliding window of its answer.
        windowed = set(getattr(self.config, "layer_types", None) or ()) == {ANSWER_WINDOW}
        self.answer_window: int = self.config.sliding_window if windowed else 0
        # Sequences longer than this window need transformers' own masks, so they run alone.
        self.window = self._size("sliding_window", "attention_chunk_size") or math.inf
        self._llama_step: LlamaStep | None = getattr(self.decoder, "llama_step", None)
        self._lock = PassLock()  # The fused projections keep state between calls.

    @property
    def batch_invariant(self) -> bool:
        """Whether the start-up check found the decode step's kernels batch-invariant."""
        return self._llama_step is not None and self._llama_step.batch_invariant

    def new_cache(self, streams: Sequence[Sequence[Span]]) -> KVCache:
        return KVCache(self.recurrent, streams)

    def decode(self, inputs: Sequence[PassInput]) -> list[Output]:
        """Runs one decode step for all inputs, in one forward pass if the model allows it."""
        self._lock.check_not_nested()  # A rollback would corrupt the outer pass's KV cache.
        lengths = [item.cache.get_seq_length() for item in inputs]
        try:
            if self._llama_step and max(lengths) < self.window:
                outputs = self._run_fused(self._llama_step, inputs)
            elif len(inputs) > 1 and self.can_pack:
                outputs = self.run_packed(inputs)
            else:
                outputs = [self.run_alone(item) for item in inputs]
        except BaseException:
            # Roll back the KV caches, because the step may be retried.
            for item, length in zip(inputs, lengths, strict=True):
                # Recurrent models never share a pass, so they are not retried.
                if not any(self.recurrent):
                    item.cache.set_length(length)
            raise
        return [output for output in outputs if output]

    def run_alone(
        self, item: PassInput, extra_kwargs: dict[str, Any] | None = None
    ) -> Output | None:
        """Runs one input in its own forward pass."""
        self._watch(item)
        hidden, states = self.forward(
            item.embeds, item.positions, item.cache, item.context, item.layers, -1, extra_kwargs
        )
        return _output(item, self.unembed(hidden), hidden, states) if item.view else None

    def run_packed(
        self, inputs: Sequence[PassInput], extra_kwargs: dict[str, Any] | None = None
    ) -> list[Output | None]:
        """Packs all inputs end to end in one row, so that each weight matrix is read once."""
        parts = []
        for item in inputs:
            self._watch(item)
            row_count, tokens = item.embeds.shape[:2]
            parts.append(PackedPart(row_count, tokens, item.cache, item.context))
        embeds = torch.cat([item.embeds.flatten(0, 1) for item in inputs])[None]
        positions = torch.cat([item.positions.flatten(-2) for item in inputs], -1).unsqueeze(-2)
        ends = accumulate(part.tokens for part in parts for _ in range(part.rows))
        last_tokens = to_device([end - 1 for end in ends], self.device)
        layers = sorted({layer for item in inputs for layer in item.layers})
        # A four-dimensional mask stops transformers from building one. Each part builds its own.
        unused_mask = embeds.new_ones(1, 1, 1, 1, dtype=torch.bool)
        extra_kwargs = (extra_kwargs or {}) | {"attention_mask": unused_mask}
        context = AttentionContext(parts=parts)
        hidden, states = self.forward(
            embeds, positions, None, context, layers, last_tokens, extra_kwargs
        )
        logits = self.unembed(hidden[0])
        outputs, start = [], 0
        for item in inputs:
            rows = slice(start, start := start + len(item.embeds))
            kept = None
            if states is not None and item.layers:
                kept = torch.stack([states[0, layers.index(n), rows] for n in item.layers], 1)
            output = _output(item, logits[rows].clone(), hidden[0, rows], kept)
            outputs.append(output if item.view else None)
        return outputs

    @cached_property
    def can_pack(self) -> bool:
        """Whether `run_packed` matches separate passes on this architecture, in a small trial."""
        if any(self.recurrent):
            return False

        def trial_inputs() -> Iterator[PassInput]:
            for length in (3, 5):
                ids = torch.arange(length, 2 * length, device=self.device)[None]
                cache = self.new_cache([])
                yield PassInput(self.embed(ids), ids - length, cache, AttentionContext(), View())

        try:
            packed = self.run_packed(list(trial_inputs()))
        except (MemoryError, torch.OutOfMemoryError):
            raise  # Running out of memory proves nothing, so the trial is repeated later.
        except Exception:  # An incompatible architecture may raise anything.
            return False
        actual, expected = (
            torch.cat([output.hidden for output in outputs if output])
            for outputs in (packed, map(self.run_alone, trial_inputs()))
        )
        is_float32 = self.embed.weight.dtype == torch.float32
        tolerance = PACKING_TOLERANCE if is_float32 else HALF_PACKING_TOLERANCE
        error = (actual - expected).abs().max()
        return bool(error <= tolerance * (expected.max() - expected.min()))

    def forward(
        self,
        embeds: Tensor,
        positions: Tensor,
        cache: KVCache | None,
        context: AttentionContext,
        layers: Sequence[int] = (),
        selected: int | slice | Tensor = -1,
        extra_kwargs: dict[str, Any] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Runs the decoder on `embeds` [rows, tokens, width], and extends the cache.

        Returns the last hidden states and the states after `layers`, at the `selected` tokens.
        """
        with self._lock, self._capturing(layers, selected) as captured:
            # Positions are always passed, because Qwen2-VL would otherwise keep one set on the
            # model. `use_cache` is explicit, because SmolVLM2's configuration turns it off.
            output = self.decoder(
                inputs_embeds=embeds,
                position_ids=positions,
                cache=cache,
                use_cache=cache is not None,
                attention_context=context,
                **extra_kwargs or {},
            )
        states = torch.stack([captured[n] for n in layers], dim=1) if layers else None
        return output.last_hidden_state[:, selected].clone(), states

    def unembed(self, hidden: Tensor) -> Tensor:
        return self.mask_placeholders(self.head(hidden).float())

    def _run_fused(self, llama_step: LlamaStep, inputs: Sequence[PassInput]) -> list[Output | None]:
        steps = []
        for item in inputs:
            self._watch(item)
            stores = [layer.reserve(1) for layer in item.cache.layers]
            length = item.cache.get_seq_length()
            embeds = item.embeds[:, 0]
            steps.append(
                StepInput(embeds, item.positions, stores, length, item.context, item.layers)
            )
        with self._lock:
            hidden = llama_step(steps)
        logits, start = self.unembed(hidden), 0
        outputs: list[Output | None] = []
        for item, step in zip(inputs, steps, strict=True):
            rows = slice(start, start := start + len(item.embeds))
            states = torch.stack([step.states[n] for n in item.layers], 1) if item.layers else None
            outputs.append(_output(item, logits[rows].clone(), hidden[rows], states))
        for item, step in zip(inputs, steps, strict=True):
            item.cache.set_length(step.length + 1)
        return outputs

    def _watch(self, item: PassInput) -> None:
        if item.view:
            first = {"none": self.depth, "last": self.depth - 1, "all": 0}[item.view.watch]
            item.context.watched = range(first, self.depth)

    @contextmanager
    def _capturing(
        self, layers: Sequence[int], selected: int | slice | Tensor
    ) -> Iterator[dict[int, Tensor]]:
        """Captures the state after layer n as the input of the next layer, or of the final norm."""
        captured: dict[int, Tensor] = {}
        with ExitStack() as hooks:
            for n in set(layers):

                def keep(_: Any, inputs: tuple[Tensor, ...], n: int = n) -> None:
                    captured[n] = inputs[0][:, selected].clone()

                module = self.decoder.layers[n] if n < self.depth else self.decoder.norm
                hooks.enter_context(module.register_forward_pre_hook(keep))
            yield captured


def _output(item: PassInput, logits: Tensor, hidden: Tensor, states: Tensor | None) -> Output:
    watched = torch.stack(item.context.attention, dim=1) if item.context.attention else None
    return Output(logits, hidden.to(torch.float, copy=True), watched, states)
