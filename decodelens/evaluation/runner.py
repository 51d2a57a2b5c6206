"""Work through the items that a results file still lacks, one picture at a time."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.pool import Lease
from decodelens.backend.runtime.feature_cache import CACHE_NOT_SAVED
from decodelens.engine.preparing import load_with_progress
from decodelens.errors import InputError
from decodelens.evaluation.readers.datasets import Item
from decodelens.evaluation.results import Journal, Outcome
from decodelens.evaluation.study import Study, blank_outcome
from decodelens.events import Status
from decodelens.files import file_hash
from decodelens.media import Media, load_media

# One picture, or why it could not be read, and the questions about it.
Group = tuple[Media | str, list[Item]]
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
    for path, known in {i.path: finished[i.id].sha256 for i in items if i.id in finished}.items():
        if known and known != file_hash(path):
            raise InputError(
                f"{path.name} has changed since these results were begun; give another --out."
            )
    by_file: dict[Path, list[Item]] = defaultdict(list)
    for item in items:
        if item.id not in finished:
            by_file[item.path].append(item)
    if not by_file:
        return
    groups = ((_load(path, study), group) for path, group in by_file.items())
    left, done, start = sum(map(len, by_file.values())), 0, time.monotonic()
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


def _load(path: Path, study: Study) -> Media | str:
    try:
        return load_media(path, study.request.frames)
    except InputError as error:
        return str(error)
