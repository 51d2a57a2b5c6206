"""Checks that unusable files are refused with one sentence, quickly and in little memory."""

import struct
import subprocess
import sys
import wave
import zlib

import pytest
from PIL import Image

from assets import EXAMPLES, ROOT
from decodelens import InputError, load_media
from tests.support.clips import write_clip


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        load_media(path, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "is empty"),
        (b"Just some notes.\n" * 50, "not an image or a video"),
        (bytes(5000), "not an image or a video"),
        (b"%PDF-1.7\n", "is a PDF"),
        (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "not an image or a video"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image or a video"),
    ],
)
def test_a_file_that_is_not_media_is_refused(tmp_path, content, expected):
    (tmp_path / "file.jpg").write_bytes(content)
    assert expected in refusal(tmp_path / "file.jpg")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert "no file at" in refusal(tmp_path / "gone.png")
    assert "is a folder" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["rocket.jpg", "coins.png", "bottle-detection.mp4"])
def test_a_truncated_file_is_refused(tmp_path, name):
    data = (EXAMPLES / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) // 2])
    assert "cut off" in refusal(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "mpeg4"), ("a.flv", "flv"), ("a.mkv", "ffv1")]
)
def test_a_truncated_video_is_refused_in_any_container_that_states_its_length(
    tmp_path, name, codec
):
    path = write_clip(tmp_path / name, 200, codec)
    assert len(load_media(path).frames) == 4
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "cut off" in refusal(path)


def test_an_audio_only_file_is_refused(tmp_path):
    with wave.open(str(tmp_path / "voice.mp4"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    assert "only sound" in refusal(tmp_path / "voice.mp4")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"),
        ("a.mp4", "ffconcat version 1.0\nfile {}\n"),
    ],
)
def test_a_playlist_does_not_open_the_file_it_names(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(text.format(write_clip(tmp_path / "other.ts").name))
    assert "not an image or a video" in refusal(tmp_path / name)


def test_each_limit_is_named_and_can_be_set(tmp_path, monkeypatch, clip):
    Image.new("RGB", (1500, 1000)).save(tmp_path / "large.bmp")
    for name, path, expected in (
        ("MEGABYTES", tmp_path / "large.bmp", "4.5 MB; the limit is 1 MB"),
        ("MEGAPIXELS", tmp_path / "large.bmp", "1500 x 1000 pixels; the limit is 1 megapixels"),
        ("SECONDS", clip, "limit of 1 seconds"),
        ("FRAMES", clip, "from 1 to 1"),
    ):
        with monkeypatch.context() as patch:
            patch.setenv(f"DECODELENS_MAX_{name}", "1")
            assert expected in refusal(path)
    monkeypatch.setenv("DECODELENS_MAX_FRAMES", "many")
    assert "DECODELENS_MAX_FRAMES must be a whole number" in refusal(clip)


MEMORY_CAPPED_SCRIPT = """
import re, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (800 * 2**20,) * 2)
from decodelens import InputError, load_media
try:
    print(len(load_media(sys.argv[1]).frames), "frames")
except InputError as error:
    print(error)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def load_with_memory_cap(path):
    command = [sys.executable, "-c", MEMORY_CAPPED_SCRIPT, str(path)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=60, cwd=ROOT.parent, check=True
    )
    output, kilobytes = done.stdout.splitlines()
    return output, int(kilobytes) / 1000


linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@linux
@pytest.mark.parametrize("side", [20_000, 100_000])
def test_a_decompression_bomb_is_refused_under_a_memory_cap(tmp_path, side):
    Image.new("RGB", (1, 1)).save(tmp_path / "bomb.png")
    data = bytearray((tmp_path / "bomb.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "bomb.png").write_bytes(data)
    assert "210 megapixels" in load_with_memory_cap(tmp_path / "bomb.png")[0]


@linux
@pytest.mark.slow
def test_peak_memory_does_not_grow_with_the_length_of_a_video(tmp_path):
    clips = (write_clip(tmp_path / f"{n}.mp4", n, "mpeg4", (640, 360), rate=2) for n in (20, 1200))
    (_, short_peak), (output, long_peak) = map(load_with_memory_cap, clips)
    assert output == "4 frames"
    assert long_peak < short_peak + 30


@linux
@pytest.mark.parametrize(
    ("mode", "size", "name", "megabytes"),
    [
        ("L", (16320, 12240), "a.jpg", 0),
        ("RGB", (9000, 7000), "a.jpg", 0),
        ("RGB", (8000, 6000), "a.jpg", 192),
        ("I;16", (9000, 7000), "a.png", 126),
        ("P", (9000, 7000), "a.png", 63),
    ],
)
@pytest.mark.slow
def test_a_large_image_is_held_in_memory_at_full_size_at_most_once(
    tmp_path, mode, size, name, megabytes
):
    Image.new(mode, size).save(tmp_path / name, compress_level=1)
    output, peak = load_with_memory_cap(tmp_path / name)
    assert output == "1 frames"
    assert peak < load_with_memory_cap(EXAMPLES / "coins.png")[1] + megabytes + 110
