"""What differs between model families, one small adapter each."""

from typing import Any

from decodelens.backend.families.base import Family
from decodelens.backend.families.gemma import Gemma3, PaliGemma
from decodelens.backend.families.instructblip import InstructBlip
from decodelens.backend.families.llava import Llava, LlavaNext, VideoLlava
from decodelens.backend.families.qwen import Qwen2Vl, Qwen3Vl, Qwen25Vl, Qwen35
from decodelens.backend.families.smolvlm import Idefics3, SmolVlm

__all__ = ["FAMILIES", "Family", "family_of"]

FAMILIES: dict[str, type[Family]] = {
    "idefics3": Idefics3,
    "smolvlm": SmolVlm,
    "llava": Llava,
    "llava_next": LlavaNext,
    "video_llava": VideoLlava,
    "instructblip": InstructBlip,
    "qwen2_vl": Qwen2Vl,
    "qwen2_5_vl": Qwen25Vl,
    "qwen3_vl": Qwen3Vl,
    "qwen3_vl_moe": Qwen3Vl,
    "qwen3_5": Qwen35,
    "qwen3_5_moe": Qwen35,
    "gemma3": Gemma3,
    "paligemma": PaliGemma,
}


def family_of(config: Any) -> type[Family]:
    return FAMILIES.get(config.model_type, Family)
