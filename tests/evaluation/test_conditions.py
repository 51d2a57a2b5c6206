"""A results row never mixes answers from different weights, decoding rules or options."""

import json
from pathlib import Path

import pytest

import decodelens
from components.grid import Grid
from decodelens import InputError
from decodelens.backend.local.loading import hub
from decodelens.evaluation.reports.exports import as_csv
from decodelens.evaluation.reports.table import SummaryTable
from decodelens.evaluation.results import read_results
from decodelens.evaluation.versions import METHOD_VERSIONS
from tests.support.hub import mock_hub, restart

OUT = Path("vqa-results.jsonl")
OLD, NEW, MODEL = "a" * 40, "b" * 40, "own/model"


@pytest.fixture
def server(monkeypatch, tmp_path, pair):
    """Serves a mock Hub on which MODEL has two commits with different weights."""
    files = [{path.name: path.read_bytes() for path in Path(folder).iterdir()} for folder in pair]
    with mock_hub(monkeypatch, tmp_path / "hub", {OLD: files[0], NEW: files[1]}) as server:
        yield server
    decodelens.unload()


def move_main(server):
    """Simulates an update of the model between two commands."""
    server.refs["main"] = NEW
    restart()
    decodelens.unload()


def rows(table):
    return [(row["method"], row["items"]) for row in table]


def texts(name, path=OUT):
    results = read_results(Path(path))
    pairs = (pair for outcome in results.outcomes for pair in results.named_answers(outcome))
    return [answer.text for column, answer in pairs if column.name == name]


def forget_revisions():
    """Removes the recorded revisions, which the first two releases did not write."""
    header, *items = OUT.read_text("utf-8").splitlines(keepends=True)
    fields = json.loads(header)
    for column in fields["columns"]:
        del column["revisions"]
    OUT.write_text("".join([json.dumps(fields), "\n", *items]), "utf-8")


def test_a_resume_keeps_the_recorded_commit_after_the_hub_has_moved(evaluate, server, pair):
    evaluate("greedy", models=MODEL, limit=1)
    move_main(server)
    (row,) = evaluate("greedy", models=MODEL)
    assert (row["items"], row["revisions"]) == (3, {MODEL: OLD})
    evaluate("greedy", models=pair, out="folders.jsonl")
    old, new = (texts(f"greedy idefics3-{n}", "folders.jsonl") for n in range(2))
    assert texts("greedy model") == old != new


def test_another_revision_gets_new_rows_and_the_first_revision_can_be_resumed(
    evaluate, server, pair
):
    server.refs["v2"] = NEW
    evaluate("vcd", models=MODEL, limit=2)
    first_texts = texts("vcd")
    assert rows(evaluate("vcd", models=f"{MODEL}@v2")) == [
        ("greedy model@v2", 3),
        ("vcd", 3),
        ("greedy model (revision aaaaaaa)", 2),
        ("vcd (revision aaaaaaa)", 2),
    ]
    evaluate("greedy", models=pair[1], out="new.jsonl")
    assert texts("greedy model@v2") == texts("greedy idefics3-1", "new.jsonl")
    assert texts("vcd (revision aaaaaaa)") == first_texts
    assert rows(evaluate("vcd", models=f"{MODEL}@{OLD}")) == [
        ("greedy model@v2 (revision bbbbbbb)", 3),
        ("vcd (revision bbbbbbb)", 3),
        ("greedy model", 3),
        ("vcd", 3),
    ]
    assert texts("vcd")[:2] == first_texts


@pytest.mark.parametrize(
    ("traced", "updated", "expected"),
    [
        (True, True, [("greedy model", 3)]),
        (False, False, [("greedy model", 3)]),
        (False, True, [("greedy model", 3), ("greedy model (unknown revision)", 1)]),
    ],
)
def test_a_row_without_a_recorded_commit_resumes_only_if_its_commit_can_be_inferred(
    evaluate, server, traced, updated, expected
):
    evaluate("greedy", models=MODEL, limit=1, keep_traces=traced)
    forget_revisions()
    move_main(server)
    if updated:  # The cache then holds both commits.
        hub.locate(MODEL, lambda *_: None)
    evaluate("greedy", models=MODEL, limit=2, keep_traces=True)
    table = evaluate("greedy", models=MODEL)
    assert rows(table) == expected
    assert table[0]["revisions"] == {MODEL: NEW if expected[1:] else OLD}


def test_a_row_from_an_older_method_version_is_kept_and_the_file_is_readable_after_every_item(
    evaluate, ran, monkeypatch, capsys
):
    def check_file(status):
        if " items, about" in status.message:
            snapshots.append(rows(SummaryTable(read_results(OUT)))[1:])

    evaluate("sample,vcd", limit=2)
    first_texts, snapshots = texts("sample"), []
    monkeypatch.setitem(METHOD_VERSIONS, "sample", 99)
    assert "decoded with earlier rules: sample." in str(SummaryTable(read_results(OUT)))
    with pytest.raises(InputError, match="must first answer the file's items again, such as 2"):
        evaluate("sample,vcd", subset=2, subset_seed=2)  # This subset holds items 1 and 3.
    ran.clear()
    table = evaluate("sample,vcd", progress=check_file)
    assert ran == [["sample"], ["sample"], ["greedy", "sample", "vcd"]]
    assert snapshots[:2] == [[("sample (earlier rules)", 2), ("vcd", 2)]] * 2
    assert (
        snapshots[2]
        == rows(table)[1:]
        == [("sample", 3), ("vcd", 3), ("sample (earlier rules)", 2)]
    )
    assert texts("sample (earlier rules)") == first_texts
    assert "sample (earlier rules)  2 of 3" in str(table)
    assert as_csv(table.results).count("(earlier rules)") == 2
    grid = Grid(table.results)
    assert grid.columns[-1].name == "sample (earlier rules)" and grid.row("1")["cells"][-1]
    ran.clear()
    assert (rows(evaluate("sample,vcd")), ran) == (rows(table), [])


def test_a_finished_row_from_an_older_method_version_stays_in_the_table(
    evaluate, monkeypatch, capsys
):
    evaluate("sample", seeds=[0, 1], limit=1)
    monkeypatch.setitem(METHOD_VERSIONS, "sample", 99)
    table = evaluate("sample", seeds=[0, 1], limit=1)
    assert [(row["method"], row["seeds"]) for row in table[1:]] == [
        ("sample (earlier rules)", 2),
        ("sample", 2),
    ]
    assert "and the method gets a new row" in capsys.readouterr().err


def test_a_resume_keeps_the_recorded_detail(evaluate):
    evaluate("greedy", limit=1, detail="high", keep_traces=True)  # "high" is the default on a GPU.
    table = evaluate("greedy", keep_traces=True)
    assert [outcome.run.detail for outcome in table.results.outcomes] == ["high"] * 3
    with pytest.raises(InputError, match="other detail"):
        evaluate("greedy", detail="low")
