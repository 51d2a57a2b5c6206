"""The tutorial's numbers and quotations are those of the page's opening recording."""

import json

import pytest

from assets import RECORDINGS, ROOT
from decodelens import Run
from tests.support.paths import TOP


@pytest.fixture(scope="module")
def gallery():
    return json.loads((ROOT / "gallery.json").read_bytes())


@pytest.fixture(scope="module")
def run(gallery):
    return Run.load(RECORDINGS / f"{gallery[0]['name']}.json")


def assert_in_tutorial(*passages):
    text = " ".join((TOP / "docs" / "tutorial.md").read_text(encoding="utf-8").split())
    assert [passage for passage in passages if passage not in text] == []


def percent(choices, word):
    (probability,) = (choice.p for choice in choices if choice.label == f" {word}")
    return f"{probability:.0%}"


def test_the_tutorial_names_the_prompt_the_recording_and_existing_examples(gallery, run):
    titles = {entry["name"]: entry["title"] for entry in gallery}
    path = f"assets/recordings/{gallery[0]['name']}.json"
    assert_in_tutorial(run.prompt, path, titles["easy"], titles["worse"])


def test_the_tutorial_quotes_the_recorded_greedy_answers_and_probabilities(run):
    for letter, result in zip("AB", run.results[:2], strict=True):
        assert result.method == "greedy" and "".join(result.pieces[:2]).strip() == "There are"
        four, three = (percent(result.steps[2].top, word) for word in ("four", "three"))
        assert_in_tutorial(f"| {letter} | {four} | {three} | {result.text} |")


def test_the_tutorial_quotes_ateds_recorded_numbers_for_the_disputed_word(run):
    greedy, _, ated, _ = run.results
    step = ated.steps[2]
    top = {(table.title, table.model): table.top for table in step.tables}
    four = [percent(top[title, 0], "four") for title in ("clean", "contrasted")]
    three = [percent(top[title, 1], "three") for title in ("clean", "contrasted")]
    led_by_b = sum(step.weights[1] > step.weights[0] for step in ated.steps)
    assert ated.settings["alpha"] == 1  # The tutorial says that ATED "doubles the logits".
    assert_in_tutorial(
        f'model A\'s first choice is "{top["noised", 0][0].label.strip()}"',
        f'A\'s "four" rises from {four[0]} to {four[1]}',
        f'B\'s "three" rises from {three[0]} to {three[1]}',
        "Model A has an entropy of {:.2f}, and model B has {:.2f}".format(*step.entropies),
        f'A gets {step.weights[0]:.0%} of the weight and the token is "{step.label.strip()}"',
        f'leads at {led_by_b} of the {len(ated.steps)} tokens, and the answer is "{ated.text}"',
        f"took {ated.cost.forward_passes} forward passes where greedy decoding of model A took "
        f"{greedy.cost.forward_passes}.",
    )


def test_the_tutorial_quotes_camds_recorded_rounds(run):
    camd = run.results[3]
    settings, first_round = camd.settings, camd.rounds[0]
    rows = []
    for number, round_ in enumerate(camd.rounds, 1):
        samples = sum(len(cluster.members) for cluster in round_.clusters)
        (four,) = (cluster for cluster in round_.clusters if cluster.label == "4")
        decision = {"continue": "go on", "confident": "stop"}[round_.decision]
        rows.append(
            f"| {number} | {samples} | {len(four.members)} | {four.posterior:.1%} | {decision} |"
        )
    members = {cluster.label: cluster.members for cluster in first_round.clusters}
    wordings = dict.fromkeys(first_round.candidates[index].text for index in members["4"])
    assert_in_tutorial(
        f"in rounds of {settings['round_size']}.",
        " and ".join(f'"{text}"' for text in wordings) + " fall into one cluster",
        f"In round 1, {len(members['4'])} samples say four and {len(members['3'])} says three",
        f"reaches {1 - settings['delta']:.0%}, or after {settings['max_samples']} samples",
        f"| --- | {' '.join(rows)} CAMD returns",
        f'"{camd.text}" It generated {camd.cost.tokens} tokens',
        f"δ = {settings['delta']}.",
    )
