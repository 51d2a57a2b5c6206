"""Claims and doubts in the cards, the report, a notebook's output and the figure."""

import math
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from components import documents
from components.figure.typesetting import DOUBT_COLOUR
from decodelens.trace import Region
from tests.page.checked_runs import HINT, checked, checked_caption, claim, unchecked
from tests.page.test_documents import svg_text
from tests.support.runs import HOSTILE, recorded

pytestmark = pytest.mark.browser


def words(card, selector):
    return "".join(card.locator(f".dl-answer {selector}").all_text_contents())


def test_a_claim_shows_its_votes_and_a_doubt_becomes_a_mark(user):
    user.open(unchecked())
    expect(user.page.locator(".dl-check, .dl-doubts, .dl-claim")).to_have_count(0)
    user.open(checked_caption())
    ated, camd, page = user.card("ated"), user.card("camd"), user.page
    assert (words(ated, "[data-doubted]"), words(camd, "[data-doubted]")) == ("wooden table", "tea")
    expect(page.locator(".dl-check")).to_contain_text(f"A doubt is a hint, not proof. {HINT}")
    expect(page.locator(".dl-check .dl-cost")).to_contain_text("1.5 s · 12 passes")
    expect(page.locator(".dl-command")).to_contain_text("--check")

    ated.locator("[data-doubted]").last.click()
    expect(page.locator(".dl-tokens h3")).to_contain_text("␣table")
    expect(ated.locator(".dl-votes .dl-quote")).to_have_text(
        "Is there a wooden table in the image?"
    )
    expect(ated.locator(".dl-support .dl-bar > span:last-child")).to_have_text(
        ["20%", "40%", "0.30"]
    )
    expect(ated.locator(".dl-votes")).to_be_in_viewport()
    expect(ated.locator(".dl-votes details")).to_contain_text(HINT)
    expect(ated.locator(".dl-map")).to_have_count(0)
    user.press("Mark as hallucinated")
    assert words(ated, "[data-doubted][data-mark=hallucinated]") == "wooden table"

    cup = camd.get_by_role("button", name="cup", exact=True)
    cup.press("Enter")
    expect(camd.locator(".dl-votes h4")).to_have_text("cupnot doubted")
    expect(camd.get_by_text("Mark as hallucinated")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(camd.locator(".dl-details")).to_be_hidden()
    expect(cup).to_be_focused()

    box = camd.get_by_role("button", name="saucer").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 8, steps=3)
    page.mouse.up()
    expect(camd.locator(".dl-details")).to_be_hidden()
    user.press("Correct")

    assert words(camd, "[data-mark=correct]") == "saucer"
    saved = user.run()  # Also gives the browser time to store the run.
    page.reload()
    expect(page.get_by_text("Opened from a file")).to_be_visible()
    assert words(ated, "[data-mark=hallucinated]") == "wooden table"
    marked = [r.text[m.start : m.end] for r in saved.results for m in r.marks]
    assert marked == ["wooden table", "saucer"]


def test_regions_lie_over_their_own_frame(user):
    run = checked("video")
    regions = [
        Region(picture=0, frame=2, box=(0.5, 0.25, 0.75, 1), weight=0.8),
        Region(picture=0, frame=2, box=(0, 0, 0.25, 0.25), weight=0.2),
    ]
    first = run.results[0]
    first.claims = [claim(first, first.text.split()[0], 0.9, 0.9, regions=regions)]
    user.open(run)
    user.page.locator(".dl-claim").click()
    picture = user.page.locator(".dl-map img")
    expect(picture).to_have_attribute("src", run.media.frames[2].thumbnail)
    expect(user.page.locator(".dl-region")).to_have_count(2)
    whole, part = picture.bounding_box(), user.page.locator("[data-heaviest]").bounding_box()
    sides = (("x", "width"), ("y", "height"))
    corner = [(part[at] - whole[at]) / whole[side] for at, side in sides]
    size = [part[side] / whole[side] for _, side in sides]
    assert corner + size == pytest.approx([0.5, 0.25, 0.25, 0.75], abs=0.01)


