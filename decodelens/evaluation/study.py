"""One evaluation: what is asked of which methods, and how each answer is graded."""

import hashlib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

import decodelens
from decodelens.backend.loading.hub import fingerprint, local_folder
from decodelens.engine.comparison import blank_result, run_comparison
from decodelens.engine.request import Request, Variant, make_request, plan
from decodelens.errors import InputError, explain
from decodelens.evaluation.readers.datasets import Item
from decodelens.evaluation.results import Column, Graded, Header, Kind, Outcome
from decodelens.evaluation.scorers import chair, mme, pope, vqa
from decodelens.evaluation.scorers.base import Grade
from decodelens.events import Done
from decodelens.media import Media
from decodelens.media.pictures import thumbnail
from decodelens.seeds import media_seed
from decodelens.trace import Result, Run

SUFFIXES = {
    "pope": "Please answer this question with one word.",
    "vqa": "Answer with a single word or a short phrase.",
}
NEW_TOKENS = {"pope": 8, "mme": 8, "vqa": 16, "chair": 64, "unlabelled": 64}


def read_variant(text: str, preset: str) -> Variant:
    """'ated alpha=0 weighting=uniform', or 'ated preset=tuned'."""
    try:
        method, *pairs = shlex.split(text)
        settings = {name: value for name, value in (pair.split("=", 1) for pair in pairs)}  # noqa: C416
    except ValueError as error:
        raise InputError(f"Write a variant as 'method name=value ...', not {text!r}.") from error
    preset = settings.pop("preset", preset)
    given = {name: None if value.lower() == "none" else value for name, value in settings.items()}
    return Variant(label=" ".join(text.split()), method=method, preset=preset, settings=given)


@dataclass(frozen=True)
class Study:
    kind: Kind
    request: Request  # Its prompt and seed are replaced for each item.
    suffix: str
    objects: chair.Objects | None = None

    def header(self, items: Sequence[Item], title: str) -> Header:
        request, columns = self.request, []
        for entry in plan(request):
            blank = blank_result(entry)
            label = entry.label or entry.method.name
            if entry.method.models == "each":
                label += f" {blank.models[0].split('/')[-1]}"
            columns.append(
                Column(
                    label=label, method=blank.method, models=blank.models, settings=blank.settings
                )
            )
        content = [(i.id, file_name(i), i.question, i.truth) for i in items]
        synonyms = sorted(self.objects.classes.items()) if self.objects else []
        settings = request.model_dump(include={"seed", "max_new_tokens", "frames", "template"})
        settings |= {"detail": request.resolved_detail(), "suffix": self.suffix}
        settings["processor"] = request.processor and PureWindowsPath(request.processor).name
        settings["data"] = hashlib.sha256(ascii((content, synonyms)).encode()).hexdigest()
        if folders := [path for path in map(local_folder, request.models) if path]:
            settings["weights"] = [fingerprint(folder) for folder in folders]
        versions = {"decodelens": decodelens.__version__}
        return Header(
            kind=self.kind, title=title, columns=columns, settings=settings, versions=versions
        )

    def events(self, item: Item, media: Media) -> Iterator[Any]:
        changes = {
            "prompt": f"{item.question} {self.suffix}".strip(),
            "seed": media_seed(self.request.seed, media.sha256),
        }
        return run_comparison(make_request(**dict(self.request) | changes), media)

    def answer(self, item: Item, media: Media) -> Outcome:
        """A failure of any method fails the item, so that all are scored on the same items."""
        try:
            run = next(event.run for event in self.events(item, media) if isinstance(event, Done))
        except Exception as error:
            return failed(item, explain(error))
        if broken := [result for result in run.results if result.error]:
            return failed(item, f"{broken[0].title}: {broken[0].error}")
        outcome = failed(item, "")
        outcome.sha256 = media.sha256
        outcome.answers = [self._graded(item, result, run) for result in run.results]
        if outcome.disputed:
            for frame, picture in zip(run.all_media[0].frames, media.frames, strict=True):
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
        if self.objects:
            return chair.grade(text, item.truth, self.objects)
        if self.kind in ("pope", "mme"):
            return (pope.grade if self.kind == "pope" else mme.grade)(text, item.truth[0])
        if self.kind == "vqa":
            return vqa.grade(item.question, text, item.truth)
        return vqa.grade_change(item.question, text, baseline)


def make_study(
    kind: Kind,
    options: Mapping[str, Any],
    variants: Sequence[str] = (),
    suffix: str | None = None,
    objects: chair.Objects | None = None,
) -> Study:
    """Greedy always runs, and comes first: it is what the others are compared with."""
    given = {"max_new_tokens": NEW_TOKENS[kind]} | {
        k: v for k, v in options.items() if v is not None
    }
    request = make_request(prompt="?", **given)
    asked = () if variants and "methods" not in given else request.methods
    given["methods"] = ("greedy", *asked)
    given["variants"] = [read_variant(text, request.preset) for text in dict.fromkeys(variants)]
    suffix = SUFFIXES.get(kind, "") if suffix is None else suffix
    return Study(kind, make_request(prompt="?", **given), suffix, objects)


def file_name(item: Item) -> str:
    """Its path within the data, and never one on the user's computer."""
    path = PureWindowsPath(item.media)
    return (
        (path.name if path.anchor or ".." in path.parts else path.as_posix())
        .encode(errors="replace")
        .decode()
    )


def failed(item: Item, error: str) -> Outcome:
    return Outcome(
        id=item.id,
        media=file_name(item),
        question=item.question.encode(errors="replace").decode(),
        truth=list(item.truth),
        subtask=item.subtask,
        error=error,
    )
