"""Any upload to upright RGB frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from decodelens.errors import InputError
from decodelens.files import StrPath, check_readable, file_hash
from decodelens.limits import limit
from decodelens.media.still import is_animation, open_still, read_animation, read_still
from decodelens.media.video import read_video


@dataclass(frozen=True)
class Media:
    kind: Literal["image", "video"]
    frames: list[Image.Image]
    times: list[float]
    duration: float
    name: str
    sha256: str


def load_media(path: StrPath, frames: int = 4) -> Media:
    """Read an image, or up to `frames` frames spread evenly over a video.

    The content decides what the file is; its extension is ignored.
    """
    path = Path(path)
    check_readable(path, limit("megabytes"))
    if not 1 <= frames <= limit("frames"):
        raise InputError(f"The number of frames must be from 1 to {limit('frames')}.")
    digest = file_hash(path)
    name = path.name.encode(errors="replace").decode()
    # Stills first: FFmpeg opens a HEIC photo as dozens of tiles.
    image = open_still(path)
    if image is None:
        clip = read_video(path, frames)
    else:
        with image:
            if not is_animation(image, name):
                return Media("image", [read_still(image, name)], [0.0], 0.0, name, digest)
            clip = read_animation(image, name, frames)
    return Media("video", clip.frames, clip.times, clip.duration, name, digest)
