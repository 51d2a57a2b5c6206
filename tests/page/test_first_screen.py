"""The page as it opens: what is visible, its address and its accessibility."""

import json
import re

import pytest
from playwright.sync_api import expect

from assets import RECORDINGS, ROOT
from decodelens import Run
from tests.support.reports import serious_problems
from tests.support.runs import recorded

pytestmark = pytest.mark.browser

EXAMPLES = [entry["name"] for entry in json.loads((ROOT / "gallery.json").read_bytes())]
# Words in an answer are exempt from the minimum size, and a check box is measured by its label.
SMALL_TARGETS = """() => [...document.querySelectorAll(
    "button, summary, select, textarea, a[href], input:not([type=file])")]
  .filter((target) => !target.closest(".dl-answer, [aria-hidden=true]"))
  .map((box) => (box.matches("[type=checkbox], [type=radio]") ? box.closest("label") : box))
  .filter((target) => target.checkVisibility() && target.getBoundingClientRect().height < 43.5)
  .map((target) => target.outerHTML.slice(0, 150))"""


def prompt_of(example):
    return Run.load(RECORDINGS / f"{example}.json").prompt


def test_the_first_screen_has_the_disagreement_and_the_four_charts(visit, server):
    user = visit(server, height=900)
    page, run = user.page, Run.load(RECORDINGS / f"{EXAMPLES[0]}.json")
    expect(page.locator(".dl-summary")).to_have_text(run.disagreement.headline)
    charts = (f"[data-chart~={name}]" for name in ("weights", "entropy", "posterior", "stopping"))
    for part in (".dl-head img", ".dl-prompt", ".dl-summary", "[data-disputed]", *charts):
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
    for part in (".dl-zone", "#dl-run", ".dl-example >> nth=-1", "#dl-settings"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Line-up")).to_be_hidden()
    assert page.locator(".dl-example").count() <= 6
    assert page.evaluate("document.documentElement.scrollHeight") < 2000
    expect(page.locator(".dl-device")).to_contain_text("CPU, ")
    expect(page.locator(".dl-device-hint")).to_be_hidden()

    # In a short window, a click on a word brings the inspector into view and moves no card.
    page.set_viewport_size({"width": 1280, "height": 720})
    user.open(recorded("caption"))
    before = user.card("ated").bounding_box()
    user.card("ated").locator(".dl-answer [data-step='5']").click()
    expect(user.page.locator(".dl-inspector .dl-sentence")).to_be_in_viewport(ratio=1)
    assert user.card("ated").bounding_box() == before


def test_the_address_names_the_run_and_back_returns_to_it(visit, server):
    user = visit(f"{server}#example=easy&answer=3&step=2")
    page, place = user.page, user.page.locator(".dl-inspector .dl-place")
    prompt = page.locator(".dl-head .dl-prompt")
    expect(prompt).to_have_text(prompt_of("easy"))
    expect(place).to_contain_text("step 2 of")
    user.example("video")
    expect(page).to_have_url(f"{server}#example=video")
    user.open(recorded("worse"))
    expect(page).to_have_url(re.compile(r"#run=\d+$"))
    # The file was saved with no disagreement, so the server finds it: one model sees a watch.
    expect(page.locator("[data-disputed]").first).to_be_visible(timeout=120_000)

    page.go_back()
    expect(prompt).to_have_text(prompt_of("video"))
    page.go_back()
    expect(prompt).to_have_text(prompt_of("easy"))
    expect(place).to_contain_text("step 2 of")
    page.evaluate("history.go(2)")
    expect(prompt).to_have_text(recorded("worse").prompt)

    page.goto(f"{server}#example=../<b>gone</b>")
    missing = "“../<b>gone</b>”, which this page does not have"
    expect(user.problem).to_contain_text(missing)
    expect(visit(page.url).problem).to_contain_text(missing)
    page.goto(f"{server}#run=5")
    expect(user.problem).to_contain_text("not in this browser's History")


def test_axe_finds_no_serious_accessibility_problem_in_the_page(visit, server, photo):
    user = visit(server, reduced_motion="reduce")
    page = user.page
    assert serious_problems(page) == []

    user.press("Pin")
    user.open(recorded("caption"))
    user.page.get_by_role("button", name="Ask a follow-up").first.click()
    user.add(photo)
    user.settings().get_by_role("button", name="Check your own text").click()
    page.locator("details:not(.dl-menu)").evaluate_all("all => all.forEach((d) => d.open = true)")
    page.locator(".dl-history summary").click()
    assert serious_problems(page) == []

    page.get_by_role("tab", name="Benchmarks").click()
    expect(page.locator(".dl-benchmarks table").first).to_be_visible()
    assert serious_problems(page) == []


def test_a_run_can_be_made_and_exported_by_keyboard(user, photo):
    page = user.page

    def tab_to(target, key="Tab"):
        for _ in range(80):
            page.keyboard.press(key)
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"{key} does not reach {target}")

    with page.expect_file_chooser() as chooser:
        tab_to(page.locator(".dl-zone"))
        page.keyboard.press("Enter")
    chooser.value.set_files(photo)
    expect(page.locator(".dl-face")).to_contain_text("photo.png ·")
    tab_to(user.question)
    page.keyboard.type("By keys?")
    tab_to(page.get_by_role("button", name="Settings"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("checkbox", name="CAMD"))
    page.keyboard.press("Space")
    tab_to(page.get_by_label("New tokens"))
    page.keyboard.type("2")
    tab_to(page.locator("#dl-run"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".dl-head .dl-prompt")).to_have_text("By keys?")
    user.idle()
    tab_to(page.get_by_text("Export", exact=True))
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    run = Run.load(download.value.path())
    assert ([r.method for r in run.results], run.max_new_tokens) == (["greedy"] * 2 + ["ated"], 2)
    expect(page.get_by_text("Export", exact=True)).to_be_focused()


def test_a_phone_has_large_targets_and_no_sideways_scrolling(visit, server, photo):
    user = visit(server, width=390, height=844, has_touch=True)
    user.add(photo)
    user.open(recorded("caption"))
    user.settings().get_by_role("button", name="Check your own text").click()
    user.page.locator("details").evaluate_all("all => all.forEach((d) => d.open = true)")
    assert user.page.evaluate(SMALL_TARGETS) == []
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390
