"""CAMD: Coverage-Aware Multimodal Decoding (arXiv 2603.14745)."""

import math
from collections.abc import Container, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from decodelens.backend.aux_models import Embedder
from decodelens.backend.protocol import Capabilities, Capability, Model, Pending
from decodelens.methods.camd import equations, stopping
from decodelens.methods.camd.ranges import Range, Ranges, ranges_for
from decodelens.methods.camd.scoring import ModelScorer, Scorer, Terms, TextScorer, mean_of
from decodelens.methods.common.base import Effort, Method, Output, Task, Variant
from decodelens.methods.common.members import Drawn, draw_samples
from decodelens.methods.common.voting import VotingSettings, new_clusters, votes, voting_needs
from decodelens.records.run import Candidate, Cluster, Equation, Round, Rules, Term

RangeEnd = Annotated[
    float | None,
    Field(
        ge=-1,
        le=1,
        description="One end of the cosine range that is normalised to 0 to 1. If empty, it is the "
        "range that we fitted for the model, or -1 to 1 for any other model.",
    ),
]


class CamdSettings(VotingSettings):
    delta: float = Field(
        0.05, ge=0.001, le=0.999, description="Sampling stops when the confidence reaches 1 − δ."
    )
    round_size: int = Field(
        4,
        ge=2,
        le=16,
        description="Samples per round. The paper gives no value, so 4 is our choice.",
    )
    max_samples: int = Field(
        16,
        ge=2,
        le=64,
        description="The maximum number of samples. 16 is our choice. The paper gives no cap, and "
        "its motivating experiment draws 32 or 64 for hard items.",
    )
    max_total_tokens: int | None = Field(
        None, ge=2, le=262_144, description="The token budget of all samples; empty for no limit."
    )
    stop: Literal["coverage", "leader"] = Field(
        "coverage",
        description='The stopping rule. "coverage" is the paper\'s rule on the posterior. '
        '"leader", which we added, tests the lead in votes.',
    )
    guidance: float = Field(
        0.3,
        ge=0,
        le=1,
        description="How strongly earlier answers steer new samples. The paper gives no formula "
        "for this, so the rule and its value are our choice.",
    )
    lambda_g: float = Field(
        1,
        ge=0,
        le=5,
        description="The weight of alignment with the image. The paper gives 1 in its set-up, but "
        "0.9 in its ablation study.",
    )
    lambda_c: float = Field(
        0.3,
        ge=0,
        le=5,
        description="The weight of coherence. The paper gives 0.3 in its set-up, but 0.7 in its "
        "ablation study.",
    )
    alignment_min: RangeEnd = None
    alignment_max: RangeEnd = None
    coherence_min: RangeEnd = None
    coherence_max: RangeEnd = None

    @model_validator(mode="before")
    @classmethod
    def _leader_defaults_to_no_guidance(cls, fields: Any) -> Any:
        """The leader test assumes independent samples, and guided samples are not."""
        leader = isinstance(fields, dict) and fields.get("stop") == "leader"
        return {"guidance": 0} | fields if leader else fields

    @model_validator(mode="after")
    def _budget_allows_a_round(self) -> Self:
        if self.max_total_tokens is not None and self.max_total_tokens < self.round_size:
            raise ValueError("max_total_tokens must be at least round_size")
        return self

    @model_validator(mode="after")
    def _ranges_have_both_ends(self) -> Self:
        for term in Ranges._fields:
            low, high = getattr(self, f"{term}_min"), getattr(self, f"{term}_max")
            if (low is None) != (high is None) or (low is not None and low >= high):
                raise ValueError(f"{term}_min and {term}_max must be set together, in rising order")
        return self

    def ranges(self, model: Model) -> Ranges:
        """The normalisation ranges that the user set, or else those fitted for the model."""
        ends = [(self.alignment_min, self.alignment_max), (self.coherence_min, self.coherence_max)]
        return Ranges._make(
            default if low is None or high is None else Range(low, high)
            for (low, high), default in zip(ends, ranges_for(model.name), strict=True)
        )

    def effort(self) -> Effort:
        return Effort(
            rows=self.round_size,
            passes=math.ceil(self.max_samples / self.round_size),
            divisible=self.max_total_tokens is None,
            settings=("round_size",),
        )


def make_scorer(model: Model, task: Task, settings: CamdSettings) -> Scorer:
    if Capability.HIDDEN_STATES in model.capabilities:
        return ModelScorer(model, task.prompt, settings.ranges(model))
    helpers = (task.aux_models[spec] for spec in settings.aux_models())
    embedder = next((helper for helper in helpers if isinstance(helper, Embedder)), None)
    return TextScorer(model, embedder, settings.ranges(model))


def to_candidate(
    sample: Drawn, scorers: list[Scorer], settings: CamdSettings, guided: bool
) -> Candidate:
    """Score a sample by eq. 12. Each term is the mean over all models, whichever one drew it."""
    terms = (scorer(reading) for scorer, reading in zip(scorers, sample.readings, strict=True))
    generation, align, cohere = map(mean_of, zip(*terms, strict=True))
    weights = settings.lambda_g, settings.lambda_c
    return Candidate(
        text=sample.text,
        score=equations.score(generation or 0, align or 0, cohere or 0, *weights),
        generation=generation,
        alignment=align,
        coherence=cohere,
        tokens=sample.original.length,
        guided=guided,
        model=sample.member,
    )


