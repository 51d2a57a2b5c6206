"""The interface between a backend and everything else.

A backend loads a `LoadedModel`. Binding it to one run's input gives the `Model` that a method
uses. A method asks that model for `Rows` or for whole samples, and yields the resulting `Work` to
the engine, which batches it into each `ForwardPass`.
"""

import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self
from weakref import WeakKeyDictionary

from PIL import Image
from torch import Tensor

from decodelens.backend.vocabulary import Vocabulary
from decodelens.conversation import Conversation
from decodelens.errors import CrowdedOut, InputError, Interrupted
from decodelens.lineups import member
from decodelens.model_names import display_name
from decodelens.records.run import Detail, ModelInfo, Seen

TOP_K = 20  # The largest `top_logprobs` that common servers accept.

Watch = Literal["none", "last", "all"]
# Receives a message and the fraction that is done. It may raise `Interrupted`.
Report = Callable[[str, float | None], None]
# Takes the rows' distributions [rows, vocabulary] and prefixes, and returns those to sample from.
Guide = Callable[[Tensor, list[list[int]]], Tensor]


class Capability(Enum):
    """Something that a method may need from a model. The value completes "It needs ..."."""

    SAMPLE_LOGPROBS = "the log-probabilities of sampled tokens"
    FIRST_LOGITS = "the likeliest first tokens of an answer"
    TOP_LOGITS = "the likeliest next tokens after any prefix"
    FULL_LOGITS = "logits over the whole vocabulary"
    HIDDEN_STATES = "the last layer's hidden states"
    LAYER_STATES = "the hidden states of inner layers"
    ATTENTION = "to read attention"
    ATTENTION_POLICY = "to change attention in every layer"
    NOISED_INPUT = "to add noise to the picture"


Capabilities = frozenset[Capability]


class Profile(NamedTuple):
    """What is known about a model before it is loaded."""

    name: str
    capabilities: Capabilities
    limitation: str = ""  # See `Model.limitation`.
    identity: str = ""  # The model's identity as its server reports it. Empty for a local model.


@dataclass(frozen=True)
class ModelSpec:
    """Which model to run, and how to prompt it."""

    # A Hub id, a folder, or a server address, which may contain a password. For a model that the
    # caller has loaded, this is the model's name.
    source: str = field(repr=False)
    name: str  # Records use this name, so that they hold no paths.
    processor: str | None = None
    template: str | None = None
    system: str = ""  # Used when the conversation has no system prompt.
    loaded: tuple[Any, Any] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def named(cls, source: str, processor: str | None = None, template: str | None = None) -> Self:
        """Builds a spec. `template` replaces a line-up member's template and system prompt."""
        if template is None and (known := member(source)):
            return cls(source, display_name(source), processor, known.template, known.system)
        return cls(source, display_name(source), processor, template)


@dataclass
class RunInput:
    """One run's input, and the views of it that models have been shown."""

    conversation: Conversation
    seed: int = 0
    detail: Detail = "low"
    feature_folder: Path | None = None  # The disk cache of image features, for evaluations.
    seen: dict[tuple[str, str], Seen] = field(default_factory=dict)
    batched: bool = False  # Whether other evaluation items are decoded at the same time.
    thinking: bool = False  # Whether a reasoning model is asked to reason before it answers.
    # State that backends keep for this run.
    cache: dict[Hashable, Any] = field(default_factory=dict)


class Flag(Protocol):
    def is_set(self) -> bool: ...


