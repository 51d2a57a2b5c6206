"""Checks that `precision` selects the dtype, and that runs and results files record it."""

import pytest
from transformers import AutoModelForImageTextToText, AutoProcessor

import decodelens
from app.commands.cli import main
from decodelens import InputError
from decodelens.evaluation.results import read_results
from tests.support.reference import essence


@pytest.mark.parametrize(("family", "fast_path"), [("idefics3", True), ("gemma3", False)])
def test_bfloat16_is_close_to_float32_and_does_not_affect_a_later_float32_run(
    family, fast_path, compare, tiny
):
    default, rounded, exact = (
        compare("greedy", models=[tiny(family)], precision=precision)
        for precision in ("auto", "bfloat16", "float32")
    )
    assert [run.precision for run in (default, rounded, exact)] == [
        "float32",
        "bfloat16",
        "float32",
    ]
    assert essence(default.results[0]) == essence(exact.results[0])
    (model,) = rounded.models
    assert (model.dtype, "float32 decoder" in model.kernels) == ("bfloat16", fast_path)
    entropies = [run.results[0].steps[0].entropy for run in (rounded, exact)]
    assert 0 < abs(entropies[0] - entropies[1]) < 0.2


def test_an_unknown_precision_is_refused(compare):
    with pytest.raises(InputError, match="precision"):
        compare("greedy", precision="float16")


def test_a_preloaded_model_cannot_be_given_another_precision(tiny, photo):
    model = AutoModelForImageTextToText.from_pretrained(tiny(), dtype="float32")
    pair = model, AutoProcessor.from_pretrained(tiny())
    with pytest.raises(InputError, match="leave out the precision"):
        decodelens.compare(photo, "What?", models=[pair], precision="bfloat16")


def test_an_evaluation_resumes_only_in_the_precision_that_it_began_in(tiny, photo, tmp_path):
    (tmp_path / "set.csv").write_text(f"image,question\n{photo.name},A?\n{photo.name},B?")
    command = ["eval", "vqa", tmp_path / "set.csv", "--media", photo.parent, "--models", tiny()]
    command += [
        "--methods",
        "greedy",
        "--max-new-tokens",
        1,
        "--out",
        out := tmp_path / "out.jsonl",
    ]
    attempts = ["--limit 1 --precision bfloat16", "--precision float32", "--batch-size 0", ""]
    assert [main([*map(str, command), *words.split()]) for words in attempts] == [0, 2, 2, 0]
    results = read_results(out)
    assert (results.header.settings["precision"], len(results.scored)) == ("bfloat16", 2)
