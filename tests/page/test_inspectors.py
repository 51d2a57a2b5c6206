"""The inspector, the Play button and links to a step."""

import math
import re

import pytest
from playwright.sync_api import expect

from decodelens.records.run import Grounding, Region
from tests.support.checked_runs import checked_caption, disputed_count, unchecked
from tests.support.reports import (
    bars,
    chart,
    click_token,
    drawn_weights,
    open_report,
    places,
    svg_text,
)
from tests.support.runs import recorded

pytestmark = pytest.mark.browser


def expect_position(page, place):
    expect(page.locator(".dl-inspector .dl-place")).to_have_text(place)


def open_details(page):
    page.locator(".dl-inspector").get_by_text("Details", exact=True).click()


def test_one_selection_moves_through_the_text_the_charts_and_the_inspector(visit, tmp_path):
    run = unchecked()
    report = open_report(visit, tmp_path, run, height=700)
    page, steps = report.page, run.results[2].steps
    inspector, before = page.locator(".dl-inspector"), places(report.cards)

    def expect_step(number):
        expect_position(page, f"step {number} of 64")
        expect(page.locator(".dl-selected")).to_have_attribute("data-step", str(number - 1))
        for name in ("weights", "entropy"):
            expect(chart(page, name).locator(f"[data-cursor='{number - 1}']")).to_be_attached()

    expect(inspector).not_to_be_in_viewport()
    report.card("ated").locator("[data-step='15']").click()
    expect_step(16)
    expect(inspector.locator(".dl-flow")).to_be_in_viewport(ratio=1)
    assert places(report.cards) == before
    expect(inspector.locator(".dl-sentence")).to_have_text(
        "Model B was surer, so it got all of the weight, and “red” beat “filled”."
    )
    expect(inspector.locator(".dl-source .dl-choice:first-child")).to_have_text(
        ["filled14%", "red59%"]
    )
    expect(inspector.locator(".dl-ribbons b")).to_have_text(["0%", "100%"])
    expect(inspector.locator(".dl-equation")).to_have_count(0)
    open_details(page)
    expect(inspector).to_contain_text("Adding model A was best at λ = 1, so A got nothing.")
    clean, noised, contrasted = (table.logit for table in steps[15].tables[:3])
    expect(inspector).to_contain_text(
        f"(1 + 1) × {clean:.2f} − 1 × {noised:.2f} = {contrasted:.2f}"
    )
    assert inspector.locator(".dl-equation .dl-hint").count() == 4

    page.keyboard.press("ArrowRight")
    expect_step(17)
    report.press("Previous step")
    expect_step(16)
    for name, token in (("weights", 29), ("entropy", 11)):
        page.keyboard.press("Escape")
        click_token(page, name, token)
        expect_step(token + 1)


def test_the_keyboard_reaches_every_answer(visit, tmp_path):
    report = open_report(visit, tmp_path, unchecked("hard"))
    page = report.page
    page.get_by_label("Replay position").focus()
    page.keyboard.press("Tab")
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    expect_position(page, "step 2 of 9")
    for key in ("Tab", "Tab", "Tab", "Enter", "ArrowLeft"):
        page.keyboard.press(key)
    expect_position(page, "round 3 of 4")


def test_rounds_clusters_and_samples_are_linked(visit, tmp_path):
    run = recorded("hard")
    report = open_report(visit, tmp_path, run, height=1200)
    page, rounds = report.page, run.results[3].rounds
    inspector = page.locator(".dl-inspector")
    report.card("camd").locator("[data-step='0']").click()
    expect(inspector.locator(".dl-sentence")).to_have_text(
        "5 of 16 samples agreed. No cluster reached 95%, so it stopped at its limit of 16 samples "
        "and took the leader."
    )
    chart(page, "stopping").locator("[data-round='1'] circle").click()
    expect_position(page, "round 2 of 4")
    flow = chart(page, "samples")
    expect(flow.locator("[data-sample]")).to_have_text([c.text for c in rounds[1].candidates])
    expect(flow.locator("circle")).to_have_count(8)
    flow.locator("[data-sample='6'] text").click()
    expect(inspector.locator(".dl-quote")).to_have_text(rounds[1].candidates[2].text)
    (cluster,) = (cluster for cluster in rounds[1].clusters if 6 in cluster.members)
    expect(inspector.locator(".dl-working")).to_contain_text(f"= {cluster.weight:.3f}")
    expect(inspector).to_contain_text("Agreement is not correctness")
    inspector.locator("button.dl-candidate", has_text="#3").click()
    expect(inspector.locator(".dl-quote")).to_have_text(rounds[0].candidates[2].text)
    page.keyboard.press("ArrowLeft")
    expect(inspector.locator("button.dl-candidate")).to_have_count(4)


