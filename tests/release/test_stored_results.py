"""An evaluation that version 0.1.0 started can be resumed."""

import json
import shutil
from collections import defaultdict

from app.commands.cli import main
from decodelens import lineups
from decodelens.evaluation.reports.table import SummaryTable
from decodelens.evaluation.results import read_results
from tests.support.paths import FIXTURES


def evaluate(fixed, files, folder, *more):
    rows = [
        {"id": n, "image": f"{n % 3}.ppm", "text": f"Is it {n}?", "label": "no"} for n in range(4)
    ]
    (folder / "pope.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    options = ["--models", f"{fixed('idefics3')},{fixed('idefics3', 1)}", "--media", files]
    options += ["--methods", "ated,camd", "--variant", "vcd preset=tuned", "--max-new-tokens", "2"]
    options += ["--set", f"camd.embedder={fixed('embedder')}", "camd.max_samples=4"]
    return main(["eval", "pope", *map(str, [folder / "pope.json", *options, *more])])


def texts(path):
    """Returns the answer texts, keyed by row name and then by item id."""
    results, rows = read_results(path), defaultdict(dict)
    for outcome in results.outcomes:
        for column, answer in results.named_answers(outcome):
            rows[column.name][outcome.id] = answer.text
    return rows


def test_unfinished_results_resume_and_keep_the_row_from_the_older_camd_version(
    fixed, files, tmp_path, capsys
):
    unfinished = shutil.copy(FIXTURES / "begun-results-0.1.jsonl", tmp_path / "begun.jsonl")
    before = texts(unfinished)
    assert "earlier clustering and scores: camd" in str(SummaryTable(read_results(unfinished)))
    for limit in ("2", "4"):
        assert evaluate(fixed, files, tmp_path, "--out", unfinished, "--limit", limit) == 0
    assert capsys.readouterr().err.count("the method gets a new row") == 1
    assert evaluate(fixed, files, tmp_path, "--out", tmp_path / "fresh.jsonl") == 0
    after = texts(unfinished)
    assert after.pop("camd (earlier rules)") == before.pop("camd")
    assert after == texts(tmp_path / "fresh.jsonl")
    assert all(len(after[name]) == 4 and after[name]["0"] == before[name]["0"] for name in before)


def test_a_resume_leaves_out_a_system_message_that_the_model_has_since_gained(
    fixed, files, tmp_path, monkeypatch
):
    assert evaluate(fixed, files, tmp_path, "--limit", "2", "--out", tmp_path / "plain.jsonl") == 0
    monkeypatch.setitem(lineups.MEMBERS, fixed("idefics3"), lineups.Member(0, system="Be odd."))
    unfinished = shutil.copy(FIXTURES / "begun-results-0.1.jsonl", tmp_path / "begun.jsonl")
    assert evaluate(fixed, files, tmp_path, "--limit", "2", "--out", unfinished) == 0
    assert texts(tmp_path / "plain.jsonl").items() <= texts(unfinished).items()
    assert evaluate(fixed, files, tmp_path, "--out", unfinished, "--system", "Hi") == 2