@dataclass
class Limits:
    """When one method must stop, and how much working memory it may use."""

    stop: Flag = field(default_factory=threading.Event)
    memory: float = math.inf  # Bytes.
    row_bytes: WeakKeyDictionary[object, int] = field(default_factory=WeakKeyDictionary)
    # The part of `memory` that other methods hold. The scheduler sets this for a plug-in.
    held_by_others: Callable[[], float] = lambda: 0

    @property
    def held(self) -> int:
        return sum(self.row_bytes.values())

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Interrupted

    def check_memory(self, needed: float, remedy: str) -> None:
        if needed > self.memory:
            raise InputError(
                f"This would need about {needed / 1e9:.1f} GB of working memory, and "
                f"{self.memory / 1e9:.1f} GB is available; {remedy}."
            )
        if needed + self.held_by_others() > self.memory:
            raise CrowdedOut

    def hold(self, rows: object, size: int) -> None:
        """Records the KV cache size of `rows`, and checks the total against the memory limit.

        A plug-in's memory use cannot be estimated before it runs, so it is checked here.
        """
        self.row_bytes[rows] = size
        remedy = "lower max_new_tokens, or use fewer rows, fewer frames or low detail"
        self.check_memory(self.held, remedy)


@dataclass
class CostMeter:
    """The cost of one method as if it had run alone. The scheduler never reads these numbers."""

    forward_passes: int = 0  # One for each row's prefill or decode step.
    prefill_seconds: float = 0  # A cache hit is charged the time of the original computation.
    decode_seconds: float = 0
    uncached_seconds: float = 0  # The wall time spent on prefill work that was not in the cache.
    _charged: set[Hashable] = field(default_factory=set)

    def charge_prefill(self, key: Hashable, seconds: float) -> None:
        """Charges for a cache entry once, however often the method uses it."""
        if key not in self._charged:
            self._charged.add(key)
            self.prefill_seconds += seconds


class Sharing(Enum):
    """Whether several pieces of work may go through one forward pass."""

    EXACT = "batch-invariant: a row's result does not depend on the other rows"
    ROUNDED = "possible, but the other rows may change a row's result by rounding"
    NEVER = "not possible"
    WAITING = "the work runs elsewhere, and the pass only waits for it"


class ForwardPass(Hashable, Protocol):
    """One kind of call to one model. The scheduler batches work whose passes compare equal."""

    @property
    def sharing(self) -> Sharing: ...

    def run(self, batch: Sequence[Any]) -> None:
        """Advances every `Work` in the batch. After a failure, each one can be retried alone."""


class Work(Protocol):
    """Something that a method waits for: a prefill, or rows that have been fed a token."""

    @property
    def next_pass(self) -> ForwardPass | None:
        """The forward pass that this work needs next, or None once its result is ready."""

    @property
    def size(self) -> int:
        """The number of rows that this work adds to a decode step. It is 0 for a prefill."""

    @property
    def needs_vision(self) -> bool:
        """Whether the next pass must first encode a picture, which is slow."""


class Pending:
    """A method yields this to be resumed when all of `work` is ready."""

    def __init__(self, *work: Work) -> None:
        self.work = work


class AttentionPolicy(Protocol):
    """Replaces the attention softmax in every decoder layer.

    A policy is part of the prefix cache's keys, so it must be hashable.

    Example:
        @dataclass(frozen=True)
        class BoostImage:
            def weigh(self, scores, layer, image, memory):
                return (scores + 0.5 * image).softmax(-1)

        rows = task.model.prefill(View(policy=BoostImage()))
    """

    def __hash__(self) -> int: ...

    def weigh(self, scores: Tensor, layer: int, image: Tensor, memory: dict[str, Any]) -> Tensor:
        """Turns one row's attention scores into attention weights.

        Args:
            scores: The masked scores, [heads, queries, keys].
            layer: The index of the decoder layer, from 0.
            image: A boolean mask [keys] that is True on image tokens.
            memory: Scratch space that lasts for one forward pass through the layers.

        Returns:
            Weights of the same shape as `scores`. Ordinary attention is `scores.softmax(-1)`.
        """