def test_the_sentence_on_top_counts_the_doubts(user):
    def says(run, ending):
        user.open(run)
        assert user.page.locator(".dl-summary").inner_text().endswith(f". {ending}")

    run = checked_caption()
    each = "0 of 2 claims in Greedy A, 0 of 2 in Greedy B, 1 of 3 in ATED and 1 of 3 in CAMD"
    says(run, f"The check doubts {each}.")
    many, one = (run.model_copy(update={"results": r}) for r in (run.results * 2, run.results[3:]))
    says(many, "The check doubts 4 of 20 claims, in 4 of 8 answers.")
    says(one, "The check doubts 1 of 3 claims.")
    run.results[2].claims = run.results[3].claims = []
    says(run, "The check doubts none of the 4 claims it asked about. 2 answers were not checked.")
    run = checked()
    run.results[0].claims_note = "This text is not English."
    says(run, "No claim was checked.")
    expect(user.cards.first).to_contain_text("This text is not English.")
    for result in run.results:
        result.claims_note = "There is nothing to check."
    says(run, "No claim was checked.")
    expect(user.page.get_by_text("There is nothing to check.")).to_have_count(1)


def odd_run():
    """Overlapping claims in markup, after a character that JavaScript counts twice."""
    run = checked()
    camd = run.results[3]
    camd.text, camd.claims_note, run.check.hint = f"😀 {HOSTILE}", HOSTILE, HOSTILE
    camd.claims = [
        claim(camd, "**b** <b>$x$</b>", 0.9, 0.9),
        claim(camd, "<b>$x$</b>", 0.1, 0.1, question=HOSTILE),
    ]
    return run


def test_claims_stay_text_in_a_report_and_a_notebook(visit, tmp_path):
    run = odd_run()
    (tmp_path / "report.html").write_bytes(documents.render(run, "html"))
    report = visit((tmp_path / "report.html").as_uri(), offline=True)
    notebook = report.page.context.new_page()
    notebook.set_content(run._repr_html_())
    for view in (report.page, notebook.frame_locator("iframe")):
        camd = view.locator(".dl-card[data-method=camd]")
        expect(camd.locator("[data-doubted]")).to_have_text("<b>$x$</b>")
        camd.locator(".dl-claim").press("Enter")
        expect(camd.locator(".dl-votes h4 bdi")).to_have_text(
            [c.text for c in run.results[3].claims]
        )
        expect(camd.locator(".dl-quote").last).to_have_text(HOSTILE)
        expect(camd.locator("footer")).to_contain_text(HOSTILE)
        expect(view.locator(".dl-check")).to_contain_text(HOSTILE)
        expect(camd.get_by_text("Mark as hallucinated")).to_have_count(0)


def test_the_figure_dots_the_doubts_and_explains_them(tmp_path):
    def drawn(run):
        (path := tmp_path / "figure.svg").write_bytes(documents.render(run, "svg"))
        lines = ElementTree.parse(path).findall(".//{*}path")
        return svg_text(path), sum(DOUBT_COLOUR in line.get("style", "") for line in lines)

    run = checked_caption()
    run.results[2].claims[1] = claim(run.results[2], "table", 0.1, 0.1)
    run.results[2].mark("wooden table")
    text, dotted = drawn(run)
    assert dotted == 3  # Two doubts, and the legend's.
    for part in ("Dotted words", "not proof", HINT, "1 of 3 claims doubted", "own cost: 1.5 s"):
        assert part in text
    text, dotted = drawn(unchecked())
    assert not dotted and "doubt" not in text and "Checked" not in text


def test_the_step_panel_says_when_no_model_believed_the_token(user):
    def select(step):
        user.page.locator(f".dl-strip [data-step='{step}']").click()
        expect(user.page.locator(".dl-tokens h3")).to_contain_text(f"Step {step + 1}:")

    run = recorded("caption")
    for step, shares in ((1, (0.02, 0.001)), (2, (0.02, 0.3))):
        tables = [table for table in run.results[2].steps[step].tables if table.title == "clean"]
        for table, share in zip(tables, shares, strict=True):
            best = table.top[0]
            best.label, best.p = "<b>Oranges", 0.6
            table.logit = best.logit + math.log(share / best.p)
    user.open(run)
    select(1)
    expect(user.page.locator(".dl-unlikely")).to_have_text(
        "This token was unlikely for every model. On the unchanged input, A gave it 2% and "
        "preferred <b>Oranges (60%); B gave it under 1% and preferred <b>Oranges (60%)."
    )
    select(2)
    expect(user.page.locator(".dl-unlikely")).to_have_count(0)
