"""The Batch tab. Sorting and filtering are tested without a browser, in test_grid.py."""

import csv
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from decodelens.evaluation.readers.dataset import read_dataset
from decodelens.evaluation.results import read_results, write_results
from tests.support.batch_tab import BatchTab
from tests.support.reports import serious_problems
from tests.support.results import yes_no
from tests.support.serving import in_queue, until

pytestmark = pytest.mark.browser


def drop(page, target, *paths):
    """Drags files or folders in from the desktop, which only Chromium's own protocol can do."""
    target.scroll_into_view_if_needed()
    box, session = target.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        session.send("Input.dispatchDragEvent", event)


def test_a_dropped_folder_becomes_a_grid_and_its_starred_rows_a_figure(user, clip, tmp_path):
    folder = tmp_path / "trip"
    for name, colour in (("a/1.png", "red"), ("b/1.png", "blue"), (".hidden/2.png", "black")):
        (folder / name).parent.mkdir(parents=True)
        Image.new("RGB", (400, 300), colour).save(folder / name)
    (folder / "notes.txt").write_text("Not a picture.")
    page, batch = user.page, BatchTab(user)
    drop(page, batch.element.locator(".dl-zone"), folder, clip)
    expect(batch.element.locator(".dl-face")).to_contain_text("2 pictures and 1 clip")
    expect(page.get_by_text("Left out: notes.txt is not a picture")).to_be_visible()
    batch.choose("Spells", tokens=12, check=True, **{"spells.path": "A red cup."})
    batch.field("Name of the batch").fill("Trip: <b>day</b>/1")

    page.get_by_role("tab", name="Compare").click()
    user.example("hard")
    batch = BatchTab(user)
    expect(batch.plan).to_contain_text(
        re.compile(r"Greedy and Spells.*idefics3-0 and idefics3-1.*12 tokens.*3 items: up to about")
    )
    batch.start("What is this?")
    expect(batch.rows).to_have_count(3)
    user.idle()
    expect(batch.element.locator(".dl-grid-head .dl-cells > *")).to_have_text(
        ["GreedyD", "GreedyE", "SpellsD"]
    )
    expect(batch.rows.filter(has=page.locator("img"))).to_have_count(3)
    expect(batch.rows.locator(".dl-cell:last-child .dl-cell-text")).to_have_text(["A red cup."] * 3)
    for item in ("trip-b-1.png", "clip.mp4"):
        with page.expect_response("**/lens/star?*"):
            user.press(f"Star {item}")
    batch.field("Items").select_option("starred")
    expect(batch.rows).to_have_count(2)

    page.reload()
    expect(batch.element.locator("h2").first).to_have_text("Trip: <b>day</b>/1")
    expect(batch.rows.get_by_role("button", pressed=True)).to_have_count(2)
    expect(batch.rows).to_have_count(2)
    row = batch.row("trip-b-1.png")
    row.get_by_role("button", name="Inspect").click()
    expect(row.locator(".dl-card[data-method=spells]")).to_contain_text("A red cup.")
    row.get_by_title("Enlarge the picture").click()
    expect(page.locator(".dl-enlarged img")).to_have_js_property("naturalWidth", 400)
    page.keyboard.press("Escape")
    batch.unfold("Scores and costs")
    expect(batch.element.get_by_text("nothing is right or wrong")).to_be_visible()
    expect(batch.element).not_to_contain_text("Lower changed")
    assert serious_problems(page) == []

    saved = user.download("Results file")
    assert saved.name == "Trip-b-day-b-1.jsonl"
    for outcome in read_results(saved).outcomes:
        assert outcome.run.disagreement and outcome.run.check
    figure = user.download("Figure (PDF)")
    assert figure.name == "Trip-b-day-b-1-figure.pdf" and figure.read_bytes().startswith(b"%PDF")


