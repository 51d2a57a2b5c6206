"""Tests pre-quantised checkpoints, and the checks that run before any weights are downloaded."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers
from safetensors.torch import load_file

import decodelens
from decodelens import InputError, load_media
from decodelens.backend.local.loading import hub, loader, pool, quantised, sizes
from decodelens.backend.protocol import ModelSpec
from decodelens.bench.random_models import save_smolvlm
from tests.support.families import TINY
from tests.support.reference import Reference, reader, stepped

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def nf4(tmp_path_factory):
    """Saves an NF4 checkpoint beside its unquantised source, which is in the folder `whole`."""
    root = tmp_path_factory.mktemp("quantised")
    whole = save_smolvlm(root / "whole", TINY._replace(width=64, inner=128, layers=2), 0, 0.2)
    skipped_modules = ["model.vision_model", "model.connector", "lm_head"]
    config = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", llm_int8_skip_modules=skipped_modules
    )
    transformers.AutoModelForImageTextToText.from_pretrained(
        whole, quantization_config=config, device_map="cpu", dtype=torch.float32
    ).save_pretrained(shutil.copytree(whole, root / "nf4"))
    return root / "nf4"


@pytest.fixture
def on_hub(monkeypatch, tmp_path):
    """Serves local folders under Hub ids, and records whether each download is a weights file."""
    folders, was_weights = {}, []

    def describe(repo, **_):
        files = [SimpleNamespace(rfilename=path.name) for path in Path(folders[repo]).iterdir()]
        return SimpleNamespace(sha="a" * 40, siblings=files)

    def download(repo, file, revision, **_):
        was_weights.append(file.endswith(".safetensors"))
        (snapshot := hub.snapshot_folder(repo, revision)).mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(folders[repo], file), snapshot)

    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", tmp_path / "cache")
    monkeypatch.setattr(hub, "_commits", {})
    monkeypatch.setattr(hub, "model_info", describe)
    monkeypatch.setattr(hub, "hf_hub_download", download)
    return folders, was_weights


def test_a_quantised_model_matches_transformers_and_runs_the_methods(nf4, photo, compare):
    stock, unquantised = Reference(str(nf4), device_map="cpu"), nf4.with_name("whole")
    expected = stock.logits(stock.inputs(load_media(photo), "What?"), [70, 71])
    nf4_error, unquantised_error = (
        (stepped(reader(str(folder), photo, "What?").prefill(), [70, 71])[0] - expected).abs().max()
        for folder in (nf4, unquantised)
    )
    assert nf4_error < unquantised_error / 10  # Some CPUs multiply NF4 weights in bfloat16.
    run = compare("ated", "camd", "farsight", models=[nf4, unquantised])
    assert (run.models[0].kernels, {r.error for r in run.results}) == ("bitsandbytes", {""})


def test_a_quantised_model_is_loaded_directly_onto_the_chosen_device(nf4, monkeypatch):
    def refuse(folder, device_map, **_):
        raise RuntimeError(device_map)

    monkeypatch.setattr(loader.AutoModelForImageTextToText, "from_pretrained", refuse)
    monkeypatch.setattr(loader, "pick_dtype", lambda *_: torch.bfloat16)
    with pytest.raises(InputError, match=r"'': device\(type='cuda', index=1\)"):
        loader.load_checkpoint(ModelSpec.named(str(nf4)), 0, torch.device("cuda:1"), print)


def test_a_quantised_model_is_sized_by_its_packed_bytes_even_before_download(nf4, on_hub):
    on_hub[0]["own/nf4"] = nf4
    tensors = load_file(nf4 / "model.safetensors")
    assert sizes.model_weights(str(nf4), print).on(CPU) == sum(t.nbytes for t in tensors.values())
    # Each of the two layers has q and o (64 x 64), k and v (32 x 64) and three MLP matrices (128 x
    # 64). NF4 takes 4.5 bits per weight.
    matrices = 2 * (2 * 4096 + 2 * 2048 + 3 * 8192)
    assert sizes.model_weights("own/nf4", print).packed_bytes == matrices * 4.5 / 8
    assert on_hub[1] and not any(on_hub[1])


@pytest.mark.parametrize(
    ("config", "bits"),
    [
        ({"quant_method": "awq", "bits": 4}, 4),
        ({"quant_method": "fp8"}, 8),
        ({"load_in_8bit": True}, 8),
        ({"config_groups": {"group_0": {"weights": {"num_bits": 4}}}}, 4),
    ],
)
def test_the_size_of_a_7b_model_follows_its_quantisation_bit_width(config, bits):
    with torch.device("meta"):
        model = transformers.LlavaForConditionalGeneration(transformers.LlavaConfig())
    matrices = 32 * (4 * 4096**2 + 3 * 4096 * 11008)
    assert quantised.packed_size(model, config) == (matrices, matrices * (bits + 0.5) / 8)


def quantised_with(method):
    def change(folder):
        config = json.loads((folder / "config.json").read_bytes())
        config["quantization_config"] = {"quant_method": method, "bits": 4}
        (folder / "config.json").write_text(json.dumps(config))

    return change


def another_vocabulary(folder):
    (path := folder / "tokenizer.json").write_text(path.read_text().replace("w10", "x10"))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (quantised_with("gptq"), "quantised with gptq, and cannot be loaded here"),
        (quantised_with("unheard"), "quantised with unheard, and cannot be loaded here"),
        (lambda folder: (folder / "processor_config.json").unlink(), "own/second"),
        (another_vocabulary, "different vocabularies"),
    ],
)
def test_a_faulty_ensemble_member_is_refused_before_any_weights_are_downloaded(
    change, expected, tiny, on_hub, tmp_path, compare
):
    folders, was_weights = on_hub
    folders |= {"own/first": tiny(), "own/second": shutil.copytree(tiny(), tmp_path / "second")}
    change(Path(folders["own/second"]))
    decodelens.register_method("mixes", lambda task, settings: iter(()), models="all")
    with pytest.raises(InputError, match=expected):
        compare("mixes", models=list(folders))
    assert was_weights and not any(was_weights) and not pool.is_loaded("own/first")
