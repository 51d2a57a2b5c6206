"""Voting over samples: clustering them, counting votes, and testing the leader's margin."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field
from torch import Tensor

from decodelens.answers.clustering import SIMILARITY
from decodelens.answers.clustering.clusters import Clusters
from decodelens.answers.clustering.meaning import MeaningJudge
from decodelens.backend.aux_models import (
    EMBEDDER,
    NLI,
    AuxModelSpec,
    Embedder,
    NliModel,
    TextJudge,
)
from decodelens.backend.protocol import Capability, View
from decodelens.methods.common.base import Task
from decodelens.methods.common.llm_judge import LlmJudge
from decodelens.methods.common.sampler import SamplerSettings


class VotingSettings(SamplerSettings):
    members: Literal["first", "all"] = Field(
        "first",
        description='Which models draw the samples. With "all", which is our extension, the models '
        "take turns and every model scores every sample.",
    )
    clusterer: Literal["answer", "llm"] = Field(
        "answer",
        description='How samples are clustered after their final values are compared. "answer" is '
        'our method, which uses an NLI model and embeddings. "llm" asks a language model, as '
        "CAMD's paper does, but with our prompt, since the paper gives none.",
    )
    similarity: float = Field(
        SIMILARITY,
        ge=0,
        le=1,
        description="The similarity at which two answers join one cluster: the embedding cosine of "
        "long answers, or the llm judge's probability of yes. The value is from CAMD's paper.",
    )
    nli: str = Field(
        NLI.source,
        description="The NLI model that compares short answers. If empty, embeddings compare them.",
    )
    embedder: str = Field(EMBEDDER.source, description="The sentence-embedding model.")
    judge: str = Field(
        "",
        description="A text-only model for the llm clusterer. If empty, the first model is the "
        "judge, and it also sees the picture.",
    )

    _model_settings = ("nli", "embedder", "judge")

    def aux_models(self) -> list[AuxModelSpec]:
        if self.clusterer == "llm":
            return [AuxModelSpec(TextJudge, self.judge)] if self.judge else []
        specs = AuxModelSpec(Embedder, self.embedder), AuxModelSpec(NliModel, self.nli)
        return list(specs if self.nli else specs[:1])


def voting_needs(settings: VotingSettings) -> set[Capability]:
    """A vote needs only the samples' texts, unless the models also score or judge them."""
    needs = {Capability.FULL_LOGITS} if settings.members == "all" else set()
    model_is_judge = settings.clusterer == "llm" and not settings.judge
    return needs | ({Capability.FIRST_LOGITS} if model_is_judge else set())


def ranking_needs(settings: VotingSettings) -> set[Capability]:
    """The capabilities needed by a method that also ranks samples by their likelihood."""
    return {Capability.SAMPLE_LOGPROBS, *voting_needs(settings)}


def new_clusters(task: Task, settings: VotingSettings) -> Clusters:
    helpers: dict[type, Any] = {spec.kind: task.aux_models[spec] for spec in settings.aux_models()}
    question, threshold = task.prompt, settings.similarity
    if settings.clusterer == "answer":
        nli, embedder = helpers.get(NliModel), helpers[Embedder]
        return Clusters(question, MeaningJudge(question, nli, embedder, threshold))
    if judge := helpers.get(TextJudge):
        return Clusters(
            question, LlmJudge(question, judge.next_logits, judge.vocabulary, threshold)
        )

    def next_logits(text: str) -> Tensor:
        return task.model.prefill(View(text=text, pictures=task.frames)).logits[0]

    return Clusters(question, LlmJudge(question, next_logits, task.model.vocabulary, threshold))


def votes(clusters: Clusters) -> list[int]:
    """The size of each cluster. A sample that gives no answer has no vote."""
    pairs = zip(clusters.representatives, clusters.members, strict=True)
    return [0 if representative.abstains else len(members) for representative, members in pairs]


def top_two(counts: Sequence[int]) -> tuple[int, int]:
    first, second, *_ = sorted([*counts, 0], reverse=True)
    return first, second


def lead_confidence(a: int, b: int) -> float:
    """Adaptive-Consistency's Beta test: the probability that `a` votes truly beat `b` votes."""
    return float(sum(math.comb(a + b + 1, k) for k in range(a + 1)) / 2 ** (a + b + 1))
