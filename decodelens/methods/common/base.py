"""What a method is, what it is given, and what it yields."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from PIL import Image
from pydantic import BaseModel, ConfigDict

from decodelens.backend.loading.aux_models import AuxModel, AuxModelSpec
from decodelens.backend.protocol import Model
from decodelens.seeds import derive_seed
from decodelens.trace import Round, Step


class Effort(NamedTuple):
    """The most work a method may do on each of its models, for estimates of the wait."""

    views: int = 1
    rows: int = 1
    passes: int = 1  # Answers decoded one after another.


class Settings(BaseModel):
    """A method's settings. The page's controls, `--set` and the record derive from the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def effort(self) -> Effort:
        return Effort()

    def aux_models(self) -> list[AuxModelSpec]:
        return []


@dataclass(frozen=True)
class Task:
    """One method's share of a run."""

    models: Sequence[Model]
    prompt: str
    max_new_tokens: int
    seed: int = 0
    frames: Sequence[Image.Image] = ()
    forced: Sequence[int] = ()  # A what-if branch starts with these tokens.
    aux_models: Mapping[AuxModelSpec, AuxModel] = field(default_factory=dict)

    @property
    def model(self) -> Model:
        return self.models[0]

    @property
    def ends(self) -> frozenset[int]:
        """Any member's end token ends the answer."""
        return frozenset().union(*(model.vocabulary.ends for model in self.models))

    def rng(self, *stream: str | int) -> random.Random:
        """A generator that depends on the seed, the prompt and these names, and on nothing else."""
        return random.Random(derive_seed(self.seed, self.prompt, *stream))


@dataclass(frozen=True)
class Answer:
    """Replace the answer so far."""

    token_ids: Sequence[int]
    steps: Sequence[Step] = ()  # Empty, or one for each token.
    generated: int = 0  # Tokens generated since the last yield, on all rows.
    note: str = ""


# A `Step` appends its token to the answer.
Output = Step | Answer | Round
Decode = Callable[[Task, Any], Iterator[Output]]


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    summary: str
    decode: Decode
    settings: type[Settings] = Settings
    models: Literal["first", "each", "all"] = "first"
    stepwise: bool = False  # It decodes through `decode_tokens`, so it can branch.
    video: bool = True
    # Raises `InputError` if the method cannot run, or returns a remark for its card.
    check: Callable[[Task, Any], str | None] = lambda task, settings: None
