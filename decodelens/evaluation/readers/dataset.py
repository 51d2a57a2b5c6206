"""The one way in: whatever `decodelens eval` is given, to a `Dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from decodelens.errors import InputError
from decodelens.evaluation.readers import datasets
from decodelens.evaluation.readers.items import Item
from decodelens.evaluation.readers.tables import read_text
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

    def locate(self, items: Sequence[Item]) -> list[Item]:
        """The items that are to run, with their files found. Others' files may be missing."""
        return datasets.find_media(list(items), self.folder)

    def preview(self, prompt: str, item: Item) -> str:
        """How the data was read, shown on its first item."""
        lines = [f"The first item, {item.id}, as it was read:"]
        fields = {
            "pictures": ", ".join(picture.name for picture in item.pictures) or "none",
            "prompt": prompt,
            "reference": " | ".join(item.truth) or "none",
        }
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
    path = Path(data)
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.")
    title = path.resolve().name
    folder = Path(media) if media else path if path.is_dir() else path.parent
    if kind == "chair":
        if not captions or not synonyms:
            raise InputError("CHAIR needs COCO's captions and a list of synonyms.")
        objects = Objects(read_text(Path(synonyms)))
        items = datasets.read_chair(path, Path(captions), objects, question or CAPTION_PROMPT)
        return Dataset(kind, title, items, folder, objects=objects)
    if kind == "mme":
        return Dataset(kind, title, datasets.read_mme(path), folder)
    if kind == "vqa" and path.is_dir() != bool(question):
        raise InputError("Give either a file of questions, or a folder together with --question.")
    if kind == "vqa" and question:
        return Dataset("unlabelled", title, datasets.read_folder(path, question), folder)
    items = datasets.read_questions(path, yes_or_no=kind == "pope")
    if items[0].truth:
        return Dataset(kind, title, items, folder)
    note = f"{title} has no column named answers, so nothing is scored."
    return Dataset("unlabelled", title, items, folder, notes=(note,))
