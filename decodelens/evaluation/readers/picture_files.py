"""The files that items name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

from decodelens.errors import InputError
from decodelens.evaluation.readers.items import Item, PictureFile, about_file

MEDIA_SUFFIXES = frozenset(
    ".jpg .jpeg .png .webp .avif .heic .heif .tif .tiff .bmp .gif "
    ".mp4 .m4v .mov .webm .mkv .avi".split()
)
SPLIT = re.compile(r"(train|val|dev|test)(?:ing|id|idation|mini)?[\d_-]*")
MME_SUBTASKS = frozenset(
    "existence count position color posters celebrity scene landmark artwork ocr "
    "commonsense_reasoning numerical_calculation text_translation code_reasoning".split()
)
Parts = tuple[str, ...]


def is_media(name: str) -> bool:
    return PureWindowsPath(name.strip()).suffix.lower() in MEDIA_SUFFIXES


def visible_files(folder: Path) -> Iterator[Path]:
    """Relative to the folder, and without what macOS and git leave there."""
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        if not any(p.startswith((".", "__MACOSX")) for p in name.parts) and file.is_file():
            yield name


def read_folder(folder: Path, question: str) -> list[Item]:
    names = [name.as_posix() for name in visible_files(folder) if is_media(name.name)]
    if not names:
        raise InputError(f"There are no images or videos in {folder}.")
    return [Item(name, name, question, pictures=about_file(name)) for name in names]


def _parts(name: str) -> Parts:
    """macOS writes accents apart from their letters, and neither it nor Windows minds case."""
    return PureWindowsPath(unicodedata.normalize("NFC", name).casefold()).parts


class _Listing:
    """Finds a file whose path is written otherwise, but never takes another folder's for it."""

    def __init__(self, files: Iterable[tuple[str, Path]], folder: str, flat: bool) -> None:
        self._folder, self._flat = folder.casefold(), flat
        self._by_name: dict[str, list[tuple[Parts, Path]]] = defaultdict(list)
        for name, path in files:
            self._by_name[_parts(name)[-1]].append((_parts(name), path))

    def find(self, picture: PictureFile) -> Path | None:
        written = _parts(picture.name) or ("",)
        named = self._by_name.get(written[-1], [])
        found = [(parts, path) for parts, path in named if self._could_be(picture, parts)]
        exact = [path for parts, path in found if parts == written]
        longest = max((min(len(parts), len(written)) for parts, _ in found), default=0)
        paths = exact or [path for parts, path in found if len(parts) >= longest]
        if len(paths) > 1:
            raise InputError(f"Several files could be {picture.name}; write its folder as well.")
        return paths[0] if paths else None

    def _could_be(self, picture: PictureFile, parts: Parts) -> bool:
        written = _parts(picture.name)
        if any(a != b for a, b in zip(reversed(written), reversed(parts), strict=False)):
            return False
        if picture.within:  # MME's subtasks use the same names.
            return _parts(picture.within)[-1] in parts or not MME_SUBTASKS.intersection(parts)
        if len(written) <= len(parts) or (dropped := written[-len(parts) - 1]) == self._folder:
            return True
        splits = [SPLIT.fullmatch(dropped), SPLIT.fullmatch(self._folder)]
        if len({split[1] for split in splits if split}) > 1:
            return False
        elsewhere = bool(PureWindowsPath(picture.name).anchor) or ".." in written
        return elsewhere or self._flat or len(parts) > 1

    def namesake(self, name: str) -> str:
        return next(("/".join(p) for p, _ in self._by_name.get(("", *_parts(name))[-1], [])), "")


def find_media(items: Sequence[Item], folder: Path, chosen: bool = False) -> list[Item]:
    """Give each item its files. `chosen`: the user said that the pictures are in this folder."""

    @cache
    def listing() -> _Listing:
        files = ((name.as_posix(), folder / name) for name in visible_files(folder))
        return _Listing(files, folder.resolve().name, chosen)

    def find(picture: PictureFile) -> Path | None:
        own = folder / picture.within
        for place in (own, own / "images", folder) if picture.within else (folder,):
            with suppress(OSError, ValueError):  # Too long a name, or a NUL in it.
                if (path := place / picture.name.replace("\\", "/")).is_file():
                    return path
        return listing().find(picture)

    return _located(items, find, listing, f"in {folder}")


def match_uploads(items: Sequence[Item], files: Mapping[str, Path]) -> list[Item]:
    """As `find_media`, among files that are known by the names that a browser gave."""
    listing = _Listing(files.items(), "", flat=True)
    return _located(items, listing.find, lambda: listing, "among the files")


def _located(
    items: Sequence[Item],
    find: Callable[[PictureFile], Path | None],
    listing: Callable[[], _Listing],
    where: str,
) -> list[Item]:
    files = dict.fromkeys(p for item in items for p in item.pictures if isinstance(p, PictureFile))
    paths = {picture: picture.path or find(picture) for picture in files}
    if missing := list(dict.fromkeys(picture.name for picture in files if not paths[picture])):
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        other = listing().namesake(missing[0])
        hint = f" There is {other}, but its folder is not the one named." if other else ""
        names = ", ".join(name[:120] for name in missing[:3])
        raise InputError(f"Not found {where}: {names}{more}.{hint}")
    first: dict[Path | None, PictureFile] = {}
    for picture, path in paths.items():
        known = first.setdefault(path, picture).name
        pairs = zip(reversed(_parts(known)), reversed(_parts(picture.name)), strict=False)
        if any(a != b for a, b in pairs):
            raise InputError(
                f"{known} and {picture.name} are in different folders, "
                f"but there is one file of that name {where}."
            )
    return [
        replace(
            item,
            pictures=tuple(
                replace(p, path=paths[p]) if isinstance(p, PictureFile) else p
                for p in item.pictures
            ),
        )
        for item in items
    ]
