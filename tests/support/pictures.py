"""A picture with four coloured quadrants, which shows how it was rotated or mirrored."""

import numpy as np
from PIL import Image

COLOURS = [(220, 30, 30), (30, 220, 30), (30, 30, 220), (220, 220, 30)]
T = Image.Transpose
# These transforms give what a camera stores for each EXIF orientation of an upright picture.
STORED = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM, 5: T.TRANSPOSE}
STORED |= {6: T.ROTATE_90, 7: T.TRANSVERSE, 8: T.ROTATE_270}


def quadrants(size=(96, 64)):
    return Image.fromarray(np.uint8(COLOURS).reshape(2, 2, 3)).resize(
        size, Image.Resampling.NEAREST
    )


def assert_upright(frame, size=(96, 64), tolerance=20):
    assert (frame.mode, frame.size) == ("RGB", size)
    seen = [frame.getpixel((size[0] * x // 4, size[1] * y // 4)) for y in (1, 3) for x in (1, 3)]
    assert np.abs(np.array(seen) - COLOURS).max() <= tolerance, seen


def turned(image, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return image.transpose(STORED[orientation]) if orientation > 1 else image, exif.tobytes()
