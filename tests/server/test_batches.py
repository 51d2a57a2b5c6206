"""Stored batches, including the last release's, as the page's routes present them."""

import io
import json
import shutil

import pytest
from PIL import Image

from decodelens.evaluation.results import write_results
from tests.support.paths import FIXTURES
from tests.support.results import results
from tests.support.serving import OWNER, page_events, upload


@pytest.fixture
def ask(http):
    def call(route, body=None, **query):
        return http.post(f"lens/{route}", params=query, json=body or {}, headers=OWNER)

    return call


def listed(ask, name):
    return next(row for row in ask("evaluations").json() if row["name"] == name)


def test_a_batch_keeps_its_pictures_stars_and_name_until_it_is_deleted(address, ask, tmp_path):
    Image.new("RGB", (600, 300), "red").save(picture := tmp_path / "wide.png")
    fields = {"files": [upload(address, picture)["path"]], "prompt": "What  is\nit?"}
    name = page_events(address, OWNER, methods=["greedy"], max_new_tokens=1, **fields)[-2]["source"]
    before = listed(ask, name)
    assert (before["title"], before["done"], before["open"]) == ("What is it?", 1, False)
    assert "is complete" in page_events(address, OWNER, evaluation=name)[-2]["message"]
    original = ask("picture", source=name, id="wide.png").content
    assert Image.open(io.BytesIO(original)).size == (600, 300)

    for item, starred in (("wide.png", True), ("other", True), ("other", False)):
        ask("star", {"id": item, "starred": starred}, source=name)
    ask("rename-evaluation", {"title": " Red "}, name=name)
    assert ask("results", source=name).json()["stars"] == ["wide.png"]
    assert listed(ask, name)["title"] == "Red" and listed(ask, name)["version"] != before["version"]
    assert r"\caption{Red (" in ask("latex", source=name).text
    assert "at most 80" in ask("rename-evaluation", {"title": "x" * 81}, name=name).json()["error"]
    ask("delete-evaluation", name=name)
    assert ask("results", source=name).json() == {"error": "That batch has been deleted."}


def test_a_visitors_file_cannot_multiply_into_a_huge_reply(address, http, tmp_path):
    def send(columns, question):
        evaluation = results({f"m{n}": [1] for n in range(columns)})
        evaluation.outcomes[0].question = question
        write_results(path := tmp_path / "results.jsonl", evaluation)
        return {"source": upload(address, path)["path"]}

    wide, long = send(201, "What?"), send(110, "?" * 1_000_000)
    assert "up to 200 methods" in http.post("lens/latex", params=wide).json()["error"]
    assert http.post("lens/results", params=wide, headers=OWNER).json()["ids"] == ["0"]
    assert "limit of 100 MB" in http.post("lens/csv", params=long).json()["error"]
    assert len(http.post("lens/items", params=long, json={"ids": ["0"] * 100}).json()) == 1


def test_the_plan_counts_a_tables_rows_and_refuses_too_many(address, ask, tmp_path):
    def plan(**fields):
        return ask("batch-plan", {"methods": ["vcd"], **fields}).json()

    one, three, clip = plan(images=1), plan(images=3), plan(clips=1)
    assert (one["methods"], one["max_new_tokens"]) == (["greedy", "vcd"], 64)
    assert (
        three["seconds"] == pytest.approx(3 * one["seconds"]) and clip["seconds"] > one["seconds"]
    )
    (table := tmp_path / "set.csv").write_text("media,question,answers\na.png,A?,a\nb.mp4,B?,b\n")
    labelled = plan(table=upload(address, table)["path"], max_new_tokens=64)
    assert labelled["seconds"] == pytest.approx(one["seconds"] + clip["seconds"])
    assert (labelled["items"], labelled["labelled"]) == (2, True)
    assert "up to 200 items" in plan(images=201)["error"]


def test_a_finished_evaluation_from_release_0_2_opens_whole_without_its_media_files(
    ask, local_folder
):
    name = "20260101-000000-abcdef"
    (folder := local_folder / "home" / "evaluations" / name).mkdir(parents=True)
    shutil.copy(FIXTURES / "begun-results-0.2.jsonl", folder / "results.jsonl")
    shutil.copy(FIXTURES / "batch-manifest-0.2.json", folder / "evaluation.json")
    assert (listed(ask, name)["title"], listed(ask, name)["open"]) == ("questions", False)
    _, *stored = map(json.loads, (folder / "results.jsonl").read_bytes().splitlines())
    rows = ask("items", {"ids": ask("order", source=name).json()["ids"]}, source=name).json()
    for row, line in zip(rows, stored, strict=True):
        assert [cell["text"] for cell in row["cells"]] == [a["text"] for a in line["answers"]]
        assert row["pictures"][0]["frames"] == line["run"]["media"]["frames"]
        assert ask("item", source=name, id=row["id"]).json()["prompt"] == line["run"]["prompt"]
        assert Image.open(io.BytesIO(ask("picture", source=name, id=row["id"]).content)).width
    assert len(ask("scores", source=name).json()["points"]) == 3
    ask("delete-evaluation", name=name)
