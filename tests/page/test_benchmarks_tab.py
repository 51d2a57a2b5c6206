import pytest
from playwright.sync_api import expect

from assets import RESULTS
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import read_results

pytestmark = pytest.mark.browser


def test_published_results_are_drawn_and_a_disagreement_opens(user):
    user.page.get_by_role("tab", name="Benchmarks").click()
    results = read_results(RESULTS / "yes-no.jsonl.gz")
    accuracies = [line.metrics["accuracy"].value for line in summarise(results).lines]
    assert [trace["y"][0] for trace in user.plotted("trade-off")] == accuracies
    assert len(user.plotted("coverage")[0]["y"]) == 16
    assert user.plotted("difficulty")[0]["y"][-1] == pytest.approx(4, abs=0.5)
    user.page.get_by_label("Results").select_option("vqa")
    expect(user.chart("trade-off")).to_contain_text("token budgets 16, 32, 64")
    user.page.get_by_label("Results").select_option("yes-no")
    first = next(outcome for outcome in results.outcomes if outcome.disputed)
    user.page.locator(".dl-dispute", has_text=first.media).first.click()
    expect(user.page.locator(".dl-prompt")).to_have_text(first.question)
    expect(user.page.locator(".dl-strip")).to_be_visible()


def test_a_small_set_runs_and_its_results_reopen(user, photo, clip, tmp_path):
    user.choose("ATED")
    user.set("New tokens", 4)
    user.page.get_by_role("tab", name="Benchmarks").click()
    user.page.get_by_text("Run a small set of your own").click()
    table = tmp_path / "set.csv"
    table.write_text("media,question,answers\nphoto.png,What?,cup\nclip.mp4,What?,grey\n")
    user.page.get_by_label("Files to evaluate").set_input_files([table, photo])
    user.press("Evaluate")
    expect(user.problem).to_contain_text("Not found among the files: clip.mp4")
    user.page.get_by_label("Files to evaluate").set_input_files([table, photo, clip])
    user.press("Evaluate")
    expect(user.page.get_by_text("2 items on 2 images, 0 failed")).to_be_visible()
    saved = user.download("Download the results")
    user.page.get_by_label("Results").select_option("baselines")
    expect(user.page.get_by_text("60 items")).to_be_visible()
    user.page.locator("[data-opens=results]").set_input_files(saved)
    expect(user.page.locator(".dl-scores tbody tr")).to_have_count(3)
