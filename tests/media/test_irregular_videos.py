"""Tests videos with damage, late key frames, timestamp jumps and extra tracks.

Each frame's pixels encode its index, so a test can tell which frames were sampled.
"""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from decodelens import InputError, load_media
from tests.support.clips import damage, number_of, numbered, remux, write_clip

FIXED_GOP_OPTIONS = {
    "libx264": {"x264-params": "scenecut=0"},
    "libx265": {"x265-params": "log-level=none:scenecut=0"},
    "mpeg4": {"sc_threshold": "1000000000", "bf": "2"},
    "mpeg2video": {"sc_threshold": "1000000000", "bf": "2"},
}
KINDS = [
    ("a.mp4", "libx264"),
    ("a.mov", "libx265"),
    ("a.mkv", "libx264"),
    ("a.webm", "libvpx-vp9"),
    ("a.flv", "libx264"),
    ("a.avi", "libx264"),
    ("a.avi", "mpeg4"),
]


def write(path, codec="libx264", count=200, first=0, gop=20, **options):
    options = {"encoder": FIXED_GOP_OPTIONS.get(codec, {}), "rate": 25} | options
    return write_clip(
        path, count, codec, (128, 32), paint=lambda i: numbered(first + i), gop=gop, **options
    )


def sampled_indices(path, frames=4):
    """Returns the indices of the sampled frames, after checking each against its timestamp."""
    media = load_media(path, frames)
    indices = [number_of(frame) for frame in media.frames]
    assert indices == [round(time * 25) for time in media.times]
    return indices


def packets_of(path):
    with av.open(path) as container:
        return [(p.pts, p.is_keyframe) for p in container.demux(video=0) if p.size]


@pytest.mark.parametrize(
    ("name", "codec", "encoder"),
    [
        ("a.mp4", "libx264", {"x264-params": "open-gop=1:scenecut=0:b-adapt=0"}),
        ("a.mkv", "libx264", {"x264-params": "intra-refresh=1:scenecut=0"}),
        ("a.mp4", "libx265", FIXED_GOP_OPTIONS["libx265"]),
        ("a.ts", "mpeg2video", FIXED_GOP_OPTIONS["mpeg2video"]),
        ("a.mpg", "mpeg2video", FIXED_GOP_OPTIONS["mpeg2video"]),
        ("a.avi", "mpeg4", FIXED_GOP_OPTIONS["mpeg4"]),
        ("a.h264", "libx264", {}),
    ],
)
def test_seeking_is_frame_accurate_in_an_undamaged_file(tmp_path, name, codec, encoder):
    path = write(tmp_path / name, codec, 126, encoder=encoder)
    for frames in (2, 10, 26):
        middles = [126 * (2 * i + 1) // (2 * frames) for i in range(frames)]
        assert sampled_indices(path, frames) == middles


def test_frames_trimmed_off_by_an_edit_list_are_not_shown(tmp_path):
    media = load_media(write(tmp_path / "a.mp4", count=54, gop=99, stamps=range(-10, 44)))
    assert [number_of(frame) for frame in media.frames] == [15, 26, 37, 48]
    assert media.times == pytest.approx([0.2, 0.64, 1.08, 1.52])


@pytest.mark.parametrize(("name", "codec"), KINDS)
@pytest.mark.parametrize("where", ["packet", "key", "first key", "several"])
def test_damaged_packets_are_skipped(tmp_path, name, codec, where):
    path = write(tmp_path / name, codec)
    keys = [number for number, (_, key) in enumerate(packets_of(path)) if key]
    several = [keys[1] + 1, keys[3], keys[6] + 2]
    numbers = {"packet": [keys[3] + 1], "key": [keys[3]], "first key": [0], "several": several}
    damage(path, numbers[where])
    if (name, codec, where) == ("a.avi", "libx264", "first key"):
        # The first key frame held the codec's parameters.
        with pytest.raises(InputError, match="can be read"):
            load_media(path)
        return
    assert sampled_indices(path) == pytest.approx([25, 75, 125, 175], abs=25)
    assert len(sampled_indices(path, 32)) == 32


def test_a_transport_stream_with_lost_packets_is_still_sampled_evenly(tmp_path):
    data = bytearray(write(tmp_path / "a.ts").read_bytes())
    offset = len(data) // 188 // 3 * 188
    data[offset : offset + 5 * 188] = bytes(5 * 188)
    (tmp_path / "a.ts").write_bytes(data)
    assert sampled_indices(tmp_path / "a.ts") == pytest.approx([25, 75, 125, 175], abs=25)


def test_damage_with_no_later_key_frame_does_not_hide_the_rest(tmp_path):
    path = damage(write(tmp_path / "a.mp4", gop=999), [10])
    assert load_media(path).times == pytest.approx([1, 3, 5, 7], abs=0.1)


def test_frames_that_need_a_lost_key_frame_are_never_used(tmp_path):
    path = damage(write(tmp_path / "a.mp4", gop=100, count=190), [100])
    assert sampled_indices(path) == [12, 37, 62, 87]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4")])
@pytest.mark.parametrize("start", [0, 110])
def test_a_zero_filled_incomplete_download_is_refused(tmp_path, name, codec, start):
    path = damage(write(tmp_path / name, codec), range(start, 200), b"\0")
    with pytest.raises(InputError, match="damaged or cut off"):
        load_media(path)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.mkv", "mpeg4")]
)
def test_a_recording_that_starts_between_key_frames_is_sampled_after_the_first_key_frame(
    tmp_path, name, codec
):
    whole = write(
        tmp_path / f"whole-{name}", codec, gop=100, encoder=FIXED_GOP_OPTIONS[codec] | {"bf": "0"}
    )
    media = load_media(remux(whole, tmp_path / name, lambda packets: packets[30:]))
    assert [number_of(frame) for frame in media.frames] == [112, 137, 162, 187]
    assert media.times == pytest.approx([(i - 30) / 25 for i in (112, 137, 162, 187)])


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "libx264"), ("mpg", "mpeg2video")])
@pytest.mark.parametrize("starts", [(0, 0), (0, 50), (9000, 0), (0, 600), (0, 900_000)])
def test_concatenated_recordings_are_sampled_as_one_timeline(tmp_path, suffix, codec, starts):
    parts = (
        write(tmp_path / f"{i}.{suffix}", codec, 102, 102 * i, stamps=range(start, start + 102))
        for i, start in enumerate(starts)
    )
    assert sampled_indices(b"".join(part.read_bytes() for part in parts)) == [25, 76, 127, 178]


