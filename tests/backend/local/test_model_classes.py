"""Checks that every image-text class in transformers behaves as docs/models.md states."""

import json

import pytest
import transformers as hf
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

import decodelens
from decodelens import InputError
from decodelens.backend.local.loading import sizes
from tests.support.model_classes import checks
from tests.support.model_classes.checks import check_class
from tests.support.model_classes.maker import has_maker, save_class
from tests.support.model_classes.table import PATHS, read_table

VERSION, LISTED = read_table()
INSTALLED = {k: v for k, v in LISTED if k in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES}
QUICK = {"internvl", "llava_onevision", "mistral3", "paligemma", "glm4v", "lfm2_vl"}
QUICK |= {"gemma3n", "gemma4"}
RUNNING = [
    pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow])
    for name, outcome in INSTALLED.items()
    if outcome in PATHS
]


@pytest.fixture(scope="module", autouse=True)
def _unload():
    yield
    decodelens.unload()


def test_the_docs_table_lists_each_class_once_with_a_path_for_each_buildable_class():
    names = [name for name, _ in LISTED]
    assert len(set(names)) == len(names)
    assert all((outcome in PATHS) == has_maker(name) for name, outcome in LISTED)
    if hf.__version__ == VERSION:
        assert set(names) == set(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES)


@pytest.mark.parametrize("model_type", RUNNING)
@pytest.mark.slow
def test_a_class_takes_its_documented_path_and_matches_transformers(model_type, tmp_path, embedder):
    assert check_class(model_type, tmp_path, embedder) == INSTALLED[model_type].lower()


@pytest.mark.parametrize("model_type", [k for k, v in INSTALLED.items() if v.startswith("Refused")])
def test_an_unsupported_class_is_refused_from_its_config(model_type, tmp_path):
    config = {"model_type": model_type}
    if model_type == "vision-encoder-decoder":
        config |= {"encoder": {"model_type": "vit"}, "decoder": {"model_type": "gpt2"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=INSTALLED[model_type].removeprefix("Refused: it ")):
        decodelens.generate(None, "Hello", "greedy", models=[tmp_path])


@pytest.mark.parametrize(
    ("error", "library"),
    [
        (ImportError("\nTimmWrapperModel requires the timm library but it was not found"), "timm"),
        (ModuleNotFoundError("No module named 'scipy.optimize'", name="scipy.optimize"), "scipy"),
    ],
)
def test_a_missing_library_is_named_when_the_model_is_sized(error, library, tmp_path, monkeypatch):
    def build(*_, **__):
        raise error

    hf.Gemma3Config().save_pretrained(tmp_path)
    monkeypatch.setattr(sizes, "local_folder", lambda source: None)  # A Hub id has no local folder.
    monkeypatch.setattr(hf.AutoModelForImageTextToText, "from_config", build)
    with pytest.raises(InputError, match=f"needs the {library} library"):
        sizes.model_weights(str(tmp_path), lambda *_: None)


def test_a_preloaded_model_runs_on_the_plain_path_and_is_not_modified(tmp_path, compare):
    folder = save_class("glm4v", tmp_path / "glm4v")
    model = hf.AutoModelForImageTextToText.from_pretrained(folder)
    preloaded = compare("greedy", "vcd", models=[(model, hf.AutoProcessor.from_pretrained(folder))])
    from_folder = compare("greedy", models=[folder])
    assert (preloaded.models[0].family, preloaded.results[1].error) == ("plain", "")
    assert preloaded.results[0].token_ids == from_folder.results[0].token_ids
    assert model.model.rope_deltas is None


@pytest.mark.parametrize("model_type", ["unlimited_ocr", "step3p7"])
@pytest.mark.slow
def test_an_answer_longer_than_the_sliding_window_matches_transformers(
    model_type, tmp_path, embedder, monkeypatch
):
    monkeypatch.setattr(checks, "TOKENS", 40)
    monkeypatch.setattr(checks, "METHODS", ["greedy"])
    assert check_class(model_type, tmp_path, embedder) == "generic"


def test_a_method_that_drops_the_picture_reports_an_error_if_the_model_needs_one(tmp_path, compare):
    run = compare("vcd", "m3id", models=[save_class("blip-2", tmp_path / "blip-2")])
    assert not run.results[0].error and "with no picture" in run.results[1].error
