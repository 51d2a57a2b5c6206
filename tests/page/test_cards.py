"""The header and the cards, which a reader sees without clicking."""

import pytest
from playwright.sync_api import expect

from decodelens.methods.common.registry import BUILT_IN
from decodelens.records.run import Branch, Result
from tests.support.checked_runs import checked_caption, difference, disputed_count, unchecked
from tests.support.reports import bars, chart, drawn_weights, open_report, places, serious_problems
from tests.support.runs import HOSTILE, recorded

pytestmark = pytest.mark.browser

CHARTS = ("weights", "entropy", "posterior", "stopping")


def with_what_if(run, parent, step):
    branch = Branch(parent=parent, step=step)
    run.results.append(run.results[parent].model_copy(update={"branch": branch}, deep=True))
    return run


def test_the_cards_explain_the_methods_and_draw_the_recorded_numbers(visit, tmp_path):
    run = disputed_count()
    run.disagreement.differences.append(difference(run, "mention", "coin", "coins", *[None] * 3))
    report = open_report(visit, tmp_path, run)
    page, (ated, camd) = report.page, run.results[2:]
    expect(page.locator(".dl-summary")).to_have_text(run.disagreement.headline)
    disputed = [card.locator("[data-disputed]").all_text_contents() for card in report.cards.all()]
    assert list(map("".join, disputed)) == ["5", "10", "10", "3"]
    expect(report.card("ated")).to_contain_text("Adaptive Token Ensemble Decoding")
    expect(report.card("camd")).to_contain_text("Coverage-Aware Multimodal Decoding")

    assert drawn_weights(page, 1) == pytest.approx([step.weights[1] for step in ated.steps])
    for index, step in enumerate(ated.steps[1:-1], 1):
        word = report.card("ated").locator(f"[data-step='{index}']").last
        expect(word).to_have_attribute("data-leader", "AB"[step.weights[1] > 0.5])
    names, lengths = zip(*bars(page, "posterior"), strict=True)
    assert names == tuple(f"There are {n} rows of coins." for n in (3, 5, 4, 10, 7, 12))
    posteriors = sorted((cluster.posterior for cluster in camd.rounds[-1].clusters), reverse=True)
    assert lengths == pytest.approx(posteriors, abs=0.001)
    expect(chart(page, "posterior")).to_contain_text("stops at 95%")
    expect(chart(page, "stopping").locator("[data-round]")).to_have_text(
        ["27%round 1go on", "27%round 2go on", "33%round 3go on", "32%round 4stop: limit"]
    )
    expect(report.card("camd")).not_to_contain_text("agreement means little")

    page.get_by_label("Difference to highlight").select_option(label="mentions of “coin”")
    expect(page.locator("[data-disputed]")).to_have_text(["coins"])


def test_long_answers_keep_the_charts_on_the_first_screen_and_show_two_warnings(visit, tmp_path):
    run = unchecked()
    for result in run.results:
        result.steps, result.pieces = result.steps * 8, result.pieces * 8
        result.text = "".join(result.pieces).strip()
    # The run is this wide in the page.
    report = open_report(visit, tmp_path, run, width=1120, height=900)
    for name in CHARTS:
        expect(chart(report.page, name)).to_be_in_viewport(ratio=1)
    assert report.page.evaluate("document.documentElement.scrollHeight") < 2000
    expect(report.card("camd")).to_contain_text("their agreement means little")
    expect(report.page.locator(".dl-limit")).to_have_text(
        "4 answers were cut off at the limit of 64 tokens."
    )
    # The chart has one path per model, since a thousand bars would make the page slow.
    assert chart(report.page, "weights").locator("svg *").count() < 30
    report.card("ated").locator("[data-step='509']").click()
    for _ in range(3):
        report.page.keyboard.press("ArrowRight")
    expect(report.page.locator(".dl-place")).to_have_text("step 512 of 512")


def test_every_method_says_what_it_does(visit, tmp_path):
    run, answer = unchecked("easy"), {"models": ["a"], "text": "Yes", "finish": "eos"}
    run.results = [Result(method=method.name, **answer) for method in BUILT_IN]
    run.results += [Result(method="mine", summary=HOSTILE, **answer)]
    run.results += [Result(method="constructor", **answer)]
    report = open_report(visit, tmp_path, run)
    *built_in, described, bare = report.cards.locator(".dl-does").all_text_contents()
    assert len(set(built_in)) == len(BUILT_IN) and "plug-in" not in " ".join(built_in)
    assert (described, bare) == (HOSTILE, "A plug-in method.")


