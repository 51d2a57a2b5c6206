"""Grading rules that go beyond one answer: whole data sets, MathVista, MMBench and regrading."""

import pytest

from app.commands.cli import main
from decodelens.evaluation.grading import regrade
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import read_results, write_results
from decodelens.evaluation.scorers import chair, grade_answer
from tests.support.grades import ungraded_item, ungraded_results

TEN = "sofa couch settee divan seat lounge bench futon daybed loveseat".split()


def credits(*outcomes):
    return [outcome.answers[0].credit for outcome in regrade(ungraded_results(outcomes)).outcomes]


def test_whether_references_are_votes_or_alternatives_is_decided_for_the_whole_data_set():
    all_differ = ungraded_item(0, "sofa", TEN)
    assert credits(all_differ, ungraded_item(1, "red", ["red"] * 7 + TEN[:3])) == [0.3, 1]
    assert credits(all_differ, ungraded_item(1, "red", ["red", "crimson"])) == [1, 1]
    # One accidental repeat does not turn a set of alternatives into votes.
    assert credits(all_differ, ungraded_item(1, "sofa", [*TEN[:9], "couch"])) == [1, 1]


def test_an_item_with_one_reference_can_be_right_in_a_set_of_votes():
    items = [ungraded_item(0, "no", ["yes"] * 9 + ["no"]), ungraded_item(1, "red", ["red"])]
    assert credits(*items) == [0.3, 1]


@pytest.mark.parametrize(
    ("answer", "reference", "precision", "unit", "credit"),
    [
        ("0.86", "0.9", 1, "", 1),
        ("0.84", "0.9", 1, "", 0),
        ("0.86", "0.9", None, "", 0),
        ("2/3", "0.67", 2, "", 1),
        ("1.732 m", "1.73", 2, "m", 1),
        ("1.732 cm", "1.73", 2, "m", 0),
        ("4.26 million", "4.3", 1, "million", 1),
        ("18 g/mol", "18", None, "g/mol", 1),
        ("\\sqrt{3}", "1.73", 2, "", 0),
    ],
)
def test_mathvista_answers_are_graded_with_the_items_precision_and_unit(
    answer, reference, precision, unit, credit
):
    item = ungraded_item(0, answer, [reference], "How large is it?", precision=precision, unit=unit)
    assert credits(item) == [credit]


def test_circular_accuracy_needs_every_rotation_right():
    def rotation(number, group, text):
        fields = {"media": f"{group}.png", "rotation_group": group, "rotations": 2}
        return ungraded_item(number, text, ["A"], "Which?\nA. cat\nB. dog", **fields)

    # The third question still lacks a rotation, so it counts only in the plain accuracy.
    rows = [rotation(n, *pair) for n, pair in enumerate(zip("11223", "AAABA", strict=True))]
    metrics = summarise(regrade(ungraded_results(rows))).lines[0].metrics
    assert (metrics["accuracy"].value, metrics["circular accuracy"].value) == (80, 50)


def test_regrading_a_file_keeps_its_earlier_grades_and_hand_marks(tmp_path):
    item = ungraded_item(0, "A tabby cat.", ["cat"], scorer_version=2)
    item.answers[0].counts, item.answers[0].mark = {"correct": 1}, 1
    write_results(path := tmp_path / "set.jsonl", ungraded_results([item]))
    assert main(["regrade", str(path)]) == 0
    [answer] = read_results(path).outcomes[0].answers
    assert (answer.counts, answer.credit) == ({"correct": 0, "unclear": 1}, 1)
    assert answer.earlier_grades["2"].counts == {"correct": 1}


@pytest.mark.parametrize(
    "form", ["<think>{}</think>{}", "{}\n</think>\n{}", "[THINK]{}[/THINK]<answer>{}</answer>"]
)
def test_every_scorer_ignores_reasoning(form):
    def counts(kind, reasoning, answer, truth, **more):
        output = form.format(reasoning, answer)
        return grade_answer(kind, "Is there a van?", output, truth, **more).counts

    assert counts("mme", "No van.", "Yes", ["yes"])["correct"] == 1
    pope = counts("pope", "I see no van.", "Yes", ["yes"])
    assert (pope["correct"], pope["fair_correct"], pope["strict_correct"]) == (1, 1, 1)
    assert counts("vqa", "No?", "yes", ["yes"] * 10)["correct"] == 1
    assert counts("unlabelled", "No?", "Yes", [], baseline="yes")["changed"] == 0
    caption = counts("chair", "A bus?", "A truck.", ["truck"], objects=chair.Objects("bus\ntruck"))
    assert (caption["mentions"], caption["hallucinated"], caption["words"]) == (1, 0, 2)
