"""Decides which column of a table holds what, from its headers and the user's column map."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from decodelens.errors import InputError

# A header names a role if it is the role's noun, in the singular or plural. It may have a qualifier
# before it ("Correct response") and a suffix for the value's form ("image_src"). The patterns are
# in order of preference, so that `image` wins over `image_path` and `image_id`.
PICTURE = "(?:media|image|img|picture|pic|photo|video|vid|clip|gif|file)s?"
QUALIFIER = r"(?:\w+ ){1,2}"
LOCATION = "(?: ?(?:file|name|path|src|url|location)s?)*"
CORRECT = "(?:correct|right|true|expected|reference|gold|target|gt|ground ?truth)"
ANSWER = "(?:answer|ans|label|solution)s?"
RESPONSE = "(?:response|output|option|choice|result|value|text)s?"
FORM = "(?: ?(?:text|key|list|str))?"
HEADERS = {
    "media": (
        "decodedimage",  # In MathVista this column holds the picture, and `image` only its name.
        "media|image|video|file",
        "filename|(?:image|video)?path",
        f"{PICTURE}{LOCATION}|paths",
        f"{QUALIFIER}{PICTURE}{LOCATION}",
        f"{PICTURE} ?ids?",
    ),
    "question": (
        "question|text|prompt",
        "query",
        "instruction",
        f"(?:{QUALIFIER})?(?:question|prompt|query|queries|instruction)s?{FORM}|q",
    ),
    "answers": (
        "answers?|label|groundtruth|gt|truth|correctanswer",
        f"{CORRECT} ?(?:answers?|option)|answerkey",
        f"{CORRECT}s?|expectedoutput|labels",
        f"(?:{CORRECT} ?)?{ANSWER}{FORM}|{CORRECT} ?{RESPONSE}",
        "a",
    ),
    "options": ("choices|options|candidates", "(?:answer|multiple) ?(?:choices|options)"),
    "hint": ("hint",),
    # ScienceQA has both `subject` and `category`, and is reported by subject.
    "category": ("subject", "category", "subtask", "subfield", "task", "questiontype"),
    "id": ("id", "questionid", "pid", "qid", "index"),
    "precision": ("precision",),
    "unit": ("unit",),
}
MAPPING_HELP = (
    "use --column {role}=HEADER, columns={{'{role}': 'HEADER'}} in Python, or Columns on the page"
)


class ColumnMap(NamedTuple):
    """The user's header for each role. None detects the column, and "" says there is none."""

    media: str | None = None
    question: str | None = None
    answers: str | None = None
    options: str | None = None
    hint: str | None = None
    category: str | None = None
    id: str | None = None
    precision: str | None = None
    unit: str | None = None


AUTOMATIC = ColumnMap()
ColumnChoices = Mapping[str, str | None] | Sequence[str] | None


@dataclass(frozen=True)
class Columns:
    """The header of each role, as the file spells it. An empty string means no such column."""

    header: tuple[str, ...]
    ids: tuple[str, ...]
    media: tuple[str, ...]
    question: str
    hint: str
    choices: str  # A single column that lists all the options.
    options: tuple[str, ...]  # One column per option. A table has either this or `choices`.
    answers: str
    category: str
    precision: str
    unit: str
    split: str
    ignored: tuple[str, ...]

    @property
    def can_ask(self) -> bool:
        """Whether there is a question, or there are options for a question in the picture."""
        return bool(self.question or self.choices or self.options)


def read_column_map(choices: ColumnChoices) -> ColumnMap:
    """Check the user's choice of columns.

    Args:
        choices: A header for each role, as a dictionary or as "ROLE=HEADER" texts. The header
            "none" says that the table has no such column.

    Returns:
        The map. `read_column_map(["answers=Key"])` is `ColumnMap(answers="Key")`.
    """
    if not isinstance(choices, Mapping):
        texts = [choices] if isinstance(choices, str) else choices or ()
        for text in texts:
            if "=" not in str(text):
                raise InputError(f"Write a column as ROLE=HEADER, as in answers=Key, not {text!r}.")
        choices = dict(text.split("=", 1) for text in texts)
    headers = {}
    for name, header in choices.items():
        role = next((r for r in HEADERS if r.rstrip("s") == plain(str(name)).rstrip("s")), None)
        if role is None:
            raise InputError(f"A column's role is one of {', '.join(HEADERS)}, not {name!r}.")
        if not isinstance(header, str | None):
            raise InputError(f"The header of the {role} column must be text, not {header!r}.")
        headers[role] = "" if header is None or plain(header) == "none" else header.strip()
    return ColumnMap(**headers)


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()


