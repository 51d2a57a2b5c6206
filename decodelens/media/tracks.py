"""Scans a container's video tracks without decoding. It trusts packets rather than headers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import av
from av.stream import Disposition

from decodelens.errors import InputError
from decodelens.media.clip import check_pixels, check_seconds
from decodelens.media.container import demux, open_container
from decodelens.media.source import Source, damaged

DEFAULT_RATE = 25


class PacketInfo(NamedTuple):
    stamp: int  # The presentation timestamp, or the best estimate of it.
    dts: int | None
    duration: int
    key: bool
    hidden: bool  # Trimmed by an edit list, so it is decoded but not displayed.


@dataclass
class Track:
    index: int
    container: str
    tick: float  # Seconds per timestamp unit.
    frame_seconds: float
    sound: set[int]  # The whole seconds, on the container's clock, in which there is sound.
    ordered: bool  # Whether the timestamps give the display order.
    # The `dts` of the key frames in the container's index. FFmpeg does not flag a damaged key
    # frame.
    listed_keys: set[int]
    packets: list[PacketInfo] = field(default_factory=list)  # In decoding order.
    # A lower bound on the duration. Long gaps are left out, since they may be clock jumps.
    seconds: float = 0
    _last_stamped: tuple[int, int] = (0, 0)

    def add(self, packet: "av.Packet[Any]") -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        self.ordered &= packet.pts is not None
        if stamp is None:
            number, stamp = self._last_stamped
            stamp += round((len(self.packets) - number) * self.frame_seconds / self.tick)
            self.seconds += self.frame_seconds
        else:
            self._last_stamped = len(self.packets), stamp
        before = self.packets[-1].dts if self.packets else None
        if before is not None and packet.dts is not None and not packet.is_discard:
            step = (packet.dts - before) * self.tick
            self.seconds += step if 0 < step <= 1 else 0
        key, duration = packet.is_keyframe or packet.dts in self.listed_keys, packet.duration or 0
        self.packets.append(PacketInfo(stamp, packet.dts, duration, key, packet.is_discard))

    def span(self) -> float:
        stamps = [packet.stamp for packet in self.packets]
        return (max(stamps) - min(stamps)) * self.tick


def read_main_track(source: Source) -> Track:
    with open_container(source) as container:
        cover = Disposition.attached_pic
        streams = [s for s in container.streams.video if cover not in s.disposition]
        if not streams:
            contents = "only sound" if container.streams.audio else "no picture"
            raise InputError(f"{source.name} holds {contents}; use an image or a video.")
        kind, end = container.format.name.split(",")[0], 0.0
        sound: set[int] = set()
        tracks = {stream.index: _new_track(stream, kind, sound) for stream in streams}
        for packet in demux(container):
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream.type == "audio":
                    sound.add(int(stamp * packet.time_base))
            if packet.size and (track := tracks.get(packet.stream.index)):
                track.add(packet)
                check_seconds(source.name, track.seconds)
        stated = (container.duration or 0) / av.time_base
        # Other containers only estimate their duration, so a shortfall there does not prove damage.
        exact = kind in ("mov", "matroska", "flv", "asf")
        streams = [s for s in streams if not all(p.hidden for p in tracks[s.index].packets)]
        if not streams or (exact and stated - end > max(1, 0.1 * stated)):
            raise damaged(source.name)
        stream = _main_stream(streams, {s.index: tracks[s.index].span() for s in streams})
        if stream.codec_context is None:
            raise InputError(f"{source.name} uses a video codec that cannot be decoded.")
        check_pixels(source.name, stream.width, stream.height)
        return tracks[stream.index]


def _new_track(stream: av.VideoStream, container: str, sound: set[int]) -> Track:
    frame_seconds = 1 / float(stream.guessed_rate or DEFAULT_RATE)
    tick = float(stream.time_base or frame_seconds)
    # AVI numbers its packets in decoding order, which is not the display order.
    ordered = container != "avi"
    entries = stream.index_entries if container == "mov" else ()
    keys = {entry.timestamp for entry in entries if entry.is_keyframe}
    # A file without a key frame table flags every frame as a key frame.
    listed = keys if len(keys) < len(entries) else set()
    return Track(stream.index, container, tick, frame_seconds, sound, ordered, listed)


def _main_stream(streams: list[av.VideoStream], spans: dict[int, float]) -> av.VideoStream:
    """Choose a stream: avoid previews, then prefer the default, the largest and the first."""

    def merit(stream: av.VideoStream) -> tuple[bool, bool, int]:
        preview = (
            Disposition.timed_thumbnails in stream.disposition
            or spans[stream.index] < max(spans.values()) / 10
        )
        pixels = stream.width * stream.height if stream.codec_context else 0
        return not preview, pixels > 0 and Disposition.default in stream.disposition, pixels

    return max(streams, key=merit)
