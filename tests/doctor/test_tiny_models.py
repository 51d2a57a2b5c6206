"""Tests the chat templates of the tiny random models."""

import pytest

from decodelens.doctor import tiny_models

END = "<end_of_utterance>"


def message(role, text, *pictures):
    return {"role": role, "content": [*pictures, {"type": "text", "text": text}]}


@pytest.mark.parametrize(
    ("maker", "picture"),
    [
        (tiny_models.generic, "<image>"),
        (tiny_models.smolvlm, "<image>"),
        (tiny_models.qwen2_vl, "<|vision_start|><|image_pad|><|vision_end|>"),
    ],
)
def test_the_template_renders_every_turn(maker, picture):
    render = maker()[1].apply_chat_template
    first = [message("system", "Be brief."), message("user", "What?", {"type": "image"})]
    first_rendered = f"System:Be brief.{END}\nUser:{picture}What?{END}\n"
    assert render(first) == first_rendered
    assert render(first, add_generation_prompt=True) == f"{first_rendered}Assistant:"
    later = [*first, message("assistant", "A cat."), message("user", "Sure?")]
    expected = f"{first_rendered}Assistant:A cat.{END}\nUser:Sure?{END}\nAssistant:"
    assert render(later, add_generation_prompt=True) == expected
