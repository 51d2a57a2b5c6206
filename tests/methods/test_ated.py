import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from decodelens.backend.distributions import contrast, entropy
from decodelens.backend.noise import add_noise, signal_kept
from decodelens.backend.protocol import View
from decodelens.methods.ated import AtedSettings, fuse_step
from decodelens.methods.ated.fusion import lambda_grid
from tests.support.scripted import Scripted, Words, decode, logs

A, B = [4, 4.2, 0], [4, 0, 4.3]


def models(*rows):
    words = Words("a", "b", "c")
    return [Scripted(lambda *_, z=z: z, words, f"model {i}") for i, z in enumerate(rows)]


def step(*rows, **settings):
    return decode("ated", *models(*rows), tokens=1, **{"alpha": 0} | settings).steps[0]


def test_contrast_follows_eq_3():
    assert contrast(torch.tensor([2.0, 1]), torch.tensor([3.0, -1]), 0.5).tolist() == [1.5, 2]


def test_entropy_is_in_nats():
    assert entropy(torch.tensor(logs(0.5, 0.25, 0.25, 0))) == pytest.approx(1.5 * math.log(2))


def test_the_worked_example_blends_both_models_when_logits_are_mixed():
    fused = step(A, B)
    assert fused.entropies == pytest.approx([0.72999, 0.72206], abs=1e-5)
    assert fused.weights == pytest.approx([0.5, 0.5])
    assert (fused.entropy, fused.token_id) == (pytest.approx(0.70764, abs=1e-5), 0)
    (sweep,) = fused.search
    assert (sweep.model, sweep.best, len(sweep.curve)) == (0, 0.5, 21)
    assert [sweep.curve[0], sweep.curve[-1]] == pytest.approx([0.72206, 0.72999], abs=1e-5)


def test_the_worked_example_picks_one_model_when_probabilities_are_mixed():
    fused = step(A, B, mix="probabilities")
    assert (fused.weights, fused.token_id) == ([0, 1], 2)


def test_uniform_weighting_gives_every_model_the_same_weight():
    fused = step(A, B, [0, 0, 9], weighting="uniform")
    assert (fused.weights, fused.token_id) == (pytest.approx([1 / 3] * 3), 2)


def test_inverse_entropy_weights_are_proportional_to_one_over_entropy():
    fused = step(logs(0.5, 0.5, 0), logs(1 / 3, 1 / 3, 1 / 3), weighting="inverse_entropy")
    assert fused.weights == pytest.approx([math.log(3) / math.log(6), math.log(2) / math.log(6)])
    assert step([500, 0, 0], A, weighting="inverse_entropy").weights[0] == pytest.approx(
        1, abs=1e-5
    )


def test_confidence_weighting_maximises_the_top_probability_rather_than_minimising_entropy():
    narrow, peaked = logs(0.5, 0.5, 1e-9), logs(0.15, 0.15, 0.7)
    assert step(narrow, peaked).weights == [1, 0]
    assert step(narrow, peaked, weighting="confidence").weights == [0, 1]


def test_a_skipped_model_does_not_end_the_search():
    twin = [4, 0, 4.29]  # This model ranks second by entropy, and mixing it in does not help.
    fused = step(A, B, twin)
    assert [(sweep.model, sweep.best) for sweep in fused.search] == [(2, 1), (0, 0.5)]
    assert fused.weights == pytest.approx([0.5, 0.5, 0])


def test_low_entropy_ends_the_search():
    assert (step(A, B, epsilon=0.8).search, step(A, B, epsilon=0.8).weights) == ([], [0, 1])
    midway = step(A, B, [0, 0, 0], epsilon=0.71)
    assert len(midway.search) == 1
    assert "ended early" in midway.reason


def test_a_tie_goes_to_the_larger_lambda():
    assert step(A, A).weights == [1, 0]


def test_earlier_weights_are_scaled_by_each_later_lambda():
    fused = step([3, 3.2, 0], [3, 0, 3.3], [3, 2.9, -3], epsilon=0)
    first, second = (sweep.best for sweep in fused.search)
    expected = sorted([first * second, (1 - first) * second, 1 - second])
    assert sorted(fused.weights) == pytest.approx(expected)


def test_the_lambda_grid_includes_both_endpoints():
    assert lambda_grid(0.3) == [1, 0.7, 0.4, 0.1, 0]
    assert lambda_grid(1) == [1, 0]


