"""The bootstrap over images, a few draws at a time so that its memory stays flat."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from decodelens.errors import InputError

DRAWS = 2000
BLOCK_WEIGHTS = 2**20
MOST_COUNTS = 10_000  # Each keeps all its draws. MME has 61 for each column.


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def has_interval(self) -> bool:
        """Images that all score alike resample to themselves, which shows no certainty."""
        return self.high - self.low > 1e-9


def estimate(draws: Any) -> Estimate:
    return Estimate(float(draws[0]), *map(float, np.percentile(draws[1:], [2.5, 97.5])))


def resampled_sums(
    columns: Sequence[Iterable[Mapping[str, float]]], images: int
) -> list[dict[str, Any]]:
    """Each column's counts, given by image, summed over the data and then over every draw.

    All columns share the draws, so that their differences are paired.
    """
    counts = [_by_name(column) for column in columns]
    if sum(map(len, counts)) > MOST_COUNTS:
        raise InputError("The results hold too many subtasks or counts to be summarised.")
    sums = [{name: np.empty(1 + DRAWS) for name in own} for own in counts]
    for rows, weights in _resamples(images):
        for own_counts, own_sums in zip(counts, sums, strict=True):
            for name, (places, values) in own_counts.items():
                by_image = np.zeros(images)
                by_image[np.asarray(places)] = values
                own_sums[name][rows] = weights @ by_image
    return sums


def _by_name(column: Iterable[Mapping[str, float]]) -> dict[str, tuple[Any, Any]]:
    """For each count, the images that have it and their values: a subtask's are in few."""
    counts: dict[str, tuple[Any, Any]] = defaultdict(lambda: (array("q"), array("d")))
    for place, image in enumerate(column):
        for name, value in image.items():
            counts[name][0].append(place)
            counts[name][1].append(value)
    return counts


def _resamples(images: int) -> Iterator[tuple[slice, Any]]:
    """Blocks of [draws, images]: how often each image is drawn. Row 0 is the data as it is."""
    yield slice(0, 1), np.ones((1, images))
    random, chances = np.random.default_rng(0), np.full(images, 1 / images)
    step = max(1, BLOCK_WEIGHTS // images)
    for start in range(1, 1 + DRAWS, step):
        rows = min(step, 1 + DRAWS - start)
        yield slice(start, start + rows), random.multinomial(images, chances, rows).astype(float)
