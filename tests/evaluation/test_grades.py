"""`decodelens.grade` on answers of each kind. The expected grades are model-labelled."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decodelens import InputError, grade
from decodelens.evaluation.scorers import formulas, vqa
from decodelens.evaluation.scorers.question import read_question

WHAT = "What is it?"
FOUR = "Which animal is it?\nA. cat\nB. dog\nC. horse\nD. cow"
TEN = FOUR + "\nE. hen\nF. pig\nG. goat\nH. fox\nI. lion\nJ. bear"
DOG, DOGS = "Is there a dog in the image?", "How many dogs are there?"
# Each case has a question, its references, and the right, wrong and unclear answers.
CASES = [
    (
        FOUR,
        "B",
        "B|(b)|**B**|B) dog|B: dog|dog (B)|Option B|It is a dog.|Answer: **B**|### Answer\nB|"
        "The answer is B because it barks.|B\nA cat would not bark.|Not (A); it is (B).|"
        "It's not A, it's B.|B, not A|A is wrong. B is correct.|A and C are wrong, so B.|"
        "I would choose B since it barks|The answer is A. Wait, the answer is B.|答案是B|"
        "$\\boxed{\\text{B}}$|I got \\boxed{4} legs.\nAnswer: B|<answer>B. dog</answer>|"
        "B. A pet with a collar.\n\nIt barks. Thus, it is tame.|The best answer is B, a pet.|"
        "The answer is B.\n\nA. cat: too small|"
        "The answer is B. If it mooed, the answer would be D.|"
        "It has a snout.\n\nB|Answer: B\nIt has \\boxed{4} legs.|It is no cat so the answer is B|"
        '{"answer": "B", "reason": "It barks"}|It barks. Option B is the correct answer.',
        "A|A or B|A, B, C, D|Not B.|B is wrong.|cat or dog|E||A bird.|<think>B|B. dog or C. horse|"
        "The answer is C, not B.|Answer: B/C|Answer: C\nB is a dog.|B. dog: incorrect",
        "A. cat\nB. dog\nC. horse|Answer:\nB. dog\nC. horse|I cannot tell.|A hot dog|B. cat|"
        "I do not think the answer is B.|The wrong answer is B|\\boxed{C} or \\boxed{B}|"
        "The answer is B, but C is better.|B. Actually, C.|B. dog - no|"
        "Let us go through the options.\nB. dog|Anything but B|"
        "Option B can be ruled out.|The answer is B?|I would not choose B.",
    ),
    (FOUR, "A", "a|A cat.|A because it meows|A is the answer.", "A dog.|The answer is a dog.", ""),
    *((FOUR, form, "B|dog", "A|cat", "") for form in ("b", "B. dog", "(B) dog", "dog")),
    (FOUR, "A, C", "A and C|AC|C, A", "A|A, B, C|A or C", ""),
    (TEN, "I", "I|(I)|I think it is I|lion", "I see a fox|I choose C.", ""),
    ("Which? (A) 3 (B) 5 (C) -5", "B", "B|It is 5.|five", "-5|15", ""),
    ("Is it wet?\nA. True\nB. False", "B", "False|False, because it is dry.", "True", "No."),
    ("Which key?\nA. C\nB. D\nC. A", "A", "Answer: (A) C|A. C|A (C)", "C. A|Answer: (C) A", ""),
    (
        "What is the size of angle B?\nA. 40°\nB. 50°\nC. 60°",
        "B",
        "50 degrees|\\boxed{50^\\circ}|Angle B is 50°.|∠B = 50°",
        "Angle B is 60°.|∠B = 60°|The size of angle B is 40°.",
        "In this triangle, B is obtuse.|B: 40°",
    ),
    (WHAT, "A", "The letter A.|The answer is A because it is first", "B", "A dog|A+"),
    *((DOG, yes, "Yes.|There is a dog.", "No.", "") for yes in ("Y", "1", "TRUE", "Yes, there is")),
    *((DOG, no, "No.|There is no dog.", "Yes.", "") for no in ("n", "0", "There is no dog.")),
    (
        DOG,
        "no",
        "NO|Certainly! There is no dog.|Sure, I don't see a dog.|Certainly not.|There isn't.|"
        "The image does not contain a dog.|A dog is not visible.|No, but there is a cat.|"
        "I see a cat, so no.",
        "Yes. There is no cat.|",
        "No idea.|No, I cannot tell.|Yes and no|No doubt, there is a dog.|There is no cat.|"
        "There is a dog with no collar.|No, there is a dog.|I can't see the image.|Yes, no",
    ),
    (
        "Is the dog chasing the cat?",
        "yes",
        "The dog is chasing a cat",
        "The dog is not chasing the cat.",
        "The cat is chasing a dog|The dog is hardly chasing the cat.|Maybe",
    ),
    (
        "How much is it?",
        "5",
        "$5|five|5.00|It costs $5.|About 5|10/2|x = 5|$5$|5, not 6|2 + 3 = 5|\\sqrt{25}|"
        "The answer is 5. There are 2 and 3.|I first got \\boxed{4}. The final answer is 5.",
        "-$5|−5|minus five|$5k|5 million|\\boxed{5} million|15|5.5|1/5|5^2|5π|5 or 6|Not 5|"
        "5 + 1 = 6|5 + 1 =|5:30|5 1/2|five hundred|twenty-five|5½",
        "5-6|More than 5|At least 5|1 2 3 4 5|Between 4 and 5|<5|y + 1 = 5|4 != 5|5. No, 6.|"
        "The answer is 5. Or 6 with tax.|Answer: 5\n6",
    ),
    (
        "How many coins are left?",
        "4",
        "4 coins|Four coins are left.|There are 4 coins left.|4, because 6 were spent.|"
        "I count 10. So 4 are left.|The number of coins left is 4.",
        "There are 6 coins.|None",
        "There are 4 coins. Without the old ones there are 2.|4 coins were spent.|4 stacks|"
        "Answer: There are 4 coins. Spending one leaves 3.|Sorry, the four coins are hidden.|"
        "I lack the data to count the four coins.|I see 4 coins, but some are gone.|Step 4|"
        "There are 4 coins. Take the old ones away.|4 coins. After paying, none remain.",
    ),
    (DOGS, "0", "None.|Zero|There are no dogs.|I don't see any dogs.", "No idea", "Not sure"),
    (DOGS, "1", "One.|A single dog.", "Yes.", "1. Count the dogs"),
    (DOGS, "two dogs", "2", "3 dogs", ""),
    (WHAT, "1/2", "\\boxed{\\frac{1}{2}}|0.5|.5|½|one half|50%|2/4", "2/1|-1/2", ""),
    (WHAT, "\\frac{1}{3}", "1/3|0.33333|one third", "0.3", ""),
    (WHAT, "2000000", "two million|$2m|2e6|2 \\times 10^6|2,000,000", "2|2 m", ""),
    (WHAT, "1,25", "1.25|x = 5/4", "125", ""),
    (WHAT, "50%", "50|50 percent|0.5", "5%|$50", ""),
    ("How long is it?", "5 cm", "5 centimetres|5|It is 5.0 cm long.", "5 m|\\boxed{5} km", "50 mm"),
    ("What is the length in cm?", "5", "5 cm", "5 inches", ""),
    ("How fast?", "60 km/h", "60 kilometres per hour", "60 mph|60 km", ""),
    ("How warm?", "20°C", "20 degrees Celsius|20 degrees", "20°F|-20°C", ""),
    ("What is this banknote?", "ten pound", "£10|Ten pounds.", "$10", "Ten."),
    ("Give it with one decimal place. What is x?", "1.2", "1.23|1.15", "1.26", ""),
    (WHAT, "2\\sqrt{2}", "\\sqrt{8}|2√2|2√{2}|2*sqrt(2)", "2|\\sqrt{2}", ""),
    (WHAT, "2x+1", "1 + 2x", "2(x+1)", ""),
    ("What is the asymptote?", "y = 3", "y=3", "y = 4", "x = 3"),
    (WHAT, "[10, 20]", "(10, 20)", "20", "[20, 10]"),
    ("What is the domain?", "[1, 2]", "[1,2]", "(1, 2]", ""),
    ("When was it built?", "1930", "In 1930.", "In 1931.", "Before 1930."),
    (WHAT, "007", "007", "7", ""),
    (WHAT, "AED-632", "AED 632|aed632", "AED-633", ""),
    (
        "What animal is this?",
        "dog",
        "A brown dog|Two dogs.|It's a dog, not a cat.|In the image, a dog.|Sure! It is a dog.",
        "Cat|A cat, because a dog is bigger.|A cat or a dog|Not a dog",
        "hot dog|dog food|A toy dog|cat, dog|A cat next to a dog.|Cat\nDog\nHorse|No dog|"
        "I cannot tell if it is a dog.|It is a dog. Actually, it is a cat.|Dog. It is not a dog.|"
        "There is a dog. A cat fills the rest of the picture.|There is a sofa. A dog lies on it.",
    ),
    (WHAT, "house", "A small white house", "", "The White House"),
    (WHAT, "hot dog", "Hotdog", "", "dog"),
    (WHAT, "wolf", "Wolves", "Wolverine", ""),
    (WHAT, "café", "A cafe", "A cave", ""),
    (WHAT, "USA", "U.S.A.", "", ""),
    (WHAT, "猫", "猫。", "狗", ""),
    (WHAT, "Feb", "FEB.", "March", "February"),
    ("What does the sign say?", "no parking", "It says No Parking.", "", "No.|Parking"),
    ("What does the sign say?", "trick or treat", "Trick or treat!", "", "Trick"),
    ("What kind of racket?", "tennis", "A tennis racket", "A squash racket", "table tennis"),
    (
        "What colour is the car door?",
        "red",
        "The car door is red.|Dark red|Red, not blue.|The colour of the car door is red.",
        "Red or blue|The car door is blue.",
        "The car is red.|The car door is far from red.|Red, green and blue|Red, I mean blue",
    ),
    ("What colour is the mug?", "The mug is grey.", "Gray", "Blue", ""),
    (
        "What is behind the bench?",
        "fountain",
        "A fountain is behind the bench.|There is a fountain behind the bench.",
        "A tree is behind the bench.",
        "The bench is behind a fountain.|A fountain is not behind the bench.",
    ),
    ("What is the dog chasing?", "cat", "The dog is chasing a cat.", "", "A cat chases the dog."),
    ("What is the man doing?", "running", "He is running.|The man is running.", "Walking", "Runs"),
    (
        "Which is larger, the cat or the dog?",
        "dog",
        "The dog is larger.",
        "The cat is larger.|The cat or the dog",
        "The cat is larger than the dog.|The dog is smaller.",
    ),
    ("Is the door open or closed?", "open", "The door is open.", "Open or closed|Closed", ""),
    (
        "Which side is it on?",
        "on the left",
        "Left.|To the left|Left-hand side",
        "Right",
        "Top left",
    ),
    ("Is it left or right of the cup?", "to the left of the cup", "Left", "Right", ""),
    (
        "Where is it?",
        "on the tray",
        "Tray.|On top of a tray",
        "Under the tray|Next to a tray|Sink",
        "",
    ),
    ("Where is it?", "under the bed", "It is beneath the bed.", "On the bed", "Bed"),
    *((WHAT, f"tea{sign}cocoa", "Tea|Cocoa.", "Tea or milk", "") for sign in (" or ", "/", "<OR>")),
    (WHAT, "AC/DC", "AC/DC", "", "AC"),
    (WHAT, "pears|figs", "Figs and pears.|A fig", "Plums", "Figs and plums"),
    (WHAT, "fig<AND>pear", "A pear and a fig.", "Pear|Pear or fig", "Pear, fig and plum"),
    ("What are x and y?", "3<AND>5", "3 and 5", "3 and 6", "5 and 3"),
]


@pytest.mark.parametrize(
    ("question", "references", "right", "wrong", "unclear"),
    CASES,
    ids=[ascii(case[1]) for case in CASES],
)
def test_answers_are_graded_right_wrong_or_unclear(question, references, right, wrong, unclear):
    groups = ((right, 1), (wrong, 0), (unclear, None))
    expected = {answer: mark for texts, mark in groups if texts for answer in texts.split("|")}
    found = {answer: grade(question, answer, references.split("|"), None) for answer in expected}
    assert {answer: mark for answer, mark in found.items() if mark != expected[answer]} == {}


def test_an_unclear_answer_scores_zero_by_default():
    assert grade(WHAT, "A dog would chase it.", "dog") == 0


@pytest.mark.parametrize(
    ("votes", "score"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (10, 1)]
)
def test_ten_references_give_vqa_accuracy(votes, score):
    assert grade(DOG, "No.", ["no"] * votes + ["yes"] * (10 - votes)) == score


@pytest.mark.parametrize(
    ("answer", "reference", "score"),
    [
        ("Two", "2", 1),
        ("The T-shirt!", "t shirt", 1),
        ("dont", "don't", 1),
        ("1,000", "1000", 1),
        ("3.5", "35", 0),
        ("well", "we'll", 0),
        ("dogs", "dog", 0),
        ("The mug is red.", "red", 0),
        ("<think>Blue?</think>The answer is red.", "red", 1),
        ("\\boxed{2}", "2", 1),
        ("Answer: red", "red", 0),
    ],
)
def test_vqa_accuracy_normalises_as_the_benchmark_does(answer, reference, score):
    assert grade(WHAT, answer, [reference] * 10) == score


def test_references_are_alternatives_unless_they_repeat():
    assert grade(WHAT, "7", range(10)) == 1
    assert grade(DOG, "no", ["yes"] * 8 + ["no"]) == pytest.approx(8 / 9 / 3)


def test_references_may_be_strings_numbers_booleans_or_dicts_and_bad_ones_are_refused():
    assert grade(WHAT, "red", "red") == grade(DOGS, "two", 2) == grade(DOG, "Yes", [True]) == 1
    assert grade(WHAT, "r", "red") == grade(WHAT, "", ["", "red"]) == 0
    assert grade(DOG, "no", [{"answer": "no"}] + [{"answer": "yes"}] * 9) == 0.3
    for bad in ([], [" "], None, [None], [float("nan")], [["red"]], b"red"):
        with pytest.raises(InputError, match="reference"):
            grade(WHAT, "red", bad)
    with pytest.raises(InputError, match="text"):
        grade(WHAT, None, ["red"])


@pytest.mark.parametrize(
    ("question", "same", "other"),
    [
        (FOUR, "B|The answer is (B).|A dog.", "A"),
        (DOG, "NO|There is no dog.", "Yes"),
        (DOGS, "3|There are three dogs.", "-3"),
        ("What colour is the mug?", "Red.|The mug is red.", "The mug is not red."),
        ("Is the door open or closed?", "Open.|The door is open.", "The door is closed."),
        (WHAT, "5 cm|5 centimetres", "5 m"),
    ],
)
def test_verdicts_differ_only_where_the_answers_do(question, same, other):
    verdicts = {vqa.verdict(read_question(question), answer) for answer in same.split("|")}
    assert len(verdicts) == 1 and vqa.verdict(read_question(question), other) not in verdicts


@pytest.mark.slow
def test_a_formula_that_times_out_is_wrong_and_does_not_affect_later_grading(monkeypatch):
    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(formulas, "SECONDS", 0.3)
        assert pool.submit(grade, WHAT, "9^{9^{9^{9}}} + \\sqrt{2}", "7").result() == 0
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(grade, [WHAT] * 2, ["\\sqrt{49}", "\\sqrt{48}"], "77")) == [1, 0]


def test_a_formula_is_never_run_as_a_program(tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    assert not formulas.same_formula(code, "2")
    assert not formulas.same_formula(f"\\sqrt{{\\text{{{code}}}}}", "2")
    assert not list(tmp_path.iterdir())


PIECES = "A B I ( ) . , : \n ? - $ 0 5 / 1/0 % = not no yes or and than is the one red dog next to \
hundred half ½ ٣ ² \\boxed{ } answer who by 's".split(" ")
TEXT = st.lists(st.sampled_from([*PIECES, *[" "] * 20]), max_size=12).map("".join) | st.text()


@pytest.mark.slow
@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from([FOUR, DOG, DOGS]) | TEXT, TEXT, TEXT.filter(str.strip))
def test_any_text_gets_a_grade(question, answer, reference):
    assert grade(question, answer, [reference]) in (0, 1)
