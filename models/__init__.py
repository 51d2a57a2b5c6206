"""The line-ups that the application offers. Internal."""

from collections.abc import Sequence
from dataclasses import dataclass

SMOL_500M = "HuggingFaceTB/SmolVLM-500M-Instruct"
SMOL2_500M = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
SMOL_256M = "HuggingFaceTB/SmolVLM-256M-Instruct"
LLAVA = "llava-hf/llava-1.5-7b-hf"
INSTRUCTBLIP = "Salesforce/instructblip-vicuna-7b"
LLAVA_NEXT = "llava-hf/llava-v1.6-vicuna-7b-hf"
QWEN = "Qwen/Qwen2-VL-7B-Instruct"

# Billions of parameters, so that a line-up can be refused before anything downloads.
SIZES = {
    SMOL_500M: 0.51,
    SMOL2_500M: 0.51,
    SMOL_256M: 0.26,
    LLAVA: 7.1,
    INSTRUCTBLIP: 7.9,
    LLAVA_NEXT: 7.1,
    QWEN: 8.3,
}


@dataclass(frozen=True)
class Lineup:
    title: str
    models: tuple[str, ...]  # The strongest first: single-model methods use that one.


DEFAULT = "default"
LINEUPS = {
    DEFAULT: Lineup("SmolVLM 500M + SmolVLM2 500M", (SMOL_500M, SMOL2_500M)),
    "three": Lineup("Those two + SmolVLM 256M", (SMOL_500M, SMOL2_500M, SMOL_256M)),
    "small": Lineup("SmolVLM 256M alone (quickest)", (SMOL_256M,)),
    "ated-pair": Lineup("ATED&: LLaVA-1.5 + InstructBLIP", (LLAVA, INSTRUCTBLIP)),
    "ated-trio": Lineup(
        "ATED#: LLaVA-1.5 + InstructBLIP + NeXT", (LLAVA, INSTRUCTBLIP, LLAVA_NEXT)
    ),
    "qwen": Lineup("Qwen2-VL 7B (for CAMD)", (QWEN,)),
}


def resolve(text: str) -> list[str]:
    """Line-up names, Hub ids and folders, between commas, to models."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    groups = (LINEUPS[name].models if name in LINEUPS else (name,) for name in names)
    return list(dict.fromkeys(model for group in groups for model in group))


def name_of(models: Sequence[str]) -> str:
    """The shortest text that `resolve` turns into these."""
    named = (name for name, lineup in LINEUPS.items() if lineup.models == tuple(models))
    return next(named, ",".join(models))
