"""Photographs and animations, through Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pillow_heif
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from decodelens.errors import InputError
from decodelens.limits import limit
from decodelens.media.clip import Clip, check_pixels, check_seconds, fit, spread
from decodelens.media.colour import to_rgb

pillow_heif.register_heif_opener()

# A list, because some of Pillow's other readers start outside programs.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "ICO", "PPM", "JPEG2000")
# Further frames in a JPEG, HEIC or TIFF are previews, depth maps or pages.
ANIMATED = ("GIF", "WEBP", "PNG", "AVIF")
DEFAULT_FRAME_MS = 100


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{name} is over the limit of {limit('megapixels')} megapixels."
        ) from error
    except Exception as error:  # Decoders report damage with many kinds of exception.
        raise InputError(f"{name} is damaged or cut off, so it cannot be read.") from error


def open_still(path: Path) -> Image.Image | None:
    """The image with its pixels still unread, or None if the file is something else."""
    # Pillow's own guard would refuse a 200-megapixel phone photo before our limit applies.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limit("megapixels") * 10**6)
    Image.init()
    with _reading(path.name):
        try:
            return Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN])
        except UnidentifiedImageError:
            return None


def is_animation(image: Image.Image, name: str) -> bool:
    check_pixels(name, *image.size)
    with _reading(name):
        return image.format in ANIMATED and getattr(image, "is_animated", False)


def read_still(image: Image.Image, name: str) -> Image.Image:
    with _reading(name):
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)


def read_animation(image: Image.Image, name: str, count: int) -> Clip:
    with _reading(name):
        times, elapsed = [], 0.0
        for frame in ImageSequence.Iterator(image):
            frame.load()  # WebP gives a frame's duration only once it is decoded.
            times.append(elapsed)
            elapsed += (frame.info.get("duration") or DEFAULT_FRAME_MS) / 1000
            check_seconds(name, elapsed)
        chosen = spread(times, elapsed, count)
        frames = []
        image.seek(0)
        for index in chosen:
            image.seek(index)
            upright = to_rgb(ImageOps.exif_transpose(image))
            frames.append(upright.resize(fit(*upright.size)))
        return Clip(frames, [times[i] for i in chosen], elapsed)
