"""A run as a document: marked, saved, reopened and exported."""

import os
import shutil
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect

from app.commands.cli import main
from app.commands.terminal import printable
from assets import ROOT
from decodelens import Run
from tests.support.checked_runs import unchecked
from tests.support.reports import chart, click_token, open_report, svg_text
from tests.support.runs import HOSTILE, recorded

pytestmark = pytest.mark.browser

SELECT = """([answer, start, end]) => {
  const walker = document.createTreeWalker(answer, NodeFilter.SHOW_TEXT), range = new Range();
  for (let at = 0, node; (node = walker.nextNode()); at += node.length) {
    if (start >= at && start < at + node.length) range.setStart(node, start - at);
    if (end > at && end <= at + node.length) range.setEnd(node, end - at);
  }
  getSelection().removeAllRanges();
  getSelection().addRange(range);
}"""


def test_marks_are_saved_with_the_run_and_survive_a_reload(user):
    run = unchecked("easy")
    run.results[0].text = "😀 A cat and a dog."
    user.open(run)
    for start, end, label in ((3, 18, "Correct"), (15, 18, "Hallucinated"), (8, 13, "Clear")):
        user.page.evaluate(
            SELECT, [user.cards.first.locator(".dl-answer").element_handle(), start, end]
        )
        user.press(label)
    (result, *_) = user.run().results
    marked = [(result.text[mark.start : mark.end], mark.label) for mark in result.marks]
    assert marked == [("A cat", "correct"), ("a ", "correct"), ("dog", "hallucinated")]
    user.reload()
    user.recall()
    expect(user.page.locator(".dl-answer [data-mark=hallucinated]")).to_have_text("dog")
    expect(user.page.get_by_text("Opened from a file")).to_be_visible()


def test_a_run_with_only_the_required_keys_opens_and_shows_no_invented_settings(user):
    cost = {"seconds": 1, "tokens": 1, "forward_passes": 1}
    answer = {"models": ["a", "b"], "text": "Yes", "token_ids": [7], "finish": "eos", "cost": cost}
    steps = [{"token_id": 7, "entropy": 0.1, "entropies": [0.1, 0.2], "weights": [1, 0]}]
    clusters = [{"members": [0], "posterior": 0.1}, {"members": [1, 2, 3], "posterior": 0.9}]
    rounds = [
        {
            "candidates": [{"text": "Yes", "score": 0}] * 4,
            "clusters": clusters,
            "decision": "budget",
        }
    ]
    results = [
        answer | {"method": "ated", "steps": steps},
        answer | {"method": "camd", "rounds": rounds},
    ]
    media = {"kind": "image", "frames": [{"time": 0}]}
    user.open(Run(prompt="Is it?", seed=0, media=media, results=results))
    expect(user.card("camd")).to_contain_text("It stopped at its limit, after 4 samples.")
    expect(user.page.locator(".dl-sentence")).to_contain_text("“#7” won")
    user.page.get_by_text("Details of this run").click()
    expect(user.page.locator(".dl-command")).to_be_hidden()
    user.export("Figure as SVG")
    expect(user.page.locator(".dl-toolbar .dl-figure-caption")).not_to_contain_text("preset")


def test_a_download_equals_the_run_and_a_bad_file_leaves_the_run_displayed(user, tmp_path):
    user.open(recorded("caption"))
    assert user.run().results == recorded("caption").results
    (tmp_path / "later.json").write_text('{"format": 9}')
    user.page.locator("[data-opens=run]").set_input_files(tmp_path / "later.json")
    expect(user.problem).to_contain_text("later.json has format 9")
    expect(user.cards).to_have_count(4)


def test_figures_are_exported_with_a_caption(user):
    user.open(recorded("caption"))
    assert Image.open(user.export("Figure as PNG")).width == 2100
    user.page.get_by_text("Export", exact=True).click()
    user.page.locator(".dl-toolbar").get_by_label("Figure width").select_option("3.25")
    user.page.get_by_label("Add weights and posteriors").check()
    figure = user.download("Figure as SVG")
    assert 'width="234pt"' in figure.read_text("utf-8") and "Posterior" in svg_text(figure)
    caption = " ".join(user.download("Download the caption").read_text().split())
    assert "paper preset. Seed 0." in caption and "{decodelens-coffee.pdf}" in caption


def test_starred_rows_become_a_figure_and_an_offline_report(user, visit):
    user.page.get_by_role("tab", name="Benchmarks").click()
    export = user.page.locator(".dl-figure-export:visible")
    export.get_by_role("button", name="Figure (PDF)").click()
    expect(export.get_by_role("alert")).to_contain_text("Star the items")
    for item in ("1", "15"):
        user.page.locator(f".dl-row[data-id='{item}']:visible .dl-star").click()
    assert user.download("Figure (PDF)").read_bytes().startswith(b"%PDF")
    expect(export.locator("pre")).to_contain_text("items 1 and 15")

    export.get_by_text("Figure options").click()
    export.get_by_role("checkbox", name="CAMD", exact=True).uncheck()
    export.get_by_label("New name for ATED").fill("<b>Ours</b>")
    export.get_by_label("Column to highlight").select_option("ated")
    report = visit(user.download("HTML").as_uri(), offline=True)
    headings = ["Input", "Greedy (A)", "Greedy (B)", "<b>Ours</b>"]
    expect(report.page.locator("thead th")).to_have_text(headings)
    expect(report.page.locator("th[data-highlighted]")).to_have_text("<b>Ours</b>")
    expect(report.page.locator("tbody img")).to_have_count(2)
    report.page.get_by_role("button", name="Inspect").last.click()
    expect(report.page.locator(".dl-prompt")).to_contain_text("coins")
    expect(chart(report.page, "posterior")).to_be_visible()


