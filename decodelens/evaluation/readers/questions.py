"""Turns a table of questions into items."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from decodelens.errors import InputError
from decodelens.evaluation.readers.cells import as_text, references, yes_or_no
from decodelens.evaluation.readers.column_checks import (
    check_columns,
    check_question,
    no_answers_note,
)
from decodelens.evaluation.readers.columns import AUTOMATIC, ColumnMap, Columns, plain
from decodelens.evaluation.readers.embedded import Cursor, EmbeddedPicture, picture_cells
from decodelens.evaluation.readers.formats import read_rows
from decodelens.evaluation.readers.formats.rows import Notes, Row
from decodelens.evaluation.readers.items import PLACE, Item, Picture, PictureFile
from decodelens.evaluation.readers.options import Choice, read_options, right_letters, with_options
from decodelens.evaluation.readers.precision import with_precision

QUESTION_IN_PICTURE = "Answer the question that the picture shows."
TOKEN = re.compile(r"<(?:image|video)>")  # LLaVA's placeholder for the picture.
WITHHELD = {("?",), ("nan",), ("hidden",)}  # Test splits have these in place of answers.
ROTATED = 1_000_000  # MMBench adds this to an index for each rotation of its options.


class Questions(NamedTuple):
    items: list[Item]
    ignored: tuple[str, ...]  # The headers of the unused columns.
    notes: tuple[str, ...]


@dataclass(slots=True)
class _Draft:
    """An item under construction, with the fields that are resolved after all rows are read."""

    item: Item
    place: str
    ids: dict[str, str]  # The row's ids, keyed by normalised header.
    choice: Choice | None


def read_questions(
    *paths: Path,
    kind: str = "vqa",
    categories: dict[Path, str] | None = None,
    column_map: ColumnMap = AUTOMATIC,
    split: str | None = None,
) -> Questions:
    """Read one table, or the shards of one.

    Args:
        paths: The files, in the order of their rows.
        kind: The benchmark. For "pope" and "mme", the answers must be yes or no.
        categories: A category for all the items of each file.
        column_map: The columns that the user chose.
        split: Names between commas. Only rows with one of them under `split` are read.

    Returns:
        The items, the ignored columns, and notes on how the table was read. For example,
        `read_questions(Path("set.csv")).items[0].truth` holds the first row's references.
    """
    file, notes, cursor = paths[0].name, Notes(), Cursor(column_map)
    drafts, layouts, splits = list[_Draft](), dict[Columns, None](), dict[str, None]()
    chosen_splits = (
        [] if split in (None, "", "all") else [name.strip() for name in split.split(",")]
    )
    for path in paths:
        for number, row in enumerate(read_rows(path, column_map, notes)):
            if row.columns not in layouts:
                check_question(row.place if layouts else file, row.columns, column_map, not layouts)
                layouts[row.columns] = None
            row_split = as_text(row.cells.get(row.columns.split)) if row.columns.split else ""
            splits[row_split] = None
            if chosen_splits and row_split not in chosen_splits:
                continue
            drafts.append(draft := _draft(row, path, number, cursor, notes))
            if categories:
                draft.item = replace(draft.item, subtask=categories[path])
    if not layouts:
        raise InputError(f"{file} holds no questions. It needs a header row, and rows below it.")
    check_columns(file, [*layouts], column_map, notes)
    _check_splits(file, chosen_splits, [name for name in splits if name], notes)
    _assign_ids(drafts, notes)
    _group_rotations(drafts, notes)
    _name_pictures(drafts, kind, notes)
    _resolve_answers(drafts, file, kind, notes)
    ignored = dict.fromkeys(name for columns in layouts for name in columns.ignored)
    if not drafts[0].item.truth:
        notes["answers"] = no_answers_note(file, ignored)
    return Questions([draft.item for draft in drafts], tuple(ignored), tuple(notes.values()))


def _check_splits(file: str, chosen_splits: list[str], available: list[str], notes: Notes) -> None:
    listed = ", ".join(available[:20])
    if chosen_splits and not available:
        raise InputError(f"{file} has no column named split, so --split has nothing to choose.")
    if not set(chosen_splits) <= set(available):
        raise InputError(f"Use --split to choose from the splits of {file}: {listed}.")
    if len(available) > 1 and not chosen_splits:
        notes["splits"] = f"The rows of several splits were read together: {listed}."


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
    options = read_options(row) if columns.options or columns.choices else {}
    if not columns.question and pictures:
        question = QUESTION_IN_PICTURE
        notes["question"] = "There is no question column, so the picture must show the question."
    elif isinstance(cells.get(columns.question), dict | list | bytes) or not text(columns.question):
        raise InputError(f"{place} has no question.")
    else:
        question, hint = _without_tokens(text(columns.question), len(pictures)), text(columns.hint)
        question = with_options(f"{hint}\n{question}" if hint else question, options)
    # Renumber the pictures if an empty column lies between two of them.
    if [*pictures] != [*range(1, len(pictures) + 1)]:
        renumbered = {old: f"<image {new}>" for new, old in enumerate(pictures, 1)}
        question = PLACE.sub(lambda match: renumbered.get(int(match[1]), match[0]), question)
    answer = cells.get(columns.answers) if columns.answers else None
    plural = plain(columns.answers).endswith("s")
    truth = references(answer, plural, place, {} if options else notes)
    item = Item(
        "", "", question, truth, text(columns.category), (*pictures.values(),), (*options.values(),)
    )
    ids = {plain(name): text(name) for name in columns.ids}
    return _Draft(
        with_precision(item, row), place, ids, Choice(place, options, answer) if options else None
    )


def _without_tokens(question: str, pictures: int) -> str:
    """Remove LLaVA's placeholder for a single picture, or number the placeholders of several."""
    if pictures > 1 and len(TOKEN.findall(question)) == pictures:
        numbers = iter(range(1, pictures + 1))
        return TOKEN.sub(lambda _: f"<image {next(numbers)}>", question)
    # A spreadsheet may hold LLaVA's line break as a backslash and an n.
    run = rf"(?:{TOKEN.pattern}(?:\s|\\n)*)+"
    return re.sub(rf"(?m)^{run}|\s*{run}\Z", "", question).strip() or question


