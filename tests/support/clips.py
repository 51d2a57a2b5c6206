"""Generated videos, in which each frame's content identifies the frame."""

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
    gop=None,
    encoder=(),
    **container,
):
    """Writes frames of increasingly bright grey, or the frames that `paint(index)` returns."""
    with av.open(str(path), "w", **container) as output:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = output.add_stream(codec, rate=rate, options=quiet | dict(encoder))
        stream.width, stream.height, stream.pix_fmt = *size, pixels
        if gop:
            stream.codec_context.gop_size = gop
        prepare(stream)
        for index in range(count):
            image = paint(index) if paint else Image.new("RGB", size, (shade(index, count),) * 3)
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = stamps[index] if stamps else index, Fraction(1, rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def remux(source, path, edit=lambda packets: packets, **container):
    """Copy a video's packets, as `edit` returns them, into another file."""
    with av.open(str(source)) as original, av.open(str(path), "w", **container) as output:
        stream = output.add_stream_from_template(original.streams.video[0])
        for packet in edit([packet for packet in original.demux(video=0) if packet.size]):
            packet.stream = stream
            output.mux(packet)
    return path


def damage(path, numbers, filler=b"\xff"):
    """Overwrite the data of these packets, and leave the container intact."""
    with av.open(str(path)) as container:
        packets = [(p.pos, bytes(p)) for p in container.demux(video=0) if p.size]
    data = bytearray(path.read_bytes())
    for position, content in (packets[number] for number in numbers):
        start = data.index(content, position)
        data[start : start + len(content)] = filler * len(content)
    path.write_bytes(data)
    return path


def numbered(index):
    """Returns a frame that encodes its index in eight black and white bars."""
    bars = Image.frombytes("L", (8, 1), bytes(255 * (index >> bit & 1) for bit in range(8)))
    return bars.resize((128, 32), Image.Resampling.NEAREST).convert("RGB")


def number_of(frame):
    """Returns the index that a `numbered` frame encodes, or None if its bars are smeared."""
    bars = frame.convert("L").resize((8, 1), Image.Resampling.BOX).tobytes()
    if any(40 < bar < 215 for bar in bars):
        return None
    return sum((bar > 127) << bit for bit, bar in enumerate(bars))