def test_charts_are_saved_with_their_labels(visit, tmp_path):
    report = open_report(visit, tmp_path, recorded("hard"))
    report.page.get_by_text("Details", exact=True).click()
    report.page.get_by_text("Details of this run").click()
    for answer, name, words in (
        ("ATED", "weights", "coins"),
        ("ATED", "entropy", "nats"),
        ("ATED", "search", "1 − λ"),
        ("Greedy A", "uncertainty", "coins"),
        ("CAMD", "posterior", "There are 3 rows of coins."),
        ("CAMD", "stopping", "round 4"),
        ("CAMD", "cost", "Greedy B"),
    ):
        report.page.get_by_label("Answer to inspect").select_option(label=answer)
        assert words in svg_text(report.download(f"Save the {name} chart as SVG"))


def test_a_figure_has_maps_on_request_and_warns_of_missing_characters(user):
    run = recorded("right-doubt")
    run.prompt = "What is 𒀀?"
    user.open(run)
    user.page.get_by_text("Export", exact=True).click()
    user.page.get_by_label("Show where the models looked").check()
    assert "where the models looked" in svg_text(user.download("Figure as SVG"))
    expect(user.problem).to_have_count(0)
    user.export("Figure as PNG")
    expect(user.problem).to_contain_text("such as '𒀀', so they show as boxes")


def test_hostile_text_appears_as_typed_everywhere(user, visit):
    run = unchecked("easy")
    run.prompt = run.media.name = run.seen[0].prompt = run.results[1].text = HOSTILE
    ated, camd = run.results[2:]
    ated.steps[0].label = ated.steps[0].top[0].label = ated.pieces[0] = "<b>x</b>"
    camd.rounds[0].candidates[0].text, camd.rounds[0].clusters[0].label = HOSTILE, "<i>%{y}</i>"
    camd.rounds[0].chosen = 0
    camd.title = "<b>${1+1}</b>"
    run.media.name = "a.png"
    user.open(run)
    assert HOSTILE.replace(" ", "") in svg_text(user.export("Figure as SVG")).replace(" ", "")
    report = visit(user.export("Offline HTML report").as_uri(), offline=True)
    for view in (user, report):
        page = view.page
        expect(page.locator(".dl-prompt")).to_have_text(HOSTILE)
        expect(view.cards.nth(1).locator(".dl-answer")).to_have_text(HOSTILE)
        expect(chart(page, "posterior")).to_contain_text("<i>%{y}</i>")
        page.get_by_label("Answer to inspect").select_option(label=camd.title)
        page.get_by_text("Details", exact=True).click()
        expect(page.locator("button.dl-candidate").first).to_contain_text(HOSTILE)
        page.get_by_text("Details of this run").click()
        expect(chart(page, "cost")).to_contain_text("<b>${1+1}</b>")
        click_token(page, "weights", 0)
        expect(page.locator(".dl-sentence")).to_contain_text("<b>x</b>")


def test_the_command_lines_report_works_offline(visit, tmp_path):
    recorded("hard").save(tmp_path / "run.json")
    assert main(["report", str(tmp_path / "run.json")]) == 0
    report = visit((tmp_path / "run.html").as_uri(), offline=True)
    report.press("Next step")
    expect(report.page.locator(".dl-selected")).to_have_count(1)
    expect(chart(report.page, "stopping").locator("[data-round]")).to_have_count(4)


def run_as_copied(user, folder):
    """Runs the copied command in a real shell that has no `decodelens` on its path."""
    user.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    user.page.get_by_text("Details of this run").click()
    user.press("Copy")
    expect(user.page.locator(".dl-command")).to_contain_text("Copied.")
    command = user.page.evaluate("navigator.clipboard.readText()")
    options = {"cwd": folder, "env": os.environ | {"PATH": ""}, "encoding": "utf-8"}
    return subprocess.check_output([shutil.which("sh"), "-c", command], **options)


@pytest.mark.skipif(not shutil.which("sh"), reason="the command is for a POSIX shell")
def test_the_copied_command_runs_unchanged_and_gives_the_same_answers(user, photo):
    """The command involves an example's file, an uploaded file, model folders and a plug-in."""
    user.add(ROOT / "examples" / "chelsea.png")
    user.add_another(photo)
    user.choose("Sampling", "Spells")
    user.set("spells.path", "it's $HOME")
    user.set("sample.temperature", 3)
    user.set("New tokens", 12)
    user.set("Seed", 7)
    user.page.get_by_label("Check the answers").uncheck()
    user.ask('-it\'s $HOME `x`\n"two" lines')
    expect(user.page.locator(".dl-command")).to_contain_text("the folder that holds photo.png.")
    printed = run_as_copied(user, photo.parent)
    sampled, spelt = user.run().results
    assert spelt.text == "it's $HOME" and sampled.text
    for result in (sampled, spelt):
        assert f"{result.title} (idefics3-0)\n{printable(result.text)}\n" in printed
