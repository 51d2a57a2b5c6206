"""`decodelens.grade` on answers of each kind. The expected grades are model-labelled."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decodelens import InputError, grade
from decodelens.evaluation.scorers import formulas, vqa

WHAT = "What is it?"
FOUR = "Which animal is it?\nA. cat\nB. dog\nC. horse\nD. cow"
TEN = FOUR + "\nE. hen\nF. pig\nG. goat\nH. fox\nI. lion\nJ. bear"
DOG, DOGS = "Is there a dog in the image?", "How many dogs are there?"
# A question, a reference, and between bars the answers that are right and those that are wrong.
CASES = [
    (
        FOUR,
        "B",
        "B|b|(b)|B.|**B**|B) dog|b. dog|Option B|Answer: B|The answer is b.|dog|A dog.|"
        "It is a dog.|The answer is B because it barks.|B\nIt barks, and a cat would not.|"
        "B\nA cat is smaller.|Not (A); it is (B).|It's not A, it's B.|B, not A|I think it is B|"
        "A is wrong. B is correct.|A and C are wrong, so B.|I would choose B since it barks|"
        "The answer is A. Wait, the answer is B.|\\boxed{B}|\\boxed{\\text{B}}|B - dog|"
        "<think>Maybe A.</think>B|The correct option is (B).|B is correct|答案是B|"
        "The animal is a dog, not a cat.|(A) is incorrect; (B) fits.|"
        "A. cat: no\nB. dog: yes\nSo the answer is B.|B because A is too small",
        "A|A or B|A, B, C, D|Not B.|B is wrong.|A. cat\nB. dog\nC. horse\nD. cow|cat or dog|E||"
        "I cannot tell.|A hot dog|<think>B|Both A and B|The answer is C, not B.|(B) or (C)|"
        "B. dog or C. horse|Neither A nor B",
    ),
    (
        FOUR,
        "A",
        "A|a|A.|A cat.|A because it meows|The answer is A as it purrs.|It is A|A is the answer.",
        "The answer is B because a cat would be smaller.|Not (A); it is (B).|A dog.|"
        "A small dog is shown.|It is a horse.|The answer is a dog.|A bird.",
    ),
    (FOUR, "b", "B|dog", "A"),
    (FOUR, "B. dog", "B|dog|(B)", "A|cat"),
    (FOUR, "(B) dog", "B", "C"),
    (FOUR, "dog", "B|The answer is B.|A dog", "A|C. horse"),
    (FOUR, "A, C", "A and C|AC|C, A", "A|A, B, C|A or C"),
    (TEN, "I", "I|I.|(I)|The answer is I because of the mane.|I think it is I|lion", "I see a fox"),
    (TEN, "C", "The answer is C because I see a mane.|I choose C.|I'd say C", "J|I"),
    ("Which? (A) 3 (B) 5 (C) -5", "B", "B|5|It is 5.|five", "-5|3|15"),
    ("Which vitamin?\nA. vitamin C\nB. vitamin D\nC. vitamin A", "A", "It is vitamin C.", "C"),
    ("Is it wet?\nA. Yes\nB. No", "B", "No|No, it is dry.|B. No", "Yes"),
    ("Which? A. cat B. dog", "dog", "B", "A"),
    (WHAT, "A", "The letter A.|A|Vitamin A|The answer is A because it is first", "A dog|A+|B"),
    (WHAT, "A+", "A+|It is A+.", "A|A-"),
    (WHAT, "C++", "c++", "C|C#"),
    *((DOG, yes, "Yes.|Yes, there is a dog.", "No.|Maybe") for yes in ("Y", "1", "TRUE", "yes.")),
    *((DOG, no, "No.|There is no dog.", "Yes.|No idea") for no in ("n", "0", "False", "No, none")),
    (DOG, "Yes, there is", "Yes.|There is a dog.", "No, there is not"),
    (DOG, "There is no dog.", "No.", "Yes."),
    (
        DOG,
        "no",
        "NO|**No**|Certainly! There is no dog.|Sure, I don't see a dog.|Certainly not.|"
        "Of course! The image does not contain a dog.|There isn't.|A dog is not visible.|"
        "Sure! No, only a cat.|I see a cat, so no.|There is a cat but no dog.|Not at all.|"
        "The image shows a sofa. There are no dogs.|Absolutely not!",
        "No idea.|A snowboard.|There is no way to tell.|I am not sure.|Yes and no|No or yes|"
        "There is a dog with no collar.|No doubt, there is a dog.||There is no cat.",
    ),
    (
        DOG,
        "yes",
        "Certainly!|Sure, there is a dog.|There is.|Yes. There is no cat.|A dog is on the sofa.|"
        "There is a dog with no collar.|Yes, no doubt.|The dog is not asleep.",
        "Certainly! There is no dog.|Yes/no|There might be a dog.|There is a cat.|Yesterday|"
        "There is a hot dog.|Sure! I see only a cat.",
    ),
    ("Is the cat on the table?", "yes", "The cat is on the table.", "The cat is under the table."),
    ("Is the dog chasing the cat?", "yes", "The dog is chasing a cat", "The cat is chasing a dog"),
    ("What does the sign say?", "no parking", "It says No Parking.", "No.|Parking"),
    (
        "How much is it?",
        "5",
        "5|$5|five|5.00|5 dollars|It costs $5.|About 5|10/2|x = 5|$5$|5, not 6|The 2 cups cost $5 "
        "in total.|2 + 3 = 5|The answer is 5. There are 2 and 3.",
        "-$5|$-5|−5|minus five|negative 5|$5k|5 million|5M|15|5.5|0.5|1/5|5/2|5^2|5²|5π|5x|5-6|"
        "5 or 6|More than 5|At least 5|Not 5|5 + 1 = 6|5 + 1 =|2 + 3|5:30|1 2 3 4 5|5 1/2|5e3|"
        "Between 4 and 5|\\frac{5}{7}|five hundred|twenty-five|5½|<5",
    ),
    (WHAT, "-5", "-5|-$5|minus 5|5 degrees below zero", "5|$5"),
    (WHAT, "2", "2|\\sqrt{4}|2nd", "\\sqrt{2}|√2|sqrt(2)|2π|2\\pi|2\\sqrt{3}|x^2|2 million|2-3"),
    (
        WHAT,
        "1/2",
        "\\boxed{\\frac{1}{2}}|0.5|.5|½|$\\dfrac12$|one half|50%|2/4|So it is $\\frac{1}{2}$.",
        "2/1|\\frac{2}{1}|1|2|-1/2|-\\frac{1}{2}|\\frac{1}{2}\\pi",
    ),
    (WHAT, "\\frac{1}{3}", "1/3|0.33333|one third", "0.3|3"),
    (WHAT, "1200.5", "$1,200.50|1.2005k", "1,200|200.5"),
    (WHAT, "2000000", "2 million|two million|$2m|2e6|2 \\times 10^6|2,000,000", "2|2 m"),
    (WHAT, "121", "one hundred and twenty-one", "one hundred"),
    (WHAT, "1,25", "1.25|x = 5/4", "125"),
    (WHAT, "1,250", "1250", "1.25"),
    (WHAT, "=1.25", "1.25|1 1/4", "1"),
    (WHAT, "50%", "50|50 percent|0.5", "5%|$50"),
    ("How long is it?", "5 cm", "5cm|5 centimetres|5|It is 5.0 cm long.", "5 m|5 km|5 cm²|5 in2"),
    ("How fast?", "60 km/h", "60 kilometres per hour|60 kph", "60 mph|60 km"),
    ("How warm?", "20°C", "20 degrees Celsius|20 degrees|20 °C", "20°F|-20°C"),
    ("What is this banknote?", "ten pound", "£10|Ten pounds.", "Ten.|$10"),
    ("Give it with one decimal place. What is x?", "1.2", "1.23|1.15", "1.26"),
    (
        DOGS,
        "0",
        "None.|Zero|There are no dogs.|There are no dogs, only two cats.|I don't see any dogs.",
        "There is no way to tell.|No idea|I cannot count them.|No fewer than two|Not sure|"
        "The dogs have no collars.|There is no information about that.",
    ),
    (
        DOGS,
        "2",
        "Two.|There are two dogs and three cats.|One man walks two brown dogs.|"
        "2. One is black and one is white.|There are two dogs: one black and one white.|"
        "Let me count. One is left. One is right. Therefore, there are 2.",
        "There are no dogs, only two cats.|Three dogs and two cats.|Two or three dogs",
    ),
    (DOGS, "1", "One.|A single dog.", "Yes.|No one knows"),
    (DOGS, "none", "Zero", "One"),
    (DOGS, "two dogs", "2", "3 dogs"),
    (WHAT, "2\\sqrt{2}", "\\sqrt{8}|2√2|The side is $2\\sqrt{2}$ cm.|2*sqrt(2)", "2|\\sqrt{2}"),
    (WHAT, "x^2 + 2x + 1", "(x+1)^2|x² + 2x + 1", "(x-1)^2|1"),
    (WHAT, "\\frac{\\pi}{2}", "π/2|pi/2", "2/π|2"),
    (WHAT, "[10, 20, 110, 220]", "(10, 20, 110, 220)|The box is [10,20,110,220].", "20|[20, 10]"),
    (WHAT, "3:30", "It is 3:30.", "3|30|3:35"),
    (WHAT, "007", "007", "7"),
    (WHAT, "AED-632", "AED 632|aed632", "AED-633"),
    (
        "Where is this?",
        "paris",
        "Paris, Texas, USA|Paris, France|It is in Paris.|The city of Paris",
        "Paris, Rome, London|Paris or Rome|Not Paris|Paris, Rome, Madrid, Spain|Paris and Rome",
    ),
    ("Which state?", "maine", "Maine, USA", "Maine, Massachusetts, Rhode Island, Vermont."),
    ("Which city?", "York", "York, England", "New York|Yorkshire"),
    (
        "What animal is this?",
        "dog",
        "A brown dog|Dogs.|The dog sleeps.|A dog sleeping on a sofa.|It's a dog, not a cat.|"
        "A dog next to a cat.|A small, brown dog.|A dog, a golden retriever.|In the image, a dog.|"
        "It is a cat. Actually, it is a dog.|Sure! It is a dog.|A dog because it barks.|"
        "This is a dog, and it is asleep.|A black and white dog",
        "hot dog|Two hot dogs|A prairie dog|A toy dog|dog food|A dog bowl|cat dog horse cow|"
        "cat, dog|Cat, dog, horse|A cat and a dog|cat/dog|A cat next to a dog.|Dogma|"
        "A cat, because a dog is bigger.|It is a cat. A dog would be larger.|Cat\nDog\nHorse|"
        "A cat rather than a dog.|Unlike a dog, this is a cat.|I cannot tell if it is a dog.|"
        "It is a dog. Actually, it is a cat.|The dog is not there.|cat horse dog",
    ),
    (WHAT, "bear", "A polar bear", "A teddy bear"),
    (WHAT, "lion", "A lion", "sea lion|mountain lion"),
    (WHAT, "fire", "A fire", "A fire truck|fire hydrant"),
    (WHAT, "hot dog", "Hotdog|Two hot dogs", "dog"),
    (WHAT, "bus", "A school bus|Two buses", "A bus stop"),
    (WHAT, "table lamp", "Two table lamps", "table"),
    (WHAT, "wolf", "Wolves", "Wolverine"),
    (WHAT, "café", "A cafe", "A cave"),
    (WHAT, "USA", "U.S.A.", "US"),
    (WHAT, "猫", "猫。", "狗"),
    (WHAT, "vitamin A", "It is vitamin A.", "Vitamin C"),
    (WHAT, "salt and pepper", "Pepper and salt.|It is salt and pepper", "salt"),
    (WHAT, "mantle", "The mantle.", "Outer core, mantle, crust, inner core."),
    (WHAT, "umbrella", "An umbrella. So he stays dry.", ""),
    (WHAT, "tennis", "Tennis. The answer is based on the racket.", "table tennis"),
    ("What kind of racket?", "tennis", "A tennis racket", "A squash racket"),
    ("What fruit is it?", "orange", "Oranges.|An orange", "Apples and oranges"),
    (
        "What colour is the car?",
        "red",
        "Red.|The car is red.|Dark red|A red car.|Red, not blue.|Red with white stripes|"
        "The bus is blue and the car is red.|The car next to the blue bus is red.|"
        "A blue bus passes a red car.|The image shows a white wall. The car is red.",
        "red green blue yellow white|Red, green and blue|Red or blue|not red|It is covered.|"
        "The car next to the red bus is blue.|The car is blue and the bus is red.|red/blue|"
        "A red bus passes a blue car.",
    ),
    ("What colour is the cow?", "black and white", "White and black", "Black"),
    ("What colour is the mug?", "The mug is red.", "Red", "Blue"),
    ("What colour is it?", "grey", "gray", "green"),
    (
        "Who is taller?",
        "man",
        "The man is taller than the woman.|The woman is shorter than the man.|The man.|"
        "Compared to the woman, the man is taller.|The woman is not taller; the man is.",
        "The woman is taller than the man.|The man is shorter than the woman.|The woman.|"
        "The man is not taller.|The man and the woman",
    ),
    (
        "Who is chasing?",
        "dog",
        "The dog is chasing the cat.|The cat is chased by the dog.",
        "The cat is chasing the dog.|The dog is being chased by the cat.",
    ),
    ("Who won?", "france", "France beat Brazil.|The winner is France", "Brazil beat France."),
    ("What is on top?", "book", "The book is on top of the box.", "The box is on top of the book."),
    ("Which is bigger?", "bus", "The car is not as big as the bus", "The bus is not as big as it"),
    (WHAT, "cat", "A tabby cat|A cat with a hat", "cat; dog; bird|A cat-like fox|- cat\n- dog"),
    (DOGS, "3", "1. black\n2. white\n3. brown\nThere are 3 dogs.", "3 to 4|3 dozen"),
    (FOUR, "C", "c because it has a mane|Between C and D, I pick C.", "I ruled out C"),
    ("Who is being chased?", "cat", "The dog chases the cat.", "The cat chases the dog."),
    ("What is the dog chasing?", "cat", "The dog is chasing a cat.", "A ball."),
    ("Who rides the horse?", "man", "A man rides the horse.|A young man", "A woman"),
    ("Which is larger, the cat or the dog?", "cat", "The cat is larger.", "The dog, not the cat"),
    ("Is the door open or closed?", "open", "The door is open.", "Open or closed|Closed"),
    (
        "Which side is the dog on?",
        "left",
        "The left side|The cat is right and the dog is left.|Top left",
        "The dog is right and the cat is left.|left right",
    ),
    ("Where is the cat?", "under the table", "It is beneath the table.", "On the table"),
    ("Where is the cat?", "sofa", "The cat is on the sofa.|Lying next to the sofa", "On a bed"),
]


@pytest.mark.parametrize(
    ("question", "reference", "right", "wrong"), CASES, ids=[ascii(case[1]) for case in CASES]
)
def test_right_and_wrong_answers(question, reference, right, wrong):
    expected = dict.fromkeys(right.split("|"), 1) | dict.fromkeys(wrong.split("|"), 0)
    assert [a for a, mark in expected.items() if grade(question, a, [reference]) != mark] == []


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
    ],
)
def test_vqa_accuracy_normalises_as_the_benchmark_does(answer, reference, score):
    assert grade(WHAT, answer, [reference] * 10) == score


def test_fewer_references_are_alternatives_unless_they_repeat():
    assert grade(WHAT, "sofa", ["couch", "sofa", "settee", "divan", "seat"]) == 1
    assert grade(DOG, "no", ["yes"] * 8 + ["no"]) == pytest.approx(8 / 9 / 3)


def test_references_as_programs_hold_them():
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
    verdicts = {vqa.verdict(question, answer) for answer in same.split("|")}
    assert len(verdicts) == 1 and vqa.verdict(question, other) not in verdicts


@pytest.mark.slow
def test_a_formula_that_never_ends_is_wrong_and_harms_no_later_one(monkeypatch):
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
