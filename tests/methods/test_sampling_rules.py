import math

import pytest
import torch
from transformers import RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from decodelens.backend.distributions import draw, penalise, sampling_probs
from decodelens.backend.protocol import Sample
from decodelens.methods import adaptive
from decodelens.methods.common.members import Drawn
from decodelens.methods.common.sequential import SampleSet
from decodelens.methods.common.voting import lead_confidence
from tests.support.scripted import decode, one_word


def sample_set(*confidences, clusters=None):
    samples = [Sample([0] * 10, [math.log(value)] * 10, ended=True) for value in confidences]
    clusters = clusters or [[i] for i in range(len(samples))]
    return SampleSet(
        [Drawn(0, [sample], "") for sample in samples],
        clusters,
        [len(members) for members in clusters],
    )


@pytest.mark.parametrize(("top_k", "top_p"), [(1000, 0.9), (5, 0.8), (1000, 0.999)])
def test_the_sampled_distribution_equals_transformers(top_k, top_p):
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(3, 1000, generator=generator)
    used = torch.randint(1000, (3, 40), generator=generator)
    expected = RepetitionPenaltyLogitsProcessor(1.3)(used, logits) / 0.7
    expected = TopPLogitsWarper(top_p)(used, TopKLogitsWarper(top_k)(used, expected)).softmax(-1)
    torch.testing.assert_close(
        sampling_probs(penalise(logits, used, 1.3), 0.7, top_k, top_p), expected, atol=1e-4, rtol=0
    )


def test_draws_follow_the_cumulative_distribution_and_skip_zeros():
    p = torch.tensor([[0, 0.25, 0, 0.75, 0]] * 4)
    assert draw(p, torch.tensor([0, 0.24, 0.25, 1])).tolist() == [1, 1, 3, 3]


def test_sample_draws_tokens_in_proportion_to_their_probability():
    texts = [decode("sample", one_word(a=0.7, b=0.3), seed=seed).text for seed in range(300)]
    assert texts.count("a") / 300 == pytest.approx(0.7, abs=0.07)


def test_best_of_n_takes_the_likeliest_and_self_consistency_the_largest_cluster():
    model = one_word(No=0.25, **dict.fromkeys(("Yes", "yes", "Yes.", "yes.", "Yes!"), 0.15))
    options = {"max_samples": 64, "temperature": 1, "top_p": 1}
    best, vote = decode("best_of_n", model, **options), decode("self_consistency", model, **options)
    assert [c.text for c in best.candidates] == [c.text for c in vote.candidates]
    assert best.text == "No"
    assert vote.text.lower().startswith("yes")


def test_a_sample_is_the_same_however_many_are_drawn_with_it():
    model = one_word(Yes=0.5, No=0.5)
    together = decode("self_consistency", model).candidates
    one_by_one = decode("adaptive_consistency", model, delta=0.001).candidates
    assert [c.text for c in one_by_one] == [c.text for c in together][: len(one_by_one)]


def test_adaptive_consistency_stops_at_the_expected_vote_margins():
    assert [next(a for a in range(20) if lead_confidence(a, b) >= 0.95) for b in range(3)] == [
        4,
        6,
        8,
    ]
    rounds = decode("adaptive_consistency", one_word(Yes=1, No=0)).rounds
    assert [r.statistic for r in rounds] == [3 / 4, 7 / 8, 15 / 16, 31 / 32]
    assert rounds[-1].decision == "confident"


def test_threshold_stops_on_confidence_or_on_patience():
    def decide(*values):
        return adaptive.threshold(adaptive.ThresholdSettings(), sample_set(*values))

    assert (decide(0.5, 0.91).stop, decide(0.5, 0.91).chosen) == (True, 1)
    assert not decide(0.5, 0.6, 0.4, 0.4).stop
    assert (decide(0.5, 0.6, 0.4, 0.4, 0.6).stop, decide(0.5, 0.6, 0.4, 0.4, 0.5).chosen) == (
        True,
        1,
    )


def test_beta_bernoulli_counts_improvements():
    def decide(*values):
        return adaptive.beta_bernoulli(adaptive.BetaSettings(), sample_set(*values))

    assert (decide(0.5, 0.6, 0.4).statistic, decide(0.5, 0.6, 0.4).stop) == (2 / 4, False)
    assert (decide(0.9, 0.6, 0.4, 0.4).statistic, decide(0.9, 0.6, 0.4, 0.4).stop) == (1 / 5, True)


def test_expected_improvement_stops_when_it_falls_below_the_cost_of_a_sample():
    def decide(cost):
        return adaptive.expected_improvement(
            adaptive.ImprovementSettings(token_cost=cost), sample_set(0.4, 0.5, 0.6)
        )

    # The mean is 0.5 and the deviation 0.1, so z = -1 and EI = 0.1 x (0.241971 - 0.158655).
    assert decide(0.0008).statistic == pytest.approx(0.0083316, abs=1e-6)
    assert (decide(0.0008).stop, decide(0.0009).stop, decide(0.0009).chosen) == (False, True, 2)
