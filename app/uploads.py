"""The only files that a visitor can name: what was uploaded, and the examples."""

import hashlib
import os
import shutil
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from gradio.utils import get_upload_folder

from assets import EXAMPLES
from decodelens.errors import InputError
from decodelens.limits import limit
from decodelens.media import Media, load_media

KEPT_SECONDS = 3600
_decoding = threading.Semaphore(2)  # A large photo takes hundreds of megabytes.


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
    return {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in files}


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


def decode(path: Path, frames: int) -> Media:
    with _decoding:
        return load_media(path, frames)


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
        if room < 0 or time.time() - used > KEPT_SECONDS:
            shutil.rmtree(place, ignore_errors=True)


def keep_sweeping() -> None:
    while True:
        time.sleep(30)
        sweep()
