"""Blind votes: their ballots, their tally and its interval."""

import csv
import io

import pytest

from decodelens import InputError
from decodelens.evaluation.reports.votes import BlindVote, VoteFile
from decodelens.evaluation.reports.win_rate import win_rate
from tests.support.results import results


def cats_and_dogs(differing, identical=0):
    """Greedy always says "cat". VCD says "dog" on the first items."""
    return results(
        {"greedy": [1] * (differing + identical), "vcd": [0] * differing + [1] * identical}
    )


def choose(blind_vote, answer):
    ballot = blind_vote.next_ballot()
    choice = ("left", "right")[ballot.answers.index(answer)] if answer in ballot.answers else answer
    assert blind_vote.cast(ballot.id, choice) == ""
    return ballot


@pytest.mark.parametrize(
    ("wins", "losses", "expected"),
    [
        # With no losses, the low end p has p^n = 0.025. Five votes do not exclude 50%, and six do.
        (5, 0, (100, 100 * 0.025 ** (1 / 5), 100)),
        (0, 6, (0, 0, 100 - 100 * 0.025 ** (1 / 6))),
        # With one of each, the low end has 1 - (1 - p)^2 = 0.025.
        (1, 1, (50, 100 - 100 * 0.975**0.5, 100 * 0.975**0.5)),
        # These are the values in the standard tables of exact binomial limits.
        (8, 2, (80, 44.39, 97.48)),
        (50, 50, (50, 39.83, 60.17)),
    ],
)
def test_the_interval_is_the_exact_binomial_one(wins, losses, expected):
    assert win_rate(wins, losses) == pytest.approx(expected, abs=0.005)


def test_ties_both_bad_and_identical_answers_stay_out_of_the_win_rate():
    evaluation = cats_and_dogs(15, identical=3)
    evaluation.outcomes[-1].answers[1].text = "<think>A dog?</think>  cat\n"
    blind_vote = BlindVote(evaluation, 1, 0, VoteFile())
    assert blind_vote.tally().win_rate is None
    for answer in ["dog"] * 8 + ["cat"] * 2 + ["tie"] * 3 + ["both_bad"]:
        choose(blind_vote, answer)
    tally = blind_vote.tally()
    assert (tally.methods, tally.wins, tally.win_rate.value) == (("vcd", "greedy"), (8, 2), 80)
    assert (tally.ties, tally.both_bad, tally.identical, tally.unvoted) == (3, 1, 3, 1)
    assert BlindVote(evaluation, 0, 1, blind_vote.saved).tally().wins == (2, 8)


def test_ballot_sides_are_shuffled_and_stay_fixed_as_the_batch_grows():
    saved = VoteFile(secret="a seed")
    ballots = list(BlindVote(cats_and_dogs(400), 0, 1, saved).ballots.values())
    cat_on_the_left = [ballot.answers[0] == "cat" for ballot in ballots]
    switches = sum(map(bool.__ne__, cat_on_the_left, cat_on_the_left[1:]))
    assert 160 < sum(cat_on_the_left) < 240 and 160 < switches < 240  # Four standard deviations.
    assert [ballot.item for ballot in ballots[:5]] != list("01234")
    earlier = BlindVote(cats_and_dogs(20), 1, 0, saved).ballots.values()
    assert list(earlier) == [ballot for ballot in ballots if int(ballot.item) < 20]
    assert VoteFile().secret != VoteFile().secret


def test_a_vote_stays_with_the_answers_that_it_was_cast_on():
    evaluation, saved = cats_and_dogs(1), VoteFile()
    ballot = choose(BlindVote(evaluation, 0, 1, saved), "dog")
    evaluation.outcomes[0].answers[1].text = "fox"
    blind_vote = BlindVote(evaluation, 0, 1, saved)
    assert "have changed" in blind_vote.cast(ballot.id, "left")
    tally = blind_vote.tally()
    assert (tally.wins, tally.outdated, tally.unvoted) == ((0, 0), 1, 1)
    (row,) = csv.DictReader(io.StringIO(blind_vote.as_csv()))
    assert (row["status"], row[f"{row['choice']}_answer"]) == ("outdated", "dog")


def test_a_method_that_is_superseded_keeps_its_votes():
    evaluation, saved = cats_and_dogs(1), VoteFile()
    choose(BlindVote(evaluation, 0, 1, saved), "dog")
    vcd = evaluation.header.columns.pop()
    evaluation.header.earlier = [vcd]
    evaluation.outcomes[0].held = {vcd.key: evaluation.outcomes[0].answers.pop()}
    evaluation.outcomes.append(
        evaluation.outcomes[0].model_copy(update={"id": "later", "held": {}})
    )
    tally = BlindVote(evaluation, 0, 1, saved).tally()
    assert (tally.wins, tally.unvoted) == ((0, 1), 0)


def test_a_vote_can_be_undone_until_the_result_is_revealed():
    blind_vote = BlindVote(cats_and_dogs(2), 0, 1, VoteFile())
    ballot = choose(blind_vote, "tie")
    assert blind_vote.undo(ballot.id) == ballot == choose(blind_vote, "cat")
    blind_vote.reveal()
    assert blind_vote.undo(ballot.id) is None
    assert blind_vote.tally().wins == (1, 0)


def test_the_csv_keeps_text_as_text_and_leaves_out_open_ballots():
    evaluation = cats_and_dogs(3, identical=1)
    evaluation.header.columns[1].label = "@vcd"
    for outcome in evaluation.outcomes[:3]:
        outcome.question, outcome.answers[1].text = "+1?", '=HYPERLINK("a",\n"b")'
    blind_vote = BlindVote(evaluation, 0, 1, VoteFile())
    choose(blind_vote, evaluation.outcomes[0].answers[1].text)
    blind_vote.reveal()
    voted, skipped = csv.DictReader(io.StringIO(blind_vote.as_csv()))
    assert (voted["question"], voted["winner"], voted["status"]) == ("'+1?", "'@vcd", "counted")
    assert voted[f"{voted['choice']}_answer"] == '\'=HYPERLINK("a",\n"b")'
    assert skipped["status"] == "identical"


@pytest.mark.parametrize("methods", [(0, 0), (0, 2), (-1, 0)])
def test_a_vote_needs_two_methods_of_the_batch(methods):
    with pytest.raises(InputError, match="two different methods"):
        BlindVote(cats_and_dogs(1), *methods, VoteFile())