def test_changing_delta_replays_the_stopping_rule_and_the_chart_keeps_its_labels(visit, tmp_path):
    run = recorded("hard")
    rounds = run.results[3].rounds
    for round_, statistic in zip(rounds, (0.3, 0.8, 0.96, 0), strict=True):
        round_.statistic = statistic
    rounds[2].decision = "confident"
    del rounds[3]
    report = open_report(visit, tmp_path, run, "#answer=4")
    page = report.page
    names = [name for name, _ in bars(page, "samples")]
    for delta, threshold, expected, outcomes in (
        ("0.75", "25%", "after round 1, on 4", ["confident", "unreached", "unreached"]),
        ("0.3", "70%", "after round 2, on 8", ["continue", "confident", "unreached"]),
        ("0.01", "99%", "past round 3, the last one recorded", ["continue"] * 3),
    ):
        page.get_by_label("What if delta were").fill(delta)
        expect(page.locator(".dl-delta output")).to_contain_text(expected)
        marks = chart(page, "delta").locator("[data-round]")
        assert [mark.get_attribute("data-outcome") for mark in marks.all()] == outcomes
        expect(marks).to_contain_text(["round 1", "round 2", "round 3"])
        expect(chart(page, "samples")).to_contain_text(f"stops at {threshold}")
        assert [name for name, _ in bars(page, "samples")] == names
    expect(chart(page, "posterior")).to_contain_text("stops at 95%")  # The card shows the real run.
    open_details(page)
    saved = report.download("Save the delta chart as SVG")
    assert "if δ = 0.010" in svg_text(saved) and "var(" not in saved.read_text("utf-8")


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_play_replays_tokens_and_then_rounds_without_moving_the_cards(visit, tmp_path, motion):
    run = disputed_count()
    report = open_report(visit, tmp_path, run, reduced_motion=motion)
    page, before = report.page, places(report.cards)
    written = report.card("ated").locator("[data-step]").filter(visible=True)
    page.clock.install(time=0)
    page.clock.pause_at(60)
    report.press("Play")
    expect_position(page, "step 1 of 10")
    expect(written).to_have_text(["There"])
    assert (len(drawn_weights(page, 0)), bars(page, "posterior")) == (1, [])
    page.clock.run_for(900)
    report.press("Pause")
    page.clock.run_for(5000)
    expect(written).to_have_text(["There", " are"])
    expect(page).to_have_url(re.compile("#answer=3&step=2$"))
    assert places(report.cards) == before

    page.get_by_label("Replay position").fill("12")
    expect_position(page, "round 2 of 4")
    assert len(bars(page, "posterior")) == len(run.results[3].rounds[1].clusters)
    expect(report.card("camd").locator("[data-step]").first).to_be_hidden()
    animation = page.locator(".dl-falling").first.evaluate("d => getComputedStyle(d).animationName")
    assert animation == ("none" if motion == "reduce" else "dl-fall")
    assert places(report.cards) == before
    report.press("Play")
    page.clock.run_for(5000)
    expect_position(page, "round 4 of 4")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(report.card("camd").locator("[data-step]").first).to_be_visible()


def test_a_link_opens_at_its_step_and_back_returns_there(visit, tmp_path):
    report = open_report(visit, tmp_path, unchecked("hard"), "#answer=2&step=5", height=600)
    page = report.page
    expect_position(page, "step 5 of 10")
    expect(report.cards.nth(1).locator(".dl-selected")).to_have_attribute("data-step", "4")
    expect(page.locator(".dl-sentence")).to_be_in_viewport()
    report.card("camd").locator("[data-step='0']").click()
    page.keyboard.press("ArrowLeft")
    expect(page).to_have_url(re.compile("#answer=4&step=3$"))
    page.go_back()
    expect_position(page, "round 4 of 4")
    page.go_back()
    expect_position(page, "step 5 of 10")
    for fragment, place in (("answer=1&step=999", "step 9 of 9"), ("answer=99&step=x", "of 10")):
        page.evaluate("fragment => location.hash = fragment", fragment)
        expect(page.locator(".dl-place")).to_contain_text(place)