@dataclass(frozen=True)
class View:
    """One way of showing the input to a model. `View()` is the unchanged input.

    Example:
        centre = View(crop=(0.2, 0.2, 0.8, 0.8))
        rows = task.model.prefill(View(), centre, View(pictures=[]))
    """

    noise: int | None = None  # A step of VCD's diffusion schedule, 0 to 999.
    crop: tuple[float, float, float, float] | None = None  # Left, top, right, bottom, 0 to 1.
    prefix: str = ""  # Text that is inserted before the last question.
    policy: AttentionPolicy | None = None
    watch: Watch = "none"  # The layers whose attention `Rows.attention` holds.
    # A question that replaces the whole input. Only `pictures` are shown with it.
    text: str | None = None
    # Shown in place of `Task.frames`. An empty list leaves the conversation with no picture.
    pictures: Sequence[Image.Image] | Image.Image | None = None
    # The layers for `Rows.layer_logits`: 0 is the embeddings, and n is the output of layer n.
    layers: Sequence[int] = ()

    @property
    def needs(self) -> set[Capability]:
        uses = {
            Capability.NOISED_INPUT: self.noise is not None,
            Capability.ATTENTION_POLICY: self.policy is not None,
            Capability.ATTENTION: self.watch != "none",
            Capability.LAYER_STATES: len(self.layers) > 0,
        }
        return {capability for capability, used in uses.items() if used}


class Rows(Work, Protocol):
    """Sequences of one model that are decoded together.

    After `step`, the rows are pending. A built-in method yields them in a `Pending`, and the step
    loop batches their forward pass. If a plug-in reads their results instead, the pass runs
    immediately, for these rows alone.

    Example:
        rows = task.model.prefill(View(), View(noise=500))
        clean, noised = rows.logits
        token = int((2 * clean - noised).argmax())
        rows.step([token, token])
    """

    @property
    def logits(self) -> Tensor:
        """The next-token logits, [rows, vocabulary] in float32."""

    @property
    def hidden(self) -> Tensor:
        """The last layer's hidden states that produced `logits`, [rows, width]."""

    @property
    def tokens(self) -> list[list[int]]:
        """The tokens that each row has been fed since its prompt."""

    def layer_logits(self, normalize: bool = True) -> Tensor:
        """Applies the output head to the hidden states of the layers in `View.layers`.

        Args:
            normalize: Whether to apply the decoder's final norm first.

        Returns:
            The logits, [rows, the view's layers, vocabulary].
        """

    @property
    def attention(self) -> Tensor:
        """The newest position's attention weights, [rows, watched layers, heads, keys]."""

    @property
    def image(self) -> Tensor:
        """A mask of the image tokens, [rows, prompt length]. Shorter prompts are left-padded."""

    def step(self, tokens: Sequence[int]) -> None:
        """Appends one token to each row. The model runs later, when the result is needed.

        Args:
            tokens: One token id for each row.
        """

    def select(self, rows: Sequence[int]) -> None:
        """Reorders, repeats or drops rows in place, as beam search does.

        Args:
            rows: The indices to keep, in their new order. A repeated index forks that row.
        """

    def fork(self, rows: Sequence[int]) -> "Rows":
        """Copies some rows, and leaves the originals unchanged.

        Args:
            rows: The indices of the rows to copy.

        Returns:
            New `Rows` that are decoded independently of these.
        """

    def truncate(self, length: int) -> None:
        """Rolls every row back to an earlier position.

        Args:
            length: How many of the tokens fed since the prompt to keep.
        """


class PrefillRequest(Work, Protocol):
    @property
    def rows(self) -> Rows:
        """One row for each view, with the logits of the answer's first token."""


@dataclass(frozen=True)
class SampleRequest:
    """Asks a `Sampler` for one whole answer for each seed."""

    seeds: Sequence[int]  # One for each sample.
    max_new_tokens: int
    ends: frozenset[int]
    temperature: float = 1
    top_k: int = 0
    top_p: float = 1
    repetition_penalty: float = 1
    guide: Guide | None = None
    budget: float = math.inf  # The token budget of all samples together.
    # The top-k size to report for each token, on a model without full logits.
    alternatives: int = 0


class Alternatives(NamedTuple):
    """The log-probabilities at one position, of the chosen token and of the top-k tokens."""

    log_prob: float | None  # None if the model did not report it.
    top: dict[int, float]


