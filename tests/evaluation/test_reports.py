"""Summaries, tables and plots of results, against figures worked by hand."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import decodelens
from app.commands.cli import main
from decodelens import InputError
from decodelens.evaluation.grading import regrade
from decodelens.evaluation.reports.coverage import coverage
from decodelens.evaluation.reports.exports import as_csv
from decodelens.evaluation.reports.formatting import as_markdown, cells
from decodelens.evaluation.reports.latex_text import escaped
from decodelens.evaluation.reports.selective import selective_curves
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.reports.table import SummaryTable
from decodelens.evaluation.results import (
    read_results,
    write_results,
)
from decodelens.evaluation.scorers import SCORERS
from decodelens.records.run import Cost
from tests.support.results import VERSION, results

RELEASED = Path(__file__).parents[1] / "fixtures" / "results-format-1.jsonl"
HOSTILE = r"=a_b & 5% $x^2$ \input{y} <i>|[z](u)"


def column_of(evaluation, name):
    head, *rows = cells(summarise(evaluation))
    return [row[head.index(name)] for row in rows]


def saved(evaluation, path):
    write_results(path, evaluation)
    return path


def test_few_images_give_no_interval_and_no_verdict():
    few = results({"greedy": [1] * 9, "vcd": [0] * 8 + [1]})
    assert column_of(few, "accuracy") == ["100.0", "11.1"]
    assert column_of(few, "against best greedy") == ["reference", "-88.9 too few to tell"]
    assert SummaryTable(few)[1]["accuracy_low"] is None
    assert column_of(results({"greedy": [1] * 40}), "accuracy") == ["100.0"]


@pytest.mark.parametrize(("losses", "verdict"), [(5, "too few to tell"), (6, "worse")])
def test_a_verdict_needs_as_many_differing_images_as_a_sign_test(losses, verdict):
    evaluation = results({"greedy": [1] * 30, "vcd": [0] * losses + [1] * (30 - losses)})
    assert summarise(evaluation).lines[1].verdict == verdict


def test_a_method_on_the_weaker_model_is_also_compared_with_that_model():
    marks = {"greedy a": 10, "greedy b": 40, "vcd a": 25, "vcd b": 40}
    table = SummaryTable(results({k: [1] * n + [0] * (50 - n) for k, n in marks.items()}))
    assert [(r["against_best"], r["against_best_verdict"]) for r in table[2:]] == [
        (-30, "worse"),
        (0, "inconclusive"),
    ]
    assert [(r["against_own"], r["against_own_verdict"]) for r in table[1:3]] == [
        (None, None),
        (30, "better"),
    ]


def test_seeds_give_one_row_with_their_mean_and_standard_deviation():
    marks = {"greedy": 5, "sample a": 2, "vcd a": 1, "sample a 1": 4, "sample a 2": 9}
    table = SummaryTable(results({k: [1] * n + [0] * (10 - n) for k, n in marks.items()}))
    assert [(row["seeds"], row["accuracy"], row["accuracy_sd"]) for row in table] == [
        (1, 50, None),
        (3, 50, pytest.approx(1300**0.5)),
        (1, 10, None),
    ]


def test_categories_are_scored_apart_and_share_their_images():
    evaluation = results({"greedy": [1, 1, 0, 1, 0, 0]}, "aaabbb")
    for outcome in evaluation.outcomes:
        outcome.media = f"{int(outcome.id) % 3}.png"
    table = SummaryTable(evaluation)
    assert {k: round(rows[0]["accuracy"]) for k, rows in table.categories.items()} == {
        "a": 67,
        "b": 33,
    }
    assert table[0]["images"] == 3


def test_latency_percentiles_and_steps_led_are_reported_and_missing_ones_are_explained():
    costs = [Cost(seconds=seconds) for seconds in (*range(1, 20), 100, 200)]
    steps_led = [[3, 1]] * 20 + [[0, 20]]
    (row,) = SummaryTable(results({"greedy": [1] * 21}, cost=costs, steps_led=steps_led))
    assert (row["median_seconds"], row["p95_seconds"], row["steps_led"]) == (11, 100, [60, 40])
    without_costs = SummaryTable(results({"greedy": [1] * 21, "camd": [1] * 21}))
    assert [without_costs[0][name] for name in ("seconds", "p95_seconds", "peak_bytes")] == [
        None
    ] * 3
    assert "hold no times and no peak memory" in str(without_costs)
    assert "do not hold a confidence" in str(without_costs)


def test_the_accuracy_coverage_curve_treats_tied_confidences_as_one_point():
    evaluation = results({"camd": [0, 1, 1, 0, 1]}, confidence=[1, 1, 0.8, 0.2, 1])
    (curve,) = selective_curves(evaluation)
    assert (curve.coverage, curve.accuracy) == ([60, 80, 100], pytest.approx([200 / 3, 75, 60]))
    assert [curve.accuracy_at(share) for share in (20, 90)] == pytest.approx([200 / 3, 300 / 4.5])
    evaluation.outcomes[0].answers[0].confidence = None
    assert not selective_curves(evaluation)


def test_grades_of_two_versions_are_refused_until_they_are_regraded(tmp_path, monkeypatch, capsys):
    evaluation = results({"greedy": [1, 0]}, text=["cat", "cat"])
    monkeypatch.setitem(SCORERS, "vqa", replace(SCORERS["vqa"], version=VERSION + 1))
    assert f"follow version {VERSION} of the vqa rules" in str(SummaryTable(evaluation))
    evaluation.outcomes[0].scorer_version = VERSION + 1
    path = str(saved(evaluation, tmp_path / "old.jsonl.gz"))
    assert (main(["report", path]), main(["regrade", path]), main(["report", path])) == (2, 0, 0)
    printed = capsys.readouterr()
    assert "run `decodelens regrade`" in printed.err
    assert "1 grades changed" in printed.out
    assert "| greedy | 100.0 |" in (tmp_path / "old.md").read_text()


def test_released_results_are_reported_and_regraded_with_nothing_lost(tmp_path):
    path = shutil.copy(RELEASED, tmp_path / "released.jsonl")
    decodelens.report(path, tmp_path / "table.csv")
    assert main(["regrade", str(path)]) == 0
    for old, new in zip(read_results(RELEASED).scored, read_results(path).scored, strict=True):
        assert old.run == new.run
        for before, now in zip(old.answers, new.answers, strict=True):
            kept = now.earlier_grades.get("1", now)
            assert (now.text, now.cost, kept.counts) == (before.text, before.cost, before.counts)


def test_regrading_keeps_the_grades_of_samples_without_stored_text_and_says_so(monkeypatch):
    evaluation = results({"self_consistency": [1, 0]}, samples=[4, 4], correct_samples=[3, 1])
    for record in (evaluation.header, *evaluation.outcomes):
        record.scorer_version = 1
    monkeypatch.setitem(SCORERS, "vqa", replace(SCORERS["vqa"], version=VERSION + 1))
    curve = coverage(regrade(evaluation))
    assert (curve.curve[0], "under scorer version 1" in curve.note) == (0.5, True)


def test_several_files_share_a_row_only_where_the_settings_agree(tmp_path):
    files = []
    for name, alpha, marks in (("one", 1, [1, 0]), ("two", 2, [1, 1])):
        evaluation = results({"greedy": marks, "vcd": [0, 0]})
        evaluation.header.columns[1].settings = {"alpha": alpha, "beta": 0}
        files.append(saved(evaluation, tmp_path / f"{name}.json"))
    decodelens.report(files, tmp_path / "table.md")
    assert (tmp_path / "table.md").read_text().splitlines()[6:9] == [
        "| greedy | 50.0 | 0 | 3.0 | 100.0 | 0 | 3.0 |",
        "| vcd alpha=1 | 0.0 | 0 | 3.0 |  |  |  |",
        "| vcd alpha=2 |  |  |  | 0.0 | 0 | 3.0 |",
    ]


def test_text_stays_text_in_every_format(tmp_path):
    evaluation = results({"greedy": [1, 0, 1]}, [HOSTILE, "b", "b"], confidence=[0.1, 0.2, 0.3])
    evaluation.header.columns[0].label = HOSTILE
    path = saved(evaluation, tmp_path / "results.jsonl")
    for name in ("t.csv", "t.md", "t.tex", "t.svg"):
        assert main(["report", str(path), "--out", str(tmp_path / name)]) == 0
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["category"], row["accuracy"], row["seconds"]) for row in rows] == [
        ("", "66.6667", ""),
        (f"'{HOSTILE}", "100.0", ""),
        ("b", "50.0", ""),
    ]
    answer = next(csv.DictReader(as_csv(evaluation).splitlines()))
    assert [answer[k] for k in ("category", "seconds", "confidence")] == [f"'{HOSTILE}", "", "0.1"]
    assert json.loads(rows[0]["models"]) == ["a"]
    assert as_markdown(HOSTILE) == r"=a_b \& 5% \$x^2\$ \\input{y} \<i\>\|[z]\(u)"
    assert escaped(HOSTILE) == (
        r"=a\_b \& 5\% \$x\textasciicircum{}2\$ \textbackslash{}input\{y\} "
        r"\textless{}i\textgreater{}\textbar{}{[}z{]}(u)"
    )
    assert (tmp_path / "t.md").read_text().count(as_markdown(HOSTILE)) == 3
    assert (tmp_path / "t.tex").read_text().count(r"\input{") == 0
    decodelens.report(SummaryTable(evaluation), tmp_path / "sure.svg", against="coverage")
    for name in ("t.svg", "sure.svg"):
        assert HOSTILE in [element.text for element in ElementTree.parse(tmp_path / name).iter()]


@pytest.mark.parametrize(
    ("name", "against", "expected"),
    [
        ("a.svg", "seconds", "holds no seconds"),
        ("a.svg", "coverage", "does not hold a confidence"),
        ("a.svg", "joules", "passes, tokens, seconds or coverage"),
        ("a.tex", "tokens", "Only a plot"),
    ],
)
def test_a_plot_against_a_missing_or_unknown_measure_is_refused(tmp_path, name, against, expected):
    with pytest.raises(InputError, match=expected):
        decodelens.report(SummaryTable(results({"greedy": [1]})), tmp_path / name, against=against)
    assert not list(tmp_path.iterdir())


def test_every_report_of_an_unfinished_evaluation_says_so(tmp_path):
    evaluation = results({"greedy": [1, 0, 1]}, "aab", confidence=[0.1, 0.2, 0.3])
    evaluation.header.planned, evaluation.outcomes[0].answers[0].cost.seconds = 6, 2
    path, notice = saved(evaluation, tmp_path / "cut.jsonl"), "Unfinished: 3 of 6 items are done."
    # The Markdown has the notice in its main, category and time tables. The CSV has it in its
    # overall row and its two category rows.
    for name, count in {"t.md": 3, "t.tex": 1, "t.csv": 3, "t.svg": 1}.items():
        decodelens.report(path, tmp_path / name)
        assert (tmp_path / name).read_text("utf-8").count(notice) == count
    decodelens.report([path, path], tmp_path / "two.md")
    assert notice in (tmp_path / "two.md").read_text("utf-8").splitlines()[2]
    assert str(SummaryTable(evaluation)).count(notice) == as_csv(evaluation).count(notice) == 3
    evaluation.header.planned = 3
    assert "Unfinished" not in str(SummaryTable(evaluation)) + as_csv(evaluation)


def test_every_report_counts_the_unclear_answers(tmp_path):
    evaluation = results({"greedy": [1, 0, 1, 1], "vcd": ["?", "?", "?", 1]}, "aabb")
    assert column_of(evaluation, "accuracy") == ["75.0", "25.0"]
    assert column_of(evaluation, "unclear") == ["0", "3"]
    assert [row["unclear"] for row in SummaryTable(evaluation).categories["b"]] == [0, 1]
    rows = csv.DictReader(as_csv(evaluation).splitlines())
    assert [row["unclear"] for row in rows if row["method"] == "vcd"] == ["1", "1", "1", "0"]
    path = saved(evaluation, tmp_path / "r.jsonl")
    expected = {"t.md": "0.0 (2 unclear)", "t.tex": "(0 to 3 per row)", "t.svg": "vcd (3 unclear)"}
    for name, text in expected.items():
        decodelens.report(path, tmp_path / name)
        assert text in (tmp_path / name).read_text("utf-8")
    assert "3 answers are unclear and count as 0." in str(SummaryTable(evaluation))


def test_an_item_without_a_picture_is_counted_apart():
    evaluation = results({"greedy": [1, 0, 1]})
    evaluation.outcomes[1].media = evaluation.outcomes[2].media = ""
    assert "3 items on 1 image, 2 asked as text, 0 failed." in str(SummaryTable(evaluation))
