"""Work through the items that a results file still lacks, one picture at a time."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PureWindowsPath

from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.pool import Lease
from decodelens.backend.runtime.feature_cache import CACHE_NOT_SAVED
from decodelens.engine.preparing import load_with_progress
from decodelens.errors import InputError
from decodelens.evaluation.readers.items import Item, by_pictures, load_pictures, pictures_hash
from decodelens.evaluation.results import Journal, Outcome
from decodelens.evaluation.study import Study, blank_outcome
from decodelens.events import Status
from decodelens.media import Media

# Pictures, or why they could not be read, and the questions about them.
Group = tuple[list[Media] | str, list[Item]]
Executor = Callable[[Study, Iterable[Group]], Iterator[Outcome | Status]]


def answer_group(study: Study, group: Group) -> Iterator[Outcome]:
    media, items = group
    for item in items:
        yield blank_outcome(item, media) if isinstance(media, str) else study.answer(item, media)


def locally(study: Study, groups: Iterable[Group]) -> Iterator[Outcome | Status]:
    # Pinned, so that all items get the same weights though training overwrites the folder.
    with Lease(pick_device(study.request.device), pin=True) as lease:
        # First, so that a model which cannot load ends the run and does not fail every item.
        yield from load_with_progress(study.decoders(), lease, threading.Event())
        for group in groups:
            yield from answer_group(study, group)


def evaluate(
    study: Study, items: Sequence[Item], journal: Journal, execute: Executor = locally
) -> Iterator[Status]:
    finished = {outcome.id: outcome for outcome in journal.results.outcomes}
    for item, *_ in by_pictures(item for item in items if item.id in finished):
        if (known := finished[item.id].sha256) and known != pictures_hash(item):
            name = PureWindowsPath(item.media).name
            raise InputError(
                f"{name} has changed since these results were begun; give another --out."
            )
    waiting = by_pictures(item for item in items if item.id not in finished)
    if not waiting:
        return
    groups = ((_load(group[0], study), group) for group in waiting)
    left, done, start = sum(map(len, waiting)), 0, time.monotonic()
    for event in execute(study, groups):
        if isinstance(event, Status):
            start = start if done else time.monotonic()
            yield event
            continue
        if CACHE_NOT_SAVED in event.error:  # Every later item would fail as well.
            raise InputError(event.error[event.error.index(CACHE_NOT_SAVED) :])
        journal.add(event)
        done, left = done + 1, left - 1
        minutes = (time.monotonic() - start) / done * left / 60
        wait = f"{minutes:.0f} min" if minutes >= 1.5 else f"{minutes * 60:.0f} s"
        note = f" (item {event.id} failed: {event.error})" if event.error else ""
        message = f"{len(items) - left} of {len(items)} items, about {wait} left{note}"
        yield Status(message=message, fraction=1 - left / len(items))


def _load(item: Item, study: Study) -> list[Media] | str:
    try:
        return load_pictures(item, study.request.frames)
    except InputError as error:
        return str(error)
