"""Defines a decoding method, its input (`Task` and `Settings`) and the outputs that it yields."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from PIL import Image
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from decodelens.answers.reasoning import trailing_opening_tag
from decodelens.backend.aux_models import AuxModel, AuxModelSpec
from decodelens.backend.ensemble import end_tokens, joint_vocabulary, share_ids
from decodelens.backend.open_vocabulary import OpenVocabulary
from decodelens.backend.protocol import Capabilities, Capability, Model, Pending
from decodelens.backend.text_ensemble import Candidates, candidates_of
from decodelens.backend.vocabulary import Vocabulary
from decodelens.records.run import Claim, Round, Rules, Step
from decodelens.seeds import derive_seed

AuxModels = Mapping[AuxModelSpec, AuxModel]

TOP_TOKENS = 5
PROMPT_TAIL_TOKENS = 32  # Enough for the longest reasoning tag, even at one token per byte.


class Effort(NamedTuple):
    """An upper bound on a method's work per model, used to estimate time and memory."""

    views: int = 1
    rows: int = 1
    passes: int = 1  # How many batches of answers are decoded one after another.
    # Whether the rows can be split into smaller batches with the same result.
    divisible: bool = False
    policy: bool = False  # Whether any view has an attention policy.
    settings: tuple[str, ...] = ()  # The names of the settings that determine `rows`.
    # The noise step of the noised view, if any, so that it can be prefetched.
    noise: int | None = None


class Settings(BaseModel):
    """The base class of a method's settings. It is a frozen pydantic model.

    Every field needs a default. The page's controls, the `--set` option and the settings in a
    saved run are all derived from the fields, their ranges and their descriptions.

    Example:
        >>> class CentreSettings(Settings):
        ...     share: float = Field(0.5, ge=0, le=1, description="The weight of the centre crop.")
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # The settings whose value names a model. If the value is a folder, a saved run records only the
    # folder's name.
    _model_settings: ClassVar[tuple[str, ...]] = ()

    def effort(self) -> Effort:
        """Return an upper bound on the method's work under these settings."""
        return Effort()

    def aux_models(self) -> list[AuxModelSpec]:
        """Return the auxiliary models, such as an embedder, to load before decoding starts."""
        return []


@dataclass(frozen=True)
class Task:
    """The input of one method in one run. A plug-in's `decode` receives it.

    Attributes:
        models: The method's models, each bound to the conversation. `model` is the first.
        prompt: The last question.
        max_new_tokens: The maximum length of the answer.
        frames: The frames of all images and videos, in order. There may be none.
        ends: The token ids that end an answer.

    Example:
        >>> def decode(task: Task, settings: Settings):
        ...     rows = task.model.prefill()
        ...     return decode_tokens(task, [rows], lambda: Scores(rows.logits[0]))
    """

    models: Sequence[Model]
    prompt: str
    max_new_tokens: int
    seed: int = 0
    frames: Sequence[Image.Image] = ()
    forced: Sequence[int] = ()  # A what-if branch starts with these tokens.
    aux_models: AuxModels = field(default_factory=dict)
    trace: bool = True  # Whether steps are recorded. The chosen tokens must not depend on this.
    top_tokens: int = TOP_TOKENS  # How many of the likeliest tokens a step records.
    max_rows: int | None = None  # The maximum number of samples in one batch.
    fuses_text: bool = False  # Copied from `Method.fuses_text`.
    # Takes an embedder, a text and whether that text is unfinished, and returns the checked claims.
    # The cost is charged to the method.
    check_claims: Callable[[AuxModelSpec, str, bool], list[Claim]] = lambda *_: []

    @property
    def model(self) -> Model:
        return self.models[0]

    @cached_property
    def open_vocabulary(self) -> OpenVocabulary | None:
        """The shared vocabulary, if a served model reports tokens as text and not as ids."""
        vocabularies = (model.vocabulary for model in self.models)
        return next(
            (vocabulary for vocabulary in vocabularies if isinstance(vocabulary, OpenVocabulary)),
            None,
        )

    @cached_property
    def candidates(self) -> Candidates | None:
        """The union of the models' tokens, if the method fuses different tokenizers."""
        if not self.fuses_text or self.open_vocabulary or share_ids(self.models):
            return None
        return candidates_of(self.models)

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary that the answer's token ids belong to."""
        return self.candidates or self.open_vocabulary or self.model.vocabulary

    @cached_property
    def ends(self) -> frozenset[int]:
        is_shared = self.candidates or self.open_vocabulary
        return self.vocabulary.ends if is_shared else end_tokens(self.models)

    @cached_property
    def reasoning_tags(self) -> list[str]:
        """For each model that writes the answer, the opening tag that ends its prompt, if any."""
        return [_reasoning_tag(model) for model in self.models[: None if self.fuses_text else 1]]

    @property
    def reasoning_tag(self) -> str:
        """The tag with which the prompt opens a reasoning block, or "" if it opens none.

        The answer's text must start with this tag. Otherwise reasoning that is cut off before its
        closing tag would be read as the answer. An ensemble has a tag only if all its models do.
        """
        return self.reasoning_tags[0] if all(self.reasoning_tags) else ""

    @property
    def logits_per_row(self) -> int:
        """The number of logits per row. Across tokenizers, every model scores all tokens."""
        sizes = [model.vocabulary.size for model in self.models]
        return (
            max(sizes)
            if self.open_vocabulary or share_ids(self.models)
            else len(sizes) * sum(sizes)
        )

    def check_same_vocabulary(self) -> None:
        """Raise `InputError` unless all models can be fed the same token ids."""
        if len(self.models) > 1:
            joint_vocabulary(self.models)

    def align(self, logits: Sequence[Tensor]) -> Tensor:
        """Stack the models' logits over one vocabulary, so that they can be mixed.

        The models may differ in their added tokens and end tokens.

        Args:
            logits: One tensor of shape [..., vocabulary] for each of `models`.

        Returns:
            A tensor of shape [models, ..., vocabulary].

        Example:
            >>> streams = [model.prefill() for model in task.models]
            >>> mean = task.align([rows.logits[0] for rows in streams]).mean(0)
        """
        return joint_vocabulary(self.models).align(logits)

    def rng(self, *stream: str | int) -> random.Random:
        """Create a reproducible random generator.

        Args:
            *stream: Names that distinguish this generator from the method's other ones.

        Returns:
            A generator that depends only on the run's seed, the prompt and those names.

        Example:
            >>> offset = task.rng("crop", 0).uniform(0, 0.5)
        """
        return random.Random(self.seed_for(*stream))

    def seed_for(self, *stream: str | int) -> int:
        return derive_seed(self.seed, self.prompt, *stream)


