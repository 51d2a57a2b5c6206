"""Each benchmark's own files, and a user's, to one list of items."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from decodelens.errors import InputError
from decodelens.evaluation.readers.items import Item, about_file
from decodelens.evaluation.readers.tables import read_json, read_rows, read_text
from decodelens.evaluation.scorers.chair import Objects

COLUMNS = {
    "id": ("id", "questionid"),
    "media": ("media", "image", "video", "file", "filename", "path", "imagepath", "videopath"),
    "question": ("question", "text", "prompt"),
    "answers": ("answers", "answer", "label", "groundtruth", "gt", "truth", "correctanswer"),
}
MEDIA_SUFFIXES = frozenset(
    ".jpg .jpeg .png .webp .avif .heic .heif .tif .tiff .bmp .gif "
    ".mp4 .m4v .mov .webm .mkv .avi".split()
)


def read_questions(path: Path, yes_or_no: bool = False) -> list[Item]:
    """POPE's JSON Lines, or any table of media, question and answers."""
    items = []
    for number, (place, row) in enumerate(read_rows(path, COLUMNS, ("media", "question")), 1):
        truth = _answers(row.get("answers"), place)
        name = str(number if row.get("id") in (None, "") else row["id"])
        truth = _yes_or_no(truth, place) if yes_or_no else truth
        items.append(Item(name, row["media"].strip(), row["question"].strip(), truth))
    if any(item.truth for item in items) and (bare := [i.id for i in items if not i.truth]):
        raise InputError(f"In {path.name}, item {bare[0]} has no answer, though others have.")
    if twice := [name for name, n in Counter(item.id for item in items).items() if n > 1]:
        raise InputError(f"In {path.name}, the id {twice[0]} is used more than once.")
    return items


def _answers(cell: Any, place: str) -> tuple[str, ...]:
    if isinstance(cell, str) and cell.strip().startswith("[") and cell.strip().endswith("]"):
        cell = _written_list(cell.strip())
    listed = (
        cell if isinstance(cell, list) else cell.split("|") if isinstance(cell, str) else [cell]
    )
    answers = []
    for answer in listed:
        answer = answer.get("answer") if isinstance(answer, dict) else answer  # As in VQAv2.
        if isinstance(answer, dict | list):
            raise InputError(f"{place} has an answer that is neither text nor a number.")
        if isinstance(answer, bool):
            answer = "yes" if answer else "no"
        if answer is not None and answer == answer and str(answer).strip():  # NaN is no answer.
            answers.append(str(answer).strip())
    return tuple(answers)


def _written_list(text: str) -> Any:
    """As JSON, pandas or NumPy writes one, or a person: [red, crimson]."""
    quoted = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        if not re.sub(quoted, "", text[1:-1]).strip():  # NumPy puts no commas between them.
            return [ast.literal_eval(part) for part in re.findall(quoted, text)]
        return ast.literal_eval(text)
    return text[1:-1].split(",")


def _yes_or_no(truth: tuple[str, ...], place: str) -> tuple[str, ...]:
    label = tuple(answer.lower().rstrip(".") for answer in truth)
    if label not in (("yes",), ("no",)):
        raise InputError(f"{place} needs a label of yes or no.")
    return label


def read_mme(path: Path) -> list[Item]:
    """One subtask's file, a folder of them, or a folder for each subtask with a file an image."""
    items: list[Item] = []
    for file in sorted(path.glob("*.txt")) if path.is_dir() else [path]:
        items += _mme_lines(file, file.stem)
    if path.is_dir() and not items:
        for subtask in sorted(folder for folder in path.iterdir() if folder.is_dir()):
            pictures = {
                f.stem: f.name for f in subtask.rglob("*") if f.suffix.lower() in MEDIA_SUFFIXES
            }
            for file in sorted(subtask.rglob("*.txt")):
                items += _mme_lines(file, subtask.name, pictures.get(file.stem, f"{file.stem}.jpg"))
    if not items:
        raise InputError(f"{path} holds no MME questions.")
    return items


def _mme_lines(file: Path, subtask: str, picture: str | None = None) -> Iterator[Item]:
    for number, line in enumerate(read_text(file).split("\n"), 1):
        place, cells = (
            f"Line {number} of {file.name}",
            [_unquoted(c.strip()) for c in line.split("\t")],
        )
        if not any(cells):
            continue
        cells = [picture, *cells] if picture else cells
        if len(cells) < 3 or not all(cells[:3]):
            raise InputError(f"{place} needs an image, a question and an answer, between tabs.")
        name = f"{subtask}:{file.stem}:{number}" if picture else f"{subtask}:{number}"
        yield Item(name, cells[0], cells[1], _yes_or_no((cells[2],), place), subtask)


def _unquoted(cell: str) -> str:
    """A spreadsheet may quote a whole cell. MME's own files have bare quotes inside theirs."""
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell)
    return quoted[1].replace('""', '"') if quoted else cell


def read_chair(instances: Path, captions: Path, objects: Objects, question: str) -> list[Item]:
    """The truth is what is labelled, and what the reference captions name."""
    labelled, written = read_json(instances), read_json(captions)
    truth: dict[int, set[str]] = defaultdict(set)
    try:
        names = {category["id"]: category["name"] for category in labelled["categories"]}
        for label in labelled["annotations"]:
            truth[label["image_id"]].update(objects.mentions(names[label["category_id"]]))
        for reference in written["annotations"]:
            truth[reference["image_id"]].update(objects.mentions(reference["caption"]))
        images = sorted((image["id"], image["file_name"]) for image in labelled["images"])
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{instances.name} and {captions.name} must be COCO's instances and captions files."
        ) from error
    if not {reference["image_id"] for reference in written["annotations"]} & dict(images).keys():
        raise InputError(f"{captions.name} describes none of the images in {instances.name}.")
    return [Item(str(n), name, question, tuple(sorted(truth[n]))) for n, name in images]


def read_folder(folder: Path, question: str) -> list[Item]:
    files = (file for file in sorted(folder.rglob("*")) if file.suffix.lower() in MEDIA_SUFFIXES)
    names = [file.relative_to(folder) for file in files if file.is_file()]
    shown = [name.as_posix() for name in names if not any(p.startswith(".") for p in name.parts)]
    if not shown:
        raise InputError(f"There are no images or videos in {folder}.")
    return [Item(name, name, question) for name in shown]


def find_media(items: list[Item], folder: Path) -> list[Item]:
    """Give each item its file, or name those that are missing."""
    by_name: dict[str, list[Path]] = defaultdict(list)

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    def find(item: Item) -> Path | None:
        written = item.media.replace("\\", "/")
        for place in (folder / item.subtask, folder / item.subtask / "images", folder):
            if len(written) < 250 and "\0" not in written and (place / written).is_file():
                return place / written
        # A path from another computer, or in other letter case: go by its name, if that is unique.
        if not by_name and folder.is_dir():
            for file in folder.rglob("*"):
                by_name[key(file.name)].append(file)
        found = by_name.get(key(PureWindowsPath(written).name), [])
        found = [f for f in found if key(f.parent.name) in key(written).split("/")[-2:-1]] or found
        if len(found) > 1:
            raise InputError(f"Several files under {folder} could be {item.media}.")
        return found[0] if found else None

    paths = [find(item) for item in items]
    missing = list(dict.fromkeys(i.media for i, path in zip(items, paths, strict=True) if not path))
    if missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise InputError(f"Not found in {folder}: {', '.join(missing[:3])}{more}.")
    return [
        replace(item, pictures=about_file(item.media, path))
        for item, path in zip(items, paths, strict=True)
        if path
    ]
