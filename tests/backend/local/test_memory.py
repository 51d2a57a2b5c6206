"""Tests which models fit on a device, and how much working memory a request may use."""

import json
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

import decodelens
from assets import EXAMPLES, ROOT
from decodelens import InputError, lineups
from decodelens.backend.aux_models import EMBEDDER
from decodelens.backend.local import bound_model, kv_cache
from decodelens.backend.local.loading import loader, memory, pool, sizes
from decodelens.backend.protocol import ModelSpec, View
from decodelens.bench.random_models import Shape, save_smolvlm
from decodelens.methods.farsight import Registers
from decodelens.plugin import Answer
from models import placement
from tests.support.reference import essence, reader

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
SMALL = ["default", "three", "small"]
# The memory that torch reports for a V100 or T4, an L4, an A100, an L40S and an H100, in GiB.
CARDS = {
    16: (14.6, SMALL),
    24: (22.0, [*SMALL, "qwen", "recent"]),
    40: (39.4, [*SMALL, "ated-pair", "qwen", "recent"]),
    48: (44.4, [*SMALL, "ated-pair", "qwen", "recent"]),
    80: (79.1, list(lineups.LINEUPS)),
}


@pytest.fixture
def cards(monkeypatch):
    """Returns a function that fakes GPUs of the given sizes in GiB.

    That function returns a list, which records the source and GPU index of each model loaded.
    """
    downloads = []

    def load(spec, *args):
        (device,) = (value for value in args if isinstance(value, torch.device))
        downloads.append((spec.source, device.index))
        return SimpleNamespace()

    def fake_gpus(*gibibytes):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gibibytes))
        monkeypatch.setattr(memory, "capacity", lambda card: gibibytes[card.index] * 2**30)
        return downloads

    monkeypatch.setattr(pool, "_residents", type(pool._residents)())
    monkeypatch.setattr(pool, "free_memory", lambda: None)
    monkeypatch.setattr(pool, "load_checkpoint", load)
    monkeypatch.setattr(pool, "load_aux_model", load)
    monkeypatch.setattr(pool, "check_without_weights", lambda *_: None)
    monkeypatch.setattr(pool, "aux_weights", lambda *_: memory.Weights(23e6, torch.float32))
    monkeypatch.setattr(memory, "pick_dtype", lambda device: torch.bfloat16)
    monkeypatch.setattr(placement, "pick_device", lambda *_: CUDA)
    return fake_gpus


def can_load(name):
    with pool.Lease(CUDA) as lease:
        try:
            return bool(lease.load([*map(ModelSpec.named, lineups.LINEUPS[name]), EMBEDDER]))
        except InputError:
            return False


@pytest.mark.parametrize("card", CARDS)
def test_a_line_up_loads_if_it_fits_and_otherwise_downloads_nothing(card, cards):
    gibibytes, fitting = CARDS[card]
    downloads = cards(gibibytes)
    for name, members in lineups.LINEUPS.items():
        downloads.clear()
        assert placement.fits(members) == can_load(name) == (name in fitting), name
        assert name in fitting or not downloads
        weights = [resident.size for resident in pool._residents.values()]
        caches = sum(memory.cache_budget(size, CUDA) for size in weights)
        assert sum(weights) + caches < 0.87 * gibibytes * 2**30


