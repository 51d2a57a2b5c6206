import base64
import io

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from decodelens import load_media
from decodelens.media import still
from decodelens.media.pictures import contact_sheet, describe
from tests.support.pictures import COLOURS, assert_upright, quadrants, turned


def load(tmp_path, image, name="picture.png", **options):
    image.save(tmp_path / name, **options)
    media = load_media(tmp_path / name)
    assert (media.kind, len(media.frames)) == ("image", 1)
    return media.frames[0]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
def test_every_exif_orientation_is_applied_in_every_format(tmp_path, orientation, suffix):
    image, exif = turned(quadrants(), orientation)
    assert_upright(load(tmp_path, image, f"picture.{suffix}", exif=exif))


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 8))
def test_any_size_and_orientation_round_trips_pixel_for_pixel(
    tmp_path_factory, width, height, orientation
):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    image, exif = turned(Image.fromarray(pixels), orientation)
    assert np.array_equal(load(tmp_path_factory.getbasetemp(), image, exif=exif), pixels)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("RGB", "a.bmp"), ("CMYK", "a.jpg"), ("CMYK", "a.tiff"), ("P", "a.gif"), ("P", "a.png")],
)
def test_rgb_cmyk_and_palette_images_keep_their_colours(tmp_path, mode, name):
    assert_upright(load(tmp_path, quadrants().convert(mode, palette=Image.Palette.ADAPTIVE), name))


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (np.uint16([[0, 32896, 65535]]), "a.png"),
        (np.uint16([[0, 32896, 65535]]), "a.tiff"),
        (np.float32([[0, 128 / 255, 1]]), "a.tiff"),
        (np.uint8([[0, 128, 255]]), "a.png"),
    ],
)
def test_greyscale_of_any_bit_depth_is_mapped_to_8_bits(tmp_path, values, name):
    assert np.array(load(tmp_path, Image.fromarray(values), name))[0, :, 0].tolist() == [
        0,
        128,
        255,
    ]


RAMP = np.linspace(0, 1, 6)[None]


@pytest.mark.parametrize(
    ("values", "name"),
    [
        *((np.uint16(RAMP * (2**bits - 1)), "a.png") for bits in (8, 10, 12, 14)),
        ((RAMP * 4095).astype(">u2"), "a.tiff"),
        (np.uint16(30000 + RAMP * 500), "a.png"),
        (np.int32(RAMP * 4095), "a.tiff"),
        (np.int32(RAMP * 2**30), "a.tiff"),
        (np.int32(RAMP * 4000 - 1000), "a.tiff"),
        *((np.float32(RAMP * peak), "a.tiff") for peak in (1e-9, 1.3, 255, 1e9)),
        (np.float32(RAMP * 2 - 1), "a.tiff"),
        (np.float32(RAMP - 5), "a.tiff"),
    ],
)
def test_high_bit_depth_greyscale_is_scaled_by_the_range_it_uses(tmp_path, values, name):
    frame = load(tmp_path, Image.fromarray(values), name)
    assert np.array(frame)[..., 0] == pytest.approx(RAMP * 255, abs=1)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.float32([0.2, 0.4, np.nan, np.inf, -np.inf, -3.4e38]), [51, 102, 0, 255, 0, 0]),
        (np.float32([np.nan, np.nan]), [0, 0]),
        (np.float32([-0.01, 0.4]), [0, 102]),
        (np.uint16([0, 0]), [0, 0]),
        (np.uint16([25700, 25700]), [100, 100]),
        (np.uint16([2570, 25700]), [10, 100]),
    ],
)
def test_missing_values_and_dim_or_flat_images_are_not_stretched(values, expected):
    frame = load_media(Image.fromarray(values[None])).frames[0]
    assert np.array(frame)[0, :, 0].tolist() == expected


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(
    ("codec", "pixels", "options"),
    [
        ("png", "rgb48be", {"pred": "paeth"}),
        ("png", "rgba64be", {}),
        ("tiff", "rgb48le", {"compression_algo": "raw"}),
        ("tiff", "rgb48le", {"compression_algo": "deflate"}),
    ],
)
def test_high_bit_depth_colour_is_scaled_by_the_range_it_uses(bits, codec, pixels, options):
    expected = np.random.default_rng(0).integers(256, size=(8, 16, 3))
    values = np.uint16(expected / 255 * (2**bits - 1) + 0.5)
    if "rgba" in pixels:
        values = np.dstack([values, np.full((8, 16), 65535, np.uint16)])
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.options = 16, 8, pixels, dict(options)
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(values, pixels)) + encoder.encode()
    assert np.array_equal(load_media(bytes(packet)).frames[0], expected)


