"""The plain path: calls a model's own `forward` and cache as `generate` would, row by row."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import torch
from torch import Tensor
from transformers.cache_utils import Cache

from decodelens.backend.local.base_runner import BaseRunner
from decodelens.backend.local.pass_lock import PassLock
from decodelens.backend.transfer import to_device

# These override a checkpoint's generation settings, whose static cache would be sized for one
# token.
GENERATION = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "use_cache": True,
    "cache_implementation": "dynamic",
}


@dataclass
class Stream:
    """The state that `generate` keeps for one sequence between decode steps."""

    # The model that decodes. Some VLMs delegate this to a language model that they wrap.
    model: Any
    ids: Tensor
    arguments: dict[str, Any]
    logits: Tensor  # [vocabulary]
    hidden: Tensor  # [width]
    # [prompt length, width], if the decoder was called with embeddings.
    embeds: Tensor | None = None

    def fork(self) -> "Stream":
        """Copies only the caches, since nothing else is modified in place."""
        caches = {k: copy.deepcopy(v) for k, v in self.arguments.items() if isinstance(v, Cache)}
        return replace(self, arguments=self.arguments | caches)


class _PreparedError(Exception):
    """Carries `generate`'s prepared inputs out past any wrapper, which would expect token ids."""


class PlainRunner(BaseRunner):
    def __init__(
        self, model: Any, device: torch.device, banned: frozenset[int], cache_bytes: int
    ) -> None:
        super().__init__(model, device, banned, cache_bytes)
        self._model = model
        self._lock = PassLock()  # Without it, the hooks would capture another thread's pass.
        pixels = inspect.signature(model.generate).parameters.get("pixel_values")
        self.needs_picture = pixels is not None and pixels.default is pixels.empty

    def start(self, inputs: dict[str, Any]) -> Stream:
        """Prefills a prompt, which is given as the processor's outputs."""

        def intercept(
            model: Any,
            input_ids: Tensor,
            logits_processor: Any,
            stopping_criteria: Any,
            generation_config: Any,
            **arguments: Any,
        ) -> NoReturn:
            raise _PreparedError(model, input_ids, arguments)

        with self._lock:
            try:
                self._model.generate(
                    **inputs, **GENERATION, max_new_tokens=1, custom_generate=intercept
                )
            except _PreparedError as prepared:
                model, ids, arguments = prepared.args
                return self._forward(model, ids, arguments, is_first_iteration=True)
        raise RuntimeError("its generate has a decoding loop of its own")

    def step(self, stream: Stream, token: int) -> Stream:
        """Runs one decode step. This modifies the cache of `stream`, which must not be reused."""
        ids = torch.cat([stream.ids, to_device([[token]], stream.ids.device)], dim=1)
        with self._lock:
            stepped = self._forward(stream.model, ids, stream.arguments, next_sequence_length=1)
        return replace(stepped, embeds=None)

    def _forward(
        self, model: Any, ids: Tensor, arguments: dict[str, Any], **step_options: Any
    ) -> Stream:
        captured: dict[str, Tensor] = {}

        def keep_hidden(_: Any, inputs: Sequence[Tensor]) -> None:
            captured["hidden"] = inputs[0][0, -1]

        def keep_embeds(_: Any, __: Any, keywords: dict[str, Any]) -> None:
            if keywords.get("inputs_embeds") is not None:
                captured["embeds"] = keywords["inputs_embeds"][0]

        with ExitStack() as hooks:
            if (head := model.get_output_embeddings()) is not None:
                hooks.enter_context(head.register_forward_pre_hook(keep_hidden))
            decoder = model.get_decoder()
            hooks.enter_context(decoder.register_forward_pre_hook(keep_embeds, with_kwargs=True))
            inputs = model.prepare_inputs_for_generation(ids, **step_options, **arguments)
            outputs = model(**inputs, return_dict=True)
        logits = self.mask_placeholders(outputs.logits[0, -1].to(torch.float, copy=True))
        hidden = captured.get("hidden", logits).to(torch.float, copy=True)
        next_arguments = model._update_model_kwargs_for_generation(
            outputs, dict(arguments), is_encoder_decoder=False
        )
        return Stream(model, ids, next_arguments, logits, hidden, captured.get("embeds"))