def _reasoning_tag(model: Model) -> str:
    if Capability.FULL_LOGITS not in model.capabilities:
        return ""  # A server does not reveal its prompt.
    tail = model.prompt_ids()[-PROMPT_TAIL_TOKENS:]
    return trailing_opening_tag("".join(map(model.vocabulary.label, tail)))


@dataclass(frozen=True)
class Answer:
    """An output that replaces the whole answer so far, as beam search does.

    Args:
        token_ids: The tokens of the new answer.
        steps: Either no steps, or one for each token.
        generated: The number of tokens generated on all rows since the last output. It is added
            to the method's cost.
        note: A few words of progress to show while the method runs.

    Example:
        >>> def decode(task: Task, settings: Settings):
        ...     token = int(task.model.prefill().logits[0].argmax())
        ...     yield Answer([token], generated=1)
    """

    token_ids: Sequence[int]
    steps: Sequence[Step] = ()
    generated: int = 0
    note: str = ""
    member: int = 0  # Internal: the index of the model that the token ids belong to.


@dataclass(frozen=True)
class Append:
    """An output that appends tokens. Unlike `Answer`, its cost does not grow with the answer."""

    token_ids: Sequence[int]
    steps: Sequence[Step] = ()
    generated: int = 0
    note: str = ""


class Variant(NamedTuple):
    """The reduced form that a method takes on models that lack some capabilities."""

    name: str  # A few words that follow the method's title wherever its results are shown.
    remark: str
    rules: Rules | None = None  # Replaces the method's usual rules.
    streams: int = 0  # How many requests a served model gets for each token.


# A `Step` appends its token to the answer. After a `Pending`, the method waits for the model.
Output = Step | Answer | Append | Round | Pending
Decode = Callable[[Task, Any], Iterator[Output]]


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    summary: str
    decode: Decode
    settings: type[Settings] = Settings
    models: Literal["first", "each", "all"] = "first"
    # Whether it decodes through `choose_tokens`, which allows what-if branches.
    stepwise: bool = False
    video: bool = True
    # Whether the method itself, and not only its model, uses the picture.
    uses_picture: bool = False
    fuses_text: bool = False  # Whether its models may have different tokenizers.
    plugin: bool = False  # Whether it was added with `register_method`.
    # The capabilities that it needs from each model. If one is missing, the method is refused
    # before any work starts.
    needs: Callable[[Any], set[Capability]] = lambda settings: {Capability.FULL_LOGITS}
    # Raises `InputError` if the method cannot run, or returns a remark for its card.
    check: Callable[[Task, Any], str | None] = lambda task, settings: None
    rules: Callable[[Any], Rules | None] = lambda settings: None  # How the views explain it.
    # Takes the capabilities that all its models have, and returns None for the full method.
    variant: Callable[[Any, Capabilities], Variant | None] = lambda settings, capabilities: None
