"""Any upload to upright RGB frames."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from decodelens.errors import InputError
from decodelens.files import StrPath
from decodelens.limits import limit
from decodelens.media.clip import Clip
from decodelens.media.resizing import shrink, strips
from decodelens.media.source import Source
from decodelens.media.still import Still, copy_still, read_with_pillow
from decodelens.media.video import read_video

__all__ = ["Media", "MediaInput", "content_hash", "load_media", "shrink"]

MediaInput = StrPath | bytes | bytearray | memoryview | Image.Image


@dataclass(frozen=True)
class Media:
    kind: Literal["image", "video"]
    frames: list[Image.Image]
    times: list[float]
    duration: float
    name: str
    sha256: str
    requested_frames: int | None = None  # A short clip gives fewer.
    size: tuple[int, int] | None = None  # The original's, where a still was reduced on decoding.
    loaded_hash: str = ""  # Differs from `content_hash` once a caller has edited the frames.


def load_media(path: MediaInput, frames: int = 4) -> Media:
    """Read an image, or up to `frames` frames spread evenly over a video.

    `path` is a file's path, a file's bytes or a PIL image. The content decides what a file is;
    its extension is ignored.
    """
    if not 1 <= frames <= limit("frames"):
        raise InputError(f"The number of frames must be from 1 to {limit('frames')}.")
    if isinstance(path, Image.Image):
        # Not named after its file, which would not give an image that was edited since.
        return _to_media(copy_still(path, "The image"), frames, "")
    if isinstance(path, bytes | bytearray | memoryview):
        source, name = Source.from_bytes(path), ""
    elif isinstance(path, str | os.PathLike):
        source = Source.from_path(Path(path))
        name = source.name
    else:
        raise TypeError(
            "An image or a video must be a path, a file's bytes or a PIL image, "
            f"not {type(path).__name__}."
        )
    # Stills first: FFmpeg opens a HEIC photo as dozens of tiles.
    decoded = read_with_pillow(source, frames) or read_video(source, frames)
    return _to_media(decoded, frames, name, source.sha256())


def content_hash(frames: Sequence[Image.Image], times: Sequence[float]) -> str:
    """SHA-256 of the frames' modes, sizes, pixels and times."""
    digest = hashlib.sha256(repr([float(time) for time in times]).encode())
    for frame in frames:
        digest.update(repr((frame.mode, frame.size, frame.getpalette())).encode())
        for _, strip in strips(frame):
            digest.update(strip.tobytes())
    return digest.hexdigest()


def _to_media(decoded: Still | Clip, requested: int, name: str, sha256: str = "") -> Media:
    kind: Literal["image", "video"]
    if isinstance(decoded, Still):
        kind, clip, size = "image", Clip([decoded.image], [0.0], 0.0), decoded.original_size
    else:
        kind, clip, size = "video", decoded, None
    loaded = content_hash(clip.frames, clip.times)
    return Media(kind, *clip, name or kind, sha256 or loaded, requested, size, loaded)
