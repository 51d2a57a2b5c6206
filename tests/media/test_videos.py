from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from decodelens import load_media
from decodelens.media.clip import spread
from decodelens.media.resizing import fit
from tests.support.clips import shade, write_clip
from tests.support.pictures import assert_upright, quadrants


def assert_frames(media, indices, count=40):
    assert media.kind == "video"
    seen = [float(np.mean(frame)) for frame in media.frames]
    assert seen == pytest.approx([shade(index, count) for index in indices], abs=3.5)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mov", "libx265", "yuv420p10le"),
        ("a.mov", "prores", "yuv422p10le"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.mkv", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "yuv444p"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.flv", "flv", "yuv420p"),
    ],
)
def test_frames_are_spread_evenly(tmp_path, name, codec, pixels):
    media = load_media(write_clip(tmp_path / name, 44, codec, pixels=pixels))
    assert_frames(media, [5, 16, 27, 38], 44)
    assert media.times == pytest.approx([0.5, 1.6, 2.7, 3.8], abs=0.01)


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_animations_are_videos_with_their_own_timing(tmp_path, suffix):
    first, *rest = (Image.new("RGB", (32, 32), (shade(i, 5),) * 3) for i in range(5))
    options = {"save_all": True, "append_images": rest, "duration": [100, 100, 500, 100, 1200]}
    first.save(tmp_path / f"a.{suffix}", **options)
    media = load_media(tmp_path / f"a.{suffix}", frames=2)
    assert_frames(media, [2, 4], 5)
    assert (media.times, media.duration) == (pytest.approx([0.2, 0.8]), pytest.approx(2))


def test_a_variable_frame_rate_is_sampled_by_time(tmp_path):
    stamps = [*range(30), *range(30, 330, 30)]
    media = load_media(write_clip(tmp_path / "a.mp4", stamps=stamps), frames=2)
    assert media.times == pytest.approx([6, 21])
    assert_frames(media, [31, 36])


def test_a_last_frame_that_is_held_counts_for_its_whole_time(tmp_path):
    short = write_clip(tmp_path / "short.mp4", 10, "mpeg4")
    with av.open(short) as source, av.open(tmp_path / "held.mp4", "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        packets[-1].duration *= 90
        for packet in packets:
            packet.stream = stream
            output.mux(packet)
    media = load_media(tmp_path / "held.mp4")
    assert media.duration == pytest.approx(9.9)
    assert_frames(media, [9], 10)


def test_a_video_with_no_duration_in_its_header_is_sampled_evenly(tmp_path):
    path = write_clip(tmp_path / "a.webm", 44, "libvpx", options={"live": "1"})
    with av.open(path) as container:
        assert container.duration is None
    assert_frames(load_media(path), [5, 16, 27, 38], 44)


@pytest.mark.parametrize("claimed", [3, 9000])
def test_a_wrong_frame_count_in_the_header_is_ignored(tmp_path, claimed):
    path = write_clip(tmp_path / "a.avi", 44, "mpeg4")
    data = bytearray(path.read_bytes())
    for offset in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        data[offset : offset + 4] = claimed.to_bytes(4, "little")
    path.write_bytes(data)
    assert_frames(load_media(path), [5, 16, 27, 38], 44)


@pytest.mark.parametrize("count", [1, 3])
def test_a_video_with_fewer_frames_than_requested_returns_them_all(tmp_path, count):
    assert_frames(load_media(write_clip(tmp_path / "a.mp4", count), frames=8), range(count), count)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_metadata_is_applied(tmp_path, degrees):
    stored = quadrants().rotate(-degrees, expand=True)
    options = {"paint": lambda _: stored, "prepare": lambda s: s.set_display_rotation(degrees)}
    assert_upright(
        load_media(write_clip(tmp_path / "a.mov", 2, size=stored.size, **options)).frames[0]
    )


def test_non_square_pixels_are_stretched_to_the_display_aspect_ratio(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_clip(tmp_path / "a.mp4", 2, paint=lambda _: quadrants(), prepare=widen)
    assert_upright(load_media(path).frames[0], (192, 64))


@given(st.lists(st.floats(0.001, 5), min_size=1, max_size=50), st.integers(1, 16))
def test_chosen_frames_are_distinct_and_in_order(gaps, count):
    times = np.cumsum([0, *gaps]).tolist()
    chosen = spread(times[:-1], times[-1], count)
    assert chosen == sorted(set(chosen))
    assert 1 <= len(chosen) <= count
    assert chosen[-1] < len(gaps)


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_fit_keeps_the_aspect_ratio_and_never_enlarges(width, height):
    w, h = fit(width, height)
    assert 1 <= w <= min(width, 2048)
    assert 1 <= h <= min(height, 2048)
    assert abs(w * height - h * width) <= max(width, height)
