"""Videos, through PyAV. Headers are not trusted: times come from the packets themselves."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image

from decodelens.errors import InputError
from decodelens.media.clip import Clip, check_pixels, check_seconds, spread
from decodelens.media.resizing import fit
from decodelens.media.source import Source, damaged

# Containers that hold their own data. Playlists and the like point at other files or addresses.
# The audio formats are here only so that the refusal can name the cause.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,flv,asf,ogg,h264,hevc,ivf,mp3,wav,flac,aac"
DEFAULT_RATE = 25


class Timeline(NamedTuple):
    times: list[float]
    duration: float
    stamps: list[int] | None  # None where the container has no presentation times to seek by.


def read_video(source: Source, count: int) -> Clip:
    try:
        timeline = _scan(source)
        chosen = spread(timeline.times, timeline.duration, count)
        frames = (
            _by_seeking(source, [timeline.stamps[i] for i in chosen]) if timeline.stamps else []
        )
        if len(frames) < len(chosen):
            frames = _by_counting(source, chosen)
    except av.FFmpegError as error:
        raise damaged(source.name) from error
    if not frames:
        raise damaged(source.name)
    times = [timeline.times[i] for i in chosen[: len(frames)]]
    return Clip(frames, times, timeline.duration)


@contextmanager
def _open(source: Source) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    with source.open() as file:
        head, size = file.read(12), file.seek(0, os.SEEK_END)
        file.seek(0)
        if head.startswith(b"%PDF"):
            raise InputError(f"{source.name} is a PDF; save the page as an image and use that.")
        claimed = int.from_bytes(head[4:8], "little")  # All ones where it was streamed.
        if head[8:] == b"AVI " and size < claimed < 2**32 - 1:
            raise damaged(source.name)
        try:
            container = av.open(file, "r", container_options=options, metadata_errors="ignore")
        except (av.FFmpegError, OSError) as error:
            if head[4:8] == b"ftyp":
                raise damaged(source.name) from error
            raise InputError(
                f"{source.name} is not an image or a video that can be read."
            ) from error
        with container:
            cover = Disposition.attached_pic
            streams = [s for s in container.streams.video if not s.disposition & cover]
            if not streams:
                holds = "only sound" if container.streams.audio else "no picture"
                raise InputError(f"{source.name} holds {holds}; use an image or a video.")
            stream = streams[0]
            if stream.codec_context is None:
                raise InputError(f"{source.name} uses a video codec that cannot be decoded.")
            check_pixels(source.name, stream.width, stream.height)
            yield container, stream


def _scan(source: Source) -> Timeline:
    """Read the packets' times without decoding any."""
    with _open(source) as (container, stream):
        tick = float(stream.time_base or 0)
        usual = 1 / float(stream.guessed_rate or DEFAULT_RATE)
        stamps: list[int] = []
        ordered, end, shown = True, 0.0, 0
        for packet in container.demux():
            stamp = packet.pts if packet.pts is not None else packet.dts
            if stamp is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index != stream.index or not packet.size or packet.is_discard:
                continue
            ordered = ordered and packet.pts is not None
            stamps.append(round(len(stamps) * usual / tick) if stamp is None else stamp)
            shown += packet.duration or 0
            check_seconds(source.name, (stamps[-1] - stamps[0]) * tick)
        stated = (container.duration or 0) / av.time_base
        # Other containers guess their duration, so a shortfall there proves nothing.
        exact = container.format.name.startswith(("mov", "matroska", "flv", "asf"))
        if not stamps or (exact and stated - end > max(1, 0.1 * stated)):
            raise damaged(source.name)
        stamps.sort()
        times = [(stamp - stamps[0]) * tick for stamp in stamps]
        # AVI numbers its packets in decoding order, which is not the order they are shown in.
        seekable = ordered and container.format.name != "avi"
        # A screen recording may hold its last frame for long.
        duration = max(times[-1] + usual, shown * tick)
        return Timeline(times, duration, stamps if seekable else None)


def _by_seeking(source: Source, stamps: list[int]) -> list[Image.Image]:
    """Decode from the key frame before each wanted one. Gives up where a seek misses."""
    frames = []
    with _open(source) as (container, stream):
        for stamp in stamps:
            try:
                container.seek(stamp, stream=stream)
                reached = (f for f in container.decode(stream) if f.pts is None or f.pts >= stamp)
                frame = next(reached, None)
            except av.FFmpegError:
                break
            if frame is None or frame.pts != stamp:
                break
            frames.append(_upright(frame, stream))
    return frames


def _by_counting(source: Source, indices: list[int]) -> list[Image.Image]:
    frames = []
    with _open(source) as (container, stream):
        for index, frame in enumerate(container.decode(stream)):
            if index in indices:
                frames.append(_upright(frame, stream))
            if index == indices[-1]:
                break
    return frames


def _upright(frame: av.VideoFrame, stream: av.VideoStream) -> Image.Image:
    """The frame as a player shows it: square pixels, turned and mirrored as the file says."""
    width, height = fit(frame.width * float(stream.sample_aspect_ratio or 1), frame.height)
    image: Image.Image = frame.to_image(width=width, height=height, threads=1)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), dtype=np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = image.transpose(Image.Transpose.TRANSPOSE), c, b
    if a < 0:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if d < 0 else image
