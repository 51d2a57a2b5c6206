import re

import pytest
from playwright.sync_api import expect

from assets import RESULTS
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import read_results

pytestmark = pytest.mark.browser


def open_tab(user):
    user.page.get_by_role("tab", name="Benchmarks").click()
    rows = user.page.locator(".dl-row")
    expect(rows.first).to_be_visible()
    return user.page, rows


def test_the_tab_opens_on_the_example_items_and_their_runs_stay_in_view_on_a_phone(visit, server):
    user = visit(server, width=390, color_scheme="dark")
    page, rows = open_tab(user)
    outcomes = {o.id: o for o in read_results(RESULTS / "examples.jsonl.gz").outcomes}
    row = rows.first
    first = outcomes[row.get_attribute("data-id")]
    assert first.disputed
    expect(rows.filter(has=page.locator("img"))).to_have_count(len(outcomes))
    expect(row).to_contain_text(f"{first.question}Reference: {first.truth[0]}")
    expect(row.locator(".dl-cell-name")).to_have_text(["Greedy A", "Greedy B", "ATED", "CAMD"])
    expect(row.locator("[data-mark=wrong]").first).to_have_text("✗ wrong")
    expect(page.get_by_text("These results hold no times.")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    row.get_by_role("button", name="Inspect").click()
    expect(row.locator(".dl-prompt")).to_be_in_viewport()
    expect(row).not_to_contain_text(re.compile(r"0\.0 (s|to 0\.0)"))
    user.press("Open in Compare")
    expect(page.locator(".dl-prompt:visible")).to_contain_text(first.question)
    expect(page.locator(".dl-prompt:visible")).to_be_in_viewport()


def test_published_results_are_explained_and_fit_a_laptop_screen(visit, server):
    user = visit(server, width=1280)
    page, rows = open_tab(user)
    picker = page.get_by_label("Published results")
    picker.select_option("yes-no")
    expect(page.get_by_text("POPE's own script takes “NO”")).to_be_visible()
    expect(page.get_by_text("are not ours to pass on")).to_be_visible()
    expect(user.chart("trade-off")).to_contain_text("self_consistency")
    lines = summarise(read_results(RESULTS / "yes-no.jsonl.gz")).lines
    accuracies = [line.metrics["accuracy"].value for line in lines]
    assert [trace["y"][0] for trace in user.plotted("trade-off")] == accuracies
    assert len(user.plotted("coverage")[0]["y"]) == 16
    assert user.plotted("difficulty")[0]["y"][-1] == pytest.approx(4, abs=0.5)
    tables = page.locator(".dl-scroll:visible")
    assert tables.evaluate_all("all => all.map((e) => e.scrollWidth - e.clientWidth)") == [0, 0]
    expect(tables.last).to_contain_text(re.compile(r"\d% of \d"))
    scores = user.download("Scores as CSV")
    assert scores.name == "yes-no-scores.csv" and "accuracy" in scores.read_text("utf-8-sig")
    picker.select_option("baselines")
    expect(tables.first).to_contain_text("best_of_n")
    picker.select_option("vqa")
    expect(user.chart("trade-off")).to_contain_text("token budgets 16, 32, 64")
    picker.select_option("captions")
    expect(user.chart("trade-off")).to_contain_text("CHAIR_i (%), lower is better")
    expect(page.get_by_text("CHAIR counts invented objects")).to_be_visible()
    expect(rows.first).to_contain_text("In the picture: ")
    expect(rows.locator(".dl-cell", has_text="✗ wrong").first).to_contain_text("invents ")
    expect(rows.locator("[data-invented]").first).to_be_visible()
