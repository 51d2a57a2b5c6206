"""Runs CUDA code on the CPU, to find mixed devices and host synchronisations without a GPU.

A tensor is "on cuda:0" when its storage carries a tag. The arithmetic is the CPU's.
"""

import traceback
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda", 0)
# These functions force a host synchronisation, since they return values or a data-dependent shape.
READS = "item tolist numpy __bool__ __int__ __float__ __index__ equal allclose".split()
READS += "nonzero masked_select unique unique_consecutive".split()


def on_gpu(value):
    return (
        isinstance(value, torch.Tensor)
        and not value.is_meta
        and _storage(value).__dict__.get("gpu", False)
    )


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def _tagged(value):
    if isinstance(value, torch.Tensor) and not value.is_meta:
        _storage(value).gpu = True
    return value


def _is_cuda(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


class SimulatedCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.synchronisations = []  # The source location of each synchronisation.

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name == "__get__":
            attribute = getattr(function.__self__, "__name__", "")
            if attribute in ("device", "is_cuda", "is_cpu") and on_gpu(args[0]):
                return {"device": CUDA, "is_cuda": True, "is_cpu": False}[attribute]
        if name in (
            "__get__",
            "__set__",
            "_parse_to",
            "_has_compatible_shallow_copy_type",
            "device",
        ):
            return function(*args, **kwargs)
        if name in ("to", "cpu"):
            return self._move(function, name, args, kwargs)
        if "device" in kwargs and kwargs["device"] is not None:
            wants_gpu = _is_cuda(kwargs["device"])
            generator = kwargs.get("generator")
            if wants_gpu and generator is not None:
                raise RuntimeError("A CPU generator cannot fill a CUDA tensor.")
            if wants_gpu and name in ("tensor", "as_tensor") and not on_gpu(args[0]):
                self._synchronise()
            result = function(*args, **kwargs | ({"device": "cpu"} if wants_gpu else {}))
            return _tagged(result) if wants_gpu else result
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if not any(map(on_gpu, tensors)):
            return function(*args, **kwargs)
        if name in ("__getitem__", "__setitem__"):
            self._check_index(*args)
        elif name != "copy_" and any(x.dim() and not on_gpu(x) for x in tensors):
            raise RuntimeError(f"{name} was given tensors on both cuda:0 and the CPU.")
        if name in READS:
            self._synchronise()
        result = function(*args, **kwargs)
        if name != "copy_":
            tree_map(_tagged, tuple(result) if isinstance(result, tuple) else result)
        return result

    def _move(self, function, name, args, kwargs):
        source, named = args[0], [*args[1:], *kwargs.values()]
        places = [x for x in named if isinstance(x, torch.device | str | torch.Tensor)]
        to_gpu = (
            any(_is_cuda(x) or on_gpu(x) for x in places)
            if places or name == "cpu"
            else on_gpu(source)
        )
        args, kwargs = tree_map(lambda x: "cpu" if _is_cuda(x) else x, (args, kwargs))
        result = function(*args, **kwargs)
        if to_gpu != on_gpu(source) and not result.is_meta:
            result = result.clone()
            if not (to_gpu and kwargs.get("non_blocking")):
                self._synchronise()
        return _tagged(result) if to_gpu else result

    def _check_index(self, tensor, index, *value):
        parts = index if isinstance(index, tuple) else (index,)
        if not on_gpu(tensor) or any(
            isinstance(x, torch.Tensor) and x.dim() and not on_gpu(x) for x in value
        ):
            raise RuntimeError("An index or a value is on another device than its tensor.")
        for part in parts:
            is_tensor = isinstance(part, torch.Tensor)
            # A host index is copied, and a mask or a single number is read back.
            if isinstance(part, list | range) or (
                is_tensor and (not on_gpu(part) or part.dtype == torch.bool or not part.dim())
            ):
                return self._synchronise()

    def _synchronise(self):
        frames = [f for f in traceback.extract_stack() if "/decodelens/" in f.filename]
        self.synchronisations.append(" < ".join(f"{f.name}:{f.lineno}" for f in frames[:-4:-1]))


def pretend_to_have_a_gpu(monkeypatch):
    """Patches the CUDA queries that loading makes, to report a GPU without bfloat16."""
    answers = {
        "is_available": True,
        "device_count": 1,
        "get_device_capability": (7, 5),
        "get_device_properties": SimpleNamespace(total_memory=16 * 2**30),
        "memory_allocated": 0,
        "synchronize": None,
        "is_current_stream_capturing": False,
        "_lazy_init": None,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
