"""The measurement of the check, and what the docs and the hint say of it."""

import pytest

from decodelens.evaluation.scorers import chair
from decodelens.evaluation.scorers.chair import Objects
from decodelens.evidence import support
from decodelens.evidence.measured import HINT
from experiments import checking_table, measure_checked
from experiments.checking_scores import first_mentions


@pytest.mark.slow
def test_the_tables_and_the_hint_come_from_the_committed_results():
    items = checking_table.read_lines(checking_table.ITEMS)
    text = checking_table.PAGE.read_text(encoding="utf-8")
    checked = measure_checked.table(checking_table.read_lines(measure_checked.CHECKED))
    for name, table in (checking_table.tables() | {"checked": checked}).items():
        assert f"<!-- {name} -->\n{table}\n<!-- end -->" in text
    assert "model-labelled" in checked  # The labels belong to these captions.
    assert checking_table.hint(items) == HINT


def test_the_supports_constants_come_from_the_tuning_photographs_alone():
    sets = {name: checking_table.read_lines(path) for name, path in checking_table.FILES.items()}
    tuning, reported = sets["tuning"], sets["val"] + sets["train"]
    assert not {item["file"] for item in tuning} & {item["file"] for item in reported}
    constants = checking_table.tuned_constants(tuning)
    assert constants == {name: getattr(support, name) for name in constants}


def test_auroc_counts_ties_as_half_and_a_missed_mention_as_supported():
    claims = [{"support": p, "vote_support": p, "doubted": False} for p in (0.2, 0.9)]
    cases = [(0, True), (None, True), (1, False), (None, False)]
    mentions = [{"claim": claim, "invented": invented} for claim, invented in cases]
    scored = checking_table.mentions_of({"captions": [{"claims": claims, "mentions": mentions}]})
    assert checking_table.auroc("support")(scored) == pytest.approx((1 + 1 + 0 + 0.5) / 4)


def test_first_mentions_have_their_spans():
    objects = Objects("dog, puppy\nhot dog\nperson, baby\nelephant")
    text = "A hot dog, a baby elephant, a puppy, a dog and a person."
    found = [(name, text[start:end]) for name, start, end in first_mentions(text, objects)]
    assert found == [
        ("hot dog", "hot dog"),
        ("elephant", "elephant"),
        ("dog", "puppy"),
        ("person", "person"),
    ]


def test_the_checked_decoders_table_on_hand_worked_counts():
    objects = Objects("dog\ncat\nbus")

    def side(text, tokens):
        return {
            "text": text,
            "tokens": tokens,
            "counts": chair.grade(text, {"dog"}, objects).counts,
        }

    pairs = [("A dog, a cat.", "A dog, a rug."), ("A dog, a bus.", "A dog, a bus.")]
    items = [
        {"file": str(n), "greedy": side(before, 10), "checked": side(after, 15)}
        for n, (before, after) in enumerate(pairs)
    ]
    table = measure_checked.table(items)
    assert "| CHAIR_i | 50.0 | 33.3 [0.0, 50.0] | -16.7 [-50.0, +0.0] |" in table
    assert "changed 1 of the 2 captions. It generated 15 tokens for each" in table
