"""The scores that the Batch and Benchmarks tabs draw."""

import pytest

from components.grid import Grid
from components.scoreboard import scoreboard
from decodelens import InputError
from decodelens.evaluation.journal import locked
from decodelens.evaluation.marking import mark_answers
from decodelens.evaluation.readers.questions import read_questions
from decodelens.evaluation.reports.table import SummaryTable
from decodelens.evaluation.results import (
    read_results,
    write_results,
)
from decodelens.evaluation.scorers import SCORERS
from decodelens.files import file_hash
from experiments.measure_examples import PACKED, QUESTIONS
from tests.support.results import results, yes_no


def test_failed_items_are_left_out_of_the_scores():
    board = scoreboard(yes_no(["No.", "NO"], ["Yes", "yes"], ["Yes", "No"], "It is damaged."))
    assert board["points"][1]["estimate"].value == pytest.approx(200 / 3)
    assert "POPE's own script" in board["lead"]


def test_results_in_which_every_item_failed_still_open_and_show_the_progress():
    board = scoreboard(yes_no("It is damaged.", planned=5))
    assert (board["done"], board["planned"], board["points"]) == (1, 5, [])


def test_the_example_results_are_complete_and_match_the_current_questions_and_scorer():
    evaluation = read_results(PACKED)
    assert {(o.media, o.question, *o.truth) for o in evaluation.scored} == {
        (item.media, item.question, *item.truth) for item in read_questions(QUESTIONS).items
    }
    assert evaluation.header.scorer_version == SCORERS["vqa"].version
    for outcome in evaluation.outcomes:
        assert outcome.sha256 == file_hash(QUESTIONS.with_name(outcome.media))
        assert all(frame.thumbnail for frame in outcome.run.media.frames)
        assert not any(answer.cost.seconds for answer in outcome.answers)


def test_a_hand_mark_changes_the_tables_and_is_noted_in_them(tmp_path):
    path = tmp_path / "results.jsonl"
    write_results(path, results({"greedy": ["?", 1], "vcd": ["?", 0], "sample": [0, 0]}))
    marked = mark_answers(path, "0", ["It may be a pet "], 1)
    assert marked == read_results(path)
    figures = [(r["accuracy"], r["unclear"], r["marked_by_hand"]) for r in SummaryTable(marked)]
    assert figures == [(100, 0, 1), (50, 0, 1), (0, 0, 0)]
    assert "2 answers were marked by hand." in scoreboard(marked)["caption"]
    assert [cell["marked"] for cell in Grid(marked).row("0")["cells"]] == [True, True, False]
    unmarked = mark_answers(path, "0", ["It may be a pet"], None)
    assert [(r["accuracy"], r["unclear"]) for r in SummaryTable(unmarked)[:2]] == [(50, 1), (0, 1)]
    with pytest.raises(InputError, match="no such answer"):
        mark_answers(path, "1", ["It may be a pet"], 1)
    with locked(path), pytest.raises(InputError, match="is running"):
        mark_answers(path, "0", ["dog"], 1)
