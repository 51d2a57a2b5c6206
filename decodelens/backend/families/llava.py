"""LLaVA-1.5, LLaVA-NeXT and Video-LLaVA."""

from dataclasses import replace

from torch import Tensor

from decodelens.backend.families.base import Family, Pictures, Vision, square_among


class Llava(Family):
    name = "LLaVA"
    known = True
    video = "sheet"
    template = "USER: {media}\n{prompt} ASSISTANT:"

    def layout(self, vision: Vision, tokens: int) -> Tensor | None:
        tower = self.model.config.vision_config
        return square_among(tokens, (tower.image_size // tower.patch_size) ** 2, 0)


class LlavaNext(Llava):
    """Its overview comes before its tiles, so LLaVA's layout holds."""

    name = "LLaVA-NeXT"


class VideoLlava(Llava):
    name = "Video-LLaVA"
    video = "native"  # type: ignore[assignment]

    def arrange(self, pictures: Pictures) -> Pictures:
        """It was trained on eight frames; fewer are repeated to make up the number."""
        pictures = super().arrange(pictures)
        count = len(pictures.frames)
        if not pictures.video or count >= 8:
            return pictures
        picks = [i * count // 8 for i in range(8)]
        frames, times = [pictures.frames[i] for i in picks], [pictures.times[i] for i in picks]
        return replace(pictures, frames=frames, times=times)
