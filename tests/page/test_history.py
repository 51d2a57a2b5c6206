"""History: what it keeps, what earlier releases stored, and runs that two tabs share."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.runs import RUNS, recorded

pytestmark = pytest.mark.browser

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANSWERS, PINNED = ".dl-run > .dl-cards .dl-answer", ".dl-pinned .dl-answer"
# Writes directly to the browser's storage, as an earlier release's scripts did.
STORE = """async (text) => {
  const { labels, runs, sessionStorage: tab = {} } = JSON.parse(text);
  for (const [name, value] of Object.entries(tab)) sessionStorage.setItem(name, value);
  const request = indexedDB.open("decodelens", 1);
  request.onupgradeneeded = () =>
    ["labels", "runs"].forEach((name) => request.result.createObjectStore(name));
  await new Promise((resolve) => (request.onsuccess = resolve));
  const transaction = request.result.transaction(["labels", "runs"], "readwrite");
  for (const label of labels) transaction.objectStore("labels").put(label, label.key);
  for (const shown of runs) transaction.objectStore("runs").put(shown, shown.key);
  await new Promise((resolve) => (transaction.oncomplete = resolve));
}"""
SELECT_START = """(answer) => {
  const text = document.createTreeWalker(answer, NodeFilter.SHOW_TEXT).nextNode();
  getSelection().setBaseAndExtent(text, 0, text, Math.min(2, text.length));
}"""


def upgrade(user, server, stored):
    """Opens today's page in a tab that holds what a release stored."""
    user.page.goto(f"{server}lens/static/icon.svg")
    user.page.evaluate(STORE, json.dumps(stored))
    user.page.goto(server)
    user.idle()


def mark(page, index, label, answers=ANSWERS):
    page.bring_to_front()
    page.locator(answers).nth(index).evaluate(SELECT_START)
    page.get_by_role("button", name=label, exact=True).click()


def marked(page, answers=ANSWERS):
    return page.locator(f"{answers}:has([data-mark])")


def exported(user):
    """Exports the displayed run as JSON, without the disagreement, which the page may add."""
    run = json.loads(user.export("Run as JSON").read_bytes())
    return {key: value for key, value in run.items() if key != "disagreement"}


def test_every_run_of_release_8630c64_stays_and_a_deletion_can_be_undone(user, server):
    page, menu = user.page, user.page.get_by_label("History")
    run = json.loads((FIXTURES / "run-format-1.json").read_bytes())
    unmarked = run | {"results": [result | {"marks": []} for result in run["results"]]}
    keys = range(1766000000000, 1766000000032)
    labels = [{"key": key, "prompt": run["prompt"], "name": run["media"]["name"]} for key in keys]
    runs = [{"run": unmarked, "origin": "live", "key": key} for key in keys]
    runs[0]["run"] = run
    upgrade(user, server, {"labels": labels, "runs": runs})
    user.open(recorded("easy"))
    expect(page.locator(".dl-entry").first).to_contain_text(recorded("easy").prompt)
    expect(menu).to_contain_text("History (33)")

    menu.locator("summary").press("Enter")
    page.locator(".dl-history li > .dl-button").nth(1).dblclick()
    expect(menu).to_contain_text("History (32)")
    user.press("Delete all")
    expect(menu).to_contain_text("History (0)Deleted 32 runs.")
    for count in (32, 33):
        user.press("Undo")
        expect(menu).to_contain_text(f"History ({count})")
    user.reload()
    user.recall(32)
    expect(page.locator(ANSWERS)).to_have_text([result["text"] for result in run["results"]])
    thumbnail = run["media"]["frames"][0]["thumbnail"]
    expect(page.locator(".dl-head img")).to_have_attribute("src", thumbnail)
    assert exported(user) == run


