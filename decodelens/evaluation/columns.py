"""Which of a results file's columns a study asks for, and which of the study's are new."""

from dataclasses import dataclass, replace
from typing import Any

from decodelens.backend.loading.hub import display_name
from decodelens.errors import InputError
from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results
from decodelens.evaluation.study import Study
from decodelens.methods.common.registry import METHODS


@dataclass
class Match:
    study: Study
    header: Header  # With the new columns in `adding`.
    places: dict[str, int]  # For the key of each column that is asked for, its place in the study.
    notices: list[str]


def match_columns(study: Study, header: Header, name: str) -> Match:
    """A column is known by its recorded settings. A label never comes to mean other ones."""
    asked, recorded = study.columns(), header.all_columns
    places, released, notices, new = {}, set(), [], []
    for at, column in enumerate(asked):
        namesakes = [each for each in recorded if each.label == column.label]
        found = [each for each in namesakes if same(each, column)]
        if namesakes and not found:
            earlier = replace(study, released=frozenset({at})).columns()[at]
            if found := [each for each in namesakes if same(each, earlier)]:
                released.add(at)
                notices.append(
                    f"The preset has changed since {name} was begun, so '{column.label}' goes on "
                    f"as it began, with {_differences(found[0], column)}."
                )
        found += [each for each in recorded if same(each, column)]
        if namesakes and not found:
            raise InputError(
                f"{name} was begun with other methods or settings: its '{column.label}' has "
                f"{_differences(namesakes[0], column)}. Run it as before, add a --variant, or give "
                "another --out."
            )
        new += [] if found else [column]
        for each in found or [column]:
            if each in found[:1] or each.key not in places:
                places[each.key] = at
    header = header.model_copy(update={"adding": [*header.adding, *new]})
    return Match(replace(study, released=frozenset(released)), header, places, notices)


def same(one: Column, other: Column) -> bool:
    return _identity(one) == _identity(other)


def _identity(column: Column) -> dict[str, Any]:
    """A setting that a method has gained since stands at its default."""
    method, settings = METHODS.get(column.method), dict(column.settings)
    if method and method.settings.model_fields.keys() - settings.keys():
        settings = method.settings().model_dump(mode="json") | settings
    # Version 0.1.0 kept a helper model's whole path where it was unused.
    for name in settings.keys() & {"embedder", "judge", "scorer"}:
        if isinstance(settings[name], str):
            settings[name] = display_name(settings[name])
    own = column.model_dump(include={"method", "models", "seed", "weights"})
    return own | {"settings": settings}


def _differences(recorded: Column, asked: Column) -> str:
    old, new = _identity(recorded), _identity(asked)
    if old["models"] != new["models"]:
        return f"the models {', '.join(recorded.models)}"
    changed = [f"{k}={v}" for k, v in old["settings"].items() if new["settings"].get(k) != v]
    return " ".join(changed) or "other weights"


def arranged(outcome: Outcome, answers: dict[str, Graded], columns: list[Column]) -> Outcome:
    """The item with an answer under each of `columns`; if it lacks one, all are held."""
    keys = [column.key for column in columns]
    if not answers.keys() >= set(keys):
        error = outcome.error or "A method that was added has not answered it."
        return outcome.model_copy(update={"answers": [], "held": answers, "error": error})
    held = {key: answer for key, answer in answers.items() if key not in keys}
    changes = {"answers": [answers[key] for key in keys], "held": held, "error": ""}
    return outcome.model_copy(update=changes)


def with_added(results: Results, failures: dict[str, str]) -> Results:
    """Columns that have tried every item join the others. `failures` gives errors by id."""
    header = results.header
    tried = [outcome for outcome in results.scored if outcome.id not in failures]
    joining = [
        column
        for column in header.adding
        if tried and all(column.key in outcome.held for outcome in tried)
    ]
    if not joining:
        return results
    columns = [*header.columns, *joining]
    outcomes = [
        arranged(
            outcome.model_copy(update={"error": failures.get(outcome.id, outcome.error)}),
            outcome.by_key(header.columns),
            columns,
        )
        for outcome in results.outcomes
    ]
    adding = [column for column in header.adding if column not in joining]
    return Results(header.model_copy(update={"columns": columns, "adding": adding}), outcomes)
