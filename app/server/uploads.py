"""The only files that a visitor can name: what was uploaded, and the examples."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from gradio.utils import get_upload_folder

from assets import EXAMPLES
from decodelens.errors import InputError
from decodelens.files import file_hash
from decodelens.limits import limit
from decodelens.media import Media, load_media

KEPT_SECONDS, SWEEP_SECONDS = 3600, 30
_held: list[Path] = []
decoding = threading.Semaphore(2)  # A large photo takes hundreds of megabytes.


def folder() -> Path:
    return Path(get_upload_folder()).resolve()


def is_upload(path: str) -> bool:
    try:
        return Path(path).is_absolute() and Path(path).resolve().is_relative_to(folder())
    except (OSError, ValueError):
        return False


@cache
def examples() -> dict[str, Path]:
    """By hash, so that any run of an example finds its file."""
    files = (path for path in sorted(EXAMPLES.iterdir()) if path.suffix not in ("", ".md"))
    return {file_hash(path): path for path in files}


def find(name: str | None) -> Path:
    """An upload by its path, or an example by its hash."""
    if not name:
        raise InputError("Add an image or a video first.")
    if name in examples():
        return examples()[name]
    if not is_upload(name):
        raise InputError("Upload the file itself: addresses and paths are not accepted.")
    try:
        os.utime(name)  # In use, so not to be swept.
    except OSError as error:
        raise InputError("That upload has expired; please add the file again.") from error
    return Path(name)


def is_kept(name: str | None) -> bool:
    try:
        return find(name).is_file()
    except InputError:
        return False


def decode(path: Path, frames: int) -> Media:
    with decoding:
        return load_media(path, frames)


@contextmanager
def holding(*paths: Path) -> Iterator[None]:
    """Keeps these from being swept while their run waits."""
    _held.extend(paths)
    try:
        yield
    finally:
        for path in paths:
            _held.remove(path)


def expire_soon(name: str) -> None:
    """API clients upload anew for each call, so their files need not stay for the hour."""
    if is_upload(name):
        with suppress(OSError):
            for path in (Path(name), Path(name).parent):
                os.utime(path, (time.time() - KEPT_SECONDS + SWEEP_SECONDS,) * 2)


def sweep() -> None:
    """Remove what has lain unused for an hour, and the oldest of the rest beyond the limit."""
    stored = []
    for place in folder().glob("*/"):
        with suppress(OSError):
            stats = [path.stat() for path in (place, *place.iterdir())]
            stored.append((max(s.st_mtime for s in stats), sum(s.st_size for s in stats), place))
    room = limit("stored_megabytes") * 10**6
    for used, size, place in sorted(stored, reverse=True):
        room -= size
        due = room < 0 or time.time() - used > KEPT_SECONDS
        if due and not any(path.parent.name == place.name for path in list(_held)):
            shutil.rmtree(place, ignore_errors=True)
