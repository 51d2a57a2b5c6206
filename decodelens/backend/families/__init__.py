"""What differs between model families, one small adapter each."""

from typing import Any

from decodelens.backend.families.base import Family
from decodelens.backend.families.instructblip import InstructBlip
from decodelens.backend.families.llava import Llava, LlavaNext, VideoLlava
from decodelens.backend.families.qwen import Qwen2Vl, Qwen25Vl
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
}


def family_of(config: Any) -> type[Family]:
    return FAMILIES.get(config.model_type, Family)