@dataclass
class Sample:
    tokens: list[int] = field(default_factory=list)
    log_probs: list[float] = field(default_factory=list)  # Before any guide, and at temperature 1.
    # The cosine similarity of consecutive hidden states.
    cosines: list[float] = field(default_factory=list)
    ended: bool = False
    # One for each token, if requested.
    alternatives: list[Alternatives] = field(default_factory=list)
    # The server's token count. A server may stream several tokens as one.
    counted: int | None = None

    @property
    def length(self) -> int:
        """The number of tokens that the model generated for this sample."""
        return len(self.tokens) if self.counted is None else self.counted

    @property
    def mean_log_prob(self) -> float:
        """The mean token log-probability (CAMD eq. 7), or 0 if the model reports none."""
        return sum(self.log_probs) / len(self.log_probs) if self.log_probs else 0


class SampleProgress(NamedTuple):
    samples: list[Sample]  # The samples so far. They are complete in the last report.
    generated: int  # Tokens generated since the last report, over all samples.


class Sampler(Protocol):
    """Samples whole answers, as rows of a batch on a local model or as requests to a server."""

    @property
    def ignored(self) -> set[str]:
        """The fields of a `SampleRequest` that are known to have no effect."""

    def sample(self, request: SampleRequest) -> Iterator[Pending | SampleProgress]:
        """Generates the requested samples.

        Args:
            request: The seeds, the length limit and the sampling settings.

        Yields:
            A `Pending` whenever it must wait for the model, and a `SampleProgress` whenever the
            samples have grown.
        """


@dataclass
class TokenPlaces:
    """The location of each of a prompt's image tokens in the user's original pictures."""

    picture: Tensor  # [tokens]: an index into the conversation's media.
    frame: Tensor  # [tokens]: the frame of a video. A token that spans two frames gets the first.
    box: Tensor  # [tokens, 4]: left, top, right and bottom, from 0 to 1.
    overview: Tensor  # [tokens]: False on tiles, which repeat part of the overview image.


@dataclass
class Reply:
    """A model's response to one short question about the pictures."""

    logits: Tensor  # [vocabulary]: the logits of the answer's first token.
    attention: Tensor | None = None  # [image tokens]: the mean over all layers and heads.


@dataclass
class Forced:
    """The result of teacher forcing one answer."""

    logprobs: Tensor  # [tokens]
    end_logprob: float  # The log-probability of ending after the last token.
    # [tokens, watched layers, image tokens], with each answer token as the query.
    attention: Tensor


@dataclass(frozen=True)
class MemoryEstimate:
    """The working memory that one model needs for one input, in bytes."""

    # Takes the number of rows, and the number of tokens after the prompt.
    kv_bytes: Callable[[int, int], int]
    vision_bytes: int = 0  # The peak while the pictures are encoded.
    attention_bytes: int = 0  # The peak while the prompt is prefilled under an attention policy.
    spare_rows: int = 0  # The most rows that the KV cache reserves for forks.
    prefix_cache_bytes: float = math.inf  # The capacity of the model's prefix cache.
    useful_batch_bytes: float = math.inf  # A larger batch of samples would be no faster.


class BatchLimits(NamedTuple):
    """The largest batch that is worth decoding on a model."""

    items: int  # Evaluation items.
    rows: int


