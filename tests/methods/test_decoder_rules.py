"""Tests the rule of each token-level baseline on small worked examples."""

import math

import pytest
import torch

from decodelens.backend.aux_models import AuxModelSpec, ImageTextScorer
from decodelens.methods import cgd, ed, farsight, opera, sid
from tests.support.scripted import Scripted, Words, decode, logs


@pytest.mark.parametrize(
    ("name", "field"), [("vcd", "noise"), ("icd", "prefix"), ("sid", "policy")]
)
def test_contrastive_decoding_applies_the_plausibility_cutoff(name, field):
    # 2 x clean - other = [1, 3, 9, -9], but the third is below 2 + ln 0.1 = -0.3.
    clean, other = [2, 1.5, -0.5, -9], [3, 0, -10, -9]
    model = Scripted(lambda view, _: other if getattr(view, field) else clean)
    (step,) = decode(name, model, tokens=1).steps
    assert [(choice.token_id, choice.logit) for choice in step.top] == [(1, 3), (0, 1)]
    assert decode(name, model, tokens=1, beta=0).tokens == [2]


def test_sid_keeps_the_least_attended_image_tokens_from_layer_2_on():
    image = torch.tensor([False, True, True, True, True, False])
    scores = torch.tensor([[logs(0.02, 0.3, 0.08, 0.2, 0.1, 0.3)]])
    policy, memory = sid.LeastAttended(0.5), {}
    early, ranking, later = (policy.weigh(scores, layer, image, memory) for layer in range(3))
    assert torch.allclose(early, scores.exp())
    assert torch.allclose(ranking, scores.exp())
    assert later[0, 0].tolist() == pytest.approx([0.04, 0, 0.16, 0, 0.2, 0.6])


def test_ed_takes_quadrant_attention_from_the_top_three_layers_and_heads():
    attention = torch.zeros(4, 4, 4)
    attention[:3, :3] = torch.tensor([0.1, 0.2, 0.3, 0.0])
    attention[3, :, 3] = attention[:3, 3, 3] = 0.2  # This adds a weaker layer and a weaker head.
    layout = torch.tensor([[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]])
    assert ed.quadrant_attention(attention, layout).tolist() == pytest.approx([0.1, 0.2, 0.3, 0])


def test_ed_mixes_logits_and_takes_its_plausibility_cutoff_from_the_crops():
    crops = torch.tensor([[2.0, 0, -9], [0, 2, -9], [0, 0, 9], [0, 0, 9]])
    mixed = ed.ensemble(torch.tensor([0.0, 2, 50]), crops, torch.tensor([0.5, 0.5, 0, 0]), 0.5, 0.5)
    assert mixed[:2].tolist() == [0.5, 1.5]
    assert mixed[2] < -1000


def test_farsight_equals_a_softmax_over_a_long_explicit_row_of_registers():
    scores, sigma = torch.tensor([[[0.5, -1.0]]]), 0.8
    registers = -sigma * torch.arange(1, 200)
    with_explicit_registers = torch.cat([scores[0, 0], registers]).softmax(0)[:2]
    weights = farsight.Registers(sigma).weigh(scores, 0, torch.zeros(2), {})[0, 0]
    assert weights.tolist() == pytest.approx(with_explicit_registers.tolist())
    assert float(weights[0]) == pytest.approx(1.648721 / (1.648721 + 0.367879 + 0.815966))


def test_beam_search_finds_a_likelier_sequence_than_greedy():
    table = {(): logs(0.6, 0.4, 0, 0), (0,): logs(0.3, 0.3, 0.2, 0.2), (1,): logs(0, 0, 0.1, 0.9)}
    model = Scripted(lambda _, fed: table[fed])
    assert decode("greedy", model, tokens=2).tokens == [0, 0]
    found = decode("beam", model, tokens=2, beams=2)
    assert found.tokens == [1, 3]
    assert found.steps[-1].values["beam's log-probability"] == pytest.approx(
        math.log(0.36), abs=1e-5
    )


class FakeScorer:
    def embed_frames(self, frames):
        return torch.ones(1)

    def embed_texts(self, texts):
        return torch.tensor([[{"A cat.": 0.3, "A dog.": 0.1}[text]] for text in texts])


def test_cgd_prefers_the_sentence_that_matches_the_image():
    assert cgd.rank([0.2, 0.4], [-1, -3], 0.01) == pytest.approx(0.3 - 0.02)
    words = Words("A dog.", "A cat.", "<end>")
    model = Scripted(lambda _, fed: logs(0, 0, 1) if len(fed) == 2 else logs(0.55, 0.45, 0), words)
    aux_models = {AuxModelSpec(ImageTextScorer, cgd.CgdSettings().scorer): FakeScorer()}
    options = {"aux_models": aux_models, "temperature": 1, "continuations": 6}
    assert decode("cgd", model, **options).text == "A cat.A cat."
    assert decode("cgd", model, **options, top_k=1).text == "A dog.A dog."


def test_opera_phi_is_the_largest_product_down_a_column():
    columns = torch.zeros(1, 0)
    for row in ([0.4], [0.1, 0.2], [0.02, 0.6, 0.1]):
        columns, phi, column = opera.over_trust(columns, torch.tensor([row]), 50)
    assert columns.exp()[0].tolist() == pytest.approx([20 * 5 * 1, 10 * 30, 5])
    assert (float(phi), int(column)) == (pytest.approx(300e-7), 1)


def test_opera_rolls_back_only_when_every_beam_repeats_a_column_past_the_opening_tokens():
    stuck = (*range(10), 10, 10, 10, 10)
    assert opera.rollback_column([stuck, stuck], 3) == 10
    assert opera.rollback_column([stuck, stuck], 4) is None
    assert opera.rollback_column([stuck, (*stuck[:-1], 11)], 3) is None
    assert opera.rollback_column([(3,) * 14], 3) is None


def test_opera_rewards_attention_on_the_image_at_the_first_step():
    model = Scripted(
        lambda *_: [1, 0.8, -9, -9], attention=lambda fed: [0.6, 0.4] if fed == (1,) else [0.1, 0.9]
    )
    (step,) = decode("opera", model, tokens=1, candidates=2).steps
    assert (step.token_id, step.values["change to the logit"]) == (1, pytest.approx(0.6))


def test_opera_rolls_back_and_bans_the_token_that_it_tried():
    def attention(fed):
        row = [1e-3] * (1 + len(fed))
        # If step 12 is "a", every later position attends to step 11.
        row[11 if fed[11:12] == (0,) else -1] = 1
        return row

    model = Scripted(lambda *_: [9, 4, 0, -50], attention=attention)
    options = {"tokens": 18, "candidates": 1, "threshold": 3, "weight": 0}
    assert decode("opera", model, **options, max_rollbacks=0).tokens == [0] * 18
    outcome = decode("opera", model, **options)
    assert outcome.tokens == [0] * 11 + [1] + [0] * 6
    assert [0] * 14 in outcome.shown
