"""Asks each model whether a thing is there, and combines the votes into a claim's support."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from torch import Tensor

from decodelens.backend import distributions
from decodelens.backend.protocol import Model
from decodelens.backend.vocabulary import Vocabulary
from decodelens.evidence.regions import Frames, attention_map

INSTRUCTION = " Please answer this question with one word."
ATTENTION_POWER = 2
# A claim with less support is doubted. It is below 0.5 because many real things score just under.
THRESHOLD = 0.3
# Within a run, two more signals join the votes. Each is given the mean and the standard deviation
# that the votes' log-odds have on the tuning photographs, so all three weigh the same.
# `python -m experiments.measure_checking --tune` prints these values.
AGREEMENT_SCALE = (-2.4, 11.9)  # Intercept and slope.
DEPENDENCE_SCALE = (2.7, 1.4)
# The mean of the signals below which a claim is doubted, by the signals that join the votes.
CUTOFFS = {"agreement": -1.5, "dependence": 0.9, "agreement, dependence": 0.3}


@dataclass
class Vote:
    log_odds: float  # The log-odds of yes against no.
    # The noun's attention on the pictures, divided by that of the word "thing" in its place.
    attention_ratio: float = 1
    map: Tensor | None = None  # [frames, cells]


def cast_votes(model: Model, questions: Sequence[str], place: str, frames: Frames) -> list[Vote]:
    neutral, other = (f"Is there a {noun} in {place}?{INSTRUCTION}" for noun in ("thing", "wall"))
    noun_at = -1 - model.shared_ending(neutral, other)
    yes, no = answer_tokens(model.vocabulary)
    replies = model.ask([neutral, *(question + INSTRUCTION for question in questions)], noun_at)
    usual, places = next(replies).attention, model.token_places()
    votes = []
    for reply in replies:
        vote = Vote(float(distributions.log_odds(reply.logits, yes, no)))
        if reply.attention is not None and usual is not None:
            vote.attention_ratio = float((reply.attention.sum() / usual.sum()).nan_to_num(1, 1))
            if places is not None:
                vote.map = attention_map(reply.attention, usual, places, frames)
        votes.append(vote)
    return votes


def answer_tokens(vocabulary: Vocabulary) -> tuple[list[int], list[int]]:
    """Returns the ids of "yes" and "no" in any case and spacing, or of their first pieces."""

    def spellings(word: str) -> set[int]:
        cases = (word, word.title(), word.upper())
        encoded = [vocabulary.encode(space + case) for case in cases for space in ("", " ")]
        return {ids[0] for ids in encoded if len(ids) == 1} or {ids[0] for ids in encoded}

    yes, no = spellings("yes"), spellings("no")
    return sorted(yes - no), sorted(no - yes)


def support_of(votes: Sequence[Vote]) -> float:
    """Averages the votes. A yes counts for more when the noun attends to the pictures."""
    log_odds = fmean(vote.log_odds for vote in votes)
    attention_factor = fmean(vote.attention_ratio for vote in votes) ** ATTENTION_POWER
    return probability(log_odds * attention_factor if log_odds > 0 else log_odds)


def support_in_run(vote_support: float, agreement: float | None, dependence: float | None) -> float:
    """The mean of a claim's signals, on a scale where their cutoff falls on `THRESHOLD`.

    Args:
        vote_support: What `support_of` gives for the votes.
        agreement: The share of the other members whose greedy answer names the thing.
        dependence: The words' log-probability with the pictures, less that without them.
    """
    names, mean = mean_signal(vote_support, agreement, dependence)
    return probability(mean - CUTOFFS[names] + log_odds_of(THRESHOLD)) if names else vote_support


def mean_signal(
    vote_support: float, agreement: float | None, dependence: float | None
) -> tuple[str, float]:
    """The names of the signals that join the votes, and the mean of all of them in log-odds."""
    signals = {
        "agreement": (agreement, AGREEMENT_SCALE),
        "dependence": (dependence, DEPENDENCE_SCALE),
    }
    scaled = {
        name: intercept + slope * value
        for name, (value, (intercept, slope)) in signals.items()
        if value is not None
    }
    return ", ".join(scaled), fmean([log_odds_of(vote_support), *scaled.values()])


def log_odds_of(support: float) -> float:
    support = min(max(support, 1e-9), 1 - 1e-9)
    return math.log(support / (1 - support))


def probability(log_odds: float) -> float:
    """The logistic function, rounded to enough digits that confident votes keep their order."""
    return round((1 + math.tanh(log_odds / 2)) / 2, 9)
