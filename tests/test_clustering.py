import pytest

from decodelens import cluster_answers
from decodelens.clustering.clusters import Clusters

pytestmark = pytest.mark.real

DOG, PEOPLE = "Is there a dog in the image?", "How many people are there?"
DESCRIBE = "Describe this image."
CHOICE = "Which animal is it?\nA. cat\nB. dog\nC. horse"
SAME = [
    ("Can you tell me what this is?", "Yes, it is a cat.", "A cat."),
    ("What color is the car?", "The image shows a white building. The car is red.", "Red."),
    ("How many dogs are there?", "There are no dogs, only two cats.", "Zero."),
    (DOG, "Yes.", "Yes, there is a dog."),
    (DOG, "Yes", "There is a dog in the image."),
    (DOG, "No.", "There isn't a dog in the picture."),
    (DOG, "no", "No, I don't see any dog, only a cat."),
    (DOG, "Yes.", "Let me look. There is fur and a tail. So the answer is yes."),
    (DOG, "**Yes**", "yes, a snowboarding dog"),
    (PEOPLE, "Three", "There are 3 people."),
    (PEOPLE, "21", "Twenty-one."),
    (PEOPLE, "None.", "There are no people."),
    (PEOPLE, "5", "There are 2 men and 3 women, so the answer is 5."),
    (PEOPLE, "Two.", "One dog walks beside two people."),
    ("What colour is the mug?", "Red.", "The mug is red."),
    ("What color is the car?", "gray", "It is grey."),
    ("Which side is the cup on?", "Left", "The cup is on the left side."),
    (CHOICE, "B", "The answer is (B)."),
    (CHOICE, "B. dog", "It is a dog."),
    ("What animal is this?", "Cat.", "The animal is a cat."),
    ("Is the door open or closed?", "Open.", "The door is open."),
    ("这是什么?", "猫", "猫。"),
    (
        DESCRIBE,
        "A man is riding a horse along a sandy beach.",
        "A man rides a horse on a sandy beach.",
    ),
]
APART = [
    (DESCRIBE, "Sure! A cat sleeps on a sofa.", "Sure! A dog runs on a beach."),
    ("Can you see what he is holding?", "Yes, a phone.", "Yes, a knife."),
    (
        "Which side is the dog on?",
        "The dog is left, and the cat is right.",
        "The dog is right, and the cat is left.",
    ),
    ("What color is the car?", "The image shows a white building. The car is red.", "White."),
    ("How many dogs are there?", "There are no dogs, only two cats.", "Two."),
    (PEOPLE, "There are two men and one woman.", "There are two people."),
    ("How old is the baby?", "6 months", "6 years"),
    ("How tall is he?", "5 feet 2 inches", "5 feet 11 inches"),
    ("Who wrote it?", "E. B. White", "E. L. James"),
    ("Which city is it?", "Maybe Paris.", "Maybe Rome."),
    ("Where is the cat?", "In the box.", "On the box."),
    ("What is on the flag?", "The letter S", "The letter A"),
    ("What is the number 5 player doing?", "Number 5 is running.", "Number 5 is sitting."),
    (DOG, "Yes, there is a dog in the image", "No, there is no dog in the image"),
    (DOG, "There is a dog in the image.", "There is not a dog in the image."),
    (DOG, "Yes.", "I cannot tell."),
    (DOG, "", ""),
    (PEOPLE, "There are 3 people.", "There are four people."),
    (PEOPLE, "1.5", "15"),
    (PEOPLE, "-2", "2"),
    ("What colour is the mug?", "The mug is red.", "The mug is blue."),
    ("What colour is the mug?", "Red.", "It is not red."),
    (
        "Where is the cup?",
        "The cup is on the left of the table.",
        "The cup is on the right of the table.",
    ),
    (CHOICE, "The answer is A.", "The answer is B."),
    (CHOICE, "A", "A dog."),
    ("What animal is this?", "The animal is a cat.", "The animal is a rabbit."),
    ("Is the door open or closed?", "The door is open.", "The door is closed."),
    ("这是什么?", "猫", "狗"),
    (
        DESCRIBE,
        "A red car is parked next to a blue bus.",
        "A blue car is parked next to a red bus.",
    ),
    (
        DESCRIBE,
        "Two dogs are playing in a grassy park.",
        "Three dogs are playing in a grassy park.",
    ),
    (
        DESCRIBE,
        "The man in the street is wearing a hat.",
        "The man in the street is not wearing a hat.",
    ),
    (
        DESCRIBE,
        "A man is riding a horse along a sandy beach.",
        "A bowl of soup stands on a wooden table.",
    ),
]


@pytest.mark.parametrize(("question", "a", "b"), SAME)
def test_answers_that_agree_are_joined(question, a, b):
    assert cluster_answers(question, [a, b]) == cluster_answers(question, [b, a]) == [0, 0]


@pytest.mark.parametrize(("question", "a", "b"), APART)
def test_answers_that_differ_are_kept_apart(question, a, b):
    assert cluster_answers(question, [a, b]) == cluster_answers(question, [b, a]) == [0, 1]


def test_clusters_are_numbered_by_first_appearance():
    assert cluster_answers(DOG, ["No", "Yes", "no.", "", "Yes!"]) == [0, 1, 0, 2, 1]
    assert cluster_answers(DOG, []) == []


def test_a_vague_answer_does_not_bridge_two_that_contradict():
    clusters = Clusters(DESCRIBE, lambda a, b: True)
    answers = ["A car is parked.", "A red car is parked.", "A blue car is parked."]
    assert [clusters.add(answer) for answer in answers] == [0, 0, 1]


def test_reasoning_that_was_cut_off_agrees_with_nothing():
    clusters = Clusters("How many? Think step by step.", lambda a, b: True)
    assert [clusters.add("First, I see 2 cups and", complete=False) for _ in range(2)] == [0, 1]
