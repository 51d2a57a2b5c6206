"""Pixels of more than 8 bits, which seldom fill the range that their type allows."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from decodelens.media.resizing import strips

# White in masks and floats, and in 8, 10, 12, 14 and 16 bits.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
# Rasters mark missing pixels with the largest float.
NO_DATA = 1e30


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def choose_levels(low: float, high: float) -> tuple[float, float]:
    """The values to show as black and as white, given the lowest and highest there are."""
    white = next((white for white in WHITES if high <= white), high)
    signed = -low > high / 10  # Less than this is overshoot from resampling.
    if low < high and (signed or high - low < white / 32):
        return low, high
    return 0, high if 0 < high < white / 8 else white


def grey_levels(image: Image.Image) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for _, strip in strips(image):
        values = _values(strip)
        known = np.abs(values) < NO_DATA  # Also false for NaN.
        low = min(low, float(values.min(initial=math.inf, where=known)))
        high = max(high, float(values.max(initial=-math.inf, where=known)))
    return choose_levels(low, high)


def to_eight_bits(image: Image.Image, levels: tuple[float, float]) -> Image.Image:
    """Scale, where Pillow's own conversion clips everything above 255 to white."""
    return Image.fromarray(_scale(_values(image), *levels))


def _values(image: Image.Image) -> NDArray[np.float64]:
    return np.asarray(image, dtype=np.float64)


def _scale(values: NDArray[np.float64], black: float, white: float) -> NDArray[np.uint8]:
    shifted = np.nan_to_num(values.clip(black, white) - black)
    return np.asarray(np.rint(shifted * (255 / (white - black))), dtype=np.uint8)