def decode(task: Task, settings: CamdSettings) -> Iterator[Output]:
    if Capability.HIDDEN_STATES in task.model.capabilities:
        # The scorers need the image features, so the step loop encodes the pictures first.
        yield Pending(*(model.request_encoding() for model in task.models))
    scorers = [make_scorer(model, task, settings) for model in task.models]
    clusters = new_clusters(task, settings)
    rule = stopping.coverage if settings.stop == "coverage" else stopping.leader
    answers: list[Drawn] = []
    scores: list[float] = []
    guides: list[equations.Guide] = []
    best = None
    samples_left, budget = settings.max_samples, settings.max_total_tokens or math.inf
    while True:
        numbers = range(len(answers), len(answers) + min(settings.round_size, samples_left))
        drawn = yield from draw_samples(task, settings, numbers, best, guides, budget)
        candidates = [to_candidate(answer, scorers, settings, bool(guides)) for answer in drawn]
        samples = [answer.original for answer in drawn]
        truncated = [
            budget < math.inf and not s.ended and s.length < task.max_new_tokens for s in samples
        ]
        for sample, candidate, is_truncated in zip(samples, candidates, truncated, strict=True):
            # A sample truncated by the token budget must not outvote the whole answers before it.
            clusters.add("" if is_truncated and best else candidate.text, sample.ended)
        answers += drawn
        scores += [candidate.score for candidate in candidates]
        budget -= sum(sample.length for sample in samples)
        samples_left = settings.max_samples - len(answers)
        if any(truncated) or budget < min(settings.round_size, samples_left):
            samples_left = 0

        posterior = equations.posteriors(scores, clusters.members)
        weights = equations.dirichlet_mean(posterior, len(answers))
        verdict = rule(posterior, votes(clusters), settings.delta, samples_left)
        chosen = max(clusters.members[verdict.leader], key=scores.__getitem__)
        best = answers[chosen]
        yield Round(
            candidates=candidates,
            clusters=[
                Cluster(
                    members=list(members),
                    posterior=posterior[k],
                    weight=weights[k],
                    label=clusters.representatives[k].label,
                    abstains=clusters.representatives[k].abstains,
                )
                for k, members in enumerate(clusters.members)
            ],
            decision=verdict.decision,
            chosen=chosen,
            statistic=verdict.statistic,
            threshold=1 - settings.delta,
            measure=verdict.measure,
            prompt_alignment=mean_of([scorer.prompt_term for scorer in scorers]),
            reason=verdict.reason,
            samples_left=samples_left,
            settled=verdict.settled,
            compared_by=clusters.compared_by,
        )
        yield best.answer
        if verdict.decision != "continue":
            return
        if settings.guidance and Capability.FULL_LOGITS in task.model.capabilities:
            by_member = zip(
                *([r.tokens for r in answer.readings] for answer in answers), strict=True
            )
            guides = [
                equations.Guide(tokens, scores, clusters.members, weights, settings.guidance)
                for tokens in by_member
            ]


def rules(settings: CamdSettings, scored_by: Container[str] = Terms._fields) -> Rules:
    terms = [
        Term(of="generation"),
        Term(of="alignment", factor=settings.lambda_g, written=f"{settings.lambda_g:g}"),
        Term(of="coherence", factor=settings.lambda_c, written=f"{settings.lambda_c:g}"),
    ]
    terms = [term for term in terms if term.of in scored_by]
    return Rules(
        equations=[
            *([Equation(name="Score, eq. 12", kind="score", terms=terms)] if terms else []),
            Equation(name="Posterior, eq. 14", kind="posterior"),
            Equation(name="Dirichlet, eq. 15", kind="dirichlet"),
        ],
        stop="posterior" if settings.stop == "coverage" else "lead",
        delta=settings.delta,
    )


def variant(settings: CamdSettings, capabilities: Capabilities) -> Variant | None:
    if Capability.HIDDEN_STATES in capabilities:
        return None
    if Capability.SAMPLE_LOGPROBS not in capabilities:
        name, terms = "vote only", []
        limitation = "gives no log-probabilities, so this is a vote with CAMD's stopping rule"
    elif settings.clusterer == "llm":
        name, terms = "log-probability score", ["generation"]
        limitation = "gives no hidden states, so the score is the mean log-probability alone"
    else:
        name, terms = "no image alignment", ["generation", "coherence"]
        limitation = (
            "gives no hidden states, so the score has no alignment with the image, and its "
            "coherence comes from a text embedder"
        )
    unguided = " Earlier answers cannot guide later samples." if settings.guidance else ""
    remark = f"This is not CAMD as published: the server {limitation}.{unguided}"
    return Variant(name, remark, rules(settings, terms))


CAMD = Method(
    "camd",
    "CAMD",
    "Samples answers in rounds, scores them, clusters them by meaning, and stops once one "
    "cluster holds enough of the posterior.",
    decode,
    CamdSettings,
    uses_picture=True,
    needs=voting_needs,
    rules=rules,
    variant=variant,
)
