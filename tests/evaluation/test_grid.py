"""What the results grid lists, and in what order. The expected values are worked out by hand."""

import pytest

from assets import RESULTS
from components.grid import Grid, Query
from decodelens import InputError
from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results, read_results
from decodelens.evaluation.runner import _joined
from decodelens.records.run import Cost, Difference, Disagreement, Result, Run
from tests.support.paths import FIXTURES
from tests.support.results import results, yes_no

PIXEL = "data:image/jpeg;base64,AAAA"


def ids(evaluation, **query):
    return "".join(Grid(evaluation).order(Query(**query))["ids"])


def unlabelled(*rows):
    """Builds unlabelled results from rows of answer texts, where "*" marks a doubted claim."""

    def answer(text):
        doubts = [(index, index + 1) for index, letter in enumerate(text) if letter == "*"]
        return Graded(text=text, verdict=text.lower(), counts={}, cost=Cost(), doubts=doubts)

    outcomes = [
        Outcome(id=str(n), media=f"{n}.png", question="What?", answers=list(map(answer, row)))
        for n, row in enumerate(rows)
    ]
    columns = [Column(label=name, method=name, models=["m"]) for name in ("greedy", "vcd", "ated")]
    return Results(Header(kind="unlabelled", columns=columns), outcomes)


def compare(outcome, *kinds):
    """Stores differences that cover the first character of the last answer, in reverse order."""
    answers = [Result(method="m", models=[], text=a.text) for a in reversed(outcome.answers)]
    found = [
        Difference(kind=kind, subject="cup", values=[None] * 3, spans=[[(0, 1)], [], []])
        for kind in kinds
    ]
    disagreement = Disagreement(headline="", differences=found)
    outcome.run = Run(prompt="", seed=0, media=None, results=answers, disagreement=disagreement)


def test_filters_count_and_list_the_same_items_and_letter_case_is_no_disagreement():
    evaluation = yes_no(["No.", "NO"], ["Yes", "yes"], ["Yes", "No"], "It is damaged.")
    grid = Grid(evaluation)
    assert grid.layout["counts"] == {"all": 4, "disagree": 1, "wrong": 1, "right": 1, "failed": 1}
    names = ("all", "right", "wrong", "disagree", "failed")
    assert [ids(evaluation, filter=name) for name in names] == ["0123", "0", "1", "2", "3"]
    assert [cell["official"] for cell in grid.row("0")["cells"]] == ["", "yes"]
    assert (grid.row("3")["error"], grid.row("3")["cells"]) == ("It is damaged.", [None, None])
    assert [grid.row(n)["differences"] for n in "02"] == [[], None]


def test_methods_disagree_where_one_verdict_earns_different_credit():
    evaluation = results({"greedy": [0, 0, "?"], "vcd": [1, 0, 0]}, text=["above"] * 3)
    assert Grid(evaluation).layout["counts"] == {"disagree": 1, "unclear": 1, "wrong": 1, "all": 3}
    assert ids(evaluation, sort="differences") == "012"


def test_a_search_needs_every_word_in_any_field_and_is_not_a_regular_expression():
    evaluation = unlabelled(["a Straße", "b", "c"], ["a dog", "a cat", "x"], ["a dog", "d.g", "y"])
    searches = ("STRASSE", "cat DOG", "dog", "d.g", "1.png", "zebra", " ")
    assert [ids(evaluation, search=text) for text in searches] == [
        "0",
        "1",
        "12",
        "2",
        "1",
        "",
        "012",
    ]


def test_rows_with_fewer_shared_words_come_first_until_all_have_stored_differences():
    evaluation = unlabelled(
        ["a cup", "A CUP", "a cup"],
        ["a red cup", "a red cup", "a white cup"],
        ["one dog", "two cats", "a bird"],
        ["a red cup", "a red cup", "some tea"],
    )
    assert ids(evaluation, sort="differences") == "2310"
    compare(evaluation.outcomes[1], "colour")
    assert ids(evaluation, sort="differences") == "2310"
    for index, kinds in ((0, ()), (2, ("mention", "mention")), (3, ())):
        compare(evaluation.outcomes[index], *kinds)
    assert ids(evaluation, sort="differences") == "1230"
    (shown,) = Grid(evaluation).row("1")["differences"]
    assert shown == {"kind": "colour", "subject": "cup", "spans": [[], [], [(0, 1)]]}