def _assign_ids(drafts: Sequence[_Draft], notes: Notes) -> None:
    """Take ids from the first id column that is unique. A row with no id gets its row number."""
    names = list(dict.fromkeys(name for draft in drafts for name in draft.ids))
    columns = [[d.ids.get(name) or str(n) for n, d in enumerate(drafts, 1)] for name in names]
    if not {"id", "questionid"} & set(names):
        columns.append([str(number) for number in range(1, len(drafts) + 1)])
    # POPE's three sets are each numbered from 1.
    columns.append([f"{d.item.subtask}:{i}" for d, i in zip(drafts, columns[0], strict=True)])
    ids = next((column for column in columns if len(set(column)) == len(column)), None)
    if ids is None:
        seen, ids = Counter[str](), []
        for name in columns[0]:
            seen[name] += 1
            ids.append(f"{name}:{seen[name]}")
        notes["ids"] = f"Ids repeat, so they were numbered: {ids[0]}."
    for draft, name in zip(drafts, ids, strict=True):
        draft.item = replace(draft.item, id=name)


def _group_rotations(drafts: Sequence[_Draft], notes: Notes) -> None:
    """Group the rows that MMBench makes of one question by rotating its options."""
    groups: dict[int | str, list[_Draft]] = defaultdict(list)
    for draft in drafts:
        index = draft.ids.get("index", "").removesuffix(".0")  # As pandas may write it.
        is_number = draft.choice and index.isdecimal() and len(index) < 9
        groups[int(index) % ROTATED if is_number else draft.item.id].append(draft)
    repeated = [group for group in groups.values() if len({d.ids.get("index") for d in group}) > 1]
    if not any(len({frozenset(d.item.options) for d in group}) == 1 for group in repeated):
        return
    for name, group in groups.items():
        for draft in group:
            draft.item = replace(draft.item, rotation_group=str(name), rotations=len(group))
    notes["rotated"] = f"The {len(drafts)} rows rotate the options of {len(groups)} questions."


def _embeds_pictures(drafts: Sequence[_Draft]) -> bool:
    return any(isinstance(p, EmbeddedPicture) for draft in drafts for p in draft.item.pictures)


def _name_pictures(drafts: Sequence[_Draft], kind: str, notes: Notes) -> None:
    """Name the pictures. Items with the same `media` count as items about one picture."""
    embedded = _embeds_pictures(drafts)
    # VLMEvalKit stores each picture once. Other rows that use it hold that row's index instead.
    indexed = (draft for draft in drafts if embedded and "index" in draft.ids)
    stored = {draft.ids["index"].removesuffix(".0"): draft.item.pictures for draft in indexed}
    embedded_pictures = (
        p for d in drafts for p in d.item.pictures if isinstance(p, EmbeddedPicture)
    )
    contents = Counter(name for name, _ in {(p.name, p.sha256) for p in embedded_pictures})
    names: dict[str, str] = {}

    def named(picture: Picture) -> Picture:
        if not isinstance(picture, EmbeddedPicture):
            return picture
        unique_name = picture.name if contents[picture.name] == 1 else ""
        name = names.setdefault(picture.sha256, unique_name or f"picture-{picture.sha256[:12]}")
        return replace(picture, name=name)

    for draft in drafts:
        pictures = draft.item.pictures
        if len(pictures) == 1 and isinstance(pictures[0], PictureFile):
            pictures = stored.get(pictures[0].name.removesuffix(".0"), pictures)
        if kind == "mme":
            pictures = tuple(
                replace(p, within=draft.item.subtask) if isinstance(p, PictureFile) else p
                for p in pictures
            )
        pictures = tuple(map(named, pictures))
        media = ", ".join(picture.name for picture in pictures)
        if kind == "mme" and "ids" in notes:  # MME's `question_id` names the picture.
            media = draft.item.id.rpartition(":")[0]
        draft.item = replace(draft.item, media=media, pictures=pictures)
    if text_only := [draft for draft in drafts if not draft.item.pictures]:
        notes["bare"] = (
            f"Items with no picture are asked as text: {len(text_only)} of {len(drafts)}."
        )


def _resolve_answers(drafts: Sequence[_Draft], file: str, kind: str, notes: Notes) -> None:
    if all(not draft.item.truth or draft.item.truth in WITHHELD for draft in drafts):
        for draft in drafts:
            draft.item = replace(draft.item, truth=())
    elif unanswered := [draft.item.id for draft in drafts if not draft.item.truth]:
        raise InputError(f"In {file}, item {unanswered[0]} has no answer, though others have.")
    elif kind in ("pope", "mme"):
        for draft in drafts:
            draft.item = replace(draft.item, truth=yes_or_no(draft.item.truth, draft.place))
    elif choices := [draft.choice for draft in drafts if draft.choice]:
        letters = right_letters(choices, notes)
        for draft, letter in zip((d for d in drafts if d.choice), letters, strict=True):
            draft.item = replace(draft.item, truth=(letter,))
