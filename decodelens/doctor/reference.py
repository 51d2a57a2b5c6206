"""Stock transformers in float32 on the CPU, with no cache and the processor's own inputs."""

from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata

from decodelens.doctor.samples import FPS, FRAMES
from decodelens.media import Media
from decodelens.media.pictures import contact_sheet


class StockReference:
    def __init__(self, folder: str) -> None:
        self.processor = AutoProcessor.from_pretrained(folder, local_files_only=True)
        self.model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=torch.float32, local_files_only=True
        )

    def inputs(self, rendered: str, media: Media, video: str) -> dict[str, Any]:
        """At low detail. `video` is how the run says that a video went in."""
        given: dict[str, Any] = {"images": media.frames}
        if media.kind == "video" and video == "sheet":
            given = {"images": [contact_sheet(media.frames)]}
        if media.kind == "video" and video == "native":
            timing = VideoMetadata(
                FRAMES, fps=FPS, duration=FRAMES / FPS, frames_indices=list(range(FRAMES))
            )
            given = {"videos": [media.frames], "video_metadata": [timing]}
            given["do_sample_frames"] = False
        elif hasattr(self.processor.image_processor, "do_image_splitting"):
            given["do_image_splitting"] = False
        if hasattr(self.processor.image_processor, "merge_size"):
            # Qwen's processor would enlarge small frames, which DecodeLens does not.
            given["size"] = {"shortest_edge": 1, "longest_edge": 10**7}
        return dict(self.processor(text=[rendered], return_tensors="pt", **given))

    @torch.inference_mode()
    def logits(self, inputs: dict[str, Any], answer: tuple[int, ...]) -> Tensor:
        """[len(answer) + 1, vocabulary]: before each of the answer's tokens, and after the last."""
        ids = torch.tensor([answer], dtype=torch.long)
        tails = {
            "input_ids": ids,
            "attention_mask": torch.ones_like(ids),
            "mm_token_type_ids": torch.zeros_like(ids),
        }
        longer = {k: torch.cat([inputs[k], tail], 1) for k, tail in tails.items() if k in inputs}
        logits: Tensor = self.model(**inputs | longer, use_cache=False).logits
        return logits[0, -len(answer) - 1 :]
