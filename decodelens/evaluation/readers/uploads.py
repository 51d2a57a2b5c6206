"""Files that were chosen in a browser, which gives their names without their folders."""

from collections.abc import Sequence
from pathlib import Path

from decodelens.errors import InputError
from decodelens.evaluation.readers import formats
from decodelens.evaluation.readers.items import Item, about_file
from decodelens.evaluation.readers.picture_files import match_uploads
from decodelens.evaluation.readers.questions import Questions, read_questions


def read_uploads(files: Sequence[Path], question: str) -> Questions:
    """A table and the files that it names, or pictures and one question for all."""
    tables = [file for file in files if file.suffix.lower() in formats.SUFFIXES]
    media = {file.name: file for file in files if file not in tables}
    if len({name.casefold() for name in media}) + len(tables) < len(files):
        raise InputError("Two of the files have the same name; rename one.")
    if not files or len(tables) + bool(question) != 1:
        raise InputError("Add images or videos, and either one table of questions or a question.")
    if tables:
        read = read_questions(tables[0])
        return read._replace(items=match_uploads(read.items, media))
    items = [Item(name, name, question, pictures=about_file(name, media[name])) for name in media]
    return Questions(items, (), ())
