"""The prefix cache: prompts, image features and KV chunks, shared by methods and by runs."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar

from torch import Tensor
from transformers.cache_utils import Cache

from decodelens.backend.protocol import CostMeter

T = TypeVar("T")


@dataclass
class _Entry:
    value: Any
    seconds: float
    size: int


class PrefillCache:
    """A least-recently-used cache, bounded in bytes."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        # A running total, so that it can be read while another thread holds the lock.
        self.size = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self.lock = threading.RLock()

    def clear(self) -> None:
        with self.lock:
            self._entries.clear()
            self.size = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable, meter: CostMeter, compute: Callable[[], T]) -> T:
        return self.get_many([(key, meter)], lambda _: [compute()])[0]

    def get_many(
        self,
        wanted: Sequence[tuple[Hashable, CostMeter]],
        compute: Callable[[list[int]], Sequence[T]],
    ) -> list[T]:
        """Returns the value for each key, and charges its meter whether or not it was cached.

        `compute` is called at most once, with the indices in `wanted` of the missing values.
        """
        with self.lock:
            missing = {
                key: index for index, (key, _) in enumerate(wanted) if key not in self._entries
            }
            if missing:
                start = time.perf_counter()
                values = compute(list(missing.values()))
                seconds = (time.perf_counter() - start) / len(missing)
                for (key, index), value in zip(missing.items(), values, strict=True):
                    self._entries[key] = entry = _Entry(value, seconds, _size(value))
                    self.size += entry.size
                    wanted[index][1].uncached_seconds += seconds
            results = []
            for key, meter in wanted:
                self._entries.move_to_end(key)
                meter.charge_prefill((id(self), key), self._entries[key].seconds)
                results.append(self._entries[key].value)
            while len(self._entries) > 1 and self.size > self.budget:
                self.size -= self._entries.popitem(last=False)[1].size
            return results


def _size(value: Any) -> int:
    if isinstance(value, Tensor):
        return 0 if value.is_meta else value.nbytes
    if is_dataclass(value):
        return sum(_size(getattr(value, f.name)) for f in fields(value))
    if isinstance(value, Cache):
        return _size([vars(layer) for layer in getattr(value, "layers", ())])
    if isinstance(value, dict):
        return sum(map(_size, value.values()))
    return sum(map(_size, value)) if isinstance(value, list | tuple) else 64
