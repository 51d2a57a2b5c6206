"""Finds the pictures of a results file's items. The file records only their names and hashes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from pathlib import Path, PureWindowsPath

from decodelens.errors import InputError
from decodelens.evaluation.readers.items import (
    Item,
    PictureFile,
    about_file,
    load_pictures,
    pictures_hash,
)
from decodelens.evaluation.readers.picture_files import find_media
from decodelens.evaluation.results import Header, Outcome
from decodelens.media import Media

MOST_ATTEMPTS = 64  # The most candidates to hash, if several files have an item's name.
GUESS_DEPTH, MOST_GUESSED_FOLDERS = 4, 2000  # The working folder may be a whole home folder.


@dataclass(frozen=True)
class PictureFinder:
    """Looks for an item's files by name, and accepts them only if they have the recorded hash."""

    header: Header
    folder: Path | None = None  # Known to hold the pictures, so it is searched to any depth.
    nearby: Sequence[Path] = ()  # Folders that may hold the pictures, searched to GUESS_DEPTH.

    def load(self, outcome: Outcome) -> list[Media]:
        """The item's pictures. Without a `folder`, the list is empty if they are not `nearby`.

        Raises:
            InputError: The files are not in `folder`, have changed, or cannot be read.
        """
        frames = self.header.settings.get("frames")
        frames, found_any = frames if isinstance(frames, int) else 4, False
        guess = bool(outcome.sha256)  # Without a hash, a guess could be the wrong picture.
        # Commas separate the names of several pictures, but one name may also contain a comma.
        for names in dict.fromkeys([(outcome.media,), tuple(outcome.media.split(", "))]):
            candidates = [list(dict.fromkeys(self._candidates(name, guess))) for name in names]
            for paths in islice(product(*candidates), MOST_ATTEMPTS):
                found_any = True
                files = tuple(PictureFile(path.name, path) for path in paths)
                item = Item(outcome.id, outcome.media, outcome.question, pictures=files)
                if outcome.sha256 in ("", _hash_or_none(item)):
                    return load_pictures(item, frames)
        if found_any:
            raise InputError(f"The file named {outcome.media} is not the one that was evaluated.")
        if self.folder:
            raise InputError(f"{outcome.media} is not in the folder of pictures.")
        return []

    def _candidates(self, name: str, guess: bool) -> Iterator[Path]:
        path = PureWindowsPath(name)
        # A results file may come from anyone, so its names must not lead out of the folders.
        relative = path.name if path.anchor or ".." in path.parts else path.as_posix()
        if self.folder:
            with suppress(InputError):
                item = Item("", relative, "", pictures=about_file(relative))
                (located,) = find_media([item], self.folder, chosen=True)
                yield from (
                    p.path for p in located.pictures if isinstance(p, PictureFile) and p.path
                )
        # A batch stores "cats/1.jpg" as "1.jpg".
        for tail in dict.fromkeys([relative, path.name]) if guess else ():
            for place in self._nearby_places:
                with suppress(OSError):
                    if (place / tail).is_file():
                        yield (place / tail).resolve()

    @cached_property
    def _nearby_places(self) -> list[Path]:
        """The `nearby` folders and their visible subfolders, the shallowest first."""
        places = level = list(dict.fromkeys(guess.resolve() for guess in self.nearby))
        for _ in range(GUESS_DEPTH):
            subfolders = (folder for place in level for folder in _subfolders(place))
            level = list(islice(subfolders, max(MOST_GUESSED_FOLDERS - len(places), 0)))
            places = places + level
        return list(dict.fromkeys(places))


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.glob("[!.]*/"))
    return []


def _hash_or_none(item: Item) -> str | None:
    with suppress(OSError):
        return pictures_hash(item)
    return None
