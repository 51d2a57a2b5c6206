from pathlib import Path

import pytest
from PIL import Image

import decodelens
from decodelens.evaluation import answering


@pytest.fixture
def evaluate(tmp_path, monkeypatch, tiny):
    monkeypatch.chdir(tmp_path)
    for n in range(3):
        Image.new("RGB", (40, 30), (90 * n, 0, 99)).save(f"{n}.png")
    rows = "".join(f"{n}.png,What is {n}?,cat\n" for n in range(3))
    Path("set.csv").write_text(f"media,question,answers\n{rows}")

    def run(methods=None, **options):
        defaults = {"models": tiny(), "max_new_tokens": 2}
        return decodelens.evaluate("vqa", "set.csv", methods=methods, **defaults | options)

    return run


@pytest.fixture
def ran(monkeypatch):
    """Collects the method names of every run that an evaluation starts."""
    runs, original = [], answering.RunSpec

    def spy(conversation, request, decoders):
        runs.append([decoder.method.name for decoder in decoders])
        return original(conversation, request, decoders)

    monkeypatch.setattr(answering, "RunSpec", spy)
    return runs