def test_the_plausibility_cutoff_keeps_tokens_that_any_model_finds_plausible():
    def model(clean, noised):
        return Scripted(lambda view, _: noised if view.noise else clean, Words("a", "b", "c"))

    contrasted = model([3, 0, 0], [3, -9, 0])
    assert decode("ated", contrasted, tokens=1).tokens == [1]
    assert decode("ated", contrasted, tokens=1, beta=0.1).tokens == [0]
    assert decode("ated", contrasted, model([0, 0, 0], [0, 0, 0]), tokens=1, beta=0.1).tokens == [1]


def test_alpha_0_never_prefills_the_noised_image():
    members = models(A, B)
    decode("ated", *members, tokens=1, alpha=0)
    assert [member.views for member in members] == [[View()], [View()]]


def test_any_members_end_token_ends_the_answer():
    first, second = models([9, 0, 0], [9, 0, 0])
    second.vocabulary = Words("a", "b", "c")
    second.vocabulary.ends = frozenset({0})
    assert decode("ated", first, second).tokens == [0]


def test_added_tokens_and_padding_rows_are_dropped_before_the_softmax():
    longer = Words("a", "b", "c", "<extra>")
    longer.added, longer.ends = frozenset({3}), frozenset({2})
    padded = Scripted(lambda *_: [*B, 50, 60], longer, "padded")
    fused = decode("ated", *models(A), padded, tokens=1, alpha=0).steps[0]
    assert (fused.token_id, fused.entropy) == (0, pytest.approx(0.70764, abs=1e-5))


@pytest.mark.parametrize(
    ("noise_step", "signal_scale"), [(200, 0.99388), (500, 0.86302), (999, 0.28504)]
)
def test_the_noise_schedule_gives_the_expected_mean_and_standard_deviation(
    noise_step, signal_scale
):
    assert math.sqrt(signal_kept(noise_step)) == pytest.approx(signal_scale, abs=1e-5)
    noised = add_noise(torch.full((200_000,), 2.0), noise_step, seed=1)
    assert float(noised.mean()) == pytest.approx(2 * signal_scale, abs=0.01)
    assert float(noised.std()) == pytest.approx(math.sqrt(1 - signal_scale**2), abs=0.01)


members = st.lists(
    st.lists(st.floats(-30, 30, width=32), min_size=6, max_size=6), min_size=1, max_size=4
)


@given(
    members,
    st.sampled_from(["logits", "probabilities"]),
    st.sampled_from(["ugo", "uniform", "inverse_entropy", "confidence"]),
)
def test_weights_lie_on_the_simplex(rows, mix, weighting):
    settings = AtedSettings(alpha=0, mix=mix, weighting=weighting)
    weights = fuse_step(torch.tensor(rows)[:, None], settings).extras["weights"]
    assert weights.min() >= 0
    assert float(weights.sum()) == pytest.approx(1, abs=1e-5)


@given(members, st.floats(0.01, 1), st.floats(0, 1))
def test_the_search_never_raises_entropy(rows, spacing, epsilon):
    fused = fuse_step(
        torch.tensor(rows)[:, None], AtedSettings(alpha=0, step=spacing, epsilon=epsilon)
    )
    assert entropy(fused.logits) <= entropy(torch.tensor(rows)).min() + 1e-4


@pytest.mark.parametrize("order", [1, -1])
def test_members_whose_end_tokens_have_different_ids_still_stop(order):
    def member(*added):
        words = Words("a", "b", *added)
        words.added, words.ends = frozenset({2, 3}), frozenset({2 + added.index("<end>")})
        added_probs = {"<end>": 0.9, "<other>": 0}
        end_logits = logs(0.05, 0.05, *map(added_probs.get, added))
        continue_logits = logs(0.9, 0.1, 0, 0)
        return Scripted(
            lambda _, fed: end_logits if len(fed) == 2 else continue_logits, words, added[0]
        )

    members = [member("<end>", "<other>"), member("<other>", "<end>")][::order]
    outcome = decode("ated", *members, tokens=9, alpha=0, weighting="uniform")
    assert outcome.tokens == [0, 0, *members[0].vocabulary.ends]
    assert (outcome.text, outcome.steps[-1].top[0].p) == ("aa", pytest.approx(0.9))


def test_the_recorded_entropy_is_that_of_the_distribution_after_the_cutoff():
    assert (fused := step(logs(0.6, 0.2, 0.2), beta=0.5)).top[0].p == 1
    assert (fused.entropy, fused.entropies) == (pytest.approx(0), [pytest.approx(0.950271)])
