"""The plan of one evaluation: its methods, models, seeds and prompts."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import decodelens
from decodelens.backend.local.loading.hub import fingerprint
from decodelens.backend.protocol import ModelSpec
from decodelens.engine.blank_run import blank_result
from decodelens.engine.request import DecoderSpec, Request, decoders_for, make_request
from decodelens.engine.support import (
    check_refusal,
    check_supported,
    most_requests,
    served_models,
    variant_of,
)
from decodelens.errors import InputError
from decodelens.evaluation.readers.items import LETTER_SUFFIX, Item
from decodelens.evaluation.results import Column, Header, Kind, Outcome, begun_header
from decodelens.evaluation.revisions import hub_sources, pinned
from decodelens.evaluation.scorers import SCORERS, chair
from decodelens.evaluation.scorers.consensus import hold_votes
from decodelens.evaluation.variants import read_variant
from decodelens.evaluation.versions import rule_versions
from decodelens.model_names import local_folder, short_name

SUFFIXES = {
    "pope": "Please answer this question with one word.",
    "vqa": "Answer with a single word or a short phrase.",
}
NEW_TOKENS = {"pope": 8, "mme": 8, "vqa": 16, "chair": 64, "unlabelled": 64}


class ColumnSpec(NamedTuple):
    decoder: DecoderSpec
    seed: int | None = None  # None stands for the request's seed.


@dataclass(frozen=True)
class Study:
    kind: Kind
    request: Request  # Its seed is replaced for each item.
    suffix: str
    objects: chair.Objects | None = None
    variants: tuple[str, ...] = ()
    system: str | None = None
    feature_folder: Path | None = None
    more_seeds: tuple[int, ...] = ()
    keep_traces: bool = False
    instructions: bool = True  # Whether a prompt asks for the item's precision and unit.
    batch_size: int | None = None  # None chooses it from the free memory.
    commits: Mapping[str, str] = field(default_factory=dict)  # By Hub id.
    # The indices into `specs` of the columns that have no work left.
    finished: frozenset[int] = frozenset()

    def specs(self) -> list[ColumnSpec]:
        """What each column runs. They are built on demand, since Ray workers load plug-ins anew."""
        return [ColumnSpec(pinned(d, self.commits), seed) for d, seed in self._unpinned_specs()]

    def _unpinned_specs(self) -> list[ColumnSpec]:
        request = self.request
        decoders = [d for name in request.methods for d in decoders_for(request, name)]
        for text in self.variants:
            for decoder in read_variant(request, text):
                # Models that only a variant uses also run greedy, as its baseline.
                known = {d.models[0] for d in decoders if d.method.name == "greedy"}
                new = tuple(model for model in decoder.models if model not in known)
                if decoder.method.name != "greedy":
                    decoders += decoders_for(request.model_copy(update={"models": new}), "greedy")
                decoders.append(decoder)
        return [ColumnSpec(decoder) for decoder in decoders] + [
            ColumnSpec(replace(d, label=f"{d.label or d.method.name} seed={seed}"), seed)
            for seed in self.more_seeds
            for d in decoders
            if d.method.name != "greedy"
        ]

    def decoders(self) -> list[DecoderSpec]:
        """The decoders that still have items to answer."""
        return [
            spec.decoder for index, spec in enumerate(self.specs()) if index not in self.finished
        ]

    def checkers(self) -> tuple[ModelSpec, ...]:
        """The models that check claims, at the commits that the decoders use."""
        if not self.request.check:
            return ()
        greedy = decoders_for(self.request, "greedy")
        return tuple(pinned(decoder, self.commits).models[0] for decoder in greedy)

    def hub_sources(self) -> list[str]:
        decoders = (spec.decoder for spec in self._unpinned_specs())
        return list(dict.fromkeys(source for d in decoders for source in hub_sources(d)))

    def columns(self) -> list[Column]:
        columns = []
        for decoder, seed in self._unpinned_specs():
            check_supported([decoder], self.request.thinking)
            blank, variant = blank_result(decoder), variant_of(decoder)
            label = decoder.label or decoder.method.name
            if decoder.method.models == "each":
                label += f" {short_name(blank.models[0])}"
            sources = [source for source in hub_sources(decoder) if source in self.commits]
            columns.append(
                Column(
                    label=label,
                    method=blank.method,
                    models=blank.models,
                    settings=blank.settings,
                    seed=seed,
                    weights=fingerprints(m for m in decoder.models if m not in self.request.models),
                    versions=rule_versions(blank.method, blank.settings),
                    revisions={source: self.commits[source] for source in sources},
                    served=served_models(decoder),
                    variant=variant.name if variant else "",
                )
            )
        return columns

    def check_supported(self) -> None:
        """Refuses the claim check on served models that cannot do it."""
        if self.request.check and (reason := check_refusal(self.request.models)):
            raise InputError(reason)

    def most_requests(self) -> int:
        """The most requests that the token-by-token methods send to served models for one item."""
        return sum(
            most_requests(decoder, self.request.max_new_tokens) for decoder in self.decoders()
        )

    def header(self, items: Sequence[Item], title: str) -> Header:
        """`items` is the whole data set, even if only a part of it is to be run."""
        request = self.request
        self.check_supported()
        settings = request.model_dump(include={"seed", "max_new_tokens", "frames"})
        settings["template"] = request.template or _if_any(m.template for m in request.models)
        settings["system"] = self.system or _if_any(
            m.system if self.system is None else "" for m in request.models
        )
        settings |= {
            "detail": request.detail,
            "precision": request.precision,
            "suffix": self.suffix,
        }
        settings["processor"] = request.processor and PureWindowsPath(request.processor).name
        settings["thinking"] = request.thinking or None  # Older files omit it when it is off.
        settings["data"] = data_hash(items, self.objects)
        if weights := fingerprints(request.models):
            settings["weights"] = weights
        if self.instructions and any(item.instruction for item in items):
            settings["instructions"] = True
        return Header(
            kind=self.kind,
            title=title,
            columns=self.columns(),
            settings=settings,
            versions={"decodelens": decodelens.__version__},
            scorer_version=SCORERS[self.kind].version,
            votes=hold_votes([item.truth for item in items]) if self.kind == "vqa" else None,
        )

    def prompt(self, item: Item) -> str:
        if item.options:
            usual = self.suffix == SUFFIXES.get(self.kind, "")
            return f"{item.question}\n{LETTER_SUFFIX if usual else self.suffix}".strip()
        instruction = f"\n{item.instruction}" if item.instruction and self.instructions else ""
        return f"{item.question}{instruction} {self.suffix}".strip()


def make_study(
    kind: Kind,
    options: Mapping[str, Any],
    variants: Sequence[str] = (),
    suffix: str | None = None,
    objects: chair.Objects | None = None,
    resume_from: Path | None = None,
) -> Study:
    """Greedy always runs and comes first, because the other methods are compared with it.

    The defaults of some options depend on the machine or the release. If `resume_from` is a results
    file with answers, those options default to the values in that file.
    """
    header = begun_header(resume_from) if resume_from else None
    fields: dict[str, Any] = {} if options.get("thinking") else {"max_new_tokens": NEW_TOKENS[kind]}
    if header:
        fields |= {name: header.settings.get(name) for name in ("detail", "precision")}
        if "system" not in header.settings:  # Files of version 0.1.0 used no system prompt.
            fields["system"] = ""
    fields |= {name: value for name, value in options.items() if value is not None}
    system, cache = fields.pop("system", None), fields.pop("cache", None)
    keep_traces, seeds = fields.pop("keep_traces", False), fields.pop("seeds", ())
    batch_size = fields.pop("batch_size", None)
    if batch_size is not None and not (isinstance(batch_size, int) and batch_size >= 1):
        raise InputError(f"The batch size must be a whole number above zero, not {batch_size!r}.")
    if seeds and "seed" in fields:
        raise InputError("Give either a seed or several seeds, not both.")
    seeds = list(dict.fromkeys(make_request(**fields, seed=seed).seed for seed in seeds))
    fields |= {"seed": seeds[0]} if seeds else {}
    methods = () if variants and "methods" not in fields else make_request(**fields).methods
    request = make_request(**fields | {"methods": ("greedy", *methods)})
    if header and "precision" not in header.settings:  # It was begun in the device's default.
        default = request.model_copy(update={"precision": "auto"}).resolved_precision()
        if request.resolved_precision() != default:
            raise InputError(f"These results were begun in {default}; give another --out.")
    study = Study(
        kind,
        # Both are fixed here, because a Ray worker would derive others from its own device.
        request.model_copy(
            update={"detail": request.resolved_detail(), "precision": request.resolved_precision()}
        ),
        SUFFIXES.get(kind, "") if suffix is None else suffix,
        objects,
        tuple(dict.fromkeys(variants)),
        system,
        Path(cache) if cache else None,
        tuple(seeds[1:]),
        keep_traces,
        batch_size=batch_size,
        instructions=header is None or "instructions" in header.settings,
    )
    models = {model for decoder in study.decoders() for model in decoder.models}
    if len({model.name for model in models}) < len(models):
        raise InputError("Two of the model folders have the same name; rename one.")
    return study


def data_hash(items: Sequence[Item], objects: chair.Objects | None) -> str:
    content = [(item.id, file_name(item), item.question, item.truth) for item in items]
    synonyms = sorted(objects.classes.items()) if objects else []
    return hashlib.sha256(ascii((content, synonyms)).encode()).hexdigest()


def fingerprints(models: Iterable[ModelSpec]) -> list[str]:
    return [fingerprint(folder) for m in models if (folder := local_folder(m.source))]


def _if_any(values: Iterable[str | None]) -> list[str | None] | None:
    """None if no model has a value, which is what files of version 0.1.0 record."""
    return listed if any(listed := list(values)) else None


def file_name(item: Item) -> str:
    """The item's path within the data. A path on the user's computer is cut to its name."""
    if not item.media:
        return ""
    path = PureWindowsPath(item.media)
    return (
        (path.name if path.anchor or ".." in path.parts else path.as_posix())
        .encode(errors="replace")
        .decode()
    )


def blank_outcome(item: Item, error: str = "") -> Outcome:
    return Outcome(
        id=item.id,
        media=file_name(item),
        question=item.question.encode(errors="replace").decode(),
        truth=list(item.truth),
        subtask=item.subtask,
        error=error,
        **grading_fields(item),
    )


def grading_fields(item: Item) -> dict[str, Any]:
    """What the scorers need to know of an item, besides its question and references."""
    names = ("precision", "unit", "rotation_group", "rotations")
    return {name: getattr(item, name) for name in names}
