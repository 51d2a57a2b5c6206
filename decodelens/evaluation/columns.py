"""Matches the columns that a study asks for with those that its results file already has."""

import re
from dataclasses import dataclass, replace
from typing import Any

import decodelens
from decodelens.backend.local.loading.hub import split_revision
from decodelens.engine.request import Request
from decodelens.errors import InputError
from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results
from decodelens.evaluation.revisions import choose_commits, infer_commits
from decodelens.evaluation.study import Study
from decodelens.methods.common.registry import METHODS

_HELPER_SETTINGS = {"embedder", "judge", "nli", "scorer"}


@dataclass
class Match:
    study: Study  # With its Hub models fixed to commits.
    header: Header  # With the new columns in `adding`.
    places: dict[str, int]  # The index in `Study.specs` of each requested column, by its key.
    notices: list[str]


def match_columns(study: Study, results: Results, file_name: str) -> Match:
    """Find the recorded column that each requested one continues, and add those that are new.

    A column is continued only under the settings, rules and commits that it recorded. If the rules
    or commits differ, it is marked as superseded and a new column is added. A recorded label with
    different settings is refused, since that is probably a mistake.
    """
    header, sources = results.header.model_copy(deep=True), study.hub_sources()
    header.inferred_commits = infer_commits(results, sources)
    study = replace(study, commits=choose_commits(header, sources))
    requested = study.columns()
    if not results.outcomes:
        header.columns = study.columns()
    _record_inferred_commits(header, requested)

    recorded = [(column, _identity(column)) for column in header.all_columns]
    places: dict[str, int] = {}
    notices = []
    for index, column in enumerate(requested):
        identity = _identity(column)
        found = [other for other, known in recorded if known == identity]
        namesakes = [other for other, _ in recorded if other.label == column.label]
        for old in (other for other in namesakes if not found and not other.superseded):
            if _only_defaults_differ(header, old, column, study.request):
                old.superseded = "earlier defaults"
                notices.append(
                    f"'{old.label}' in {file_name} was made with {_differences(old, column)}. Its "
                    f"answers stay as '{old.name}', and the method gets a new row in the report."
                )
        if not found:
            found = [_add(header, column, namesakes, file_name)]
        for other in found:
            other.superseded = ""
            # Columns that differ only in their label share one answer.
            places.setdefault(other.key, index)

    for old in [c for c in header.all_columns if c.key not in places and not c.superseded]:
        if new := next((column for column in requested if _supersedes(column, old)), None):
            old.superseded, reason = _superseded_because(old, new, header)
            notices.append(
                f"'{old.label}' in {file_name} was made {reason}. Its answers stay as "
                f"'{old.name}', and the method gets a new row in the report."
            )
    not_in_table = [*header.adding, *header.earlier]
    header.adding = [column for column in not_in_table if not column.superseded]
    header.earlier = [column for column in not_in_table if column.superseded]
    return Match(study, header, places, notices)


def _only_defaults_differ(header: Header, old: Column, new: Column, request: Request) -> bool:
    """Whether another release made `old`, and it differs from `new` only in default settings."""
    chosen = {*request.settings.get(new.method, ()), *re.findall(r"(\w+)=", new.label)}

    def without_defaults(column: Column) -> dict[str, Any]:
        identity = _identity(column)
        return identity | {"settings": {name: identity["settings"].get(name) for name in chosen}}

    other_release = header.versions.get("decodelens") != decodelens.__version__
    return other_release and without_defaults(old) == without_defaults(new)


def _record_inferred_commits(header: Header, requested: list[Column]) -> None:
    """Fills in a column's missing commits, if the inferred commits equal the requested ones."""
    inferred = header.inferred_commits
    for old in (column for column in header.all_columns if column.revisions is None):
        for new in requested:
            same_commits = all(inferred.get(repo) == commit for repo, commit in _commits(new))
            if same_commits and _origin(old) == _origin(new):
                old.revisions = new.revisions


def _origin(column: Column) -> tuple[object, ...]:
    helpers = {k: v for k, v in _identity(column)["settings"].items() if k in _HELPER_SETTINGS}
    return column.method, column.versions, _repositories(column), helpers


def _add(header: Header, column: Column, namesakes: list[Column], file_name: str) -> Column:
    for other in namesakes:
        if not other.superseded and not _supersedes(column, other):
            raise InputError(
                f"{file_name} was begun with other methods or settings: its '{column.label}' has "
                f"{_differences(other, column)}. Run it as before, add a --variant, or give "
                "another --out."
            )
    column.edition = max((other.edition + 1 for other in namesakes), default=0)
    header.adding.append(column)
    return column


