"""Tests the extraction and comparison of an answer's final value, which needs no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decodelens.answers.clustering.clusters import Clusters
from decodelens.answers.clustering.meaning import MeaningJudge
from decodelens.answers.clustering.reading import read_answer
from tests.support.scripted import NothingIsAlike

DOG, COUNT, WHAT = "Is there a dog?", "How many cups are there?", "What is it?"
CHOICE = "Which animal is it?\nA. cat\nB. dog\nC. horse"
ANGLE = "What is ∠B?\nA. 30°\nB. 60°\nC. 90°"


def cluster(question, answers):
    clusters = Clusters(question, MeaningJudge(question, NothingIsAlike(), NothingIsAlike()))
    return [clusters.add(answer) for answer in answers]


# " | " separates answers that must stay apart, and " = " joins those that must be together.
GROUPS = [
    (DOG, "Yes = **Yes** = yes, a small one = Certainly! = It barks. So the answer is yes. | No. ="
     " Sure. No. = <think>Yes?</think>No = It purrs. Therefore, no. | Yes and no. | No idea."),
    ("Can you see what he holds?", "Yes, a phone. = A phone | Yes, a knife."),
    (COUNT, "3 = Three. = There are three cups in the image. = 2+1=3 = 3\nTwo are full. = I see 2"
     " and 1, so the answer is 3. | 21 = Twenty-one | 105 = one hundred and five | 12 = a dozen"
     " | 0 = None. | 2300 = 2,300 = two thousand three hundred | More than 3 | Not 3 | 3 or 4"),
    (WHAT, "5 cm = 5cm = five centimetres = It is 5.0 centimeters. | 5 m = 5 metres | 5 kg | 5 in ="
     " 5 inches | 5 cm² = 5 square cm | 5 mW | 5 MW | 5°C = 5 degrees Celsius | 5°F | 5 am = 5 a.m."
     " | 5 pm | 5 km | 5 km/h"),
    (WHAT, "$5 = 5 dollars | -$5 = $-5 | $5k = $5,000 | $5M = $5 million | €5 | 5 cents"),
    (WHAT, "5 | -5 = −5 = negative five | 5% = 5 percent | 50 | 007 | 7 = x=7 | 6+1"
     " | x>=7 | x<=7"),
    (WHAT, r"0.5 = 1/2 = \frac{1}{2} = ½ = 2/4 = one half = \boxed{\dfrac{1}{2}} | 2/1 = 2"
     r" | -1/2 = $-\frac{1}{2}$ | 1 1/2 = 1½ = 1.5 | 2/3 = two thirds | \frac{\pi}{2} = π/2"),
    (WHAT, r"2 | \sqrt{2} = √2 = sqrt(2) | 2π = 2\pi = 2 pi | 2^3 = 2³ | 3^2 | 2x | x+1 = x + 1"
     " | x-1 | 3:1 | 1:3 | 3-1 | 1-3 | (2, 3) | (3, 2) | (2, -3) | 2*(x+1) | 2*x+1"),
    (WHAT, "A+ | A- | A | AB+ | AB- | C++ | C# | 😀 | 😢 | 猫 = 猫。 | 狗"),
    ("What percentage is it?", "5 = 5% = five percent | 0.5%"),
    ("How long is it?", "5 = 5 cm = 5.0 | 5 m"),
    (CHOICE, r"A = A. cat = A cat. = (a) = A. cat\nIt purrs. Thus, it is small. | B = ANSWER: $B$"
     r" = \boxed{\text{B}} = <answer>B</answer> = B because a cat is smaller. = It is a dog."
     " = Not (A); it is (B). = A is wrong. B is correct. | A, B | It is not a dog."),
    (CHOICE, "A | A. no whiskers\nB. it barks"),
    ("Is it odd?\n(A) No\n(B) Yes", "B = Yes. | A = no"),
    (WHAT, "[1] cat | [1] dog | {'paid': True} | {'paid': False}"),
    (ANGLE, "A = ∠B is 30°. = 30 degrees | B = 60° | C = ∠B=90°"),
    (WHAT, '{"a": 1, "b": [true]} = ```json\n{"b":[true],"a":1.0}\n``` = Here: {"a":1,"b":[true]}'
     ' | {"a": 1, "b": [1]} | {"a": "1", "b": [true]} | [1, 2] | [2, 1] | {"a": 1, | {"a": 2,'),
]  # fmt: skip


@pytest.mark.parametrize(("question", "groups"), GROUPS, ids=range(len(GROUPS)))
def test_equal_values_are_merged_and_different_ones_stay_apart(question, groups):
    expected = [(a, k) for k, group in enumerate(groups.split(" | ")) for a in group.split(" = ")]
    answers = [answer for answer, _ in expected]
    assert list(zip(answers, cluster(question, answers), strict=True)) == expected


@pytest.mark.parametrize(
    ("question", "text", "label"),
    [
        (DOG, "Yes, there is a dog next to", "yes"),
        (DOG, "<think>Yes, it could be", "cut off"),
        (DOG, "There is a sofa. On it lies", "cut off"),
        (CHOICE, "B. The animal has", "B"),
        (CHOICE, "A", "cut off"),  # The answer could continue as "A horse".
        (COUNT, "12", "cut off"),
        (COUNT, "1. Count the cups on", "cut off"),
        (COUNT, "There are 7 cups. Without the red", "cut off"),
        (COUNT, r"So \boxed{4}. This is because", "4"),
        (WHAT, "The image shows a room. In it there is", "cut off"),
        (WHAT, '{"name": "Acme", "total": 1', "cut off"),
        ("Describe it.", "The image shows a", "cut off"),
        ("Describe it.", "A cat lies on a sofa. Behind it", ""),
    ],
)
def test_a_truncated_sample_votes_only_if_it_already_contains_its_answer(question, text, label):
    reading = read_answer(question, text, complete=False)
    assert (reading.label, reading.abstains) == (label, label == "cut off")


def test_each_empty_answer_gets_its_own_cluster():
    assert cluster(DOG, ["No", "", "no.", "", "..."]) == [0, 1, 0, 2, 3]


@pytest.mark.parametrize(
    "piece", ["\n", " \n", "so ", "1", "$", "{", "\\boxed{", "(", "*", "a-", "A. "]
)
def test_long_repetitions_are_parsed_without_regex_backtracking(piece):
    """A regular expression with quadratic cost would take minutes on these inputs."""
    text = f"It is {piece * 50_000} a cat"
    assert cluster(WHAT, [text, text]) == [0, 0]


PIECES = (
    r"- $ 0 5 1/0 / ^ { } [ ( ) \frac \sqrt ² ½ ٣ k cm half one a hundred = answer: is A . \" _"
)
TEXT = st.lists(st.sampled_from([*PIECES.split(), *[" "] * 15]), max_size=10).map("".join)


@settings(max_examples=100)
@given(st.sampled_from([WHAT, COUNT, DOG, CHOICE]) | TEXT, TEXT | st.text(), TEXT)
def test_clustering_two_texts_does_not_depend_on_their_order(question, a, b):
    assert cluster(question, [a, b]) == cluster(question, [b, a])
