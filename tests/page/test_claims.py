"""Claims and doubts in the cards, the report and a notebook's output."""

import math

import pytest
from playwright.sync_api import expect

from decodelens.records.run import Region
from tests.support.checked_runs import HINT, checked, checked_caption, claim, unchecked
from tests.support.reports import open_report
from tests.support.runs import HOSTILE, recorded

pytestmark = pytest.mark.browser


def words(card, selector):
    return "".join(card.locator(f".dl-answer {selector}").all_text_contents())


def test_a_claim_shows_its_votes_and_a_doubt_becomes_a_mark(user):
    user.open(unchecked())
    expect(user.page.locator(".dl-check-line, .dl-claim")).to_have_count(0)
    user.open(checked_caption())
    ated, camd, page = user.card("ated"), user.card("camd"), user.page
    votes = page.locator(".dl-inspector .dl-votes")
    assert (words(ated, "[data-doubted]"), words(camd, "[data-doubted]")) == ("wooden table", "tea")

    ated.locator("[data-doubted]").last.click()
    expect(votes.locator(".dl-quote")).to_have_text("Is there a wooden table in the image?")
    expect(votes.locator(".dl-support .dl-bar > span:last-child")).to_have_text(
        ["20%", "40%", "0.30"]
    )
    expect(votes).to_be_in_viewport()
    expect(votes.locator(".dl-map")).to_have_count(0)
    user.press("Mark as hallucinated")
    assert words(ated, "[data-doubted][data-mark=hallucinated]") == "wooden table"
    user.press("Why this token")
    expect(page.locator(".dl-sentence")).to_contain_text("“table”")

    cup = camd.get_by_role("button", name="cup", exact=True)
    cup.press("Enter")
    expect(votes.locator("h4")).to_have_text("cupnot doubted")
    expect(page.get_by_text("Mark as hallucinated")).to_have_count(0)
    expect(cup).to_be_focused()

    box = camd.get_by_role("button", name="saucer").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 8, steps=3)
    page.mouse.up()
    user.press("Correct")

    user.press("How reliable is it?")
    expect(page.locator(".dl-check")).to_be_in_viewport()
    expect(page.locator(".dl-check")).to_contain_text(HINT)
    expect(page.locator(".dl-check")).to_contain_text("1.5 s and 12 forward passes")
    expect(page.locator(".dl-cost-table td:last-child")).to_have_text(
        ["0 of 2", "0 of 2", "1 of 3", "1 of 3"]
    )
    expect(page.locator(".dl-command")).to_contain_text("--check")

    assert words(camd, "[data-mark=correct]") == "saucer"
    saved = user.run()  # Also gives the browser time to store the run.
    page.reload()
    expect(page.get_by_text("Opened from a file")).to_be_visible()
    assert words(ated, "[data-mark=hallucinated]") == "wooden table"
    marked = [r.text[m.start : m.end] for r in saved.results for m in r.marks]
    assert marked == ["wooden table", "saucer"]


def test_a_claims_regions_are_drawn_over_the_video_frame_that_they_belong_to(visit, tmp_path):
    run = checked("video")
    regions = [
        Region(picture=0, frame=2, box=(0.5, 0.25, 0.75, 1), weight=0.8),
        Region(picture=0, frame=2, box=(0, 0, 0.25, 0.25), weight=0.2),
    ]
    first = run.results[0]
    first.claims = [claim(first, first.text.split()[0], 0.9, 0.9, regions=regions)]
    user = open_report(visit, tmp_path, run)
    user.page.locator(".dl-claim").press("Enter")
    picture = user.page.locator(".dl-map img")
    expect(picture).to_have_attribute("src", run.media.frames[2].thumbnail)
    expect(user.page.locator(".dl-region")).to_have_count(2)
    picture_box, region_box = (
        picture.bounding_box(),
        user.page.locator("[data-heaviest]").bounding_box(),
    )
    sides = (("x", "width"), ("y", "height"))
    corner = [(region_box[axis] - picture_box[axis]) / picture_box[side] for axis, side in sides]
    size = [region_box[side] / picture_box[side] for _, side in sides]
    assert corner + size == pytest.approx([0.5, 0.25, 0.25, 0.75], abs=0.01)


def test_one_line_says_what_the_check_found(visit, tmp_path):
    def line(run):
        return open_report(visit, tmp_path, run).page.locator(".dl-check-line > span")

    run = checked_caption()
    intro = "The claim check asks the models if each thing mentioned is in the picture."
    expect(line(run)).to_have_text(f"{intro} It doubts 2 of 10. A doubt is a hint, not proof.")
    run.results[2].claims = run.results[3].claims = []
    expect(line(run)).to_have_text(
        f"{intro} It doubts 0 of 4, but the answers can still be wrong. 2 answers were not checked."
    )
    run = checked()
    for result in run.results:
        result.claims_note = "There is nothing to check."
    expect(line(run)).to_have_text("No claim was checked. There is nothing to check.")


def odd_run():
    """Returns a run with overlapping claims inside markup, after a UTF-16 surrogate pair."""
    run = checked()
    camd = run.results[3]
    camd.text, camd.claims_note, run.check.hint = f"😀 {HOSTILE}", HOSTILE, HINT + HOSTILE
    camd.claims = [
        claim(camd, "**b** <b>$x$</b>", 0.9, 0.9),
        claim(camd, "<b>$x$</b>", 0.1, 0.1, question=HOSTILE),
    ]
    return run


def test_claims_stay_text_in_a_report_and_a_notebook(visit, tmp_path):
    run = odd_run()
    report = open_report(visit, tmp_path, run)
    notebook = report.page.context.new_page()
    notebook.set_content(run._repr_html_())
    for view in (report.page, notebook.frame_locator("iframe")):
        camd = view.locator(".dl-card[data-method=camd]")
        expect(camd.locator("[data-doubted]")).to_have_text("<b>$x$</b>")
        camd.locator(".dl-claim").press("Enter")
        expect(view.locator(".dl-votes h4 bdi")).to_have_text(
            [c.text for c in run.results[3].claims]
        )
        expect(view.locator(".dl-votes .dl-quote").last).to_have_text(HOSTILE)
        expect(camd.locator("footer")).to_contain_text(HOSTILE)
        expect(view.get_by_text("Mark as hallucinated")).to_have_count(0)
        view.get_by_text("How reliable is it?").press("Enter")
        expect(view.locator(".dl-check")).to_contain_text(HOSTILE)


def test_the_details_say_when_a_token_was_unlikely_for_every_model(visit, tmp_path):
    run = recorded("caption")
    for step, shares in ((1, (0.02, 0.001)), (2, (0.02, 0.3))):
        tables = [table for table in run.results[2].steps[step].tables if table.title == "clean"]
        for table, share in zip(tables, shares, strict=True):
            best = table.top[0]
            best.label, best.p = "<b>Oranges", 0.6
            table.logit = best.logit + math.log(share / best.p)
    user = open_report(visit, tmp_path, run, "#answer=3&step=2")
    user.page.get_by_text("Details", exact=True).click()
    expect(user.page.locator(".dl-unlikely")).to_have_text(
        "This token was unlikely for every model. On the unchanged input, A gave it 2% and "
        "preferred <b>Oranges (60%); B gave it under 1% and preferred <b>Oranges (60%)."
    )
    user.press("Next step")
    expect(user.page.locator(".dl-unlikely")).to_have_count(0)
