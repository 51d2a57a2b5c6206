import math

import pytest

from decodelens.evaluation.reports import coverage
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import Column, Graded, Header, Outcome, Results
from decodelens.evaluation.scorers import chair, mme, pope
from decodelens.records.run import Cost

OBJECTS = chair.Objects(
    "person, man, baby, passenger\ndog, puppy\nhot dog\nteddy bear\nbear\nwine glass\ntrain\n"
    "elephant\ntoilet\nchair, seat\nknife\nbus\n"
)


def summary(kind, *columns, images=None, subtasks=None, methods=None):
    """Summarises columns of grades, each of which has one grade per item."""
    methods = methods or ["greedy", *["other"] * (len(columns) - 1)]
    header = Header(kind=kind, columns=[Column(label=m, method=m, models=[]) for m in methods])
    outcomes = [
        Outcome(
            id=str(n),
            media=str(images[n] if images else n),
            question="",
            subtask=subtasks[n] if subtasks else "",
            answers=[
                Graded(text="", verdict=v, counts=counts, cost=Cost()) for v, counts in grades
            ],
        )
        for n, grades in enumerate(zip(*columns, strict=True))
    ]
    return summarise(Results(header, outcomes))


def values(summarised):
    return {name: estimate.value for name, estimate in summarised.lines[0].metrics.items()}


@pytest.mark.parametrize(
    ("answer", "official", "strict"),
    [
        ("No.", "no", "no"),
        ("Yes, a snowboard.", "yes", "yes"),
        ("A snowboard", "yes", None),
        ("There is not one", "no", None),
        ("Yes. But no dog.", "yes", "yes"),
        ("NO", "yes", "no"),
        ("Nothing", "yes", None),
        ("", "yes", None),
    ],
)
def test_popes_official_and_strict_parsers_read_the_expected_label(answer, official, strict):
    assert (pope.official(answer), pope.strict(answer)) == (official, strict)


def test_pope_metrics_match_hand_worked_values():
    pairs = [("Yes", "yes"), ("", "yes"), ("No", "yes"), ("Yes", "no"), ("NO", "no"), ("No", "no")]
    pairs += [("There isn't a dog.", "no"), ("There is a dog.", "yes")]
    grades = [pope.grade(*pair, "Is there a dog?") for pair in pairs]
    assert [g.verdict for g in grades] == "yes other no yes no no no yes".split()
    official = {"official accuracy": 50, "official F1": 60, "strict accuracy": 37.5, "unparsed": 3}
    assert values(summary("pope", grades)) == pytest.approx(
        {"accuracy": 62.5, "precision": 200 / 3, "recall": 50, "F1": 400 / 7, "said yes": 37.5}
        | official
    )
    # Scorer version 1 stored no "fair" counts, and its results keep the metrics that it reported.
    old = [(v, {k: n for k, n in counts.items() if "fair" not in k}) for v, counts in grades]
    assert values(summary("pope", old)) == pytest.approx(
        {"accuracy": 50, "precision": 50, "recall": 75, "F1": 60, "said yes": 75} | official
    )


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Two hot dogs and teddy bears", ["hot dog", "teddy bear"]),
        ("It is hot. Dogs drink from wine glasses.", ["dog", "wine glass"]),
        ("Train tracks near home plate", []),
        ("A baby elephant on a passenger train", ["elephant", "train"]),
        ("A toilet seat", ["toilet"]),
        ("Men with knives, puppies and buses", ["person", "knife", "dog", "bus"]),
    ],
)
def test_chair_finds_the_objects_that_a_caption_mentions(caption, expected):
    assert OBJECTS.mentions(caption) == expected


def test_chair_metrics_match_hand_worked_values():
    grades = [
        chair.grade("A man, a dog, a dog and a bus", {"person", "dog", "chair"}, OBJECTS),
        chair.grade("A train", {"train"}, OBJECTS),
    ]
    assert values(summary("chair", grades)) == {
        "CHAIR_i": 20,
        "CHAIR_s": 50,
        "recall": 75,
        "words": 5.5,
    }