def test_wins_and_losses_are_decided_by_credit_including_hand_marks():
    evaluation = results({"greedy": [1, 0, 1, 0, 0], "vcd": [1, 1, 0, 0, 1]})
    evaluation.outcomes[3].answers[1].mark = 1
    assert ids(evaluation, sort="wins", method=1) == "13402"
    assert (
        ids(evaluation, sort="losses", method=1)
        == ids(evaluation, sort="wins", baseline=1)
        == "20134"
    )
    tally = Grid(evaluation).order(Query(sort="wins", method=1))["tally"]
    assert tally == {"wins": 3, "losses": 1, "ties": 1}


def test_without_references_fewer_doubts_win_and_an_unchecked_item_is_no_tie():
    evaluation = unlabelled(["a", "*", "b"], ["**", "a", "*"], ["a", "b", "c"], ["a", "b", "c"])
    for answer in evaluation.outcomes[3].answers:
        answer.doubts = None
    assert (ids(evaluation, sort="doubts"), ids(evaluation, filter="doubted")) == ("1023", "01")
    assert ids(evaluation, sort="wins", method=1) == "120"
    assert Grid(evaluation).layout["checked"] == 3


def test_an_item_shows_the_thumbnail_of_another_item_on_its_picture():
    evaluation = yes_no(*[["No", "No"]] * 3)
    for outcome, sha256 in zip(evaluation.outcomes, "aab", strict=True):
        outcome.sha256 = sha256
    evaluation.outcomes[0].thumbnail = PIXEL
    pictures = [Grid(evaluation).row(n)["pictures"] for n in "012"]
    assert pictures[0] == pictures[1] and pictures[1][0]["frames"][0]["thumbnail"] == PIXEL
    assert pictures[2] == []


@pytest.mark.parametrize(
    "path", [RESULTS / "examples.jsonl.gz", FIXTURES / "results-format-1.jsonl"]
)
def test_a_file_that_is_read_without_traces_gives_the_same_rows_and_whole_items(path):
    lines = {}
    light, whole = Grid(read_results(path, whole_lines=lines), lines), Grid(read_results(path))
    runs = [run for outcome in light.results.outcomes for run in outcome.runs]
    assert runs and not any(result.steps for run in runs for result in run.results)
    for outcome in whole.results.outcomes:
        assert light.row(outcome.id) == whole.row(outcome.id)
        assert light.with_traces(light.outcome(outcome.id)) == outcome


@pytest.mark.parametrize("query", [{"filter": "some"}, {"sort": "wins", "method": 2}])
def test_a_query_with_an_unknown_filter_or_method_is_refused(query):
    with pytest.raises(InputError):
        ids(yes_no(["No", "No"]), **query)


def test_only_small_thumbnails_are_shared_between_items_on_the_same_picture():
    evaluation = results({"greedy": [1, 1]})
    lender, borrower = evaluation.outcomes
    lender.sha256 = borrower.sha256 = "same"
    for thumbnail, pictures in ((PIXEL, 1), (PIXEL + "A" * 2_000_000, 0)):
        lender.thumbnail = thumbnail
        grid = Grid(Results(evaluation.header, evaluation.outcomes))
        assert (len(grid.row("0")["pictures"]), len(grid.row("1")["pictures"])) == (1, pictures)


def test_a_run_that_gains_answers_loses_its_comparison():
    def run(text):
        answers = [Result(method="greedy", models=["a"], text=text)]
        agreement = Disagreement(headline="The answers agree.", differences=[])
        return Run(prompt="What?", seed=0, media=None, results=answers, disagreement=agreement)

    (joined,) = _joined([run("cat"), run("dog")])
    assert len(joined.results) == 2 and joined.disagreement is None


def test_an_item_with_very_many_distinct_answers_is_ranked_by_the_first_32():
    varied, alike = [f"w{n}" for n in range(32)], [f"the same {n}" for n in range(32)]
    evaluation = unlabelled([*alike, *(f"x{n}" for n in range(300))], varied * 2)
    assert ids(evaluation, sort="differences") == "10"
