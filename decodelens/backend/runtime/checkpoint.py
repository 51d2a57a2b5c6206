"""A loaded model: its weights, its processor, its family's adapter and its runner."""

from dataclasses import dataclass
from typing import Any

import torch

from decodelens.backend.families import family_of
from decodelens.backend.runtime.runner import ModelRunner
from decodelens.backend.runtime.vocabulary import Vocabulary
from decodelens.trace import ModelInfo


@dataclass
class Origin:
    """Where the weights came from."""

    name: str
    revision: str | None = None
    stamp: str = ""  # Of local files, which have no revision.


class Checkpoint:
    def __init__(
        self,
        origin: Origin,
        model: Any,
        processor: Any,
        device: torch.device,
        cache_bytes: int,
        kernels: str = "stock",
    ) -> None:
        self.name, self.model, self.device = origin.name, model, device
        self.family = family = family_of(model.config)(model, processor)
        self.verified = family.known
        self.dtype: torch.dtype = model.get_input_embeddings().weight.dtype
        self.vocabulary = Vocabulary(
            processor.tokenizer, family.end_tokens(), family.placeholders()
        )
        self.runner = ModelRunner(model, device, self.vocabulary.placeholders, cache_bytes)
        self.info = ModelInfo(
            id=origin.name,
            revision=origin.revision,
            family=family.name,
            device=str(device),
            dtype=str(self.dtype).removeprefix("torch."),
            kernels=kernels,
            video=family.video,
        )
        # All that image features depend on, for a cache that outlives the process.
        self.identity = repr((origin, self.info.dtype, device.type))
