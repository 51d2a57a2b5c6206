"""The generic family: a chat template, and image features in place of placeholder tokens."""

import inspect
import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import torch
from PIL import Image
from torch import Tensor
from transformers.video_utils import VideoMetadata

from decodelens.errors import InputError
from decodelens.media.pictures import contact_sheet
from decodelens.trace import Detail

Vision = dict[str, Any]
# Processors enlarge the short side, so a thin strip would become enormous or be refused.
MAX_ASPECT = 20


@dataclass(frozen=True)
class Pictures:
    frames: list[Image.Image]
    video: bool  # After `arrange`: whether they go down the model's own video path.
    times: list[float]
    duration: float
    detail: Detail


class Family:
    name: ClassVar[str] = "generic"
    known: ClassVar[bool] = False  # Unknown families must pass `probe` before use.
    # A video goes down the model's own path, in as several images, or in as one contact sheet.
    video: ClassVar[Literal["native", "frames", "sheet"]] = "frames"
    template: ClassVar[str | None] = None  # For checkpoints that have no chat template.
    features_read_text: ClassVar[bool] = False

    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.processor = model, processor

    def feature_tokens(self) -> set[int]:
        config = self.model.config
        ids = (getattr(config, f"{kind}_token_id", None) for kind in ("image", "video"))
        return {token for token in ids if token is not None}

    def placeholders(self) -> set[int]:
        """Tokens that belong to the prompt's picture and never to an answer."""
        return self.feature_tokens()

    def end_tokens(self) -> set[int]:
        ends = self.model.generation_config.eos_token_id
        listed = ends if isinstance(ends, list) else [ends]
        return {t for t in (*listed, self.processor.tokenizer.eos_token_id) if t is not None}

    def arrange(self, pictures: Pictures) -> Pictures:
        frames = [_widen(frame) for frame in pictures.frames]
        if pictures.video and self.video == "sheet":
            frames = [contact_sheet(frames)]
        elif pictures.video:  # A screen recording may change size on the way.
            frames = [frame.resize(frames[0].size) for frame in frames]
        return replace(pictures, frames=frames, video=pictures.video and self.video == "native")

    def with_prefix(self, question: str, prefix: str) -> str:
        return f"{prefix} {question}" if prefix else question

    def render(self, text: str, pictures: Pictures, template: str | None) -> str:
        kinds = ["video"] if pictures.video else ["image"] * len(pictures.frames)
        if template is None and getattr(self.processor, "chat_template", None):
            content = [*({"type": kind} for kind in kinds), {"type": "text", "text": text}]
            chat = [{"role": "user", "content": content}]
            return str(self.processor.apply_chat_template(chat, add_generation_prompt=True))
        template = template or self.template
        if template is None:
            raise InputError("This model has no chat template; give one with --template.")
        return template.replace("{media}", self.media_slot(kinds)).replace("{prompt}", text)

    def media_slot(self, kinds: list[str]) -> str:
        return "".join(str(getattr(self.processor, f"{kind}_token")) for kind in kinds)

    def options(self, pictures: Pictures) -> dict[str, Any]:
        """Further arguments for the processor."""
        return {}

    def process(self, rendered: str, pictures: Pictures, prefix: str) -> Vision:
        tokenizer = self.processor.tokenizer
        # As transformers does: a template that writes the start token must not get a second.
        started = bool(tokenizer.bos_token) and rendered.startswith(tokenizer.bos_token)
        common = {"return_tensors": "pt"} | ({"add_special_tokens": False} if started else {})
        if not pictures.frames:
            return dict(tokenizer([rendered], **common))
        if pictures.video:
            given = {
                "videos": [pictures.frames],
                "video_metadata": [_timing(pictures)],
                "do_sample_frames": False,
            }
        else:
            given = {"images": pictures.frames}
        return dict(self.processor(text=[rendered], **given, **common, **self.options(pictures)))

    def pixel_key(self, vision: Vision) -> str:
        return next(key for key in vision if key.startswith("pixel_values"))

    def features(self, vision: Vision) -> Tensor:
        """[image tokens, width]"""
        kind = "video" if "pixel_values_videos" in vision else "image"
        name, inner = f"get_{kind}_features", self.model.base_model
        encode = getattr(self.model, name, None) or getattr(inner, name)
        wanted = inspect.signature(getattr(inner, name, encode)).parameters
        output = encode(**{k: v for k, v in vision.items() if k in wanted}, return_dict=True)
        return torch.cat([part.reshape(-1, part.shape[-1]) for part in output.pooler_output])

    def positions(self, ids: Tensor, vision: Vision) -> Tensor:
        return torch.arange(len(ids))[None]

    def layout(self, vision: Vision, tokens: int) -> Tensor | None:
        """See `Model.image_layout`."""
        return None

    def planes(self, vision: Vision) -> Tensor:
        """[tiles or frames, 3, height, width], still normalised."""
        pixels: Tensor = vision[self.pixel_key(vision)]
        return pixels.reshape(-1, *pixels.shape[-3:]) if pixels.dim() > 3 else torch.empty(0)

    def picture(self, vision: Vision) -> Image.Image:
        """The pixels as the model gets them, for people to look at."""
        planes = self.planes(vision).float()
        if planes.dim() != 4 or planes.shape[1] != 3:
            return Image.new("RGB", (1, 1), "grey")
        settings = self.processor.image_processor
        mean = torch.tensor(getattr(settings, "image_mean", None) or 0.0).view(-1, 1, 1)
        spread = torch.tensor(getattr(settings, "image_std", None) or 1.0).view(-1, 1, 1)
        pixels = ((planes * spread + mean).clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1)
        return contact_sheet([Image.fromarray(plane.numpy()) for plane in pixels])


def grid(rows: int, columns: int) -> Tensor:
    """[rows x columns, 2]: the x and y of each cell's centre, in reading order."""
    y, x = (torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns
    return torch.cartesian_prod(y, x).flip(1)


def square_among(tokens: int, count: int, start: int) -> Tensor | None:
    """A layout in which `count` tokens from `start` show the whole picture as a square."""
    side = math.isqrt(count)
    if side * side != count or not 0 <= start <= tokens - count:
        return None
    layout = torch.full((tokens, 2), torch.nan)
    layout[start : start + count] = grid(side, side)
    return layout


def _widen(frame: Image.Image) -> Image.Image:
    least = max(math.ceil(max(frame.size) / MAX_ASPECT), 4)
    if min(frame.size) >= least:
        return frame
    return frame.resize((max(frame.width, least), max(frame.height, least)))


def _timing(pictures: Pictures) -> VideoMetadata:
    """Frame times in the only form processors take: indices, here of milliseconds."""
    return VideoMetadata(
        total_num_frames=max(round(pictures.duration * 1000), 1),
        fps=1000,
        duration=pictures.duration,
        frames_indices=[round(time * 1000) for time in pictures.times],
    )
