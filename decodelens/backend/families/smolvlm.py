"""Idefics3 (SmolVLM) and SmolVLM2."""

import re
from typing import Any

from torch import Tensor

from decodelens.backend.families.base import Family, Pictures, Vision, square_among


class Idefics3(Family):
    name = "Idefics3"
    known = True

    def placeholders(self) -> set[int]:
        frame = re.compile(r"<(fake_token_around_image|global-img|row_\d+_col_\d+)>")
        added = self.processor.tokenizer.added_tokens_decoder
        return self.feature_tokens() | {i for i, t in added.items() if frame.fullmatch(t.content)}

    def options(self, pictures: Pictures) -> dict[str, Any]:
        if pictures.video:
            return {}
        # Up to 17 tiles a picture, which several frames would multiply past the context.
        return {"do_image_splitting": pictures.detail == "high" and len(pictures.frames) == 1}

    def layout(self, vision: Vision, tokens: int) -> Tensor | None:
        count = self.processor.image_seq_len
        return square_among(tokens, count, tokens - count)  # The overview follows the tiles.


class SmolVlm(Idefics3):
    name = "SmolVLM"
    video = "native"
