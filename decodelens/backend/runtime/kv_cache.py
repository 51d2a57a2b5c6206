"""A key-value cache with room to grow, so that a step copies one position and not all."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer

SPARE = 64
SPARE_ROWS = 4

# Keys and values [2, heads, positions, width] of one stream, for each layer.
Span = list[Tensor]


def room_for(length: int) -> int:
    """The most positions that a row of this length is given."""
    return length + max(SPARE, length // 4)


class KVLayer(DynamicLayer):
    def __init__(self) -> None:
        super().__init__()
        self.length = 0

    def hold(self, store: Tensor, rows: int | None = None) -> None:
        """Adopt `store` [2, rows, heads, room, width], and use its first `rows` rows."""
        self._all_rows, self.store = store, store[:, :rows]
        self._keys, self._values = self.store.unbind()
        self.is_initialized = True

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> Any:
        start, count = self.length, key_states.shape[2]
        if not self.is_initialized:
            rows, heads, _count, width = key_states.shape
            self.hold(key_states.new_empty(2, rows, heads, count + SPARE, width))
        self.reserve(count)
        self._keys.narrow(2, start, count).copy_(key_states)
        self._values.narrow(2, start, count).copy_(value_states)
        self.length += count
        return self._keys.narrow(2, 0, self.length), self._values.narrow(2, 0, self.length)

    def reserve(self, count: int) -> Tensor:
        """The store, with room for so many more positions."""
        if self.length + count > self.store.shape[3]:
            self._rebuild(range(self.store.shape[1]), room_for(self.length + count))
        return self.store

    def get_seq_length(self) -> int:
        return self.length

    def select(self, rows: Sequence[int]) -> None:
        if len(rows) > self._all_rows.shape[1]:
            # Forks tend to come in runs, and a fresh allocation is the slow part of one.
            self._rebuild(rows, self.store.shape[3], spare_rows=min(len(rows), SPARE_ROWS))
            return
        used = self._all_rows[:, :, :, : self.length]
        moves = [(target, source) for target, source in enumerate(rows) if target != source]
        overwritten = {target for target, _ in moves}
        # In place: beams and finished samples leave most rows where they are.
        saved = {s: used[:, s].clone() for t, s in moves if s in overwritten and s < t}
        for target, source in moves:
            used[:, target] = saved.get(source, used[:, source])
        self.hold(self._all_rows, len(rows))

    def _rebuild(self, rows: Sequence[int], room: int, spare_rows: int = 0) -> None:
        _, _, heads, _, width = self.store.shape
        store = self.store.new_empty(2, len(rows) + spare_rows, heads, room, width)
        for target, source in enumerate(rows):
            store[:, target, :, : self.length] = self.store[:, source, :, : self.length]
        self.hold(store, len(rows))


class KVCache(Cache):
    layers: Any

    def __init__(self, depth: int, streams: Sequence[Sequence[Span]] = ()) -> None:
        """One row for each stream, made of its spans end to end and padded on the left."""
        super().__init__(layers=[KVLayer() for _ in range(depth)])
        if not streams:
            return
        lengths = [sum(span[0].shape[2] for span in spans) for spans in streams]
        for index, layer in enumerate(self.layers):
            like = streams[0][0][index]
            store = like.new_zeros(
                2, len(streams), like.shape[1], max(lengths) + SPARE, like.shape[3]
            )
            for row, spans in enumerate(streams):
                joined = torch.cat([span[index] for span in spans], dim=2)
                store[:, row, :, max(lengths) - lengths[row] : max(lengths)] = joined
            layer.hold(store)
            layer.length = max(lengths)

    def span(self, start: int, row: int = 0) -> Span:
        """A copy of one row from `start` on."""
        return [layer.store[:, row, :, start : layer.length].clone() for layer in self.layers]

    def fork(self, rows: Sequence[int]) -> "KVCache":
        return KVCache(len(self.layers), [[self.span(0, row)] for row in rows])

    def select(self, rows: Sequence[int]) -> None:
        for layer in self.layers:
            layer.select(rows)

    def set_length(self, length: int) -> None:
        for layer in self.layers:
            layer.length = length
