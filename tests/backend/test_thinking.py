"""Tests the `thinking` option on a local model."""

import shutil
from pathlib import Path


def test_thinking_is_passed_to_the_chat_template_as_enable_thinking(compare, tiny, tmp_path):
    folder = Path(shutil.copytree(tiny("qwen3_5"), tmp_path / "reasoner"))
    template = folder / "chat_template.jinja"
    switch = "{% if enable_thinking is false %} the{% else %} a{% endif %}"
    template.write_text(template.read_text() + switch)
    off, on = (compare("greedy", models=folder, thinking=thinking) for thinking in (False, True))
    assert (off.thinking, on.thinking) == (False, True)
    assert off.seen[0].prompt.endswith(" the")
    assert on.seen[0].prompt.endswith(" a")
