"""The one way in: whatever `decodelens eval` is given, to a `Dataset`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from decodelens.errors import InputError
from decodelens.evaluation.readers import formats, shards
from decodelens.evaluation.readers.coco import read_chair
from decodelens.evaluation.readers.formats.text import read_text
from decodelens.evaluation.readers.items import Item
from decodelens.evaluation.readers.mme import read_mme
from decodelens.evaluation.readers.picture_files import find_media, is_media, read_folder
from decodelens.evaluation.readers.questions import read_questions
from decodelens.evaluation.results import Kind
from decodelens.evaluation.scorers.chair import Objects
from decodelens.files import StrPath

CAPTION_PROMPT = "Please describe this image in detail."


@dataclass(frozen=True)
class Dataset:
    kind: Kind  # "unlabelled" where there are no answers.
    title: str
    items: list[Item]
    folder: Path  # Where the picture files are.
    ignored: tuple[str, ...] = ()  # Columns.
    notes: tuple[str, ...] = ()  # What else the user should know before a model loads.
    objects: Objects | None = None
    folder_given: bool = False

    def locate(self, items: Sequence[Item]) -> list[Item]:
        """The items that are to run, with their files found. Others' files may be missing."""
        return find_media(items, self.folder, self.folder_given)

    def preview(self, prompt: str, item: Item) -> str:
        """How the data was read, shown on its first item."""
        lines = [f"The first item, {item.id}, as it was read:"]
        fields = {
            "pictures": ", ".join(picture.name for picture in item.pictures) or "none",
            "prompt": prompt,
            "reference": " | ".join(item.truth) or "none",
        }
        if item.subtask:
            fields["category"] = item.subtask
        indent = "\n" + " " * 13
        lines += [f"  {name:<11}{indent.join(text.splitlines())}" for name, text in fields.items()]
        if self.ignored:
            lines.append(f"Ignored columns: {', '.join(self.ignored)}.")
        return "\n".join([*lines, *self.notes])


def read_dataset(
    kind: Kind,
    data: StrPath,
    *,
    media: StrPath | None = None,
    question: str | None = None,
    captions: StrPath | None = None,
    synonyms: StrPath | None = None,
    split: str | None = None,
    config: str | None = None,
) -> Dataset:
    """`data` is a file, a folder, or a data set's id on the Hub."""
    path, chosen = Path(data), list[shards.Shard]()
    title = path.resolve().name
    if not path.exists():
        if kind == "chair" or not _is_hub_id(path):
            raise InputError(f"There is no file or folder at {path}.")
        title = path.as_posix()
        path, chosen = shards.download(title, split, config)
    elif path.is_dir() and kind != "chair" and not question:
        chosen = shards.in_folder(path, split, config)
    if (split or config) and not chosen:
        raise InputError(
            "--split and --config choose among the parquet files of a folder or an id."
        )
    folder = Path(media) if media else path if path.is_dir() else path.parent
    made = partial(Dataset, title=title, folder=folder, folder_given=bool(media))
    if kind == "chair":
        if not captions or not synonyms:
            raise InputError("CHAIR needs COCO's captions and a list of synonyms.")
        objects = Objects(read_text(Path(synonyms)))
        items = read_chair(path, Path(captions), objects, question or CAPTION_PROMPT)
        return made(kind, items=items, objects=objects)
    if kind == "mme" and not chosen and not (path.is_file() and formats.is_table(path)):
        return made(kind, items=read_mme(path))
    if kind == "vqa" and (path.is_dir() and not chosen) != bool(question):
        raise InputError("Give either a file of questions, or a folder together with --question.")
    if kind == "vqa" and question:
        return made("unlabelled", items=read_folder(path, question))
    configs = {path / shard.name: shard.config for shard in chosen}
    several = len(set(configs.values())) > 1  # Such as MMMU's subjects.
    items, ignored, notes = read_questions(
        *configs or [path], kind=kind, categories=configs if several else None
    )
    return made(
        kind if items[0].truth else "unlabelled",
        title=", ".join([title, *_subset(chosen)]),
        items=items,
        ignored=ignored,
        notes=tuple(filter(None, (*notes, shards.missing(chosen)))),
    )


def _is_hub_id(path: Path) -> bool:
    """A mistyped path must not be sent to the Hub."""
    named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path.as_posix())
    is_file = path.suffix.lower() in (*formats.SUFFIXES, ".txt") or is_media(path.name)
    return bool(named) and not is_file and not path.parent.exists()


def _subset(chosen: Sequence[shards.Shard]) -> list[str]:
    """The configuration and the split, where each is a single one with a name."""
    names = ({shard.config for shard in chosen}, {shard.split for shard in chosen})
    return [name for each in names if len(each) == 1 for name in each - {shards.DEFAULT}]
