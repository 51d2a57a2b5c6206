"""What the Benchmarks tab is given to draw."""

import pytest

from components.item_list import item_counts, item_page, why_no_pictures
from components.scoreboard import scoreboard
from decodelens import InputError
from decodelens.evaluation.readers.questions import read_questions
from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results, read_results
from decodelens.evaluation.scorers import SCORERS, grade_answer
from decodelens.files import file_hash
from decodelens.trace import Cost
from tools.measure_examples import PACKED, QUESTIONS


def yes_no(*answers, **header):
    """Each entry is two methods' answers where the truth is no, or an error."""
    version, outcomes = SCORERS["pope"].version, []
    for number, texts in enumerate(answers):
        outcome = Outcome(id=str(number), media=f"{number}.png", question="Is there a dog?")
        outcome.truth, outcome.scorer_version = ["no"], version
        outcome.error = texts if isinstance(texts, str) else ""
        for text in () if outcome.error else texts:
            verdict, counts = grade_answer("pope", outcome.question, text, ["no"])
            outcome.answers.append(Graded(text=text, verdict=verdict, counts=counts, cost=Cost()))
        outcomes.append(outcome)
    columns = [Column(label=name, method=name, models=["m"]) for name in ("greedy", "vcd")]
    return Results(Header(kind="pope", columns=columns, scorer_version=version, **header), outcomes)


def test_every_item_is_listed_and_a_shouted_no_is_no_disagreement():
    results = yes_no(["No.", "NO"], ["Yes", "yes"], ["Yes", "No"], "It is damaged.")
    assert item_counts(results) == {"disagree": 1, "wrong": 1, "right": 1, "failed": 1, "all": 4}
    ((group,),) = (item["groups"] for item in item_page(results, "right", 0))
    assert [answer["official"] for answer in group["answers"]] == ["", "yes"]
    assert item_page(results, "failed", 0)[0]["error"] == "It is damaged."
    assert [item["id"] for item in item_page(results, "all", 2)] == ["2", "3"]
    assert "--keep-traces" in why_no_pictures(results)
    board = scoreboard(results)
    assert board["points"][1]["estimate"].value == pytest.approx(200 / 3)
    assert "POPE's own script" in board["lead"]
    with pytest.raises(InputError, match="Choose the items"):
        item_page(results, "some", 0)


def test_results_in_which_all_failed_still_open_and_count_what_is_left():
    board = scoreboard(yes_no("It is damaged.", planned=5))
    assert (board["done"], board["planned"], board["points"]) == (1, 5, [])


def test_the_example_results_are_whole_and_of_todays_questions_and_rules():
    results = read_results(PACKED)
    assert {(o.media, o.question, *o.truth) for o in results.scored} == {
        (item.media, item.question, *item.truth) for item in read_questions(QUESTIONS).items
    }
    assert (
        why_no_pictures(results) == "" and results.header.scorer_version == SCORERS["vqa"].version
    )
    for outcome in results.outcomes:
        assert outcome.sha256 == file_hash(QUESTIONS.with_name(outcome.media))
        assert all(frame.thumbnail for frame in outcome.run.media.frames)
        assert not any(answer.cost.seconds for answer in outcome.answers)
