"""A loaded model: its weights, its processor, and one pass through its decoder."""

import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from decodelens.backend.families import family_of
from decodelens.backend.kernels import attention
from decodelens.backend.kernels.attention import AttentionContext
from decodelens.backend.kernels.fastpath import accelerate, weight_bytes
from decodelens.backend.loading.device import on_zero_gpu
from decodelens.backend.protocol import Watch
from decodelens.backend.runtime.kv_cache import KVCache
from decodelens.backend.runtime.prefill_cache import PrefillCache
from decodelens.backend.runtime.transfer import to_device
from decodelens.backend.runtime.vocabulary import MASKED_LOGIT, Vocabulary
from decodelens.trace import ModelInfo

CPU_CACHE_BYTES = 300 * 2**20
GPU_CACHE_SHARE = 0.3  # Of the weights' size, which grows with the size of a cached prompt.


@dataclass
class Output:
    logits: Tensor  # [rows, vocabulary]
    hidden: Tensor  # [rows, width]
    attention: Tensor | None  # [rows, layers, heads, keys]


class Checkpoint:
    def __init__(
        self,
        name: str,
        model: Any,
        processor: Any,
        revision: str | None = None,
        device: torch.device | None = None,
    ) -> None:
        self.name = name
        self.adapter: Path | None = None
        self.model = model.eval().requires_grad_(False)
        self.processor = processor
        self.family = family_of(model.config)(model, processor)
        self.device: torch.device = device or model.device
        self.dtype: torch.dtype = model.get_input_embeddings().weight.dtype
        self.vocabulary = Vocabulary(
            processor.tokenizer, self.family.end_tokens(), self.family.placeholders()
        )
        packable = self.device.type == "cpu" and self.dtype == torch.float32
        kernels = accelerate(model) if packable and self.family.known else "stock"
        self.decoder = model.get_decoder()
        self.decoder.set_attn_implementation(attention.NAME)
        self.head = model.get_output_embeddings()
        self.depth: int = self.decoder.config.num_hidden_layers
        self.context: int = getattr(self.decoder.config, "max_position_embeddings", 2**31)
        self.nbytes = weight_bytes(model)
        on_gpu = self.device.type == "cuda" or on_zero_gpu()
        budget = max(CPU_CACHE_BYTES, int(GPU_CACHE_SHARE * self.nbytes) if on_gpu else 0)
        self.prefill_cache = PrefillCache(budget)
        self.info = ModelInfo(
            id=name,
            revision=revision,
            family=self.family.name,
            device=str(self.device),
            dtype=str(self.dtype).removeprefix("torch."),
            kernels=kernels,
            video=self.family.video,
        )
        self._lock = threading.Lock()  # The fused projections hand results from call to call.

    @cached_property
    def identity(self) -> str:
        """What image features depend on. A folder has no revision, so its files' times stand in."""
        origins = (self.model.name_or_path, self.processor.tokenizer.name_or_path, self.adapter)
        files = sorted(file for origin in origins if origin for file in Path(origin).glob("*"))
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return repr((self.name, self.info.revision, self.info.dtype, self.device.type, stamps))

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.model.get_input_embeddings()(ids)
        return embedded

    def watched(self, watch: Watch) -> range:
        return range({"none": self.depth, "last": self.depth - 1, "all": 0}[watch], self.depth)

    def advance(
        self, embeds: Tensor, positions: Tensor, cache: KVCache, attention_context: AttentionContext
    ) -> Tensor:
        """Extend the cache by `embeds` [rows, tokens, width]; give the last hidden state."""
        with self._lock:
            # Each stream brings its own positions: Qwen2-VL would keep one set on the model.
            # `use_cache` is explicit: SmolVLM2's configuration turns it off.
            output = self.decoder(
                inputs_embeds=embeds,
                position_ids=positions,
                cache=cache,
                use_cache=True,
                attention_context=attention_context,
            )
        hidden: Tensor = output.last_hidden_state[:, -1].clone()
        return hidden

    def predict(
        self, embeds: Tensor, positions: Tensor, cache: KVCache, attention_context: AttentionContext
    ) -> Output:
        hidden = self.advance(embeds, positions, cache, attention_context)
        logits = self.head(hidden).float()
        banned = [token for token in self.vocabulary.placeholders if token < logits.shape[1]]
        logits.index_fill_(1, to_device(banned, logits.device), MASKED_LOGIT)
        seen = (
            torch.stack(attention_context.attention, dim=1) if attention_context.attention else None
        )
        return Output(logits, hidden.float(), seen)