def spaced(header: str) -> str:
    """The header's words in lower case, without a remark in brackets: "imageId" is "image id"."""
    bare = re.sub(r"\([^()]*\)", " ", header)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare))).casefold()


def _matches(pattern: str, header: str) -> bool:
    # A long cell is data, such as a picture in base64, and cannot be a header.
    return len(header) < 200 and any(re.fullmatch(pattern, f(header)) for f in (plain, spaced))


def chosen_headers(choice: str, header: Sequence[str]) -> tuple[str, ...]:
    """Find the headers that the user named, separated by commas. Return () if one is missing."""

    def find(name: str) -> str:
        matching = (cell for cell in header if plain(name) and _matches(plain(name), cell))
        return name if name in header else next(matching, "")

    headers = (find(choice),) if find(choice) else tuple(find(n.strip()) for n in choice.split(","))
    return headers if all(headers) else ()


@lru_cache(maxsize=64)  # This is called for every entry of a JSON file.
def roles_in(cells: tuple[str, ...], column_map: ColumnMap) -> frozenset[str]:
    """The roles that these cells would name if they were the header."""
    return frozenset(
        role
        for role, choice in column_map._asdict().items()
        if (choice and chosen_headers(choice, cells))
        or any(_matches("|".join(HEADERS[role]), cell) for cell in cells)
        or (role == "media" and any(_matches("image1", cell) for cell in cells))
    )


@lru_cache(maxsize=64)
def match_columns(file: str, header: tuple[str, ...], column_map: ColumnMap) -> Columns:
    """Assign a column to each role. Missing ones stay empty, and `column_checks` reports them."""
    chosen = {
        role: chosen_headers(choice, header)
        for role, choice in column_map._asdict().items()
        if choice is not None
    }
    for role, names in chosen.items():
        if len(names) > 1 and role not in ("media", "options"):
            raise InputError(f"Only one column can hold the {role}.")
    unassigned = [cell for cell in header if not any(cell in names for names in chosen.values())]

    def find(role: str, *patterns: str) -> str:
        if role in chosen:
            return next(iter(chosen[role]), "")
        for pattern in patterns or HEADERS[role]:
            matches = [cell for cell in unassigned if _matches(pattern, cell)]
            # "Question" is preferred to "Question (German)".
            matches = [cell for cell in matches if re.fullmatch(pattern, plain(cell))] or matches
            if len(matches) > 1:
                raise InputError(
                    f"In {file}, {' and '.join(map(repr, matches))} could each be the {role}. "
                    f"To choose one, {MAPPING_HELP.format(role=role)}."
                )
            if matches:
                return matches[0]
        return ""

    def series(role: str, patterns: Sequence[str]) -> tuple[str, ...]:
        if role in chosen:
            return chosen[role]
        matches = [*(find(role, pattern) for pattern in patterns), ""]
        return tuple(matches[: matches.index("")])

    ids = tuple(dict.fromkeys(filter(None, (find("id", pattern) for pattern in HEADERS["id"]))))
    media = series("media", ["image1?", *(f"image{n}" for n in range(2, 33))])
    if len(media) < 2:
        media = (find("media", *HEADERS["media"][:4], "image1", *HEADERS["media"][4:]),)
    # MathVista's `query` is its whole prompt, with the hint and the options.
    question = ("pid" in map(plain, header) and find("question", "query")) or find("question")
    options = max(
        series("options", [f"(?:option|choice)?{letter}" for letter in ascii_lowercase]),
        series("options", [f"(?:option|choice|a){n}" for n in range(1, 27)]),
        series("options", [f"(?:option|choice|a){n}" for n in range(26)]),
        key=len,
    )
    options = options if len(options) > 1 else ()
    unassigned = [cell for cell in unassigned if cell not in options]
    single = {role: find(role) for role in ("hint", "answers", "category", "precision")}
    single["choices"] = "" if options else find("options")
    # Without a precision column, "Unit" could equally mean a unit of a course.
    single["unit"] = find("unit") if single["precision"] or "unit" in chosen else ""
    single["split"] = next((cell for cell in unassigned if plain(cell) == "split"), "")
    used = {*ids, *media, question, *options, *single.values(), ""}
    return Columns(
        header=header,
        ids=ids,
        media=tuple(filter(None, media)),
        question=question,
        options=options,
        ignored=tuple(cell for cell in header if cell not in used),
        **single,
    )
