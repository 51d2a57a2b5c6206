"""Videos, through PyAV. Headers are not trusted: times come from the packets themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image

from decodelens.errors import InputError
from decodelens.media.clip import Clip, check_pixels, check_seconds, fit, spread

# Containers that hold their own data. Playlists and the like point at other files or addresses.
# The audio formats are here only so that the refusal can name the cause.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,flv,asf,ogg,h264,hevc,ivf,mp3,wav,flac,aac"
DEFAULT_RATE = 25


class Timeline(NamedTuple):
    times: list[float]
    duration: float
    stamps: list[int] | None  # None where the container has no presentation times to seek by.


def read_video(path: Path, count: int) -> Clip:
    try:
        timeline = _scan(path)
        chosen = spread(timeline.times, timeline.duration, count)
        frames = _by_seeking(path, [timeline.stamps[i] for i in chosen]) if timeline.stamps else []
        if len(frames) < len(chosen):
            frames = _by_counting(path, chosen)
    except av.FFmpegError as error:
        raise _damaged(path) from error
    if not frames:
        raise _damaged(path)
    times = [timeline.times[i] for i in chosen[: len(frames)]]
    return Clip(frames, times, timeline.duration)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path.name} is damaged or cut off, so it cannot be read.")


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    # By descriptor, so that FFmpeg sees no name and judges by content alone.
    with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
        head = file.read(12)
        file.seek(0)
        if head.startswith(b"%PDF"):
            raise InputError(f"{path.name} is a PDF; save the page as an image and use that.")
        claimed = int.from_bytes(head[4:8], "little")  # All ones where it was streamed.
        if head[8:] == b"AVI " and path.stat().st_size < claimed < 2**32 - 1:
            raise _damaged(path)
        try:
            container = av.open(file, "r", container_options=options, metadata_errors="ignore")
        except (av.FFmpegError, OSError) as error:
            if head[4:8] == b"ftyp":
                raise _damaged(path) from error
            raise InputError(f"{path.name} is not an image or a video that can be read.") from error
        with container:
            cover = Disposition.attached_pic
            streams = [s for s in container.streams.video if not s.disposition & cover]
            if not streams:
                holds = "only sound" if container.streams.audio else "no picture"
                raise InputError(f"{path.name} holds {holds}; use an image or a video.")
            stream = streams[0]
            if stream.codec_context is None:
                raise InputError(f"{path.name} uses a video codec that cannot be decoded.")
            check_pixels(path.name, stream.width, stream.height)
            yield container, stream


def _scan(path: Path) -> Timeline:
    """Read the packets' times without decoding any."""
    with _open(path) as (container, stream):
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
            check_seconds(path.name, (stamps[-1] - stamps[0]) * tick)
        stated = (container.duration or 0) / av.time_base
        # Other containers guess their duration, so a shortfall there proves nothing.
        exact = container.format.name.startswith(("mov", "matroska", "flv", "asf"))
        if not stamps or (exact and stated - end > max(1, 0.1 * stated)):
            raise _damaged(path)
        stamps.sort()
        times = [(stamp - stamps[0]) * tick for stamp in stamps]
        # AVI numbers its packets in decoding order, which is not the order they are shown in.
        seekable = ordered and container.format.name != "avi"
        # A screen recording may hold its last frame for long.
        duration = max(times[-1] + usual, shown * tick)
        return Timeline(times, duration, stamps if seekable else None)


def _by_seeking(path: Path, stamps: list[int]) -> list[Image.Image]:
    """Decode from the key frame before each wanted one. Gives up where a seek misses."""
    frames = []
    with _open(path) as (container, stream):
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


def _by_counting(path: Path, indices: list[int]) -> list[Image.Image]:
    frames = []
    with _open(path) as (container, stream):
        for index, frame in enumerate(container.decode(stream)):
            if index in indices:
                frames.append(_upright(frame, stream))
            if index == indices[-1]:
                break
    return frames


def _upright(frame: av.VideoFrame, stream: av.VideoStream) -> Image.Image:
    """The frame as a player shows it: square pixels, turned and mirrored as the file says."""
    width, height = fit(frame.width * float(stream.sample_aspect_ratio or 1), frame.height)
    image: Image.Image = frame.to_image(width=width, height=height)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), dtype=np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = image.transpose(Image.Transpose.TRANSPOSE), c, b
    if a < 0:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if d < 0 else image
