"""Everything that decides a comparison's outcome, checked before any model loads."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from decodelens.backend.loading.device import pick_device
from decodelens.backend.loading.hub import display_name
from decodelens.errors import InputError, first_problem
from decodelens.limits import limit
from decodelens.media import Media
from decodelens.methods import find_method, make_settings
from decodelens.methods.common.base import Method, Settings
from decodelens.trace import Detail

DEFAULT_METHODS = ("greedy", "ated", "camd")
DEFAULT_MODELS = (
    "HuggingFaceTB/SmolVLM-500M-Instruct",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
)


class Variant(BaseModel):
    """A method under settings of its own, so that one run can hold it more than once."""

    label: str
    method: str
    preset: str
    settings: dict[str, Any] = {}


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: str
    methods: tuple[str, ...] = DEFAULT_METHODS
    models: tuple[str, ...] = DEFAULT_MODELS
    max_new_tokens: int = 64
    preset: str = "paper"
    seed: int = Field(0, gt=-(2**53), lt=2**53)  # What a browser can hold exactly.
    settings: dict[str, dict[str, Any]] = {}
    frames: int = 4
    detail: Detail | None = None
    device: str | None = None
    processor: str | None = None
    template: str | None = None
    # For a what-if: the answer's first tokens.
    forced: tuple[int, ...] = ()
    # For an evaluation.
    variants: tuple[Variant, ...] = ()
    feature_folder: str | None = None

    def resolved_detail(self) -> Detail:
        return self.detail or ("high" if pick_device(self.device).type == "cuda" else "low")


@dataclass(frozen=True)
class DecoderSpec:
    """One answer to be produced."""

    method: Method
    settings: Settings
    models: tuple[str, ...]
    label: str = ""
    changed: tuple[str, ...] = ()


def make_request(**fields: Any) -> Request:
    """Fields that are None take their defaults."""
    given = {name: value for name, value in fields.items() if value is not None}
    for name in ("methods", "models"):
        if isinstance(given.get(name), str):
            given[name] = given[name].split(",")
        if isinstance(given.get(name), list | tuple):
            names = (str(item).strip() for item in given[name])
            given[name] = tuple(dict.fromkeys(item for item in names if item))
    _check_prompt(given.setdefault("prompt", ""))
    try:
        request = Request.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{first_problem(error)}.") from error
    if not request.methods and not request.variants:
        raise InputError("Choose at least one method.")
    if not request.models:
        raise InputError("Choose at least one model.")
    if len({display_name(model) for model in request.models}) < len(request.models):
        raise InputError("Two of the model folders have the same name; rename one.")
    for name, what in (("new_tokens", request.max_new_tokens), ("frames", request.frames)):
        if not 1 <= what <= limit(name):
            raise InputError(
                f"The number of {name.replace('_', ' ')} must be from 1 to {limit(name)}."
            )
    if request.template is not None and not all(
        s in request.template for s in ("{prompt}", "{media}")
    ):
        raise InputError("A prompt template needs {prompt}, and {media} where the picture goes.")
    for name, changes in request.settings.items():
        make_settings(name, request.preset, changes)
    plan(request)
    pick_device(request.device)
    return request


def _check_prompt(prompt: object) -> None:
    if not isinstance(prompt, str) or not prompt.strip():
        raise InputError("Type a question first: the prompt is empty.")
    if len(prompt) > (most := limit("prompt_characters")):
        raise InputError(f"The prompt has {len(prompt):,} characters; the limit is {most:,}.")
    if any("\ud800" <= character <= "\udfff" for character in prompt):
        raise InputError("The prompt holds bytes that are not valid text.")


def plan(request: Request) -> list[DecoderSpec]:
    entries = []
    plain = [Variant(label="", method=name, preset=request.preset) for name in request.methods]
    for variant in (*plain, *request.variants):
        method = find_method(variant.method)
        changes = request.settings.get(method.name, {}) | variant.settings
        settings = make_settings(method.name, variant.preset, changes)
        if variant.preset != request.preset:  # The record names the run's preset alone.
            usual = make_settings(method.name, request.preset, {})
            changes = {k: v for k, v in settings if v != getattr(usual, k)} | changes
        groups: dict[str, list[tuple[str, ...]]] = {
            "first": [request.models[:1]],
            "each": [(model,) for model in request.models],
            "all": [request.models],
        }
        entries += [
            DecoderSpec(method, settings, each, variant.label, tuple(changes))
            for each in groups[method.models]
        ]
    return entries


def check_media(request: Request, media: Media) -> None:
    for method in (entry.method for entry in plan(request)):
        if media.kind == "video" and not method.video:
            raise InputError(f"{method.title} works on images only; leave it out for a video.")
