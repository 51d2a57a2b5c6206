"""Checks that the library restores the process-wide settings that it changes."""

import io

import torch
from PIL import Image
from transformers.utils import logging

import decodelens
from decodelens.overrides import Override
from decodelens.plugin import Answer


def test_an_override_lasts_until_the_last_overlapping_use_ends():
    values = [1]
    override = Override(lambda: values[-1], values.append, lambda value: value + 1)
    with override:
        with override:
            pass
        assert values == [1, 2]
    assert values == [1, 2, 1]


def test_pillows_pixel_limit_is_raised_only_while_a_picture_is_read(monkeypatch):
    Image.new("RGB", (300, 300)).save(file := io.BytesIO(), "TIFF")
    # Pillow refuses images above twice this limit.
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 44_000)
    monkeypatch.setattr("decodelens.media.resizing.STRIP_PIXELS", 3000)
    assert decodelens.load_media(file.getvalue()).frames[0].size == (300, 300)
    assert Image.MAX_IMAGE_PIXELS == 44_000


def test_cudnn_attention_is_off_inside_a_method_and_on_between_events(compare):
    inside = []

    def decode(task, settings):
        inside.append(torch.backends.cuda.cudnn_sdp_enabled())
        yield Answer([70])

    decodelens.register_method("watcher", decode, stepwise=False)
    events = compare("watcher", call=decodelens.stream)
    assert {torch.backends.cuda.cudnn_sdp_enabled() for _ in events} == {True}
    assert inside == [False]


def test_loading_draws_no_progress_bar_and_leaves_the_callers_bars_on(compare, pair, capfd):
    logging.enable_progress_bar()
    decodelens.unload()
    capfd.readouterr()
    compare("greedy")
    assert "Loading weights" not in capfd.readouterr().err
    assert logging.is_progress_bar_enabled() and logging.set_tqdm_hook(None) is None
