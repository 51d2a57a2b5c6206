"""A seed gives the same answers as in version 0.1.0, which recorded them."""

import json
from pathlib import Path

import pytest

import decodelens
from assets import EXAMPLES
from decodelens.methods.common.plugins import load_plugin

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDED = json.loads((FIXTURES / "answers-0.1.json").read_text())
VOTERS = "camd self_consistency best_of_n adaptive_consistency threshold".split()
VOTERS += ["beta_bernoulli", "expected_improvement"]
METHODS = [*"greedy ated sample beam vcd icd sid ed cgd opera farsight".split(), *VOTERS]
FAMILIES = "smolvlm llava llava_next video_llava instructblip qwen2_vl qwen2_5_vl generic".split()
CASES = {
    "every method": ("idefics3", "0.ppm", METHODS, {"seed": 3, "max_new_tokens": 14}),
    "tuned": ("idefics3", "1.ppm", ["ated", "vcd", "camd"], {"preset": "tuned"}),
    "high detail": ("idefics3", "2.ppm", ["greedy", "ed", "sid"], {"detail": "high"}),
    "template": ("idefics3", "0.ppm", ["greedy", "icd"], {"template": "Q {media} {prompt} A"}),
    "plug-in": ("idefics3", "0.ppm", ["views", "average", "look_ahead"], {"seed": 1}),
} | {
    f"{family} {file}": (family, file, ["greedy", "ated", "icd", "camd"], {})
    for family in FAMILIES
    for file in ("0.ppm", "clip.png")
}

# In these cases, version 0.1.0 let samples truncated by the token limit vote together in CAMD.
CUT_OFF_SAMPLES_VOTED = {
    *(f"{family} 0.ppm" for family in ("smolvlm", "video_llava", "qwen2_5_vl")),
    *(f"{f} clip.png" for f in ("smolvlm", "llava", "instructblip", "qwen2_5_vl", "generic")),
}


def results(case, fixed, files):
    load_plugin(FIXTURES / "plugin_0_1.py")
    family, file, methods, options = CASES[case]
    settings = {name: {"embedder": fixed("embedder"), "max_samples": 6} for name in VOTERS}
    settings |= {"cgd": {"scorer": fixed("scorer")}, "opera": {"threshold": 1}}
    # This prefix was the default in 0.1.0.
    settings["icd"] = {"prefix": "You are a confused object detector."}
    if case == "tuned":  # The preset's ATED values have changed, and these give the old answers.
        settings["ated"] = {"alpha": 0.5, "weighting": "inverse_entropy", "beta": 0}
    run = decodelens.compare(
        media=files / file,
        prompt="What is <image> this?",
        methods=methods,
        models=[fixed(family), fixed(family, 1)],
        settings=settings,
        **{"max_new_tokens": 6} | options,
    )
    assert [result.error for result in run.results if result.error] == []
    return run.results


@pytest.mark.parametrize("case", CASES)
def test_tiny_models_give_the_answers_recorded_by_version_0_1(case, fixed, files):
    found, recorded = list(results(case, fixed, files)), RECORDED[case]
    if case in CUT_OFF_SAMPLES_VOTED:
        camd, recorded = found.pop(), recorded[:-1]
        samples = [sample for round_ in camd.rounds for sample in round_.candidates]
        last = camd.rounds[-1]
        assert (last.decision, len(last.clusters)) == ("budget", 6)
        finished = [samples[c.members[0]] for c in last.clusters if not c.abstains]
        assert samples[last.chosen] == max(finished or samples, key=lambda sample: sample.score)
    # A token that is appended and removed before its logits are used no longer costs a forward
    # pass.
    if case == "plug-in":
        recorded = [*recorded[:2], *([*entry[:3], 24, *entry[4:]] for entry in recorded[2:])]
    assert recorded == [
        [r.method, r.token_ids, r.cost.tokens, r.cost.forward_passes, len(r.steps), len(r.rounds)]
        for r in found
    ]


@pytest.mark.real
def test_real_models_give_the_answers_recorded_by_version_0_1():
    # The changelog says that these ranges reproduce CAMD's earlier scores.
    camd = {"alignment_min": -1, "alignment_max": 1, "coherence_min": -1, "coherence_max": 1}
    question = "How many rows of coins are there?"
    run = decodelens.compare(EXAMPLES / "coins.png", question, settings={"camd": camd})
    assert [result.token_ids for result in run.results] == RECORDED["real"]
