"""A plug-in that puts ZeroGPU's worker on the CPU, and sets up what a fork could inherit.

Settings are validated in the parent, on the thread that then forks. Methods run in the worker.
"""

import gc
import importlib
import os
import sys
import threading
import time
from pathlib import Path

import spaces.zero.torch
import torch
from pydantic import field_validator
from tokenizers import Tokenizer, models

import decodelens
from decodelens.methods.common.registry import METHODS
from decodelens.plugin import Settings

PARENT = os.getpid()
spaces.zero.torch.init = spaces.zero.torch.move = lambda *_, **__: None
torch.cuda.synchronize = spaces.zero.torch.patching._cuda_synchronize = lambda *_: None
del METHODS["cgd"]  # Its helper model is slow to load.


def _note_cuda_start(start=torch._C._cuda_init):
    """Records the start in a file, since the product may catch the error that `spaces` raises."""
    Path("cuda-started").touch()
    start()


torch._C._cuda_init = _note_cuda_start


def use_openmp():
    torch.set_num_threads(2)
    (torch.ones(400, 400) @ torch.ones(400, 400)).exp().sum()


def use_rayon():
    Tokenizer(models.WordLevel({"a": 0}, "a")).encode_batch(["a"] * 64)


class HoldsThreads:
    def __del__(self):
        if os.getpid() != PARENT:
            time.sleep(600)


def leave_garbage():
    gc.disable()  # As if the next collection were not yet due.
    cycle = HoldsThreads()
    cycle.itself = cycle


SLOW_MODULE = f"import os, time\ntime.sleep(600 if os.getpid() == {PARENT} else 0)\nDONE = True"


def begin_import():
    if "slow_module" not in sys.modules:
        Path("slow_module.py").write_text(SLOW_MODULE)
        sys.path.append(str(Path.cwd()))
        importlib.invalidate_caches()
        threading.Thread(target=importlib.import_module, args=["slow_module"], daemon=True).start()
    while "slow_module" not in sys.modules:
        time.sleep(0.01)


# Each hazard has what the parent does before the fork, and what the worker does after it.
HAZARDS = {
    "openmp": (use_openmp, use_openmp),
    "rayon": (use_rayon, use_rayon),
    "garbage": (leave_garbage, gc.collect),
    "import": (begin_import, lambda: importlib.import_module("slow_module").DONE),
}


class Inherit(Settings):
    hazard: str = ""

    @field_validator("hazard")
    @classmethod
    def _set_up(cls, hazard):
        if hazard and os.getpid() == PARENT:
            HAZARDS[hazard][0]()
        return hazard


def inherits(task, settings):
    HAZARDS[settings.hazard][1]()
    return METHODS["greedy"].decode(task, METHODS["greedy"].settings())


use_openmp()  # Loading a real model also uses OpenMP on the main thread.
decodelens.register_method("inherits", inherits, settings=Inherit)
decodelens.register_method("crashes", lambda task, settings: os._exit(1))
