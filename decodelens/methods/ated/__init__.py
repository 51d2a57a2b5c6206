"""ATED: Adaptive Token Ensemble Decoding (arXiv 2510.18321)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field
from torch import Tensor

from decodelens.backend.distributions import contrast, entropy, keep_only, plausible
from decodelens.backend.protocol import Capability, Pending, View
from decodelens.backend.text_ensemble import TextRows
from decodelens.backend.top_ensemble import TopRows
from decodelens.methods.ated import fusion
from decodelens.methods.common.base import Effort, Method, Output, Settings, Task
from decodelens.methods.common.contrastive import (
    CLEAN,
    Alpha,
    Beta,
    NoiseStep,
    Temperature,
    contrast_equation,
    top_k_variant,
)
from decodelens.methods.common.recording import round_significant
from decodelens.methods.common.stepwise import Scores, decode_steps
from decodelens.records.run import Equation, Rules, Sweep, Term

NOISED, CONTRASTED = "noised", "contrasted"


class AtedSettings(Settings):
    alpha: Alpha = 1
    noise_step: NoiseStep = Field(
        500,
        description="The diffusion step of the image noise. The paper uses 500 for LLaVA-Bench, "
        "999 for POPE and 200 for MME.",
    )
    step: float = Field(
        0.05, ge=0.01, le=1, description="The spacing of the grid on which weights are searched."
    )
    epsilon: float = Field(
        0.1,
        ge=0,
        le=5,
        description="The weight search stops once the entropy is below this. 0.1 is our choice. "
        "The paper gives only 1.5 and 2.5, for the faster settings in its Table 4.",
    )
    mix: fusion.Mix = Field(
        "logits",
        description="Whether logits or probabilities are mixed. We read the paper as mixing "
        "logits, because mixing probabilities always gives all the weight to one model.",
    )
    weighting: fusion.Weighting = Field(
        "ugo", description='How the models are weighted. "ugo" is the paper\'s entropy search.'
    )
    beta: Beta = Field(
        0,
        description="Drops tokens below this share of the top probability. We added this cut-off, "
        "and 0 turns it off.",
    )
    temperature: Temperature = 0

    def effort(self) -> Effort:
        return Effort(2, 2, noise=self.noise_step) if self.alpha else Effort()


def decode(task: Task, settings: AtedSettings) -> Iterator[Output]:
    views = [View(), View(noise=settings.noise_step)] if settings.alpha else [View()]
    prefills = [model.request_prefill(*views) for model in task.models]
    yield Pending(*prefills)
    streams = [request.rows for request in prefills]
    text_rows: TextRows | TopRows | None = None
    if task.open_vocabulary:
        text_rows = TopRows(task.open_vocabulary, task.models, streams)
    elif task.candidates:
        text_rows = TextRows(task.candidates, streams)

    def score() -> Scores:
        logits = text_rows.logits if text_rows else task.align([rows.logits for rows in streams])
        return fuse_step(logits, settings)

    yield from decode_steps(task, text_rows or streams, score, settings.temperature)


def fuse_step(logits: Tensor, settings: AtedSettings) -> Scores:
    """Contrast, weigh and fuse `logits` [models, views, vocabulary] for one token.

    The first view is the clean image. The second, if there is one, is the noised image.
    """
    clean, noised = logits[:, 0], logits[:, -1]
    contrasted = contrast(clean, noised, settings.alpha)
    entropies = entropy(contrasted)
    if settings.weighting in ("uniform", "inverse_entropy"):
        extras = {"weights": fusion.fixed_weights(entropies, settings.weighting)}
    else:
        rule = (settings.step, settings.epsilon, settings.mix, settings.weighting)
        extras = dict(vars(fusion.greedy_search(contrasted, entropies, *rule)))
    fused = fusion.fuse(contrasted, extras["weights"], settings.mix)
    extras |= {"entropies": entropies, "blend": entropy(fused)}
    # Mask after fusing, since a weight of 0 on a masked logit would be undefined.
    if settings.beta:
        fused = keep_only(fused, plausible(clean, settings.beta).any(0))
    shown = {CLEAN: clean} | ({NOISED: noised, CONTRASTED: contrasted} if settings.alpha else {})
    tables = {(title, i): z[i] for i in range(len(logits)) for title, z in shown.items()}
    return Scores(fused, tables, extras=extras, annotate=partial(_annotate, settings))


def _annotate(settings: AtedSettings, host: dict[str, Tensor]) -> dict[str, Any]:
    grid, sweeps = fusion.lambda_grid(settings.step), []
    if "order" in host:
        columns = (host["order"][1:], host["curves"], host["best"], host["tried"])
        sweeps = [
            Sweep(model=model, curve=[round_significant(value) for value in curve], best=grid[best])
            for model, curve, best, tried in zip(*(c.tolist() for c in columns), strict=True)
            if tried
        ]
    weights = [round(weight, 7) for weight in host["weights"].tolist()]
    return {
        "entropies": [round_significant(max(value, 0)) for value in host["entropies"].tolist()],
        "weights": weights,
        "search": sweeps,
        "reason": _reason(settings, len(weights), sweeps, float(host["blend"])),
    }


def _reason(
    settings: AtedSettings, model_count: int, sweeps: list[Sweep], fused_entropy: float
) -> str:
    if model_count == 1:
        return "There is one model, so there was nothing to search."
    if settings.weighting in ("uniform", "inverse_entropy"):
        return f"There was no search: the weights are {settings.weighting.replace('_', ' ')}."
    if len(sweeps) < model_count - 1:
        outcome = "ended early" if sweeps else "ended at once"
        return (
            f"The search {outcome}: entropy {fused_entropy:.3f} is below ε = {settings.epsilon:g}."
        )
    goal = (
        "raised the top probability"
        if settings.weighting == "confidence"
        else "lowered the entropy"
    )
    blended = sum(sweep.best < 1 for sweep in sweeps)
    if not blended:
        return f"Every model was tried, but no blend {goal}: the surest model decides alone."
    rest = len(sweeps) - blended
    skipped = f" and {rest} {'was' if rest == 1 else 'were'} skipped at λ = 1" if rest else ""
    return f"Every model was tried: {blended} joined because that {goal}{skipped}."


def needs(settings: AtedSettings) -> set[Capability]:
    return {Capability.TOP_LOGITS, *([Capability.NOISED_INPUT] if settings.alpha else [])}


def check(task: Task, settings: AtedSettings) -> str | None:
    if task.candidates:
        return (
            "These models have different tokenizers, so they are fused over text. That is our "
            "extension: the paper needs one vocabulary."
        )
    if len(task.models) > 1:
        return None
    equivalent = "VCD without its cut-off" if settings.alpha else "greedy decoding"
    return f"With one model there is nothing to fuse: this is only {equivalent}."


def rules(settings: AtedSettings) -> Rules:
    equations = [Equation(name="Entropy, eq. 4", kind="entropies")]
    if settings.alpha:
        equations.insert(0, contrast_equation("Contrast, eq. 3", settings.alpha, NOISED))
    if settings.weighting == "inverse_entropy":
        equations.append(Equation(name="Weights, w ∝ 1 / H", kind="weights"))
    fused = Equation(
        name="Fusion, eq. 5",
        kind="fused_logits" if settings.mix == "logits" else "fused_probabilities",
        terms=[Term(of=CONTRASTED if settings.alpha else CLEAN)],
    )
    return Rules(
        equations=[*equations, fused],
        unchanged_table=CLEAN,
        search_goal="top probability" if settings.weighting == "confidence" else "entropy",
        search_step=settings.step,
    )


ATED = Method(
    "ated",
    "ATED",
    "Runs every model on the image and on a noised copy, and at each token blends their "
    "predictions with the weights that leave the least entropy.",
    decode,
    AtedSettings,
    models="all",
    stepwise=True,
    uses_picture=True,
    fuses_text=True,
    needs=needs,
    check=check,
    rules=rules,
    variant=top_k_variant,
)
