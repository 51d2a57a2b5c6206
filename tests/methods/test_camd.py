import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from decodelens.errors import InputError
from decodelens.methods.camd import equations, stopping
from decodelens.methods.camd.ranges import FITTED, Range, Ranges
from decodelens.methods.common.registry import make_settings
from tests.support.scripted import Scripted, Words, decode, logs, one_word

PLAIN = {"temperature": 1, "top_p": 1, "repetition_penalty": 1}


def test_alignment_follows_eq_8_and_9():
    visual = torch.tensor([[2.0, 0], [0, 3]])
    question = torch.tensor([[5.0, 0], [3, 4]])  # The best cosines are 1 and 0.8.
    assert equations.prompt_alignment(question, visual) == pytest.approx(0.9)
    answer = torch.tensor([[1.0, 0], [-3, 4]])  # The mean cosines are 0.5 and 0.1.
    assert equations.alignment(answer, visual, 0.9) == pytest.approx((0.3 + 0.9) / 2)


def test_coherence_follows_eq_10_and_11():
    assert equations.coherence([1, -0.2]) == pytest.approx(0.4)
    assert equations.coherence([]) == 0


def test_the_posterior_and_the_dirichlet_mean_follow_eq_14_and_15():
    posterior = equations.posteriors(logs(1, 2, 5), [[0, 2], [1]])
    assert posterior == pytest.approx([0.75, 0.25])
    assert equations.dirichlet_mean(posterior, 4) == pytest.approx([4 / 6, 2 / 6])


@given(st.lists(st.tuples(st.floats(-900, 900), st.integers(0, 3)), min_size=1, max_size=20))
def test_posteriors_and_weights_sum_to_1(candidates):
    groups = [[i for i, (_, k) in enumerate(candidates) if k == n] for n in range(4)]
    posterior = equations.posteriors([score for score, _ in candidates], [g for g in groups if g])
    assert sum(posterior) == pytest.approx(1)
    assert sum(equations.dirichlet_mean(posterior, len(candidates))) == pytest.approx(1)


def test_a_candidate_is_scored_at_temperature_1_with_its_end_token():
    (first, *_) = decode("camd", one_word(Yes=0.8, No=0.2), top_k=1).candidates
    assert (first.text, first.tokens) == ("Yes", 2)
    assert first.generation == pytest.approx(math.log(0.8) / 2)
    assert (first.alignment, first.coherence) == pytest.approx((1, 1))
    assert first.score == pytest.approx(math.log(0.8) / 2 + 1 + 0.3)


def test_guidance_follows_eq_16_on_exact_prefixes():
    guide = equations.Guide([[0, 1], [0, 2], [1, 2]], logs(3, 1, 1), [[0, 1], [2]], [0.6, 0.4], 0.5)
    p = torch.tensor([[0.2, 0.2, 0.6]] * 3)
    start, after_first, unseen = guide(p, [[], [0], [2]]).tolist()
    assert start == pytest.approx([0.1 + 0.3, 0.1 + 0.2, 0.3])
    assert after_first == pytest.approx([0.14, 0.14 + 0.3 * 0.75, 0.42 + 0.3 * 0.25])
    assert unseen == pytest.approx([0.2, 0.2, 0.6])


def test_unanimous_answers_stop_after_one_round():
    (only,) = decode("camd", one_word(Yes=1, No=0)).rounds
    assert (only.decision, only.clusters[0].members) == ("confident", [0, 1, 2, 3])


def test_disagreeing_answers_are_sampled_until_max_samples():
    outcome = decode(
        "camd",
        one_word(**{f"w{c}": 1 / 20 for c in "abcdefghijklmnopqrst"}),
        prompt="What?",
        max_samples=10,
    )
    assert [r.decision for r in outcome.rounds] == ["continue", "continue", "budget"]
    assert [len(r.candidates) for r in outcome.rounds] == [4, 4, 2]
    assert [c.guided for c in outcome.candidates] == [False] * 4 + [True] * 6


def test_the_answer_is_the_best_scored_member_of_the_top_cluster():
    for seed in range(10):
        outcome = decode("camd", one_word(Yes=0.4, yes=0.2, No=0.4), seed=seed, **PLAIN)
        top = max(outcome.rounds[-1].clusters, key=lambda cluster: cluster.posterior)
        assert (
            outcome.text
            == max((outcome.candidates[i] for i in top.members), key=lambda c: c.score).text
        )


def test_guidance_shifts_the_next_rounds_samples_as_eq_16_predicts():
    drawn = expected = count = 0
    for seed in range(300):
        model = one_word(Yes=0.04, No=0.96)
        options = {"round_size": 8, "guidance": 0.8, "delta": 0.001} | PLAIN
        first, *later = decode("camd", model, seed=seed, **options).rounds
        if later:
            weight = next(cluster.weight for cluster in first.clusters if cluster.label == "yes")
            expected += 8 * (0.2 * 0.04 + 0.8 * weight)
            drawn += sum(candidate.text == "Yes" for candidate in later[0].candidates)
            count += 8
    assert drawn / count == pytest.approx(expected / count, abs=0.025)
    assert expected / count > 0.04 + 0.06