@pytest.mark.parametrize("width", [1120, 800])
def test_a_what_if_is_placed_beside_its_original(visit, tmp_path, width):
    run = with_what_if(with_what_if(unchecked("hard"), 1, 2), 2, 3)
    report = open_report(visit, tmp_path, run, width=width)
    boxes = places(report.cards)
    expect(report.cards.locator("h3")).to_contain_text(
        ["Greedy A", "Greedy B", "Greedy B, what if", "ATED", "ATED, what if", "CAMD"]
    )
    for original, what_if in (boxes[1:3], boxes[3:5]):
        assert what_if["y"] == original["y"] and what_if["x"] > original["x"]


def test_a_phone_shows_every_frames_time_and_has_large_controls(visit, tmp_path):
    run = recorded("video")
    run.media.frames = [run.media.frames[0].model_copy(update={"time": n}) for n in range(16)]
    page = open_report(visit, tmp_path, run, width=390, height=800).page
    expect(page.locator(".dl-head figcaption")).to_have_text([f"{n}.0 s" for n in range(16)])
    for answer in ("ATED", "CAMD"):
        page.get_by_label("Answer to inspect").select_option(label=answer)
        page.locator("details").evaluate_all("all => all.forEach((one) => one.open = true)")
        expect(page.locator(".dl-inspector .dl-equation").first).to_be_visible()
        expect(page.locator(".dl-views img")).to_have_count(4)
        controls = page.locator("button, select, summary, input").filter(visible=True)
        sizes = controls.evaluate_all("all => all.map((c) => [c.offsetWidth, c.offsetHeight])")
        assert len(sizes) > 15 and min(map(min, sizes)) >= 44
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_axe_finds_no_serious_accessibility_problem_in_a_report(visit, tmp_path):
    run = with_what_if(checked_caption(), 2, 3)
    run.results[0].mark("cup")
    report = open_report(visit, tmp_path, run, reduced_motion="reduce")
    page = report.page
    page.locator("details").evaluate_all("all => all.forEach((one) => one.open = true)")
    expect(page.locator(".dl-diff").first).to_be_visible()
    assert serious_problems(page) == []
    page.get_by_label("Answer to inspect").select_option(label="CAMD")
    assert serious_problems(page) == []


def test_the_inspector_docks_inside_the_pages_layout(visit, server):
    user = visit(server, height=900)
    user.open(unchecked())
    inspector, before = user.page.locator(".dl-inspector"), places(user.cards)
    user.card("ated").locator("[data-step='15']").click()
    expect(inspector).to_be_in_viewport(ratio=1)
    assert places(user.cards) == before
    assert inspector.bounding_box()["x"] == pytest.approx(before[0]["x"], abs=1)
    user.press("Put the inspector away")
    expect(inspector).not_to_be_in_viewport(ratio=0.5)


def test_a_double_click_marks_a_word_without_scrolling_and_removing_a_what_if_can_be_undone(user):
    run = with_what_if(unchecked(), 2, 3)
    user.open(run)
    page, word = user.page, user.cards.first.locator("[data-step='1']")

    # The word is put at the bottom of the window, where the docked inspector would cover it.
    page.set_viewport_size({"width": 1440, "height": round(word.bounding_box()["y"]) + 80})
    before = page.evaluate("scrollY")
    page.clock.install()
    word.dblclick()
    page.clock.run_for(2000)
    assert page.evaluate("scrollY") == before
    expect(page.locator("[data-docked]")).to_have_count(0)
    user.press("Hallucinated")
    expect(page.locator(".dl-answer [data-mark]")).to_have_text(run.results[0].pieces[1].strip())
    expect(page.locator(".dl-mark-legend")).to_have_text("A person marked words as hallucinated.")

    user.press("Remove this what-if")
    expect(user.cards).to_have_count(4)
    assert len(user.run().results) == 4
    user.press("Undo")
    expect(user.cards.nth(3)).to_contain_text("ATED, what if at step 4")
    assert user.run().results[4] == run.results[4]


def test_pinned_cards_show_their_picture_take_marks_and_can_be_inspected(user):
    pinned = unchecked("hard")
    user.open(pinned)
    user.press("Pin")
    user.open(unchecked("easy"))
    section = user.page.locator(".dl-pinned")
    expect(section.locator("img")).to_have_attribute("src", pinned.media.frames[0].thumbnail)
    word = section.locator("[data-step='1']").first
    word.click()
    expect(user.page.locator(".dl-sentence")).to_be_in_viewport()
    expect(user.page.get_by_label("Answer to inspect")).to_have_value("4")
    expect(user.page.locator("button.dl-choice")).to_have_count(0)
    user.page.keyboard.press("Escape")
    word.dblclick()
    user.press("Correct")
    user.run()  # Gives the browser time to store the mark.
    user.reload()
    expect(section.locator(".dl-answer [data-mark=correct]")).to_have_text("are")