def test_mme_scores_each_subtask():
    answers = ["Yes", "No", "Yes", "Yes", "Yes", "Maybe"]
    grades = [
        mme.grade(answer, label) for answer, label in zip(answers, ["yes", "no"] * 3, strict=True)
    ]
    summarised = values(
        summary("mme", grades, images="aabbaa", subtasks=["count"] * 4 + ["color"] * 2)
    )
    assert (summarised["count score"], summarised["color score"], summarised["score"]) == (
        125,
        50,
        175,
    )


def test_mme_reads_the_first_four_characters():
    answers = ["Yes, it is", " NO.", "Not sure", "**No**", "**Yes**", "y", "I say yes", ""]
    assert list(map(mme.official, answers)) == ["yes", "no", "no", "no", None, "yes", None, None]


def test_mme_totals_say_when_subtasks_are_missing():
    names = ["OCR", "count", *mme.TOTALS["Cognition"].split(), "my own"]
    grades = [mme.grade("Yes", label) for label in ["yes", "no"] + ["yes"] * 12]
    summarised = values(summary("mme", grades, images="a" * 14, subtasks=sorted(names * 2)))
    assert (summarised["Perception (2 of 10 subtasks)"], summarised["Cognition"]) == (250, 800)
    assert summarised["score"] == 1250


def test_chair_knows_the_plural_of_every_name():
    objects = chair.Objects("tv\nperson, policeman\ndog, collie\n")
    assert objects.mentions("TVs, policemen and collies") == ["tv", "person", "dog"]


def graded(marks):
    return [("", {"correct": mark}) for mark in marks]


def test_differences_are_paired_and_taken_from_the_best_greedy():
    best = [1, 0] * 100
    columns = map(graded, ([0] * 200, best, [1] * 16 + best[16:], [0, 1, *best[2:]]))
    summarised = summary("vqa", *columns, methods=["greedy", "greedy", "a", "b"])
    assert [line.verdict for line in summarised.lines] == [
        "worse",
        "reference",
        "better",
        "inconclusive",
    ]
    # 1.96 x sqrt(0.25 / 200) = 6.9 points, and 1.96 x sqrt(0.04 x 0.96 / 200) = 2.7.
    assert summarised.lines[1].metrics["accuracy"] == pytest.approx((50, 43.1, 56.9), abs=0.7)
    assert summarised.lines[2].differences["accuracy"] == pytest.approx((4, 1.3, 6.7), abs=0.5)


def test_intervals_resample_images_and_not_questions():
    summarised = summary("vqa", graded([1] * 100 + [0] * 100), images=[n // 10 for n in range(200)])
    assert summarised.lines[0].metrics["accuracy"] == pytest.approx((50, 28, 72), abs=4)


def test_pass_at_k_and_samples_needed_match_hand_worked_values():
    assert coverage.pass_at(2, 4, 1) == 0.5
    assert (coverage.pass_at(4, 4, 0), coverage.pass_at(3, 4, 2)) == (0, 1)
    assert [coverage.samples_needed(s) for s in (0, 0.1, 0.5, 0.95, 1)] == [math.inf, 29, 5, 1, 1]


@pytest.mark.parametrize(
    ("decay", "name", "exponent"),
    [
        (lambda k: 0.5 * k**-0.7, "heavy", 0.7),
        (lambda k: math.exp(-0.8 * k**0.5), "stretched", 1),
        (lambda k: 0.9 * math.exp(-0.3 * k), "light", 0.3),
    ],
)
def test_heavy_stretched_and_light_tails_are_fitted_with_their_exponent(decay, name, exponent):
    tail = coverage.fit_tail([decay(k) for k in range(1, 17)])
    assert (tail.name.split()[0], tail.exponent) == (name, pytest.approx(exponent))
