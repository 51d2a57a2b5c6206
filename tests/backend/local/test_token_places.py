"""Compares each image token's box with the pixels that the processor really gives that token."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from decodelens.backend.local.families.base import pixel_keys
from decodelens.backend.local.families.chat import pictures_in
from decodelens.backend.protocol import View
from tests.support.reference import reader

SIZES = [(240, 100), (90, 200)]


def coordinate_image(size, blue=0):
    """Makes an image with x in red, y in green and an id in blue, so patches show their origin."""
    x, y = np.meshgrid(*((np.arange(side) + 0.5) / side for side in size))
    return Image.fromarray(np.uint8(np.dstack([255 * x, 255 * y, np.full_like(x, blue)]).round()))


def colours_by_token(name, model, pictures, view):
    """Returns each image token's mean RGB in [0, 1], following the architecture's patch layout."""
    family = model.family
    vision = model.prompt_of(pictures, model.chat(view)).vision
    settings, pixels = family.processor.image_processor, vision[pixel_keys(vision)[0]]
    mean, std = torch.tensor(settings.image_mean), torch.tensor(settings.image_std)
    # Four consecutive patches make one token, and only the first of its two frames is used.
    if name.startswith("qwen"):
        return pixels.view(-1, 4, 3, 2, 14 * 14)[:, :, :, 0].mean((1, 3)) * std + mean
    side = {"idefics3": 64, "smolvlm": 16}.get(name, 8)
    tiles = torch.nn.functional.avg_pool2d(pixels.flatten(0, -4), side).flatten(2).mT * std + mean
    if name == "llava_next":
        packed, _ = family.model.model.pack_image_features(
            [tiles], vision["image_sizes"], "default", torch.full((3,), torch.nan)
        )
        return packed[0]
    if pictures.video and name == "video_llava":
        tiles = torch.nn.functional.pad(tiles, (0, 0, 1, 0), value=torch.nan)
    return tiles.flatten(0, 1)


def assert_boxes_match_pixels(name, model, blues, view=View()):  # noqa: B008
    places = model.token_places(view)
    colours = torch.cat(
        [colours_by_token(name, model, p, view) for p in pictures_in(model.chat(view))]
    )
    assert len(places.box) == len(colours) == model.prefill(view).image.sum()
    assert places.box[colours[:, 0].isnan()].isnan().all()
    # A token at an edge also holds padding, or the next cell of a sheet.
    window = torch.tensor(view.crop or (0, 0, 1, 1))
    inner = ((places.box - window).abs() > 0.001).all(1)
    placed = inner if inner.sum() > 3 else places.box[:, 0].isfinite()
    centres = (places.box[:, :2] + places.box[:, 2:]) / 2
    assert placed.sum() >= 4
    torch.testing.assert_close(centres[placed], colours[placed, :2], atol=0.025, rtol=0)
    expected_blues = torch.tensor(blues)[places.picture, places.frame] / 255
    torch.testing.assert_close(expected_blues[placed], colours[placed, 2], atol=0.025, rtol=0)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("crop", [None, (0.1, 0.3, 0.7, 0.9)])
@pytest.mark.parametrize("name", "idefics3 smolvlm llava llava_next video_llava qwen2_vl".split())
def test_token_boxes_match_pixels_with_tiling_padding_and_crops(name, crop, size, tiny):
    pictures = [coordinate_image(size, 50), coordinate_image(size[::-1], 200)]
    model = reader(tiny(name), pictures, "Where?", detail="high")
    assert_boxes_match_pixels(name, model, [[50], [200]], View(crop=crop))


@pytest.mark.parametrize("name", "idefics3 smolvlm llava_next video_llava qwen2_vl".split())
def test_token_boxes_match_pixels_in_video_frames_and_contact_sheets(name, tiny):
    blues = [20, 90, 160, 230]
    clip = {"type": "video", "video": [coordinate_image((112, 112), blue) for blue in blues]}
    model = reader(tiny(name), None, messages=[{"role": "user", "content": [clip]}])
    assert_boxes_match_pixels(name, model, [blues])


def test_tokens_in_the_padding_of_a_square_processor_have_no_box(tiny, monkeypatch):
    model = reader(tiny("llava"), coordinate_image((200, 90)), "Padded?")
    square = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    padding = transformers.LlavaImageProcessor(do_pad=True, **square)
    monkeypatch.setattr(model.family.processor, "image_processor", padding)
    boxes = model.token_places().box.view(4, 4, 4)
    assert boxes[[0, 3]].isnan().all()
    torch.testing.assert_close(boxes[1, 0], torch.tensor([0, 0, 0.25, 0.5]))
    colours = colours_by_token("llava", model, pictures_in(model.chat())[0], View()).view(4, 4, 3)
    assert colours[0, :, 0].std() < 0.03 < colours[1, :, 0].std()


def test_q_former_tokens_have_no_boxes(tiny, photo):
    assert reader(tiny("instructblip"), photo, "Where?").token_places() is None