def test_full_guidance_only_repeats_earlier_answers_and_zero_guidance_finds_new_ones():
    def novel(guidance):
        model = one_word(**{f"w{c}": 1 / 20 for c in "abcdefghijklmnopqrst"})
        texts = [
            c.text for c in decode("camd", model, prompt="What?", guidance=guidance).candidates
        ]
        return set(texts[4:]) - set(texts[:4])

    assert novel(0)
    assert not novel(1)


@pytest.mark.parametrize("budget", [4, 9, 17, 30])
def test_the_token_budget_is_never_exceeded(budget):
    rambler = Scripted(lambda *_: logs(0.3, 0.3, 0.3, 0.1))
    outcome = decode("camd", rambler, prompt="What?", max_total_tokens=budget)
    assert sum(candidate.tokens for candidate in outcome.candidates) <= budget
    assert outcome.rounds[-1].decision == "budget"


def test_empty_answers_do_not_count_as_agreement():
    outcome = decode("camd", Scripted(lambda *_: logs(0, 1), Words("a", "<end>")))
    assert outcome.rounds[-1].decision == "budget"
    assert all(cluster.abstains for cluster in outcome.rounds[-1].clusters)


def test_one_dissenting_vote_blocks_the_coverage_rule_but_not_the_leader_rule():
    posterior, votes = [7 / 8, 1 / 8], [7, 1]
    assert stopping.coverage(posterior, votes, 0.05, 8).decision == "continue"
    verdict = stopping.leader(posterior, votes, 0.05, 8)
    assert (verdict.decision, verdict.statistic) == ("confident", 502 / 512)


def test_the_leader_rule_stops_once_the_lead_cannot_be_overturned():
    assert stopping.leader([0.1, 0.9], [8, 4], 0.05, 4).decision == "continue"
    verdict = stopping.leader([0.1, 0.9], [9, 4], 0.05, 3)
    assert (verdict.decision, verdict.leader, verdict.settled) == ("budget", 0, True)
    assert stopping.leader([0.5, 0.5], [9, 6], 0.05, 1).reason.startswith("The one sample left")
    assert not stopping.leader([0.5, 0.5], [9, 7], 0.05, 0).settled


def test_the_leader_rule_turns_guidance_off_unless_it_is_set_explicitly():
    assert make_settings("camd", "paper", {"stop": "leader"}).guidance == 0
    assert make_settings("camd", "paper", {"stop": "leader", "guidance": 0.2}).guidance == 0.2


@pytest.mark.parametrize(
    ("yes", "similarity", "clusters"), [(0.9, 0.85, 1), (0.8, 0.85, 2), (0.8, 0.7, 1)]
)
def test_the_llm_judge_sees_the_picture_and_must_reach_the_threshold(yes, similarity, clusters):
    def script(view, fed):
        if view.text:
            return logs(0, 0, yes, 1 - yes, 0)
        return logs(0, 0, 0, 0, 1) if fed else logs(0.5, 0.5, 0, 0, 0)

    words = Words("sofa", "couch", "Yes", "No", "<end>")
    words.encode = lambda text: [{"yes": 2, "no": 3}.get(text.strip().lower(), 0)]
    model = Scripted(script, words)
    settings = {"clusterer": "llm", "round_size": 16, "similarity": similarity}
    last = decode("camd", model, prompt="What is it?", **settings).rounds[-1]
    assert (len(last.clusters), last.compared_by) == (clusters, "judge")
    (judge_view,) = [view for view in model.views if view.text]
    assert (
        "sofa" in judge_view.text and "couch" in judge_view.text and len(judge_view.pictures) == 1
    )


@pytest.mark.parametrize("stop", ["coverage", "leader"])
@pytest.mark.parametrize("prompt", ["What is he holding?", "Describe this image.", "How many?"])
def test_samples_truncated_before_their_answer_never_give_a_confident_stop(prompt, stop):
    preamble = Scripted(lambda *_: logs(1, 0), Words("The image shows ", "<end>"))
    last = decode("camd", preamble, prompt=prompt, stop=stop).rounds[-1]
    assert last.decision == "budget"
    assert {cluster.label for cluster in last.clusters} == {"cut off"}


def test_a_range_maps_its_ends_to_0_and_1():
    assert [Range(0.1, 0.3).normalise(c) for c in (0, 0.15, 0.3, 0.9)] == pytest.approx(
        [0, 0.25, 1, 1]
    )


def test_each_model_is_scored_over_its_fitted_ranges_unless_the_user_sets_others(monkeypatch):
    monkeypatch.setitem(FITTED, "fitted", Ranges(Range(0.5, 1), Range(-0.5, 0.5)))

    def terms(name, **settings):
        model = one_word(Yes=1)
        model.name, model.image_features = name, lambda: torch.tensor([[1.0, 0]])
        first = decode("camd", model, **settings).candidates[0]
        return first.alignment, first.coherence

    # This is the cosine between the image's (1, 0) and every token's (1, 1).
    cosine = math.sqrt(0.5)
    assert terms("unknown") == pytest.approx(((1 + cosine) / 2, 1))
    assert terms("org/fitted@abc") == pytest.approx((2 * cosine - 1, 1))
    assert terms("fitted", alignment_min=0, alignment_max=1) == pytest.approx((cosine, 1))
    with pytest.raises(InputError, match="must be set together"):
        terms("fitted", coherence_min=0)
