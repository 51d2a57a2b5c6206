"""Keeps models loaded between runs, within a memory budget. One in use is never evicted."""

import gc
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import torch

from decodelens.backend.kernels.fastpath import weight_bytes
from decodelens.backend.kernels.heap import return_freed_memory
from decodelens.backend.loading.aux_models import AuxModel, AuxModelSpec
from decodelens.backend.loading.device import pick_dtype
from decodelens.backend.loading.hub import Report, display_name, locate
from decodelens.backend.loading.loader import count_parameters, find_weights, load_checkpoint
from decodelens.backend.loading.memory import budget, devices_like, place
from decodelens.backend.runtime.checkpoint import Checkpoint
from decodelens.errors import InputError, first_line


@dataclass
class _Resident:
    value: Any
    device: torch.device
    size: int
    users: int = 0


_residents: OrderedDict[Hashable, _Resident] = OrderedDict()
_lock = threading.RLock()


def is_loaded(source: str) -> bool:
    return any(key[0] == source for key in list(_residents) if isinstance(key, tuple))


def unload_idle() -> None:
    with _lock:
        for key in [key for key, resident in _residents.items() if not resident.users]:
            del _residents[key]
    free_memory()


def forget_inputs() -> None:
    """Drop every cached image and prompt, and keep the models."""
    for resident in list(_residents.values()):
        if isinstance(resident.value, Checkpoint):
            resident.value.prefill_cache.clear()


def free_memory() -> None:
    gc.collect()
    return_freed_memory()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


class Lease:
    """The models that one run holds."""

    def __init__(self, device: torch.device, report: Report = lambda *_: None) -> None:
        self.device, self.report = device, report
        self._held: list[_Resident] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._held:
            self._held.pop().users -= 1

    def checkpoint(self, source: str, processor: str | None = None) -> Checkpoint:
        name = display_name(source)

        def load() -> _Resident:
            folder, adapter = find_weights(source, self.report)
            reader = locate(processor, self.report, weights=False) if processor else None
            size = count_parameters(folder) * pick_dtype(self.device).itemsize
            device = self._make_room(name, size)
            self.report(f"Loading {name}", None)
            checkpoint = load_checkpoint(name, folder, adapter, reader, device)
            return _Resident(
                checkpoint, device, checkpoint.nbytes + checkpoint.prefill_cache.budget
            )

        checkpoint: Checkpoint = self._hold((source, processor, self.device), load)
        return checkpoint

    def aux_model(self, spec: AuxModelSpec) -> AuxModel:
        def load() -> _Resident:
            folder = locate(spec.source, self.report)
            name = display_name(spec.source)
            device = self._make_room(name, count_parameters(folder) * 4)
            self.report(f"Loading {name}", None)
            try:
                aux_model = spec.kind(folder, device)
            except Exception as error:  # The user may name any model as a judge or scorer.
                raise InputError(f"{name} could not be loaded ({first_line(error)}).") from error
            return _Resident(aux_model, device, weight_bytes(aux_model.model))

        aux_model: AuxModel = self._hold((spec.source, spec, self.device), load)
        return aux_model

    def _hold(self, key: Hashable, load: Callable[[], _Resident]) -> Any:
        with _lock:
            if key not in _residents:
                _residents[key] = load()
            _residents.move_to_end(key)
            _residents[key].users += 1
            self._held.append(_residents[key])
            return _residents[key].value

    def _make_room(self, name: str, size: int) -> torch.device:
        def free(residents: list[_Resident]) -> dict[torch.device, int]:
            return {
                device: budget(device) - sum(r.size for r in residents if r.device == device)
                for device in devices_like(self.device)
            }

        at_best = free([resident for resident in _residents.values() if resident.users])
        if place(size, at_best) is None:
            raise InputError(
                f"{name} needs {size / 1e9:.1f} GB and {max(0, *at_best.values()) / 1e9:.1f} GB "
                "is left for models; choose fewer or smaller ones, or set DECODELENS_MEMORY_GB."
            )
        while (device := place(size, free(list(_residents.values())))) is None:
            del _residents[next(key for key, r in _residents.items() if not r.users)]
            free_memory()
        return device
