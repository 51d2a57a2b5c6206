"""Tests the loading of local checkpoints, the prefill cache, and device and kernel fallbacks."""

import json
import os
import shutil

import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model
from PIL import Image

import decodelens
from decodelens import InputError, load_media
from decodelens.backend.local.families.base import Family
from decodelens.backend.local.kernels import packing
from decodelens.backend.local.loading import device, pool
from decodelens.backend.local.prefill_cache import PrefillCache
from decodelens.backend.protocol import CostMeter
from tests.support.reference import Reference, reader

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"model_type": "llava", "mm_vision_tower": "clip"}, "convert_llava_weights_to_hf.py"),
        ({"model_type": "odd", "auto_map": {"AutoConfig": "odd.Config"}}, "remote code"),
        ({"model_type": "ChatUniVi", "mm_vision_tower": "clip"}, "has no class"),
        ({"model_type": "llava", "llm_cfg": {}}, "VILA checkpoint"),
        ({"model_type": "gpt2"}, "not a vision-language model"),
        ({"model_type": "instructblip", "text_config": {"model_type": "t5"}}, "encoder-decoder"),
        ({}, "no config.json"),
    ],
)
def test_an_unsupported_checkpoint_is_refused_with_the_reason_and_runs_no_remote_code(
    tmp_path, compare, config, expected
):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "odd.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match=expected):
        compare("greedy", models=[tmp_path])
    assert not (tmp_path / "ran").exists()


def test_a_truncated_weights_file_is_refused(tmp_path, tiny, compare):
    weights = shutil.copytree(tiny(), tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:9000])
    with pytest.raises(InputError, match="damaged or cut off"):
        compare("greedy", models=[tmp_path / "cut"])


def test_a_checkpoint_with_missing_weights_is_refused(tmp_path, tiny, compare):
    config = shutil.copytree(tiny(), tmp_path / "deeper") / "config.json"
    config.write_text(
        config.read_text().replace('"num_hidden_layers": 4', '"num_hidden_layers": 5')
    )
    with pytest.raises(InputError, match="lacks 9 of its weights"):
        compare("greedy", models=[tmp_path / "deeper"])


def test_a_model_that_fails_the_generic_probe_falls_back_to_the_plain_path(
    tiny, compare, monkeypatch
):
    baseline = compare("greedy", models=[tiny("generic", 1)])
    pool.unload()
    monkeypatch.setattr(
        Family, "positions", lambda self, ids, vision: 3 * torch.arange(len(ids))[None]
    )
    run = compare("greedy", models=[tiny("generic", 1)])
    pool.unload()
    assert (baseline.models[0].family, run.models[0].family) == ("generic", "plain")
    assert run.results[0].token_ids == baseline.results[0].token_ids


def test_a_peft_adapter_is_applied_and_matches_transformers_generate(
    tmp_path, tiny, compare, photo
):
    stock = Reference(tiny())
    inputs = stock.inputs(load_media(photo), "What is this?")
    torch.manual_seed(0)
    config = LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    get_peft_model(stock.model, config).save_pretrained(tmp_path / "adapter")
    adapted, base = compare("greedy", models=[tmp_path / "adapter", tiny()]).results
    assert adapted.token_ids == stock.generate(inputs, 8) != base.token_ids


def test_the_processor_and_the_prompt_template_can_be_overridden(tmp_path, tiny, compare):
    processor = transformers.AutoProcessor.from_pretrained(tiny())
    processor.chat_template = "Own " + processor.chat_template
    processor.save_pretrained(tmp_path)
    assert compare("greedy", processor=str(tmp_path)).seen[0].prompt.startswith("Own User:")
    run = compare("greedy", template="Q: {media} {prompt} A:", prompt="{media}?")
    assert run.seen[0].prompt == "Q: <image> {media}? A:"


def test_the_prefill_cache_evicts_the_least_recently_used_entry_to_stay_within_budget():
    cache, computed_keys = PrefillCache(1000), []
    for key in "abacab":
        cache.get(key, CostMeter(), lambda key=key: computed_keys.append(key) or torch.zeros(100))
    assert (computed_keys, cache.size) == (list("abcb"), 800)


def test_a_device_that_fails_its_check_falls_back_to_the_cpu(caplog):
    device._warn_once.cache_clear()
    assert device.pick_device("cuda:63") == CPU
    assert "failed its start-up check" in caplog.text


@pytest.mark.parametrize("missing", [("fp16",), ("fp16", "onednn")])
def test_falling_back_to_another_kernel_does_not_change_the_tokens(
    tiny, compare, monkeypatch, missing
):
    expected = compare("greedy", models=[tiny()]).results[0].token_ids
    pool.unload()
    for name in missing:
        monkeypatch.setitem(packing.PACKERS, name, lambda weight, bias: lambda x: x @ weight.T)
    packing.available.cache_clear()
    try:
        run = compare("greedy", models=[tiny()])
    finally:
        packing.available.cache_clear()
        pool.unload()
    assert run.models[0].kernels not in missing
    assert run.results[0].token_ids == expected


def test_weights_that_half_precision_would_change_stay_in_float32():
    assert packing.PackedLinear(torch.nn.Linear(64, 64)).kernel != "fp16"


@pytest.mark.parametrize("how", ["in place", "with its old times"])
def test_an_overwritten_checkpoint_is_loaded_again(how, tmp_path, pair, compare):
    folder = shutil.copytree(pair[0], tmp_path / "mine")
    old_tokens, new_tokens = (result.token_ids for result in compare("greedy").results)
    unfinished = compare("greedy", models=[folder], call=decodelens.stream)
    assert next(event for event in unfinished if event.type == "edit").token_ids == old_tokens[:1]
    old_stat = (weights := folder / "model.safetensors").stat()
    shutil.copyfile(f"{pair[1]}/model.safetensors", weights)
    if how == "with its old times":
        os.utime(weights, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    assert compare("greedy", models=[folder]).results[0].token_ids == new_tokens != old_tokens
    assert list(unfinished)[-1].run.results[0].token_ids == old_tokens


def test_a_pinned_lease_keeps_its_weights_when_the_checkpoint_is_overwritten(
    tmp_path, pair, compare
):
    folder = shutil.copytree(pair[0], tmp_path / "mine")
    with pool.Lease(CPU, pin=True) as lease:
        lease.checkpoint(str(folder))
        shutil.copyfile(f"{pair[1]}/model.safetensors", folder / "model.safetensors")
        pinned, original = compare("greedy", models=[folder, pair[0]]).results
    assert pinned.token_ids == original.token_ids


def test_the_probe_of_a_generic_model_can_be_deferred_until_first_use(tiny):
    with pool.Lease(CPU, probe=False) as early, pool.Lease(CPU) as later:
        assert not early.checkpoint(tiny("generic", 2)).verified
        assert later.checkpoint(tiny("generic", 2)).verified


def test_qwen_has_separate_token_limits_for_images_and_video_frames(tiny):
    large = Image.new("RGB", (1400, 1400))
    parts = [{"type": "image", "image": large}, {"type": "video", "video": [large] * 2}]
    model = reader(tiny("qwen2_vl"), None, messages=[{"role": "user", "content": parts}])
    assert model.token_places().picture.bincount().tolist() == [16 * 16, 11 * 11]
