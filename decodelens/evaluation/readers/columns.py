"""Which of a table's columns holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from decodelens.errors import InputError

# The headers that mean each thing, in ranks. The first rank that is there wins, and two of one
# rank are ambiguous.
SPELLINGS = {
    "media": (
        "decodedimage",
        "media image video file",
        "filename path imagepath videopath",
        "images img picture pictures photo imagefile imagename imgpath imagepaths videoname",
    ),
    "question": ("question text prompt", "query", "instruction"),
    "answers": (
        "answers answer label groundtruth gt truth correctanswer",
        "expectedanswer expectedanswers correctanswers gtanswer gtanswers goldanswer trueanswer "
        "referenceanswer referenceanswers rightanswer correctoption answerkey",
        "expected expectedoutput reference references target gold labels correct",
    ),
    "hint": ("hint",),
    "choices": ("choices options candidates",),
    # ScienceQA has both of the first two, and is reported by subject.
    "category": ("subject", "category", "subtask", "subfield", "task", "questiontype"),
}
IDS = ("id", "questionid", "pid", "qid", "index")


@dataclass(frozen=True)
class Columns:
    """Headers as the file writes them. An empty one stands for no such column."""

    ids: tuple[str, ...]
    media: tuple[str, ...]
    question: str
    hint: str
    choices: str  # One column that lists the options,
    options: tuple[str, ...]  # or a column for each.
    answers: str
    category: str
    ignored: tuple[str, ...]


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()


def is_header(cells: Sequence[str]) -> bool:
    names = {plain(cell) for cell in cells if len(cell) < 200}
    media, question = (" ".join(SPELLINGS[role]).split() for role in ("media", "question"))
    return bool(names & {*media, "image1"} and names & {*question})


@lru_cache(maxsize=64)  # Each line of JSON has a header of its own.
def match_columns(file: str, header: tuple[str, ...]) -> Columns:
    def named(role: str, *ranks: str) -> str:
        for rank in ranks or SPELLINGS[role]:
            found = [cell for cell in header if plain(cell) in rank.split()]
            if len(found) > 1:
                both = " and ".join(map(repr, found))
                raise InputError(f"In {file}, {both} could each be the {role}; keep one.")
            if found:
                return found[0]
        return ""

    def series(role: str, names: Sequence[str]) -> tuple[str, ...]:
        found = [*(named(role, name) for name in names), ""]
        return tuple(found[: found.index("")])

    ids = tuple(found for name in IDS if (found := named("id", name)))
    media = series("media", ["image1 image", *(f"image{n}" for n in range(2, 33))])
    if len(media) < 2:
        media = (named("media") or named("media", "image1"),)
    # MathVista's `query` is its whole prompt, with the hint and the options.
    question = (named("id", "pid") and named("question", "query")) or named("question")
    options = max(
        series("option", [f"{c} option{c} choice{c}" for c in ascii_uppercase.lower()]),
        series("option", [f"option{n} choice{n}" for n in range(1, 27)]),
        series("option", [f"option{n} choice{n} a{n}" for n in range(26)]),
        key=len,
    )
    options = options if len(options) > 1 else ()
    choices = "" if options else named("choices")
    hint, answers, category = named("hint"), named("answers"), named("category")
    used = {*ids, *media, question, hint, choices, *options, answers, category, ""}
    ignored = tuple(cell for cell in header if cell not in used)
    return Columns(ids, media, question, hint, choices, options, answers, category, ignored)
