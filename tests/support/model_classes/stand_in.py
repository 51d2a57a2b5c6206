"""Patches that a tiny checkpoint needs but cannot store, applied while it is made and run."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import transformers as hf
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling

WITH_TIMM = ("fast_vlm", "gemma3n", "perception_lm")


class Tower(hf.PreTrainedModel):
    """One convolution in place of a vision tower from timm, which is not a dependency."""

    _supports_sdpa = True

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.patches = nn.Conv2d(3, 32, 8, stride=8)
        self.post_init()

    def forward(self, pixel_values: Tensor, **_: Any) -> BaseModelOutputWithPooling:
        states = self.patches(pixel_values)
        is_vit = "embed_dim" in (self.config.model_args or {})
        return BaseModelOutputWithPooling(states.flatten(2).mT if is_vit else states)


def stand_ins(model_type: str) -> AbstractContextManager[Any]:
    if model_type in WITH_TIMM:
        towers = dict.fromkeys((hf.TimmWrapperConfig, hf.Gemma3nVisionConfig), Tower)
        return patch.dict(hf.MODEL_MAPPING._extra_content, towers)
    if model_type == "kosmos-2.5":  # Its processor pads every picture to 4,096 patches.
        return patch.dict(hf.Kosmos2_5Processor.images_kwargs, max_patches=16)
    return nullcontext()