@pytest.mark.parametrize(
    ("mode", "colour", "options", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), {}, (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), {}, (255, 127, 127)),
        ("LA", (0, 0), {}, (255, 255, 255)),
        ("P", 0, {"transparency": 0}, (255, 255, 255)),
        ("RGB", (1, 2, 3), {"transparency": (1, 2, 3)}, (255, 255, 255)),
    ],
)
def test_transparency_is_composited_onto_white(tmp_path, mode, colour, options, expected):
    assert load(tmp_path, Image.new(mode, (2, 2), colour), **options).getpixel((0, 0)) == expected


def test_an_embedded_icc_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    red = Image.new("RGB", (2, 2), (255, 0, 0))
    assert load(tmp_path, red, icc_profile=swapped).getpixel((0, 0)) == pytest.approx(
        (0, 0, 255), abs=2
    )
    assert load(tmp_path, red, icc_profile=b"nonsense").getpixel((0, 0)) == (255, 0, 0)


def test_a_two_frame_mpo_jpeg_is_loaded_as_a_still_image(tmp_path):
    options = {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (96, 64))]}
    assert_upright(load(tmp_path, quadrants(), "camera.jpg", **options))


@pytest.mark.parametrize("name", ["wrong.mp4", "none", "LOUD.PNG", "mit Ümlaut 猫.png", "%d.png"])
def test_an_image_loads_whatever_its_file_name_or_extension(tmp_path, name):
    assert_upright(load(tmp_path, quadrants(), name, format="PNG"))


def test_a_48_megapixel_photo_is_loaded_at_full_size(tmp_path):
    assert_upright(load(tmp_path, quadrants((8000, 6000)), "large.jpg"), (8000, 6000))


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize(
    ("mode", "name"), [("RGB", "a.jpg"), ("RGB", "a.tiff"), ("RGBA", "a.png"), ("P", "a.png")]
)
def test_an_oversized_image_is_downscaled_and_its_original_size_is_recorded(
    tmp_path, monkeypatch, orientation, mode, name
):
    monkeypatch.setattr(still, "FULL_SIZE_PIXELS", 10**6)
    upright = quadrants((6144, 300)).convert(mode, dither=Image.Dither.NONE)
    image, exif = turned(upright, orientation)
    image.save(tmp_path / name, exif=exif)
    media = load_media(tmp_path / name)
    assert_upright(media.frames[0], (2048, 100), tolerance=30)
    assert (describe(media).width, describe(media).height) == (6144, 300)


def test_a_saved_run_holds_no_metadata_and_no_paths(tmp_path, compare, tiny):
    exif = Image.Exif()
    exif[0x010F] = "SecretCamera"
    quadrants().save(tmp_path / "holiday.jpg", exif=exif, comment="SecretNote")
    run = compare(
        "greedy", "camd", media=tmp_path / "holiday.jpg", processor=tiny(), max_new_tokens=1
    )
    assert run.media.name == "holiday.jpg"
    assert str(tmp_path.parent) not in run.model_dump_json()
    for picture in (run.media.frames[0].thumbnail, run.seen[0].thumbnail):
        data = base64.b64decode(picture.split(",")[1])
        assert b"Secret" not in data
        assert not Image.open(io.BytesIO(data)).getexif()


def test_a_contact_sheet_is_in_reading_order():
    assert_upright(contact_sheet([Image.new("RGB", (48, 32), colour) for colour in COLOURS]))
