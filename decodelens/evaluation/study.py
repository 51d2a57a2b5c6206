"""One evaluation: what is asked of which methods, and how each answer is graded."""

import hashlib
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

import decodelens
from decodelens.backend.loading.hub import display_name, fingerprint, local_folder
from decodelens.backend.runtime.feature_cache import FeatureDiskCache
from decodelens.engine.blank_run import blank_result
from decodelens.engine.comparison import run_decoders
from decodelens.engine.request import DecoderSpec, Request, decoders_for, make_request, plan
from decodelens.errors import InputError, explain
from decodelens.evaluation.readers.items import LETTER_SUFFIX, Item, conversation, pictures_hash
from decodelens.evaluation.results import Column, Graded, Header, Kind, Outcome
from decodelens.evaluation.scorers import chair, grade_answer
from decodelens.evaluation.scorers.base import Grade
from decodelens.events import Done
from decodelens.media import Media
from decodelens.media.pictures import thumbnail
from decodelens.methods.common.registry import read_setting
from decodelens.seeds import media_seed
from decodelens.trace import Result, Run

SUFFIXES = {
    "pope": "Please answer this question with one word.",
    "vqa": "Answer with a single word or a short phrase.",
}
NEW_TOKENS = {"pope": 8, "mme": 8, "vqa": 16, "chair": 64, "unlabelled": 64}


def read_variant(request: Request, text: str) -> list[DecoderSpec]:
    """'ated alpha=0 weighting=uniform', or 'ated preset=tuned'."""
    try:
        method, *pairs = shlex.split(text)
        settings = {name: value for name, value in (pair.split("=", 1) for pair in pairs)}  # noqa: C416
    except ValueError as error:
        raise InputError(f"Write a variant as 'method name=value ...', not {text!r}.") from error
    preset = settings.pop("preset", None)
    given = {name: read_setting(value) for name, value in settings.items()}
    decoders, label = decoders_for(request, method, preset, given), " ".join(text.split())
    for name in settings.keys() & set(decoders[0].settings._model_settings):
        label = label.replace(settings[name], display_name(settings[name]))
    return [replace(decoder, label=label) for decoder in decoders]


@dataclass(frozen=True)
class Study:
    kind: Kind
    request: Request  # Its seed is replaced for each item.
    suffix: str
    objects: chair.Objects | None = None
    variants: tuple[str, ...] = ()
    system: str | None = None
    feature_cache: FeatureDiskCache | None = None

    def decoders(self) -> list[DecoderSpec]:
        """Made where they run, since a Ray worker has its own copy of a plug-in."""
        more = (each for text in self.variants for each in read_variant(self.request, text))
        return [*plan(self.request), *more]

    def header(self, items: Sequence[Item], title: str) -> Header:
        request, columns = self.request, []
        for decoder in self.decoders():
            blank = blank_result(decoder)
            label = decoder.label or decoder.method.name
            if decoder.method.models == "each":
                label += f" {blank.models[0].split('/')[-1]}"
            columns.append(
                Column(
                    label=label, method=blank.method, models=blank.models, settings=blank.settings
                )
            )
        content = [(i.id, file_name(i), i.question, i.truth) for i in items]
        synonyms = sorted(self.objects.classes.items()) if self.objects else []
        settings = request.model_dump(include={"seed", "max_new_tokens", "frames"})
        settings["template"] = request.template or _if_any(m.template for m in request.models)
        settings["system"] = self.system or _if_any(
            m.system if self.system is None else "" for m in request.models
        )
        settings |= {"detail": request.resolved_detail(), "suffix": self.suffix}
        settings["processor"] = request.processor and PureWindowsPath(request.processor).name
        settings["data"] = hashlib.sha256(ascii((content, synonyms)).encode()).hexdigest()
        if folders := [path for path in (local_folder(m.source) for m in request.models) if path]:
            settings["weights"] = [fingerprint(folder) for folder in folders]
        versions = {"decodelens": decodelens.__version__}
        return Header(
            kind=self.kind, title=title, columns=columns, settings=settings, versions=versions
        )

    def prompt(self, item: Item) -> str:
        if item.options:
            usual = self.suffix == SUFFIXES.get(self.kind, "")
            return f"{item.question}\n{LETTER_SUFFIX if usual else self.suffix}".strip()
        return f"{item.question} {self.suffix}".strip()

    def answer(self, item: Item, media: Sequence[Media]) -> Outcome:
        """A failure of any method fails the item, so that all are scored on the same items."""
        sha256 = pictures_hash(item, media)
        seed = media_seed(self.request.seed, sha256)
        try:
            events = run_decoders(
                conversation(self.prompt(item), media, self.system),
                self.request.model_copy(update={"seed": seed}),
                self.decoders(),
                feature_cache=self.feature_cache,
            )
            run = next(event.run for event in events if isinstance(event, Done))
        except Exception as error:
            return blank_outcome(item, explain(error))
        if broken := [result for result in run.results if result.error]:
            return blank_outcome(item, f"{broken[0].title}: {broken[0].error}")
        outcome = blank_outcome(item)
        outcome.sha256 = sha256
        outcome.answers = [self._graded(item, result, run) for result in run.results]
        if outcome.disputed:
            asked = conversation(self.prompt(item), media, None).frames
            frames = (frame for each in run.all_media for frame in each.frames)
            for frame, picture in zip(frames, asked, strict=True):
                frame.thumbnail = thumbnail(picture, 320)
            run.seen, outcome.run = [], run
        return outcome

    def _graded(self, item: Item, result: Result, run: Run) -> Graded:
        verdict, counts = self.grade(item, result.text, run.results[0].text)
        samples = [each.text for round_ in result.rounds for each in round_.candidates]
        right = sum(self.grade(item, text, "").counts.get("correct", 0) for text in samples)
        return Graded(
            text=result.text,
            verdict=verdict,
            counts=counts,
            cost=result.cost,
            decision=result.rounds[-1].decision if result.rounds else None,
            samples=len(samples),
            correct_samples=int(right),
        )

    def grade(self, item: Item, text: str, baseline: str) -> Grade:
        return grade_answer(
            self.kind, item.question, text, item.truth, baseline=baseline, objects=self.objects
        )


def make_study(
    kind: Kind,
    options: Mapping[str, Any],
    variants: Sequence[str] = (),
    suffix: str | None = None,
    objects: chair.Objects | None = None,
) -> Study:
    """Greedy always runs, and comes first: it is what the others are compared with."""
    given: dict[str, Any] = {"max_new_tokens": NEW_TOKENS[kind]} | {
        k: v for k, v in options.items() if v is not None
    }
    system, cache = given.pop("system", None), given.pop("cache", None)
    asked = () if variants and "methods" not in given else make_request(**given).methods
    study = Study(
        kind,
        make_request(**given | {"methods": ("greedy", *asked)}),
        SUFFIXES.get(kind, "") if suffix is None else suffix,
        objects,
        tuple(dict.fromkeys(variants)),
        system,
        FeatureDiskCache(cache) if cache else None,
    )
    study.decoders()  # A bad variant is refused now.
    return study


def _if_any(values: Iterable[str | None]) -> list[str | None] | None:
    """None where no member has its own, as in files that were begun before members could."""
    return listed if any(listed := list(values)) else None


def file_name(item: Item) -> str:
    """Its path within the data, and never one on the user's computer."""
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
    )
