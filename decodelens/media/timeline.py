"""When each frame of a track is shown, on one clock that neither restarts nor jumps.

A packet's number is its place in decoding order; a frame's index is its place on screen.
"""

from bisect import bisect_right
from itertools import pairwise
from statistics import median

from decodelens.media.tracks import Track

# These have a clock that may be reset, and a real decoding time in their packets.
BROADCAST = ("mpegts", "mpeg")
JUMP_SECONDS = 10  # A shorter gap is always a held frame, as in FFmpeg.
BROADCAST_HOLD_SECONDS = 60
LONGEST_HOLD_SECONDS = 3600
MOST_REORDERED = 16  # B-frames in a row.


class Timeline:
    def __init__(self, track: Track) -> None:
        packets = track.packets
        self.stream_index, self.ordered = track.index, track.ordered
        self.keys = [number for number, packet in enumerate(packets) if packet.key] or [0]
        recordings = _split(track)
        stamps = _join(track, recordings)
        self.numbers = sorted(stamps, key=stamps.__getitem__)
        self.indices = {number: index for index, number in enumerate(self.numbers)}
        self.times = [(stamps[n] - stamps[self.numbers[0]]) * track.tick for n in self.numbers]
        # A screen recording may hold its last frame for long.
        held = sum(packets[n].duration for n in self.numbers) if len(recordings) == 1 else 0
        self.duration = max(self.times[-1] + track.frame_seconds, held * track.tick)
        # What a recording holds before its first key frame refers to pictures that it lacks.
        self.before_key = {i for number, i in self.indices.items() if number < self.keys[0]}
        for earlier, later in pairwise(recordings):
            if packets[later[0]].stamp < packets[earlier[-1]].stamp:
                self.before_key |= {self.indices[n] for n in later if self.key_before(n) < later[0]}

    def key_before(self, number: int, skip: int = 0) -> int:
        """The last key frame up to a packet, or the one `skip` key frames before that."""
        return self.keys[max(0, bisect_right(self.keys, number) - 1 - skip)]

    def key_of(self, index: int) -> int:
        """The key frame that decoding must start from to give a frame."""
        number = self.numbers[index]
        key = self.key_before(number)
        # In an open group of pictures, frames shown before the key frame need the group before.
        return self.key_before(number, 1) if self.indices.get(key, -1) > index else key


def _split(track: Track) -> list[list[int]]:
    """The numbers of the packets that are shown, in runs over which the clock is continuous."""
    numbers = [number for number, packet in enumerate(track.packets) if not packet.hidden]
    shown = [track.packets[number] for number in numbers]
    broadcast = track.container in BROADCAST
    clock = [(p.dts if broadcast and p.dts is not None else p.stamp) * track.tick for p in shown]
    steps = [later - earlier for earlier, later in pairwise(sorted(set(clock)))]
    usual = median(steps) if steps else 0
    steady = usual < 1 and not any(max(3 * usual, 0.5) < step <= JUMP_SECONDS for step in steps)
    runs, latest = [[numbers[0]]], clock[0]
    for number, packet, now in zip(numbers[1:], shown[1:], clock[1:], strict=True):
        if broadcast and track.ordered:
            restart = now < latest - 0.001
        else:  # Frames are stored out of order, but none is shown after a later key frame.
            restart = packet.key and now < latest - 0.5
        if restart or _is_jump(track, latest, now, packet.key, steady):
            runs.append([])
            latest = now
        runs[-1].append(number)
        latest = max(latest, now)
    return runs


def _is_jump(track: Track, start: float, end: float, key: bool, steady: bool) -> bool:
    """Whether a gap is the clock's doing, rather than a frame that stays on screen."""
    gap = end - start
    if gap <= JUMP_SECONDS or track.container in ("mov", "avi"):  # These store lengths, no clock.
        return False
    if any(start + 3 < second < end - 3 for second in track.sound):
        return False
    sound_jumps = all(
        any(abs(second - edge) <= 3 for second in track.sound) for edge in (start, end)
    )
    if sound_jumps or gap > LONGEST_HOLD_SECONDS:
        return True
    return track.container in BROADCAST and steady and (key or gap > BROADCAST_HOLD_SECONDS)


def _join(track: Track, runs: list[list[int]]) -> dict[int, int]:
    """Each packet's stamp, with every run moved to follow the one before."""
    stamps: dict[int, int] = {}
    end, frame = 0, max(1, round(track.frame_seconds / track.tick))
    for numbers in runs:
        own = [track.packets[number].stamp for number in numbers]
        if track.container in BROADCAST and numbers is not runs[-1]:
            _mend_last_reference(own, [track.packets[n].dts for n in numbers], frame)
        shift = end - min(own)
        stamps |= {number: stamp + shift for number, stamp in zip(numbers, own, strict=True)}
        end = max(own) + shift + frame
    return stamps


def _mend_last_reference(stamps: list[int], dts: list[int | None], frame: int) -> None:
    """FFmpeg fills in an MPEG reference frame's stamp from the next one, even across a break."""
    delayed = [place for place, stamp in enumerate(stamps) if stamp != dts[place]]
    last = dts[-1]
    if not delayed or last is None:
        return
    if not last < stamps[delayed[-1]] <= last + (MOST_REORDERED + 1) * frame:
        stamps[delayed[-1]] = last + frame