def test_tokens_and_claims_show_where_the_models_looked(visit, tmp_path):
    # Token n has probability 1/2 with the picture and 1/8 without, and looks at column n % 4.
    run = checked_caption()
    for result in run.results:
        boxes = [(n % 4 / 4, 0, (n % 4 + 1) / 4, 1) for n in range(len(result.pieces))]
        regions = [[Region(picture=0, box=box, weight=1)] for box in boxes]
        logprobs = {"logprob": math.log(1 / 2), "logprob_without": math.log(1 / 8)}
        result.grounding = [
            Grounding(**logprobs, regions=token_regions) for token_regions in regions
        ]
    run.results[3].grounding[7].logprob_without = -50
    report = open_report(visit, tmp_path, run)
    page, inspector = report.page, report.page.locator(".dl-inspector")

    def column():
        picture_box, region_box = (
            inspector.locator(name).bounding_box() for name in ("img", ".dl-region")
        )
        return round(4 * (region_box["x"] - picture_box["x"]) / picture_box["width"], 1)

    report.card("camd").locator("[data-step='1']").first.click()
    report.press("Where it looked")
    expect(inspector.locator(".dl-bar > span")).to_have_text(["50%", "13%"])
    expect(inspector).to_contain_text("4 times as likely with the picture.")
    assert column() == 1
    page.keyboard.press("ArrowRight")
    expect_position(page, "token 3 of 64")
    assert column() == 2
    report.press("Why this answer")
    report.press("Previous round")
    # With no word selected, it shows the token that the picture helped most.
    report.press("Where it looked")
    expect_position(page, "token 8 of 64")
    report.card("ated").locator("[data-doubted]").last.click()  # "wooden table" is two tokens.
    expect(inspector.locator(".dl-dependence .dl-bar > span")).to_have_text(["25%", "1.6%"])


def test_the_details_show_a_word_diff_the_first_diverging_token_and_relative_costs(visit, tmp_path):
    run = unchecked("worse")
    # The answers share token ids, since two tokenizers may give the same id to different words.
    tokenisations = (
        "There| is| no| red| watch.",
        "There| is| no| red| watch.|!",
        " Th|ere| is| a| red| watch.",
    )
    for result, tokenisation in zip(run.results, tokenisations, strict=False):
        result.pieces, result.text = tokenisation.split("|"), tokenisation.replace("|", "").strip()
        result.token_ids = list(range(len(result.pieces)))
        result.steps = result.steps[: len(result.pieces)]
    run.results[3].pieces, run.results[3].text = [], "No."
    page = open_report(visit, tmp_path, run).page
    page.get_by_text("Details of this run").click()
    diff = page.locator(".dl-diff", has_text="ATED")
    expect(diff.locator("del, ins")).to_have_text(["no", "a"])
    diff.get_by_role("button", name="first diverges at token 4").click()
    expect_position(page, "step 4 of 6")
    expect(page.locator(".dl-diff h4").first).to_contain_text("first diverges at token 6")
    expect(page.locator(".dl-diff h4").last).to_have_text("CAMD")
    seconds = [result.cost.seconds for result in run.results]
    lengths = [length for _, length in bars(page, "cost")]
    assert lengths == pytest.approx([spent / max(seconds) for spent in seconds], abs=0.001)


def test_invisible_and_split_tokens_are_named(visit, tmp_path):
    run = unchecked("easy")
    result, labels = run.results[2], [" a", "\n", "<0xE7><0x8C>", "<0xAB>", "<eos>"]
    result.pieces = [" a", "\n", "", "猫", ""]
    result.steps, result.token_ids, result.text = result.steps[:5], result.token_ids[:5], "a\n猫"
    for step, label in zip(result.steps, labels, strict=True):
        step.label = label
    report = open_report(visit, tmp_path, run, "#answer=3&step=2")
    for name in ("“↵”", "“<0xE7><0x8C>”", "“<0xAB>”", "the end of the answer"):
        expect(report.page.locator(".dl-sentence")).to_contain_text(name)
        report.page.keyboard.press("ArrowRight")
    report.card("ated").locator(".dl-answer").get_by_text("猫").click()
    expect_position(report.page, "step 4 of 5")
