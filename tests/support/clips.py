"""Videos made in code, whose frames say when they are shown."""

from fractions import Fraction

import av
from PIL import Image


def shade(index, count):
    return 20 + round(210 * index / max(count - 1, 1))


def write_clip(
    path,
    count=40,
    codec="libx264",
    size=(96, 64),
    pixels="yuv420p",
    rate=10,
    stamps=None,
    paint=None,
    prepare=lambda stream: None,
    **container,
):
    """Each frame is one grey, brighter than the last, unless `paint(index)` gives it."""
    with av.open(str(path), "w", **container) as output:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = output.add_stream(codec, rate=rate, options=quiet)
        stream.width, stream.height, stream.pix_fmt = *size, pixels
        prepare(stream)
        for index in range(count):
            image = paint(index) if paint else Image.new("RGB", size, (shade(index, count),) * 3)
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = stamps[index] if stamps else index, Fraction(1, rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path
