"""Tests the agreement and dependence signals that a run adds to the votes, on worked values."""

import math

import pytest
import torch

from decodelens.backend.local.loading.pool import Lease
from decodelens.evidence import support
from decodelens.evidence.checker import claim_from_votes
from decodelens.evidence.phrases import asserted_phrases
from decodelens.evidence.run_signals import RunSignals, agreement_of, dependence_of
from decodelens.evidence.support import Vote, support_in_run
from decodelens.evidence.text_models import TextModels
from decodelens.records.run import Grounding, Result

PADDING = " The mood is calm and the light is soft." * 4


def claims_in(text):
    return [claim_from_votes(text, phrase, "?", [Vote(0)]) for phrase in asserted_phrases(text)]


def named_by(text, other_text, method="greedy", prompt="Describe it."):
    results = [
        Result(method="greedy", models=["a"], text=text),
        Result(method=method, models=["b"], text=other_text),
    ]
    with Lease(torch.device("cpu")) as lease:
        signals = RunSignals(results, ["a", "b"], prompt, TextModels(lease))
        claims = signals.add_to(claims_in(text), results[0], ["a"])
    # A model cannot confirm its own claims.
    assert all(claim.named_by[:1] in ([], [None]) for claim in claims)
    return {claim.text: claim.named_by[1] if claim.named_by else None for claim in claims}


@pytest.mark.real
def test_another_members_description_confirms_things_and_their_synonyms():
    text = "Two dogs, a couch, a clock, a cat and a pear."
    other = "<think>A clock?</think>A dog lies on a sofa beside some fruit, with no cat." + PADDING
    expected = {"dogs": True, "couch": True, "clock": False, "cat": False, "pear": None}
    assert named_by(text, other) == expected


@pytest.mark.real
def test_omission_is_no_evidence_in_a_short_answer_or_from_another_method():
    assert named_by("A dog and a clock.", "A dog.") == {"dog": True, "clock": None}
    assert named_by("A clock.", "A dog." + PADDING, method="vcd") == {"clock": None}
    assert named_by("A dog.", "Yes, a dog.", prompt="Are there dogs?") == {"dog": None}


def test_an_ensemble_is_not_confirmed_by_the_member_that_it_took_the_word_from():
    assert agreement_of([None, True, False], is_ensemble=False) == 0.5
    assert agreement_of([True, False], is_ensemble=True) == 0
    assert agreement_of([True, True], is_ensemble=True) == 1
    assert agreement_of([True, None], is_ensemble=True) is None


def test_dependence_sums_the_log_probability_gains_of_the_claims_tokens():
    pieces, gains = [" A", " tea", "pot", "."], [8, 1, 2, 16]
    grounding = [Grounding(logprob=-1, logprob_without=-1 - gain) for gain in gains]
    result = Result(
        method="greedy", models=["a"], text="A teapot.", pieces=pieces, grounding=grounding
    )
    (claim,) = claims_in(result.text)
    assert dependence_of(claim, result) == 3
    assert dependence_of(claim, result.model_copy(update={"grounding": []})) is None


def test_support_is_the_mean_of_the_scaled_signals_with_its_cutoff_at_the_threshold(monkeypatch):
    monkeypatch.setattr(support, "AGREEMENT_SCALE", (-2, 10))
    monkeypatch.setattr(support, "DEPENDENCE_SCALE", (1, 2))
    monkeypatch.setattr(support, "CUTOFFS", {"agreement, dependence": 1, "dependence": 0})
    assert support_in_run(0.5, 0, 2) == pytest.approx(0.3)  # (0 - 2 + 5) / 3 is the cutoff.
    odds = 3 / 7 * math.exp((0 + 3) / 2)
    assert support_in_run(0.5, None, 1) == pytest.approx(odds / (1 + odds))
    assert support_in_run(0.4, None, None) == 0.4
