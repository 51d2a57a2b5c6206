"""Tables of questions to items."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from decodelens.errors import InputError
from decodelens.evaluation.readers.cells import as_text, references, yes_or_no
from decodelens.evaluation.readers.columns import plain
from decodelens.evaluation.readers.embedded import Cursor, EmbeddedPicture, picture_cells
from decodelens.evaluation.readers.formats import read_rows
from decodelens.evaluation.readers.formats.rows import Notes, Row
from decodelens.evaluation.readers.items import PLACE, Item, Picture, PictureFile
from decodelens.evaluation.readers.options import Choice, read_options, right_letters, with_options

TOKEN = re.compile(r"<(?:image|video)>")  # Where LLaVA's data puts the picture.
WITHHELD = {("?",), ("nan",), ("hidden",)}  # What test splits have for answers.
ROTATED = 1_000_000  # MMBench adds this to an index for each rotation of its options.


class Questions(NamedTuple):
    items: list[Item]
    ignored: tuple[str, ...]  # Columns.
    notes: tuple[str, ...]


@dataclass(slots=True)
class _Draft:
    """An item, and what can be settled only once every row is known."""

    item: Item
    place: str
    ids: dict[str, str]  # By plain header.
    choice: Choice | None


def read_questions(
    *paths: Path, kind: str = "vqa", categories: dict[Path, str] | None = None
) -> Questions:
    """One table, or its shards. `categories` gives all of a file's items theirs."""
    drafts, ignored, notes, cursor = [], dict[str, None](), Notes(), Cursor()
    for path in paths:
        for number, row in enumerate(read_rows(path, notes)):
            ignored |= dict.fromkeys(row.columns.ignored)
            drafts.append(draft := _draft(row, path, number, cursor, notes))
            if categories:
                draft.item = replace(draft.item, subtask=categories[path])
    file = paths[0].name
    if not drafts:
        raise InputError(f"{file} holds no questions.")
    _settle_ids(drafts, file, kind, notes)
    _settle_pictures(drafts, kind, notes)
    _settle_answers(drafts, file, kind, notes)
    return Questions([draft.item for draft in drafts], tuple(ignored), tuple(notes.values()))


def _draft(row: Row, path: Path, number: int, cursor: Cursor, notes: Notes) -> _Draft:
    columns, cells, place = row.columns, row.cells, row.place

    def text(name: str) -> str:
        return as_text(cells.get(name)) if name else ""

    pictures: dict[int, Picture] = {}
    for cell in picture_cells(row):
        if cell.content:
            sha256, name = hashlib.sha256(cell.content).hexdigest(), PureWindowsPath(cell.name).name
            pictures[cell.number] = EmbeddedPicture(sha256, name, path, number, cursor)
        else:
            pictures[cell.number] = PictureFile(cell.name)
    if isinstance(cells.get(columns.question), dict | list | bytes) or not text(columns.question):
        raise InputError(f"{place} has no question.")
    options = read_options(row) if columns.options or columns.choices else {}
    question, hint = _without_tokens(text(columns.question), len(pictures)), text(columns.hint)
    question = with_options(f"{hint}\n{question}" if hint else question, options)
    if [*pictures] != [*range(1, len(pictures) + 1)]:  # An empty column between two pictures.
        moved = {old: f"<image {new}>" for new, old in enumerate(pictures, 1)}
        question = PLACE.sub(lambda found: moved.get(int(found[1]), found[0]), question)
    answer = cells.get(columns.answers) if columns.answers else None
    plural = plain(columns.answers).endswith("s")
    truth = references(answer, plural, place, {} if options else notes)
    item = Item(
        "", "", question, truth, text(columns.category), (*pictures.values(),), (*options.values(),)
    )
    ids = {plain(name): text(name) for name in columns.ids}
    return _Draft(item, place, ids, Choice(place, options, answer) if options else None)


def _without_tokens(question: str, pictures: int) -> str:
    """The model's own template places one picture. Several keep their places, by number."""
    if pictures > 1 and len(TOKEN.findall(question)) == pictures:
        numbers = iter(range(1, pictures + 1))
        return TOKEN.sub(lambda _: f"<image {next(numbers)}>", question)
    # A spreadsheet may hold LLaVA's line break as a backslash and an n.
    run = rf"(?:{TOKEN.pattern}(?:\s|\\n)*)+"
    return re.sub(rf"(?m)^{run}|\s*{run}\Z", "", question).strip() or question


