"""Chooses a figure's columns, and gives them headings that tell them apart."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from decodelens.errors import InputError
from decodelens.model_names import short_name

from .sheet import Column, ColumnName, Options

LONGEST_NAME = 80


def choose_columns(columns: Sequence[Column], names: Sequence[ColumnName] | None) -> list[Column]:
    if names is None:
        return [column for column in columns if column.is_default]
    names = [names] if isinstance(names, str | int) else list(names)
    if not names:
        raise InputError("Choose at least one column.")
    return list(dict.fromkeys(column for name in names for column in _find(columns, name)))


def name_columns(columns: Sequence[Column], options: Options) -> dict[str, str]:
    """Sets the headings and the highlight. Returns the models' letters, if any is printed."""
    models = dict.fromkeys(model for column in columns for model in column.models)
    letters = {model: _letter(index) for index, model in enumerate(models)}
    lettered = len({tuple(column.models) for column in columns if column.models}) > 1
    titles, renamed = _new_names(columns, options.rename or {})
    for column in columns:
        heading, details = titles.get(column, column.title), [column.caveat]
        if column not in renamed:
            if lettered and column.models:
                heading += f" ({'+'.join(letters[model] for model in column.models)})"
            details.insert(0, _distinguishing_settings(column, columns))
        column.heading, column.detail = heading, ", ".join(filter(None, details))
    if options.highlight is not None:
        first, *others = _find(columns, options.highlight)
        if others:
            raise InputError(
                f"Only one column can be highlighted, and {options.highlight!r} names several. "
                f"Give one of: {_listed([first, *others])}."
            )
        first.highlighted = True
    in_headings = lettered and len(renamed) < len(columns)
    return letters if in_headings or (options.charts and len(letters) > 1) else {}


def model_line(columns: Sequence[Column], letters: Mapping[str, str]) -> str:
    """Returns the footer line that names each model, with its letter if it has one."""
    models = list(dict.fromkeys(model for column in columns for model in column.models))
    names = [short_name(model) for model in models]
    if len(set(names)) < len(names):
        names = models
    if letters:
        pairs = zip(models, names, strict=True)
        names = [f"{letters[model]}:\N{NO-BREAK SPACE}{name}" for model, name in pairs]
        return ", ".join(names)
    return f"Model{'s' * (len(names) > 1)}: {', '.join(names)}" if names else ""


def _find(columns: Sequence[Column], name: object) -> list[Column]:
    """An exact label wins over a method's name, so that "ated" leaves out "ated alpha=0"."""
    if isinstance(name, int):
        found = [column for column in columns if name in column.positions]
    else:
        found = [column for column in columns if name in column.labels[:1]]
        found = found or [column for column in columns if name in column.labels]
        found = found or [c for c in columns if c.method == name and not c.is_what_if]
    if not found:
        raise InputError(
            f"There is no column {name!r}. Give the name or the number of one of these: "
            f"{_listed(columns)}."
        )
    return found


def _listed(columns: Sequence[Column]) -> str:
    entries = (f"{min(c.positions)} {(c.labels or [c.method])[0]}" for c in columns)
    return ", ".join(dict.fromkeys(entries))


def _new_names(columns: Sequence[Column], rename: object) -> tuple[dict[Column, str], set[Column]]:
    """Returns the new titles, and the columns whose new title replaces their whole heading.

    If one name selects several columns, they keep the letters and settings that tell them apart.
    """
    if not isinstance(rename, Mapping):
        raise InputError('Give the new names as in rename={"ated": "Ours"}.')
    titles: dict[Column, str] = {}
    renamed: set[Column] = set()
    for name, title in rename.items():
        if not isinstance(title, str) or not 0 < len(title.strip()) <= LONGEST_NAME:
            raise InputError(f"The new name of {name!r} needs 1 to {LONGEST_NAME} characters.")
        found = _find(columns, name)
        printable = re.sub(r"\s+", " ", title.encode(errors="replace").decode()).strip()
        titles |= dict.fromkeys(found, printable)
        renamed |= set(found) if len(found) == 1 else set()
    return titles, renamed


def _distinguishing_settings(column: Column, columns: Sequence[Column]) -> str:
    """Lists the settings in which a column differs from others of the same method and models."""
    namesakes = [
        other
        for other in columns
        if (other.title, other.models) == (column.title, column.models) and not other.is_what_if
    ]
    if column.is_what_if or len(namesakes) == 1:
        return ""
    if column.labels:  # A results file's label names them, as in "ated preset=tuned".
        return " ".join(
            word for word in column.changes if any(word not in t.changes for t in namesakes)
        )
    return " ".join(
        f"{name}={value}"
        for name, value in column.settings.items()
        if any(namesake.settings.get(name) != value for namesake in namesakes)
    )


def _letter(index: int) -> str:
    return ascii_uppercase[index % 26] + (str(index // 26) if index >= 26 else "")
