"""Reads a multiple-choice row's options, and finds the letter of its correct answer."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from decodelens.errors import InputError
from decodelens.evaluation.readers.cells import as_text, written_list
from decodelens.evaluation.readers.formats.rows import Notes, Row

Options = dict[str, str]  # By letter.


class Choice(NamedTuple):
    place: str
    options: Options
    answer: Any  # The raw answer cell.


def read_options(row: Row) -> Options:
    if row.columns.options:
        listed = [row.cells.get(name) for name in row.columns.options]
    else:
        listed = _listed(row.cells.get(row.columns.choices), row.place)
    if len(listed) > len(LETTERS):
        raise InputError(f"{row.place} has more options than there are letters.")
    texts = (" ".join(as_text(option).split()) for option in listed)
    options = {letter: text for letter, text in zip(LETTERS, texts, strict=False) if text}
    marks = {c: re.match(rf"(?i)\({c}\)\s*|{c}[.):]\s+", text) for c, text in options.items()}
    bare = {c: options[c][mark.end() :] for c, mark in marks.items() if mark}
    return bare if len(bare) == len(options) and all(bare.values()) else options


def _listed(cell: Any, place: str) -> list[Any]:
    if isinstance(cell, str) and cell.startswith("{"):
        cell = (written_list(f"[{cell}]") or [cell])[0]
    if isinstance(cell, dict):  # {"A": "cat"}, or {"text": [...], "label": [...]}.
        if cell and {str(key).upper() for key in cell} <= set(LETTERS):
            by_letter = {str(key).upper(): value for key, value in cell.items()}
            return [by_letter.get(letter) for letter in LETTERS]
        cell = cell.get("text", cell)
    if (listed := written_list(cell)) is not None:
        # Some rows of MMMU-Pro wrap their options in a second list.
        while len(listed) == 1 and (inner := written_list(listed[0])) is not None:
            listed = inner
        if any(isinstance(option, dict | bytes) for option in listed):
            raise InputError(f"{place} has an option that is neither text nor a number.")
        return listed
    if as_text(cell) in ("", "None"):
        return []
    if isinstance(cell, str) and (parts := re.search(r"\n|\|", cell.strip())):
        return cell.strip().split(parts[0])
    raise InputError(f"{place} needs its options as a list, such as ['cat', 'dog'] or cat|dog.")


def with_options(question: str, options: Options) -> str:
    """Append the options to a question, unless it already lists them, as in MathVista."""
    flat = " ".join(question.split())
    if all(re.search(rf"\b{c}[.):] ?{re.escape(text)}", flat) for c, text in options.items()):
        return question
    return "\n".join([question, *(f"{letter}. {text}" for letter, text in options.items())])


def _by_letter(choice: Choice) -> str | None:
    """Read an answer that is written as "B", "(b)" or "B. dog"."""
    match = re.fullmatch(r"\(?([A-Za-z])(?:[.):]\s*(.*))?", _answer(choice))
    letter = match[1].upper() if match else ""
    if not match or letter not in choice.options:
        return None
    return letter if not match[2] or _same(match[2], choice.options[letter]) else None


def _by_text(choice: Choice) -> str | None:
    answer, options = _answer(choice), choice.options.items()
    exact = [letter for letter, text in options if text == answer]
    return next(iter(exact or [letter for letter, text in options if _same(text, answer)]), None)


def _by_position(first: int) -> Callable[[Choice], str | None]:
    def read(choice: Choice) -> str | None:
        match = re.fullmatch(r"(\d\d?)(?:\.0)?", _answer(choice))
        letter = chr(ord("A") + int(match[1]) - first) if match else ""
        return letter if letter in choice.options else None

    return read


def _answer(choice: Choice) -> str:
    listed = written_list(choice.answer)
    answer = listed[0] if listed and len(listed) == 1 else choice.answer
    return " ".join(as_text(answer).split())


def _same(first: str, second: str) -> bool:
    return first.casefold().rstrip(".") == second.casefold().rstrip(".")


READINGS = {
    "letters": _by_letter,
    "the options' text": _by_text,
    "positions from 0": _by_position(0),
    "positions from 1": _by_position(1),
}


def right_letters(choices: Sequence[Choice], notes: Notes) -> list[str]:
    """Return each row's correct letter.

    The whole column is read in one way if possible, since "2" alone could be an option's text or
    its position.
    """
    names = list(READINGS)
    if all(type(choice.answer) is int for choice in choices):  # ScienceQA stores integer positions.
        names = ["positions from 0", "the options' text", "positions from 1"]
    letters = {name: [READINGS[name](choice) or "" for choice in choices] for name in names}
    fitting = [name for name in names if all(letters[name])]
    if not fitting:
        return [_read_single_answer(choice) for choice in choices]
    chosen = fitting[0]
    if conflicting := [name for name in fitting if letters[name] != letters[chosen]]:
        notes["options"] = (
            f"The answers were read as {chosen}, but could be {conflicting[0]}; "
            "if that is wrong, write them as 'B. its text'."
        )
    elif chosen != "letters":
        notes["options"] = f"The answers were read as {chosen}."
    return letters[chosen]


def _read_single_answer(choice: Choice) -> str:
    if letter := _by_letter(choice) or _by_text(choice):
        return letter
    raise InputError(
        f"{choice.place} has the answer {_answer(choice)[:40]!r}, which is not one of its options; "
        "write each answer as one letter."
    )
