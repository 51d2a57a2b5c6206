"""History: what it keeps, what it lets go, and the way back."""

import json

import pytest
from playwright.sync_api import expect

from tests.page.test_documents import RELEASED, SELECT, STORE_AS_RELEASED
from tests.support.runs import recorded

pytestmark = pytest.mark.browser


def mark(page, card, label):
    answer = page.locator(".dl-run > .dl-cards .dl-answer").nth(card)
    page.bring_to_front()
    page.evaluate(SELECT, [answer.element_handle(), 0, 2])
    page.get_by_role("button", name=label, exact=True).click()


def marks(page):
    return page.locator(".dl-run > .dl-cards .dl-answer:has([data-mark])")


def test_the_releases_marked_runs_stay_and_a_deletion_can_be_undone(user):
    page, menu = user.page, user.page.get_by_label("History")
    plain = json.loads(RELEASED.read_bytes())
    for result in plain["results"]:
        result["marks"] = []
    marked = json.loads(json.dumps(plain)) | {"prompt": "The marked one"}
    marked["results"][0]["marks"] = [{"start": 0, "end": 1, "label": "correct"}]
    store = f"""async (text) => {{
      const [marked, plain] = JSON.parse(text);
      for (let n = 0; n <= 30; n++) await ({STORE_AS_RELEASED})(n ? plain : marked, n);
    }}"""
    page.evaluate(store, json.dumps([marked, plain]))
    user.open(recorded("easy"))
    expect(page.locator(".dl-entry").first).to_contain_text(recorded("easy").prompt)
    expect(menu).to_contain_text("History (31)")
    expect(page.locator(".dl-entry").last).to_contain_text("The marked oneDec 17, 2025")

    menu.locator("summary").press("Enter")
    page.keyboard.press("End")
    user.press("Delete “The marked one”")
    expect(menu).to_contain_text("History (30)")
    user.press("Delete all")
    expect(menu).to_contain_text("History (0)Deleted 30 runs.")
    for left in (30, 31):
        user.press("Undo")
        expect(menu).to_contain_text(f"History ({left})")
    user.reload()
    user.recall(30)
    assert json.loads(user.export("Run as JSON").read_bytes()) == marked


def test_a_marked_example_and_the_pin_come_back_and_two_tabs_keep_each_others_marks(user, server):
    user.example("Easy: CAMD stops at once")
    mark(user.page, 0, "Correct")
    expect(user.page.get_by_label("History")).to_contain_text("marked")
    other = user.page.context.new_page()
    other.goto(server)
    other.get_by_role("button", name="Easy: CAMD stops at once").click()
    expect(marks(other)).to_have_count(1)
    mark(other, 1, "Hallucinated")
    expect(marks(user.page)).to_have_count(2)
    mark(user.page, 2, "Correct")
    expect(marks(other)).to_have_count(3)
    other.close()

    user.press("Pin")
    user.example("A video")
    user.reload()
    expect(user.page.locator(".dl-head .dl-prompt")).to_have_text(recorded("video").prompt)
    expect(user.page.locator(".dl-pinned .dl-answer:has([data-mark])")).to_have_count(3)
    expect(user.page.get_by_label("History")).to_contain_text("History (1)")