def _settle_ids(drafts: Sequence[_Draft], file: str, kind: str, notes: Notes) -> None:
    """The first column that tells all rows apart. A row with no id goes by its number."""
    names = list(dict.fromkeys(name for draft in drafts for name in draft.ids))
    columns = [[d.ids.get(name) or str(n) for n, d in enumerate(drafts, 1)] for name in names]
    if not {"id", "questionid"} & set(names):
        columns.append([str(number) for number in range(1, len(drafts) + 1)])
    # POPE's three sets are each numbered from 1.
    columns.append([f"{d.item.subtask}:{i}" for d, i in zip(drafts, columns[0], strict=True)])
    ids = next((column for column in columns if len(set(column)) == len(column)), None)
    if ids is None and (kind == "mme" or _embeds_pictures(drafts)):
        # MME's `question_id` names the picture, and so comes twice.
        seen, ids = Counter[str](), []
        for name in columns[0]:
            seen[name] += 1
            ids.append(f"{name}:{seen[name]}")
        notes["ids"] = f"Ids repeat, so they were numbered: {ids[0]}."
    if ids is None:
        twice = next(name for name, n in Counter(columns[0]).items() if n > 1)
        raise InputError(f"In {file}, the id {twice} is used more than once.")
    for draft, name in zip(drafts, ids, strict=True):
        draft.item = replace(draft.item, id=name)
    whole = {name.removesuffix(".0") for name in ids}  # As pandas writes a column with a gap.
    if (
        names == ["index"]
        and any(d.choice for d in drafts)
        and {str(int(i) + ROTATED) for i in whole if i.isdecimal() and len(i) < 7} & whole
    ):
        notes["rotated"] = "Rows that rotate a question's options are scored one by one."


def _embeds_pictures(drafts: Sequence[_Draft]) -> bool:
    return any(isinstance(p, EmbeddedPicture) for draft in drafts for p in draft.item.pictures)


def _settle_pictures(drafts: Sequence[_Draft], kind: str, notes: Notes) -> None:
    """Items count as about one picture where their `media` is the same, so names must be true."""
    embedded = _embeds_pictures(drafts)
    # VLMEvalKit stores a picture once. Further rows give that row's index in its place.
    indexed = (draft for draft in drafts if embedded and "index" in draft.ids)
    stored = {draft.ids["index"].removesuffix(".0"): draft.item.pictures for draft in indexed}
    inside = (p for d in drafts for p in d.item.pictures if isinstance(p, EmbeddedPicture))
    contents = Counter(name for name, _ in {(p.name, p.sha256) for p in inside})
    names: dict[str, str] = {}

    def named(picture: Picture) -> Picture:
        if not isinstance(picture, EmbeddedPicture):
            return picture
        own = picture.name if contents[picture.name] == 1 else ""
        name = names.setdefault(picture.sha256, own or f"picture-{picture.sha256[:12]}")
        return replace(picture, name=name)

    for draft in drafts:
        pictures = draft.item.pictures
        if len(pictures) == 1 and isinstance(pictures[0], PictureFile):
            pictures = stored.get(pictures[0].name.removesuffix(".0"), pictures)
        if not pictures and not embedded and not draft.choice:
            raise InputError(f"{draft.place} has no media.")
        if kind == "mme":
            pictures = tuple(
                replace(p, within=draft.item.subtask) if isinstance(p, PictureFile) else p
                for p in pictures
            )
        pictures = tuple(map(named, pictures))
        media = ", ".join(picture.name for picture in pictures)
        if kind == "mme" and "ids" in notes:
            media = draft.item.id.rpartition(":")[0]
        draft.item = replace(draft.item, media=media, pictures=pictures)
    if bare := [draft for draft in drafts if not draft.item.pictures]:
        notes["bare"] = f"Items with no picture are asked as text: {len(bare)} of {len(drafts)}."


def _settle_answers(drafts: Sequence[_Draft], file: str, kind: str, notes: Notes) -> None:
    if all(not draft.item.truth or draft.item.truth in WITHHELD for draft in drafts):
        notes["answers"] = f"{file} has no answers, so nothing is scored."
        for draft in drafts:
            draft.item = replace(draft.item, truth=())
    elif bare := [draft.item.id for draft in drafts if not draft.item.truth]:
        raise InputError(f"In {file}, item {bare[0]} has no answer, though others have.")
    elif kind in ("pope", "mme"):
        for draft in drafts:
            draft.item = replace(draft.item, truth=yes_or_no(draft.item.truth, draft.place))
    elif choices := [draft.choice for draft in drafts if draft.choice]:
        letters = right_letters(choices, notes)
        for draft, letter in zip((d for d in drafts if d.choice), letters, strict=True):
            draft.item = replace(draft.item, truth=(letter,))