def test_a_table_is_mapped_and_marked_and_its_results_open_as_a_file(user, photo, tmp_path):
    page, batch = user.page, BatchTab(user)
    batch.choose("ATED", tokens=2)
    batch.unfold("Tables and their columns")
    sample = read_dataset("vqa", user.download("Download a sample table")).items
    assert [item.truth for item in sample] == [("red", "crimson"), ("3",)]
    table, picture, empty = (tmp_path / name for name in ("set.csv", "wow!.png", "empty.png"))
    picture.write_bytes(photo.read_bytes())
    empty.touch()
    rows = "Images,Questions,Cevap\nwow!.png,Bu kişi ne taşıyor?,kupa\n,Kar beyaz mı?,evet\n"
    table.write_bytes(rows.encode("cp1254"))
    batch.add(table, empty)
    expect(page.get_by_text("Left out: empty.png is empty.")).to_be_visible()
    expect(batch.plan).to_contain_text("The headers found are 'Images', 'Questions', 'Cevap'.")
    batch.field("Column for the answers").fill("Cevap")
    expect(batch.plan).to_contain_text(re.compile("2 items: .*set.csv was read as Windows-1254"))

    page.route("**/upload*", lambda route: None)
    with page.expect_request("**/upload*"):
        batch.start()
    user.press("Cancel the upload")
    expect(page.get_by_text("The upload was cancelled")).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")
    batch.start()
    expect(user.problem).to_contain_text("Not found among the files: wow!.png.")
    batch.add(picture)
    batch.start()
    expect(batch.chosen).to_contain_text("set · 2 items · ")
    batch.unfold("Scores and costs")
    row, accuracy = batch.row("1"), batch.element.locator(".dl-scores tbody td").first
    expect(row).to_contain_text("Bu kişi ne taşıyor?Reference: kupa")
    expect(accuracy).to_have_text("0.0")
    row.get_by_role("button", name="Mark right").first.dblclick()
    expect(row).to_contain_text("✓ right, marked by hand")
    expect(row.get_by_role("button", name="Remove the mark").first).to_be_focused()
    expect(accuracy).to_have_text("50.0")
    user.press("Rename")
    batch.field("New name").fill("Cups")
    page.keyboard.press("Enter")
    expect(batch.element.locator("h2")).to_have_text("Cups")
    with (answers := user.download("Answers as CSV")).open(encoding="utf-8-sig") as file:
        assert {line["id"] for line in csv.DictReader(file) if line["correct"] == "1.0"} == {"1"}
    assert answers.name == "Cups-answers.csv"

    # These results keep no runs, so their answers are compared when their rows come into view.
    evaluation = yes_no(*[["No", "NO"]] * 28, ["Yes", "No"], "Damaged.", planned=40)
    write_results(path := tmp_path / "cut.jsonl", evaluation)
    batch.unfold("Scores and costs")
    batch.open(path)
    expect(page.locator(".dl-unfinished")).to_contain_text("30 of 40 items are done")
    expect(user.chart("trade-off")).to_have_accessible_name(re.compile("30 of 40 items are done"))
    expect(page.get_by_role("button", name="Mark wrong")).to_have_count(0)
    expect(batch.rows.first).to_have_attribute("data-id", "28")
    batch.rows.first.get_by_role("button", name="Inspect").click()
    expect(batch.rows.first).to_contain_text("--keep-traces")
    expect(batch.rows.first.locator(".dl-cell [data-conflict]")).to_have_text(["Yes", "No"])
    expect(batch.row("0")).to_contain_text("POPE's own script reads this as yes.")
    batch.field("Sort").select_option("wins")
    expect(
        page.get_by_text("VCD beats Greedy on 1 item, loses on 0 and ties on 28")
    ).to_be_visible()
    batch.field("Sort").select_option("file")
    user.press("Next page")
    user.press("Star 29")
    page.reload()
    expect(batch.rows).to_have_count(5)
    expect(batch.row("29").get_by_role("button", pressed=True)).to_be_visible()
    batch.field("Search").fill("damaged")
    expect(batch.rows).to_contain_text(["Damaged."])
    expect(batch.rows).to_have_count(1)


def test_a_second_tab_follows_stops_resumes_and_deletes_a_batch(
    visit, server, server_folder, photo, tmp_path
):
    table = tmp_path / "slow.csv"
    table.write_text("media,question\n" + "".join(f"photo.png,{n}?\n" for n in range(200)))
    first, second = visit(server), visit(server)
    first_batch = BatchTab(first)
    first_batch.choose("Endless", tokens=1, **{"endless.pause": 0.5})
    first_batch.add(table, photo)
    first_batch.start()
    expect(first_batch.chosen).to_contain_text(re.compile(r"slow · [1-9]\d* of 200 items, running"))
    expect(first_batch.element).to_contain_text("more items to come")
    first.page.close()
    page, batch = second.page, BatchTab(second)
    expect(batch.chosen).to_contain_text("of 200 items, running")
    expect(batch.rows.first).to_be_visible()
    expect(batch.element.locator(".dl-batch-bar").get_by_role("button")).to_have_text(
        ["Stop this batch", "Rename", "Open a results file"]
    )

    page.context.set_offline(True)
    second.press("Stop this batch")
    expect(batch.chosen).to_contain_text("stopping")
    assert in_queue(server) == 1
    page.context.set_offline(False)
    results = max(server_folder.glob("home/evaluations/*/results.jsonl"))
    expect(page.locator(".dl-unfinished")).to_be_visible()
    finished_items = len(read_results(results).outcomes)
    expect(page.locator(".dl-unfinished")).to_contain_text(
        f"{finished_items} of 200 items are done"
    )
    second.press("Resume")
    expect(page.locator(".dl-unfinished")).to_have_count(0)
    expect(batch.field("Items")).not_to_contain_text(f"All items ({finished_items})")
    second.press("Stop this batch")

    delete = page.get_by_role("button", name="Delete", exact=True)
    delete.dblclick(delay=100)
    for _ in range(2):
        delete.press("Enter")
    second.press("Keep it")
    assert results.exists()
    delete.click()
    second.press("Delete for good?")
    until(lambda: not results.parent.exists())
    expect(page.get_by_text("“slow” was deleted.")).to_be_visible()
    expect(page.get_by_role("heading", name="slow")).to_be_hidden()
    expect(batch.element.locator("option", has_text="slow ·")).to_have_count(0)
