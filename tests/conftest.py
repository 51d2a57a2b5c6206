import gc
import os
from dataclasses import replace
from functools import cache

import pytest
import torch
from hypothesis import settings
from PIL import Image

import decodelens
from assets import EXAMPLES
from decodelens.backend.aux_models import EMBEDDER, NLI
from decodelens.bench.random_models import save_embedder, save_nli
from decodelens.evidence import text_models
from decodelens.methods.common.registry import METHODS
from decodelens.methods.common.voting import VotingSettings
from tests.support.clips import write_clip
from tests.support.families import save_family

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Results are compared with float32 on the CPU. The CUDA tests ask for their device by name.
os.environ["DECODELENS_DEVICE"] = "cpu"


def pytest_collection_modifyitems(items):
    for item in items:
        if "address" in item.fixturenames:  # That fixture starts a server in another process.
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="there is no NVIDIA GPU"))
    # Long files run first, so that the workers finish together. The page's files stay adjacent,
    # because they share a browser and a server.
    long_files = {
        item.path for item in items if {"real", "slow"} & {m.name for m in item.iter_markers()}
    }
    items.sort(key=lambda item: (item.path.parent.name != "page", item.path not in long_files))


def pytest_collection_finish():
    # Unloading a model runs the garbage collector, which need not scan the imported libraries.
    gc.freeze()


@pytest.fixture(autouse=True)
def _restore_registry():
    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny(family, seed) returns the folder of a tiny random checkpoint."""
    root = tmp_path_factory.mktemp("checkpoints")
    return cache(lambda name="idefics3", seed=0: save_family(name, root / f"{name}-{seed}", seed))


@pytest.fixture(scope="session")
def pair(tiny):
    return [tiny(), tiny("idefics3", 1)]


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    return save_embedder(tmp_path_factory.mktemp("helpers") / "embedder", 32, 1)


@pytest.fixture(scope="session")
def nli(tmp_path_factory):
    return save_nli(tmp_path_factory.mktemp("helpers") / "nli", 32, 1)


@pytest.fixture(scope="session", autouse=True)
def _use_tiny_nli_with_tiny_embedder(nli):
    """Pairs a tiny embedder with the tiny NLI model, so that the test downloads nothing."""
    original = VotingSettings.aux_models

    def aux_models(self):
        is_tiny = self.embedder != EMBEDDER.source
        return [replace(s, source=nli) if is_tiny and s == NLI else s for s in original(self)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(VotingSettings, "aux_models", aux_models)
        yield


@pytest.fixture(autouse=True)
def _tiny_text_models(request, monkeypatch, embedder, nli):
    """Only a test that is marked `real` compares answers with the real text models."""
    if not request.node.get_closest_marker("real"):
        monkeypatch.setattr(text_models, "EMBEDDER", replace(EMBEDDER, source=embedder))
        monkeypatch.setattr(text_models, "NLI", replace(NLI, source=nli))


@pytest.fixture(scope="session")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("media") / "photo.png"
    Image.open(EXAMPLES / "coffee.png").resize((120, 80)).save(path)
    return path


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("media") / "clip.mp4")


@pytest.fixture(scope="session")
def compare(photo, pair, embedder):
    """Calls decodelens.compare on tiny models, so that nothing is downloaded."""

    def run(*methods, media=photo, prompt="What is this?", call=decodelens.compare, **options):
        method_settings = options.pop("settings", {})
        for name in methods:
            if "embedder" in METHODS[name].settings.model_fields:
                with_embedder = {"embedder": embedder} | method_settings.get(name, {})
                method_settings = method_settings | {name: with_embedder}
        options = {"models": pair, "max_new_tokens": 8} | options
        return call(media, prompt, methods=methods, settings=method_settings, **options)

    return run
