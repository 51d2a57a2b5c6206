"""Checks that bytes and PIL images are loaded in the same way as files."""

import hashlib
import io

import numpy as np
import pytest
from PIL import Image

from decodelens import InputError, load_media
from decodelens.media import content_hash, shrink
from tests.support.clips import write_clip
from tests.support.pictures import assert_upright, quadrants, turned


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("kind", ["image", "video"])
def test_bytes_load_the_same_as_the_file_that_they_came_from(tmp_path, wrap, kind):
    quadrants().save(tmp_path / "image", "JPEG")
    write_clip(tmp_path / "video", format="mp4")
    data = (tmp_path / kind).read_bytes()
    media = load_media(wrap(data), frames=3)
    assert media == load_media(tmp_path / kind, frames=3)
    assert (media.kind, media.name, media.requested_frames) == (kind, kind, 3)
    assert media.sha256 == hashlib.sha256(data).hexdigest()


def test_invalid_bytes_and_pil_images_are_refused_like_invalid_files(monkeypatch):
    monkeypatch.setenv("DECODELENS_MAX_MEGABYTES", "1")
    monkeypatch.setenv("DECODELENS_MAX_MEGAPIXELS", "1")
    quadrants().save(file := io.BytesIO(), "BMP")
    for source, expected in (
        (b"", "is empty"),
        (b"notes.txt", "not an image or a video"),
        (file.getvalue()[:999], "cut off"),
        (bytes(2_000_000), "the limit is 1 MB"),
        (Image.new("1", (2000, 1000)), "the limit is 1 megapixels"),
        (Image.new("RGB", (0, 5)), "is empty"),
        (Image.open(io.BytesIO(file.getvalue()[:999])), "cut off"),
    ):
        with pytest.raises(InputError, match=expected):
            load_media(source)


@pytest.mark.parametrize("source", [None, 3, np.zeros((2, 2, 3), np.uint8), ["a.png"]])
def test_an_unsupported_type_is_refused_with_the_accepted_types(source):
    with pytest.raises(TypeError, match="a path, a file's bytes or a PIL image"):
        load_media(source)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "heic"])
def test_a_pil_image_is_oriented_upright_and_the_original_is_not_modified(
    tmp_path, orientation, suffix
):
    stored, exif = turned(quadrants(), orientation)
    stored.save(path := tmp_path / f"a.{suffix}", exif=exif)
    with Image.open(path) as image, Image.open(path) as untouched:
        media = load_media(image)
        assert_upright(media.frames[0])
        assert (media.name, media.frames) == ("image", load_media(path).frames)
        media.frames[0].paste("black", (0, 0, 50, 50))
        assert (image.tobytes(), image.info) == (untouched.tobytes(), untouched.info)
        assert image.getexif() == untouched.getexif()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "P", "PA"])
def test_an_in_memory_image_of_any_mode_is_loaded_and_hashed_by_content(mode):
    image = quadrants().convert("RGBA" if mode == "RGBa" else "RGB")
    image = image.quantize() if mode.startswith("P") else image
    media = load_media(image.convert(mode))
    assert_upright(media.frames[0])
    assert (media.name, media.sha256) == ("image", content_hash(media.frames, media.times))


def test_an_opened_animation_is_loaded_as_its_current_frame():
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    red.save(file := io.BytesIO(), "GIF", save_all=True, append_images=[blue])
    with Image.open(file) as image:
        image.seek(1)
        media = load_media(image)
        assert (media.kind, media.frames, image.tell()) == ("image", [blue], 1)


def test_the_content_hash_changes_with_any_edit():
    media = load_media(Image.new("RGB", (1500, 1000)))
    frame, last_pixel = media.frames[0], media.frames[0].copy()
    last_pixel.putpixel((1499, 999), (0, 0, 1))
    edited = [last_pixel, frame.rotate(90, expand=True), frame.convert("HSV")]
    hashes = {content_hash([image], [0.0]) for image in edited} | {content_hash([frame], [1.0])}
    assert len(hashes | {media.loaded_hash}) == 5
    assert content_hash([frame.copy()], [0]) == media.loaded_hash


def test_only_very_large_images_are_shrunk():
    photo = quadrants((4096, 300))
    assert shrink(photo) is photo
    assert_upright(shrink(quadrants((300, 6144))), (100, 2048))