def same(first: Column, second: Column) -> bool:
    """Whether two columns give the same answers."""
    return _identity(first) == _identity(second)


def _identity(column: Column) -> dict[str, Any]:
    """Everything that determines a column's answers. A missing setting gets its default."""
    method, settings = METHODS.get(column.method), dict(column.settings)
    if method and method.settings.model_fields.keys() - settings.keys():
        settings = method.settings().model_dump(mode="json") | settings
    for name in settings.keys() & _HELPER_SETTINGS:
        if isinstance(settings[name], str):
            settings[name] = _without_revisions(settings[name], column)
    fields = column.model_dump(
        include={"method", "seed", "weights", "versions", "served", "variant"}
    )
    models = _repositories(column)
    return fields | {"models": models, "commits": _commits(column), "settings": settings}


def _commits(column: Column) -> list[tuple[str, str]]:
    return [(split_revision(name)[0], commit) for name, commit in (column.revisions or {}).items()]


def _repositories(column: Column) -> list[str]:
    return [_without_revisions(model, column) for model in column.models]


def _without_revisions(text: str, column: Column) -> str:
    """Drops the `@REVISION` of the column's Hub ids. A folder's name may hold an @ too."""
    for source in column.revisions or ():
        _, separator, revision = source.partition("@")
        text = text.replace(separator + revision, "")
    return text


def _role(column: Column) -> tuple[object, ...]:
    """What a column has in common with the one that supersedes it."""
    label = _without_revisions(column.label, column)
    return column.method, label, column.seed, _repositories(column)


def _supersedes(new: Column, old: Column) -> bool:
    if _role(new) != _role(old):
        return False
    if new.versions != old.versions or _model_commits(new) != _model_commits(old):
        return True
    new_identity, old_identity = _identity(new), _identity(old)
    return bool(
        new_identity["settings"] == old_identity["settings"]
        and new_identity["commits"] != old_identity["commits"]
    )


def _model_commits(column: Column) -> list[str | None]:
    return [(column.revisions or {}).get(model) for model in column.models]


def _superseded_because(old: Column, new: Column, header: Header) -> tuple[str, str]:
    """A few words for the old column's name, and the reason in full."""
    if new.versions != old.versions:
        return "earlier rules", "under earlier rules of the method"
    old_commits = header.inferred_commits if old.revisions is None else dict(_commits(old))
    repo = next(
        (repo for repo, commit in _commits(new) if old_commits.get(repo) != commit), "a model"
    )
    if not (commit := old_commits.get(repo)):
        return "unknown revision", f"with a revision of {repo} that cannot be determined"
    return f"revision {commit[:7]}", f"with another revision of {repo}"


def _differences(recorded: Column, requested: Column) -> str:
    old, new = _identity(recorded), _identity(requested)
    if old["models"] != new["models"]:
        return f"the models {', '.join(recorded.models)}"
    if recorded.served != requested.served:
        return f"the served model {', '.join(recorded.served.values())}"
    if recorded.variant != requested.variant:
        return f"the reduced form '{recorded.variant}', and the server now allows another"
    changed = [f"{k}={v}" for k, v in old["settings"].items() if new["settings"].get(k) != v]
    return " ".join(changed) or "other weights"


def set_aside(results: Results) -> Results:
    """Moves superseded columns to `header.earlier`, so that new items need not run on them."""
    header = results.header
    position = {repr(_role(c)): index for index, c in reversed(list(enumerate(header.columns)))}
    # Each new column takes the place of the one that it supersedes.
    columns = [column for column in header.columns if not column.superseded]
    columns.sort(key=lambda column: position[repr(_role(column))])
    earlier = [*header.earlier, *(column for column in header.columns if column.superseded)]
    return Results(
        header.model_copy(update={"columns": columns, "earlier": earlier}),
        [arranged(o, o.by_key(header.columns), columns) for o in results.outcomes],
    )


def arranged(outcome: Outcome, answers: dict[str, Graded], columns: list[Column]) -> Outcome:
    """Orders the item's answers by `columns`. If one is missing, all of them go to `held`."""
    keys = [column.key for column in columns]
    if not answers.keys() >= set(keys):
        error = outcome.error or "A method that was added has not answered it."
        return outcome.model_copy(update={"answers": [], "held": answers, "error": error})
    held = {key: answer for key, answer in answers.items() if key not in keys}
    changes = {"answers": [answers[key] for key in keys], "held": held, "error": ""}
    return outcome.model_copy(update=changes)


def with_added(results: Results, failures: dict[str, str]) -> Results:
    """Moves new columns that have tried every item into the table. `failures` is by item id."""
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