def test_concatenated_recordings_with_different_track_ids_are_both_sampled(tmp_path):
    first = write(tmp_path / "a.ts", count=102)
    second = write(tmp_path / "b.ts", count=102, first=102, options={"mpegts_start_pid": "512"})
    media = load_media(first.read_bytes() + second.read_bytes())
    assert [number_of(frame) for frame in media.frames] == [25, 76, 127, 178]
    # The second recording comes out one frame early.
    assert media.times == pytest.approx([1, 3.04, 5.08, 7.12], abs=0.05)


@pytest.mark.parametrize(("name", "gap"), [("a.ts", 5000), ("a.mkv", 900_000), ("a.flv", 900_000)])
def test_a_timestamp_jump_within_a_recording_is_removed(tmp_path, name, gap):
    stamps = [*range(110), *range(gap, gap + 94)]
    path = write(tmp_path / name, count=204, stamps=stamps, encoder={"bf": "0"})
    assert sampled_indices(path) == [25, 76, 127, 178]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv", "a.ts"])
def test_a_long_held_frame_is_not_treated_as_a_timestamp_jump(tmp_path, name):
    stamps = [*range(30), *range(1000, 1030)]
    media = load_media(write(tmp_path / name, count=60, stamps=stamps, encoder={"bf": "0"}))
    assert [number_of(frame) for frame in media.frames] == [29]
    assert media.duration == pytest.approx(41.2, abs=0.1)


@pytest.mark.parametrize(
    ("name", "sound", "duration"),
    [("a.ts", range(84), 84), ("a.mkv", [0, 1, 82, 83], 4)],
)
def test_the_audio_track_distinguishes_a_held_frame_from_a_timestamp_jump(
    tmp_path, name, sound, duration
):
    with av.open(tmp_path / name, "w") as output:
        video = output.add_stream("mpeg2video", rate=25, width=128, height=32)
        audio = output.add_stream("mp2", rate=16000, layout="mono")
        for second in sound:
            for stamp in range(second * 25, second * 25 + 25) if not 2 <= second < 82 else ():
                frame = av.VideoFrame.from_image(numbered(0))
                frame.pts, frame.time_base = stamp, Fraction(1, 25)
                output.mux(video.encode(frame))
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 1152), np.int16), "s16", "mono")
            silence.pts, silence.sample_rate = second * 16000, 16000
            output.mux(audio.encode(silence))
        output.mux([*video.encode(), *audio.encode()])
    assert load_media(tmp_path / name).duration == pytest.approx(duration, abs=0.1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(
    ("other", "main"),
    [
        ((1, 64, ""), (40, 64, "default")),
        ((1, 128, "default"), (40, 64, "")),
        ((40, 128, ""), (40, 64, "default")),
        ((40, 32, "default"), (40, 64, "default")),
    ],
)
def test_the_main_video_track_is_chosen_among_several(tmp_path, name, other, main):
    with av.open(tmp_path / name, "w") as output:
        tracks = []
        for colour, (count, side, mark) in (("red", other), ("blue", main)):
            stream = output.add_stream("mpeg4", rate=10, width=side, height=side)
            stream.disposition = av.stream.Disposition[mark] if mark else 0
            tracks.append((stream, count, Image.new("RGB", (side, side), colour)))
        for stream, count, image in tracks:
            for _ in range(count):
                output.mux(stream.encode(av.VideoFrame.from_image(image)))
            output.mux(stream.encode())
    colours = [frame.getpixel((9, 9)) for frame in load_media(tmp_path / name).frames]
    assert colours == [pytest.approx((0, 0, 255), abs=9)] * 4


def test_concatenated_recordings_load_when_only_a_later_one_has_audio(tmp_path):
    with av.open(tmp_path / "sound.ts", "w") as output:
        video, audio = output.add_stream("mpeg2video", rate=25), output.add_stream("mp2", 44100)
        video.width, video.height = 128, 32
        for index in range(100):
            output.mux(video.encode(av.VideoFrame.from_image(numbered(index))))
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 3528), np.int16))
            silence.sample_rate, silence.pts = 44100, index * 1764
            output.mux(audio.encode(silence))
        output.mux(video.encode())
    silent = write(tmp_path / "silent.ts", "mpeg2video").read_bytes()
    media = load_media(silent * 3 + (tmp_path / "sound.ts").read_bytes() + silent * 15)
    assert (len(media.frames), media.duration) == (4, pytest.approx(148, abs=1))