def test_the_history_and_drafts_of_release_b8a0cf7_open_without_loss(user, server, photo):
    """The fixture is that release's storage after a marked and pinned run, and a follow-up."""
    stored = json.loads((FIXTURES / "browser-storage-b8a0cf7.json").read_bytes())
    first, follow_up = (shown["run"] for shown in stored["runs"])
    # That release also kept marked copies of examples. This example has since been recorded again.
    example = json.loads((RUNS / "easy.json").read_bytes())
    example["results"][0]["marks"] = [{"start": 0, "end": 3, "label": "correct"}]
    stored["runs"].append({"run": example, "origin": "recorded", "example": "easy", "key": 1})
    label = {"key": 1, "prompt": example["prompt"], "name": "chelsea.png", "turn": 1}
    label |= {"marked": True, "hashes": [example["media"]["sha256"]]}
    stored["labels"].append(label | {"recording": f"{example['created']} {example['prompt']}"})
    upgrade(user, server, stored)

    page = user.settings()
    assert exported(user) == follow_up
    expect(marked(page, PINNED)).to_have_count(1)
    expect(user.question).to_have_value("Half a questi")
    expect(page.locator(".dl-turn b")).to_have_text(["You", "Answer"])
    for label, value in (("System prompt", "Be brief."), ("New tokens", "3"), ("ated.alpha", "2")):
        expect(page.get_by_label(label)).to_have_value(value)
    expect(page.locator("#dl-methods [type=checkbox]:checked")).to_have_count(2)
    for index, run in ((1, first), (2, example)):
        user.recall(index)
        user.reload()
        assert exported(user) == run
    user.press("Put it back")
    expect(user.question).to_have_value("A draft that was set aside")
    expect(page.locator(".dl-face")).to_contain_text(photo.name)


def test_full_browser_storage_loses_no_stored_run_and_names_the_run_that_does_not_fit(user, server):
    page, menu = user.page, user.page.get_by_label("History")
    protocol, origin = page.context.new_cdp_session(page), server.rstrip("/")
    protocol.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 800_000})
    user.open(recorded("video"))
    expect(user.problem).to_have_count(0)
    user.open(recorded("caption"))
    expect(user.problem).to_contain_text(f"so “{recorded('caption').prompt}” will be lost")
    user.question.fill("Typing does not hide the warning")
    user.recall(1)
    assert user.run() == recorded("video")
    expect(user.problem).to_contain_text("delete older runs from History")

    protocol.send("Storage.overrideQuotaForOrigin", {"origin": origin})
    menu.locator("summary").click()
    user.press(f"Delete “{recorded('video').prompt}”")
    expect(user.problem).to_have_count(0)
    user.reload()
    user.recall()
    assert user.run() == recorded("caption")


def test_a_file_has_one_entry_however_often_it_is_opened(user, visit, server):
    page, menu = user.page, user.page.get_by_label("History")
    user.open(run := recorded("easy"))
    mark(page, 0, "Correct")
    expect(menu).to_contain_text("marked")
    user.reload()
    # The first is the original file, and the second is an export with the mark.
    for opened in (run, user.run()):
        user.open(opened)
        expect(marked(page)).to_have_count(1)
        expect(menu).to_contain_text("History (1)")
    run.results[1].text = "No."
    user.open(run)
    expect(page.locator(ANSWERS).nth(1)).to_have_text("No.")
    expect(menu).to_contain_text("History (2)")
    expect(visit(server).page.get_by_label("History")).to_be_hidden()


def test_two_tabs_share_one_examples_marks_and_a_pinned_run_takes_marks(user, server):
    user.example("easy")
    other = user.page.context.new_page()
    other.goto(f"{server}#example=easy")
    expect(other.locator(ANSWERS).first).to_be_visible()
    mark(user.page, 0, "Correct")
    expect(marked(other)).to_have_count(1)
    mark(other, 1, "Hallucinated")
    expect(marked(user.page)).to_have_count(2)
    other.close()

    user.press("Pin")
    user.example("video")
    mark(user.page, 2, "Correct", PINNED)
    user.reload()
    expect(user.page.locator("[data-example=video]")).to_have_attribute("aria-current", "true")
    expect(marked(user.page, PINNED)).to_have_count(3)
    expect(marked(user.page)).to_have_count(0)
    expect(user.page.get_by_label("History")).to_contain_text("History (1)")
