"""Models and media that do not depend on transformers' initialisers or on video encoders."""

import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from decodelens.bench.random_models import save_embedder
from tests.support.families import SPREAD, save_family, save_scorer


def with_fixed_weights(folder, seed=0):
    weights = load_file(path := Path(folder, "model.safetensors"))
    for name, old in weights.items():
        noise = np.random.RandomState(zlib.crc32(f"{seed}{name}".encode())).standard_normal(
            old.shape
        )
        is_norm_scale = old.dim() == 1 and name.endswith("weight")
        weights[name] = torch.tensor(is_norm_scale + SPREAD * noise).to(old.dtype)
    save_file(weights, path, {"format": "pt"})
    return str(folder)


@pytest.fixture(scope="package")
def fixed(tmp_path_factory):
    """fixed(name, seed) returns the checkpoint folder of a family, "embedder" or "scorer"."""
    root = tmp_path_factory.mktemp("release")
    aux_models = {"embedder": lambda folder: save_embedder(folder, 32, 1), "scorer": save_scorer}

    @cache
    def make(name, seed=0):
        folder = root / f"{name}-{seed}"
        return with_fixed_weights(
            aux_models[name](folder) if name in aux_models else save_family(name, folder), seed
        )

    return make


@pytest.fixture(scope="package")
def files(tmp_path_factory):
    """Three pictures and a clip, in formats that are lossless."""
    folder = tmp_path_factory.mktemp("release-media")
    cells = np.random.RandomState(0).randint(256, size=(6, 4, 6, 3), dtype=np.uint8)
    frames = [Image.fromarray(grid.repeat(20, 0).repeat(20, 1)) for grid in cells]
    for n in range(3):
        frames[n].save(folder / f"{n}.ppm")
    frames[0].save(folder / "clip.png", save_all=True, append_images=frames[1:], duration=500)
    return folder
