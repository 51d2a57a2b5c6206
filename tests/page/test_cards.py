"""What a click in an answer opens, and what else its card offers."""

import math

import pytest
from playwright.sync_api import expect

from components import documents
from decodelens.trace import Branch, Grounding, Region
from tests.page.checked_runs import checked_caption, unchecked

pytestmark = pytest.mark.browser


def grounded_caption():
    """Token n has probability 1/2 with the picture and 1/8 without, and looks at column n % 4."""
    run = checked_caption()
    for result in run.results:
        boxes = [(n % 4 / 4, 0, (n % 4 + 1) / 4, 1) for n in range(len(result.pieces))]
        result.grounding = [
            Grounding(
                logprob=math.log(1 / 2),
                logprob_without=math.log(1 / 8),
                regions=[Region(picture=0, box=box, weight=1)],
            )
            for box in boxes
        ]
    return run


def column(place):
    whole, part = (place.locator(each).bounding_box() for each in ("img", ".dl-region"))
    return round(4 * (part["x"] - whole["x"]) / whole["width"], 1)


def test_a_reports_tokens_and_claims_show_their_maps_and_its_marks_a_legend(visit, tmp_path):
    run = grounded_caption()
    run.results[0].mark("cup")
    run.results[3].grounding[7].logprob_without = -50
    (tmp_path / "report.html").write_bytes(documents.render(run, "html"))
    report = visit((tmp_path / "report.html").as_uri(), offline=True)
    page, ated, camd = report.page, report.card("ated"), report.card("camd")
    expect(page.locator(".dl-check-legend")).to_contain_text("Dotted words are doubted")
    expect(page.locator(".dl-mark-legend")).to_have_text("A person marked words as hallucinated.")
    expect(page.get_by_text("Ask a follow-up")).to_have_count(0)

    camd.locator("[data-step='1']").first.click()
    panel = camd.locator(".dl-token-details")
    expect(panel.locator(".dl-bar > span")).to_have_text(["50%", "13%"])
    expect(panel).to_contain_text("4 times as likely with the picture.")
    expect(panel).to_contain_text("A map is a hint")
    assert column(panel) == 1
    page.keyboard.press("ArrowRight")
    expect(panel.locator(".dl-place")).to_contain_text("token 3 of")
    assert column(panel) == 2
    camd.get_by_text("Where it looked").click()
    expect(panel.locator(".dl-place")).to_contain_text("token 8 of")

    ated.locator("[data-doubted]").last.click()  # "wooden table" is two tokens.
    expect(ated.locator(".dl-dependence .dl-bar > span")).to_have_text(["25%", "1.6%"])
    page.locator(".dl-strip [data-step='3']").click()
    assert column(page.locator(".dl-step-grounding")) == 3


def test_marking_by_double_click_and_removing_a_what_if(user):
    run = unchecked()
    run.results.append(run.results[2].model_copy(update={"branch": Branch(parent=2, step=3)}))
    user.open(run)
    page, word = user.page, user.cards.first.locator("[data-step='1']")

    # At the foot of the window, with the inspector out of sight.
    word.evaluate("word => word.scrollIntoView({ block: 'end' }) ?? scrollBy(0, 60)")
    before = page.evaluate("scrollY")
    page.clock.install()
    word.dblclick()
    page.clock.run_for(2000)
    assert page.evaluate("scrollY") == before
    expect(page.get_by_role("button", name="Hallucinated", exact=True)).to_be_in_viewport()
    user.press("Hallucinated")
    expect(page.locator(".dl-answer [data-mark]")).to_have_text(run.results[0].pieces[1].strip())
    expect(page.locator(".dl-mark-legend")).to_be_visible()

    user.card("camd").locator("[data-step='1']").click()
    expect(user.card("camd")).to_contain_text("This answer has no maps.")

    user.press("Remove this what-if")
    expect(user.cards).to_have_count(4)
    assert len(user.run().results) == 4
    user.press("Undo")
    expect(user.cards.nth(3)).to_contain_text("ATED, what if at step 4")
    assert user.run().results[4] == run.results[4]
