"""The form's defaults and messages, and that it loses no input."""

import pytest
from playwright.sync_api import expect

from assets import RECORDINGS
from decodelens import Run

pytestmark = pytest.mark.browser

CUT_OFF = """form => [...form.querySelectorAll('.dl-hint, .dl-setting code')]
  .filter((hint) => hint.getBoundingClientRect().right > form.getBoundingClientRect().right
    || hint.scrollWidth > hint.clientWidth + 1)
  .map((hint) => hint.textContent)"""


def test_the_form_fits_a_phone_reports_errors_and_restores_a_replaced_draft(visit, server, photo):
    user = visit(server, width=390)
    page, notice = user.settings(), user.page.locator(".dl-notice")
    expect(page.get_by_role("radio", name="Paper")).to_be_checked()
    expect(page.locator("#dl-methods label:has([type=checkbox]:checked)")).to_have_text(
        ["Greedy", "ATED", "CAMD"]
    )
    expect(page.get_by_role("checkbox", name="OPERA")).to_be_hidden()
    page.get_by_role("radio", name="Tuned").check()
    expect(page.locator("#dl-methods li", has_text="CAMD")).to_be_visible()

    user.add(photo)
    user.choose("CAMD", "ATED", "OPERA")
    user.set("ated.alpha", 99)
    assert page.locator("#dl-form").evaluate(CUT_OFF) == []
    user.start("Mine?")
    expect(user.problem).to_contain_text("ated.alpha")
    user.set("ated.alpha", 3)
    expect(user.problem).to_have_count(0)
    user.set("Frames", "")
    expect(notice).to_contain_text("Up to about")
    user.set("Frames", 0)

    user.example("video")
    user.example("easy")
    expect(user.question).to_have_value(Run.load(RECORDINGS / "easy.json").prompt)
    user.press("Put it back")
    expect(user.question).to_have_value("Mine?")
    expect(page.locator(".dl-face")).to_contain_text("photo.png")
    expect(page.get_by_label("ated.alpha")).to_have_value("3")
    expect(page.get_by_role("radio", name="Tuned")).to_be_checked()
    expect(page.get_by_text("Put it back")).to_have_count(0)

    user.choose("Endless")
    page.evaluate("import('/lens/static/server.js').then((s) => { s.catalogue.deadline = 2 })")
    user.set("New tokens", 3000)
    expect(notice).to_contain_text("This server ends a run after 2 s")
    user.start("Go on")  # Frames is still 0, which is no error for a still photo.
    user.started()
    expect(page.locator(".dl-job-bar progress")).to_be_in_viewport()
    user.press("Stop the run")
    user.idle()
    expect(page.locator(".dl-job-bar")).to_be_hidden()
    page.locator(".dl-history summary").click()
    expect(page.locator(".dl-entry")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_only_the_owner_is_offered_other_models(user, visit, server):
    expect(user.settings().get_by_label("Your own models")).to_be_visible()
    page = visit(server, owner=False).settings()
    expect(page.get_by_label("Your own models")).to_be_hidden()
    expect(page.locator("#dl-form")).to_contain_text(
        "Only the server's owner can name other models"
    )
