"""Fixes each Hub model of an evaluation to one commit, for all its workers and resumed runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from decodelens.backend.local.loading.hub import commit_of, split_revision
from decodelens.backend.local.loading.hub_cache import has_weights, snapshot_folder
from decodelens.engine.request import DecoderSpec
from decodelens.evaluation.results import Header, Results
from decodelens.model_names import is_address, local_folder


def hub_sources(decoder: DecoderSpec) -> list[str]:
    """The Hub ids of the decoder's models, processors and helper models."""
    models = [
        model for model in decoder.models if not model.loaded and not is_address(model.source)
    ]
    sources = [source for model in models for source in (model.source, model.processor)]
    sources += [helper.source for helper in decoder.settings.aux_models()]
    return [source for source in dict.fromkeys(sources) if source and not local_folder(source)]


def pinned(decoder: DecoderSpec, commits: Mapping[str, str]) -> DecoderSpec:
    """The decoder with each Hub id of `commits` as `org/name@COMMIT`. Model names are kept."""
    pins = {source: f"{split_revision(source)[0]}@{commit}" for source, commit in commits.items()}
    models = tuple(
        replace(
            model,
            source=model.source if model.loaded else pins.get(model.source, model.source),
            processor=pins.get(model.processor or "", model.processor),
        )
        for model in decoder.models
    )
    helpers = {name: getattr(decoder.settings, name) for name in decoder.settings._model_settings}
    changes = {name: pins[source] for name, source in helpers.items() if source in pins}
    return replace(decoder, models=models, settings=decoder.settings.model_copy(update=changes))


def choose_commits(header: Header, sources: Iterable[str]) -> dict[str, str]:
    """For each Hub id, the commit that the file was made with, or else today's."""
    known = dict(header.inferred_commits)
    for column in sorted(header.all_columns, key=lambda column: not column.superseded):
        known |= column.revisions or {}
    return {source: known.get(source) or str(commit_of(source)) for source in sources}


def infer_commits(results: Results, sources: Iterable[str]) -> dict[str, str]:
    """The value of `Header.inferred_commits`, extended to the repositories of `sources`.

    Files of release 0.2 and earlier name a model's commit only in saved runs. Without one, the
    candidates are the copies on this machine. The commit is known if there is one candidate.
    """
    commits = dict(results.header.inferred_commits)
    if all(column.revisions is not None for column in results.header.all_columns):
        return commits
    traced = defaultdict(set)
    for model in (m for outcome in results.outcomes for run in outcome.runs for m in run.models):
        if model.revision:
            traced[model.id].add(model.revision)
    for repo in (split_revision(source)[0] for source in sources):
        candidates = traced[repo] or _downloaded_commits(repo)
        commits.setdefault(repo, min(candidates) if len(candidates) == 1 else "")
    return commits


def _downloaded_commits(repo: str) -> set[str]:
    return {folder.name for folder in snapshot_folder(repo, "").glob("*") if has_weights(folder)}
