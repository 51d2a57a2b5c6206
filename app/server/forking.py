"""Keeps a forked ZeroGPU worker from waiting for threads that only its parent has."""

import gc
import importlib
import os
import sys


def make_forks_safe() -> None:
    # Once the parent has used the tokenizers' thread pool, a worker that may use it hangs.
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    # Inherited garbage may hold a video decoder, which joins its threads when it is freed.
    os.register_at_fork(after_in_child=gc.freeze)
    os.register_at_fork(after_in_child=_forget_unfinished_imports)


def _forget_unfinished_imports() -> None:
    """Another request may be importing, say, a Pillow plug-in, and holds that module's lock."""
    locks = getattr(importlib.import_module("importlib._bootstrap"), "_module_locks", {})
    for name in list(locks):
        if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
            del sys.modules[name]
    locks.clear()
