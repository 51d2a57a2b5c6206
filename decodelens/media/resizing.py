"""Making pictures smaller without a second copy at full size."""

import math
from collections.abc import Callable, Iterator

from PIL import Image

# No supported model looks closer than this, and 64 frames of 8K would fill the memory.
LONGEST_SIDE = 2048
STRIP_PIXELS = 2**20


def fit(width: float, height: float, side: int = LONGEST_SIDE) -> tuple[int, int]:
    scale = min(1, side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def shrink(image: Image.Image) -> Image.Image:
    """A very large image at the size a model can use; any other as it is."""
    if max(image.size) <= 2 * LONGEST_SIDE:
        return image
    return image.resize(fit(*image.size), reducing_gap=2)


def strips(image: Image.Image, multiple: int = 1) -> Iterator[tuple[int, Image.Image]]:
    """Bands of whole rows, a multiple of `multiple` high, each with the number of its first."""
    rows = multiple * max(1, STRIP_PIXELS // max(1, image.width * multiple))
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def map_strips(
    image: Image.Image, convert: Callable[[Image.Image], Image.Image], factor: int = 1
) -> Image.Image:
    """`convert(image).reduce(factor)`, where `convert` treats each pixel on its own."""
    size = math.ceil(image.width / factor), math.ceil(image.height / factor)
    result = Image.new(convert(image.crop((0, 0, 1, 1))).mode, size)
    for top, strip in strips(image, factor):
        result.paste(convert(strip).reduce(factor), (0, top // factor))
    return result