class Model(Protocol):
    """A model that is bound to one run's conversation. A plug-in gets it as `task.model`.

    Example:
        rows = task.model.prefill()
        first_token = task.model.vocabulary.decode([int(rows.logits[0].argmax())])
    """

    @property
    def name(self) -> str: ...

    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def limitation(self) -> str:
        """Why the model lacks some capabilities, as a clause for an error message."""

    @property
    def conversation(self) -> Conversation: ...

    @property
    def limits(self) -> Limits: ...

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def depth(self) -> int:
        """The number of decoder layers."""

    @property
    def ties_embeddings(self) -> bool:
        """Whether the output head shares its weights with the input embeddings."""

    @property
    def sampler(self) -> Sampler: ...

    def request_prefill(self, *views: View) -> PrefillRequest:
        """Requests a prefill that the step loop will batch and run.

        Args:
            *views: One view for each row. The default is one row with the unchanged input.

        Returns:
            A request to yield in a `Pending`. Its `rows` are ready when the method resumes.
        """

    def request_encoding(self) -> Work:
        """Requests that the pictures be encoded.

        Returns:
            Work to yield in a `Pending`, after which `image_features` needs no model call.
        """

    def prefill(self, *views: View) -> Rows:
        """Runs a prefill immediately, outside the step loop. Plug-ins use this.

        Args:
            *views: One view for each row. The default is one row with the unchanged input.

        Returns:
            Rows whose `logits` predict the answer's first token.
        """

    def prefetch(self, view: View) -> None:
        """Caches the part of a prefill that does not depend on the question, if there is one.

        Args:
            view: The view whose pictures to encode and prefill.
        """

    def prompt_ids(self) -> list[int]:
        """Returns the token ids of the whole rendered prompt."""

    def embed(self, tokens: Sequence[int]) -> Tensor:
        """Looks up input embeddings.

        Args:
            tokens: Token ids in this model's vocabulary.

        Returns:
            The embeddings, [tokens, width] in float32.
        """

    def image_features(self) -> Tensor:
        """Returns the image embeddings that the decoder receives, [image tokens, width]."""

    def image_layout(self) -> Tensor | None:
        """Locates the centre of each image token in its picture.

        Returns:
            The x and y coordinates from 0 to 1, [image tokens, 2]. They are NaN for a token with no
            location, and for tiles that repeat part of an overview image. The result is None if the
            model's image tokens do not correspond to regions of the picture.
        """

    def token_places(self) -> TokenPlaces | None:
        """Returns each image token's picture, frame and box, or None if tokens have no regions."""

    def ask(self, questions: Sequence[str], watched: int = -1) -> Iterator[Reply]:
        """Asks other questions about the conversation's pictures.

        Args:
            questions: Each replaces the conversation's last question, which must be text that
                follows the pictures.
            watched: The token whose attention is reported, as a negative index into the prompt.

        Returns:
            One reply for each question, in order.
        """

    def shared_ending(self, first: str, second: str) -> int:
        """Measures the common suffix of two prompts.

        Args:
            first: A question, as `ask` takes it.
            second: Another question.

        Returns:
            The number of final tokens that the two rendered prompts share.
        """

    def force(self, view: View, tokens: Sequence[int], watched: range = range(0)) -> Forced:
        """Teacher-forces an answer. This needs `Capability.ATTENTION`.

        Args:
            view: The view of the input that the answer follows.
            tokens: The answer's token ids.
            watched: The layers whose attention to the image tokens is recorded.

        Returns:
            Each token's log-probability and attention.
        """

    def check_fits(self, new_tokens: int) -> None:
        """Raises `InputError` if the input and the answer would exceed the context or the memory.

        Args:
            new_tokens: The maximum length of the answer.
        """

    def estimate_memory(self) -> MemoryEstimate:
        """Returns the working memory that this model needs for this input."""


def lacking(who: str, needs: set[Capability], model: Model | Profile) -> str:
    """Returns a sentence about the first capability that the model lacks, or "" if none."""
    for capability in Capability:
        if capability in needs and capability not in model.capabilities:
            return (
                f"{who} needs {capability.value}, which {model.name} does not allow: "
                f"{model.limitation}."
            )
    return ""


def check_capabilities(who: str, needs: set[Capability], model: Model) -> None:
    if reason := lacking(who, needs, model):
        raise InputError(reason)


class LoadedModel(Protocol):
    """A model that is ready to run, and that many runs can share."""

    @property
    def batch_limits(self) -> BatchLimits: ...

    def bind(
        self, spec: ModelSpec, run_input: RunInput, meter: CostMeter, limits: Limits
    ) -> Model: ...

    def describe(self, conversation: Conversation) -> ModelInfo: ...

    def free_bytes(self, cpu_cap: float) -> float:
        """Returns the working memory that a run may use. `cpu_cap` limits it on a CPU."""

    def check_usable(self) -> None:
        """Raises `InputError` if all work since the last check failed, and later work will too."""