def test_zero_gpu_fits_the_ated_pair_but_not_the_trio(monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.delenv("DECODELENS_DEVICE")
    assert placement.fits(lineups.LINEUPS["ated-pair"])
    with pytest.raises(InputError, match=r"need 44\.2 GB on cuda and 38\.7 GB"):
        placement.check_fits(lineups.LINEUPS["ated-trio"])


def test_models_overflow_to_the_next_gpu_and_are_never_split(cards):
    downloads = cards(22, 22)
    assert can_load("ated-pair")
    assert [index for _, index in downloads] == [0, 1, 0]
    cards(14.6, 14.6)
    with pytest.raises(InputError, match="no model is split"):
        placement.check_fits([lineups.QWEN])


def test_a_gpu_without_bfloat16_is_budgeted_for_float32_weights(cards, monkeypatch):
    downloads = cards(22, 22)
    monkeypatch.setattr(
        memory, "pick_dtype", lambda card: (torch.float32, torch.bfloat16)[card.index]
    )
    assert can_load("qwen")
    assert downloads[0] == (lineups.QWEN, 1)


def test_an_unknown_model_is_sized_from_its_config_without_downloading_weights(
    tiny, compare, monkeypatch
):
    fetched = []

    def locate(source, report, weights=True):
        fetched.append(weights)
        return Path(tiny("llava"))

    for module in (sizes, loader):
        monkeypatch.setattr(module, "locate", locate)
    assert sizes.model_weights("own/model", print) == sizes.model_weights(tiny("llava"), print)
    fetched.clear()
    monkeypatch.setenv("DECODELENS_MEMORY_GB", "0.0001")
    with pytest.raises(InputError, match="is left for models"):
        compare("greedy", models=["own/model"])
    assert fetched and not any(fetched)


def test_the_memory_budget_evicts_idle_models_and_never_one_in_use(tiny, monkeypatch):
    first, second, third = (tiny("idefics3", seed) for seed in (0, 1, 2))
    decodelens.unload()
    monkeypatch.setenv(
        "DECODELENS_MEMORY_GB", str(6 * sizes.model_weights(first, print).parameters / 1e9)
    )
    with pool.Lease(CPU) as lease:
        lease.checkpoint(first)
        with pytest.raises(InputError, match="is left for models"):
            lease.checkpoint(second)
        assert pool.is_loaded(first)
    with pool.Lease(CPU) as lease:
        lease.checkpoint(third)
    assert (pool.is_loaded(first), pool.is_loaded(third)) == (False, True)


def test_an_attention_policy_holds_one_layers_attention_matrix_at_a_time(tiny, photo):
    matrix_refs, counts, stack = [], [], torch.stack

    class Counting(Registers):
        def weigh(self, *arguments):
            counts.append(sum(matrix() is not None for matrix in matrix_refs))
            return super().weigh(*arguments)

    def tracking_stack(tensors, *args, **options):
        stacked = stack(tensors, *args, **options)
        matrix_refs.append(weakref.ref(stacked.untyped_storage()))
        return stacked

    with pytest.MonkeyPatch.context() as patch:
        model = reader(tiny(), photo, "What?")
        model.prefill()
        patch.setattr(torch, "stack", tracking_stack)
        model.prefill(View(policy=Counting(0.8), watch="all"))
    assert matrix_refs and counts == [0] * 4


@pytest.fixture
def limit_memory(monkeypatch):
    monkeypatch.setattr(bound_model, "FRAME_BYTES", 1000)
    return lambda size: monkeypatch.setattr(pool, "working_memory", lambda checkpoint: size)


@pytest.fixture
def cache_sizes(monkeypatch):
    byte_counts, hold = [], kv_cache.KVLayer.hold

    def recording_hold(self, store, rows=None):
        byte_counts.append(4 * store.nbytes)  # The tiny models have four layers.
        hold(self, store, rows)

    monkeypatch.setattr(kv_cache.KVLayer, "hold", recording_hold)
    return byte_counts


@pytest.mark.parametrize("method", ["self_consistency", "camd"])
def test_low_memory_splits_samples_into_smaller_batches_with_the_same_result(
    method, compare, limit_memory, cache_sizes
):
    settings = {"max_samples": 32} | (
        {"round_size": 16, "max_samples": 20} if method == "camd" else {}
    )
    options = {"settings": {method: settings}, "max_new_tokens": 70, "prompt": "Why? " * 50}
    (one_batch,) = compare(method, **options).results
    assert max(cache_sizes) > 3e6
    cache_sizes.clear()
    limit_memory(3e6)
    (split_batches,) = compare(method, **options).results
    assert 1e6 < max(cache_sizes) < 3e6
    assert split_batches.token_ids == one_batch.token_ids
    assert split_batches.cost.tokens == one_batch.cost.tokens
    for actual, expected in zip(split_batches.rounds, one_batch.rounds, strict=True):
        assert [c.text for c in actual.candidates] == [c.text for c in expected.candidates]


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        (
            "opera",
            {"max_new_tokens": 300},
            "lower opera.beams or opera.candidates or max_new_tokens",
        ),
        ("farsight", {"prompt": "x" * 400}, "or low detail"),
        ("greedy", {"prompt": "x" * 5000}, "or low detail"),
    ],
)
def test_an_oversized_request_that_cannot_be_split_is_refused_before_prefill(
    method, options, expected, compare, limit_memory, cache_sizes
):
    limit_memory(3e6)
    with pytest.raises(InputError, match=f"working memory.*{expected}"):
        compare(method, **options)
    assert cache_sizes == []


@pytest.mark.parametrize(
    "grow",
    [lambda rows: rows.select([0] * 10_000), lambda rows: [rows.fork([0]) for _ in range(100)]],
)
def test_a_plugin_that_forks_too_many_rows_fails_without_affecting_other_methods(
    grow, compare, limit_memory
):
    def wide(task, settings):
        grow(task.model.prefill())
        yield Answer([])

    decodelens.register_method("wide", wide, stepwise=False)
    expected = essence(compare("vcd").results[0])
    limit_memory(3e6)
    failed, unaffected = compare("wide", "vcd").results
    assert ("working memory" in failed.error, essence(unaffected)) == (True, expected)


def test_methods_that_do_not_fit_together_run_one_after_another(compare, limit_memory):
    def order():
        events = compare("sample", "beam", "vcd", "icd", call=decodelens.stream)
        return [event.index for event in events if event.type == "edit"]

    assert (together := order()) != sorted(together)
    limit_memory(1.5e6)
    assert order() == sorted(together)


def test_many_tiled_pictures_are_refused_before_they_are_processed_together(
    compare, limit_memory, photo
):
    limit_memory(3e7)
    with pytest.raises(InputError, match="use fewer pictures or low detail"):
        compare("greedy", media=[photo] * 7, detail="high")


def test_a_huge_image_is_downscaled_before_it_reaches_the_processor(tiny):
    model = reader(tiny(), Image.new("RGB", (6000, 3000)), "What?")
    assert model.chat()[0].parts[0].frames[0].size == (2048, 1024)


MEMORY_CAPPED_SCRIPT = """
import json, re, resource, sys
import decodelens
ask = dict(models=sys.argv[2], methods=["self_consistency"], detail="high", max_new_tokens=4)
decodelens.compare(None, "Hi", **ask)
def status(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (status("VmData") + 1500 * 10**6,) * 2)
ask["settings"] = {"self_consistency": {"max_samples": 64, "temperature": 3, "top_p": 1}}
(result,) = decodelens.compare(sys.argv[1], "Describe it.", **ask).results
print(json.dumps([result.error, len(result.rounds[0].candidates)]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_64_samples_at_high_detail_fit_under_a_memory_limit(tmp_path):
    # This cheap model has SmolVLM-256M's tiles and KV cache, which takes 3 GB for 64 rows.
    shape = Shape(192, 30, 3, 3, 64, vision_width=32, vision_layers=1)
    model = save_smolvlm(tmp_path / "model", shape, 0)
    command = [sys.executable, "-c", MEMORY_CAPPED_SCRIPT, EXAMPLES / "coffee.png", model]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT.parent)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["", 64]
