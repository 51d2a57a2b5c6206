import pytest
from hypothesis import given
from hypothesis import strategies as st

from decodelens import InputError, Run
from decodelens.records.run import Result
from tests.support.runs import recorded


def answer(text):
    return Result(method="greedy", models=["a"], text=text)


def bracketed(result):
    text = result.text
    for mark in reversed(result.marks):
        text = f"{text[: mark.start]}[{text[mark.start : mark.end]}]{text[mark.end :]}"
    return text


@pytest.mark.parametrize(
    ("words", "occurrence", "expected"),
    [
        ("cat", 1, "😀 The location of the [cat]'s cat."),
        ("cat", 2, "cat, cats, [cat], cat"),
        ("cat", -1, "cat, cat, [cat]"),
        ("cat", "all", "[cat], bobcat, [cat]"),
        (" a toaster ", 1, "It is [a\ntoaster]."),
        ("a a", 1, "ba [a a]"),
        ("(2+2)", 1, "x[(2+2)]y"),
        ("cafe", 1, "cafe\u0301 [cafe]"),
        ("猫", 1, "一只[猫]在桌上"),
        ("USB", 1, "一根[USB]线"),
    ],
)
def test_marks_match_whole_words_at_the_requested_occurrence(words, occurrence, expected):
    result = answer(expected.replace("[", "").replace("]", ""))
    result.mark(words, occurrence=occurrence)
    assert bracketed(result) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["dog"], "does not contain 'dog'."),
        (["cat"], "does not contain 'cat' as whole words"),
        ([" "], "Give the words"),
        (["good", "wrong"], "'hallucinated' or 'correct'"),
        (["good", "correct", 2], "once, so there is no occurrence 2"),
        (["good", "correct", 0], "count from 1"),
    ],
)
def test_a_refused_mark_leaves_the_existing_marks_unchanged(arguments, expected):
    result = answer("A good location")
    result.mark("good location")
    with pytest.raises(InputError, match=expected):
        result.mark(*arguments)
    assert bracketed(result) == "A [good location]"


places = st.integers(0, 5)


@given(st.lists(st.tuples(places, places, st.sampled_from(["correct", "hallucinated"]))))
def test_each_character_keeps_its_latest_label(spans):
    result, expected = answer("a b c d e f"), {}
    for *ends, label in spans:
        start, end = 2 * min(ends), 2 * max(ends) + 1
        result.mark(result.text[start:end], label)
        expected |= dict.fromkeys(range(start, end), label)
    labelled = [
        (offset, mark.label) for mark in result.marks for offset in range(mark.start, mark.end)
    ]
    assert labelled == sorted(expected.items())


def test_marks_are_saved_with_the_run(tmp_path):
    run = recorded("easy")
    run.results[0].text, run.results[0].claims = "A cat and a toaster.", []
    run.results[0].mark("a toaster")
    run.save(tmp_path / "run.json")
    (mark,) = Run.load(tmp_path / "run.json").results[0].marks
    assert (mark.start, mark.end, mark.label) == (10, 19, "hallucinated")
