"""What a class needs beyond a shrunken default configuration and its default processor."""

from dataclasses import dataclass, field
from typing import Any

from tests.support.model_classes.shrink import LAYERS, Config, merge


@dataclass(frozen=True)
class Recipe:
    config: Config = field(default_factory=dict)  # Changes that are applied after shrinking.
    start: Config = field(default_factory=dict)  # Arguments for the default configuration.
    layers: int = LAYERS  # The minimum number of decoder layers.
    like: str = ""  # The model type whose processor it uses.
    # Class names for the processor or its parts.
    classes: dict[str, str] = field(default_factory=dict)
    processor: dict[str, Any] = field(default_factory=dict)
    # Arguments that the reference passes to the processor.
    call: dict[str, Any] = field(default_factory=dict)
    pictures: dict[str, Any] = field(default_factory=dict)  # Arguments for the image processor.
    videos: dict[str, Any] = field(default_factory=dict)
    specials: tuple[str, ...] = ()  # Tokens that cannot be found in the processor's source.
    tokens: dict[str, str] = field(default_factory=dict)  # The tokenizer's named tokens.
    # The configuration's token id fields, where their names differ from the tokenizer's.
    ids: dict[str, str] = field(default_factory=dict)
    slot: str | None = None  # What the chat template writes for a picture.
    spaced: bool = False  # Whether the tokenizer puts a space first, as SentencePiece does.
    one_size: bool = False  # Whether the processor pads or refuses pictures of different sizes.
    needs_picture: bool = False
    prompt: str | None = None  # Replaces the chat template, with {} for the question.

    @property
    def chat(self) -> bool:
        return self.prompt is None


def recipe(*bases: Config, text: Any = None, vision: Any = None, **fields: Any) -> Recipe:
    """`bases` are shared sets of fields. `text` and `vision` change those configurations."""
    parts = {"text_config": text, "vision_config": vision}
    merged: Config = {}
    for layer in (*bases, fields, {"config": {k: v for k, v in parts.items() if v}}):
        merged = merge(merged, {k: v for k, v in layer.items() if v != {}})
    return Recipe(**merged)


def mrope(*section: int, **more: Any) -> Config:
    rope = {"mrope_section": list(section), "rope_theta": 100.0} | more
    return {"config": {"text_config": {"rope_parameters": rope}}}


def tower(side: int, patch: int) -> Config:
    return {"config": {"vision_config": {"image_size": side, "patch_size": patch}}}


def square(side: int, **more: Any) -> Config:
    return {"pictures": {"size": {"height": side, "width": side}} | more}
