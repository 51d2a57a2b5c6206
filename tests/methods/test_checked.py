"""Tests the checked decoder with a scripted model and a scripted claim checker."""

import re

import pytest

from decodelens.methods.checked import CheckedSettings, decode
from decodelens.methods.common.base import Task
from decodelens.records.run import Claim
from tests.support.scripted import Outcome, Scripted, Words, logs

WORDS = [
    "A",
    " cat",
    " dog",
    " fox",
    " pet",
    " sits",
    ",",
    " by",
    " on",
    " a",
    " mat",
    ".",
    "<end>",
]


def decode_checked(follows, doubted, tokens=20, trace=True, **settings):
    """Runs the checked decoder with a checker that doubts the words in `doubted`.

    `follows[word]` gives the probabilities of the next word, and `follows[""]` those of the first.
    """
    vocabulary = Words(*WORDS)
    vocabulary.pieces = lambda ids, known: [vocabulary.decode([token]) for token in ids]

    def script(view, fed):
        next_probs = follows[WORDS[fed[-1]] if fed else ""]
        return logs(*(next_probs.get(word, 1e-9) for word in WORDS))

    def check_claims(spec, text, cut_short):
        return [
            Claim(
                start=match.start(),
                end=match.end(),
                text=match[0],
                question=f"Is there a {match[0]}?",
                votes=[],
                support=0.129 if match[0] in doubted else 0.9,
                doubted=match[0] in doubted,
            )
            for match in re.finditer("cat|dog|fox|mat", text)
        ]

    task = Task(
        [Scripted(script, vocabulary)], "What?", tokens, trace=trace, check_claims=check_claims
    )
    return Outcome(decode(task, CheckedSettings(**settings)), vocabulary)


def sentence_script(**things):
    animals = {f" {name}": share for name, share in things.items()}
    return {
        "": {"A": 1},
        "A": {" mat": 1},
        " mat": {",": 1},
        ",": {" by": 0.6, " sits": 0.4},
        " by": {" a": 1},
        " a": animals,
        " sits": {".": 1},
        ".": {"<end>": 1},
    } | {animal: {".": 1} for animal in animals}


def test_checked_decoding_equals_greedy_when_no_claim_is_doubted():
    outcome = decode_checked(sentence_script(cat=0.6, dog=0.4), [])
    assert (outcome.text, any(step.reason for step in outcome.steps)) == ("A mat, by a cat.", False)


def test_a_doubted_word_is_replaced_and_its_step_says_why():
    outcome = decode_checked(sentence_script(cat=0.6, dog=0.4), ["cat"])
    assert outcome.text == "A mat, by a dog."
    assert [step.token_id for step in outcome.steps] == outcome.tokens
    assert outcome.steps[5].reason == "Took back “cat.”: “Is there a cat?” had support 0.12."
    assert outcome.steps[5].tables[0].top[0].label == " cat"


@pytest.mark.parametrize(
    ("things", "doubted"),
    [
        ({"cat": 0.5, "dog": 0.3, "fox": 0.2}, ["cat", "dog"]),
        ({"cat": 0.95, "dog": 0.05}, ["cat"]),
        ({"cat": 0.6, "pet": 0.4}, ["cat"]),
    ],
    ids=["the replacement is doubted too", "none is likely", "it escapes the check"],
)
def test_the_whole_clause_is_rolled_back_when_no_replacement_word_is_supported(things, doubted):
    outcome = decode_checked(sentence_script(**things), doubted)
    assert outcome.text == "A mat, sits."
    assert outcome.steps[3].reason.startswith(("Took back “by a dog", "Took back “by a pet"))
    assert decode_checked(sentence_script(**things), doubted, trace=False).tokens == outcome.tokens


def test_a_claim_in_the_last_unfinished_clause_is_checked():
    follows = sentence_script(cat=0.6, dog=0.4) | {" cat": {" sits": 1}}
    assert decode_checked(follows, ["cat"], tokens=7).text == "A mat, by a dog."


@pytest.mark.parametrize("rollbacks", [0, 3, 12])
def test_decoding_terminates_when_every_claim_is_doubted(rollbacks):
    anything = dict.fromkeys([" cat", " dog", " fox", " mat"], 0.25)
    follows = dict.fromkeys(["", *WORDS], anything)
    outcome = decode_checked(
        follows, ["cat", "dog", "fox", "mat"], tokens=6, max_rollbacks=rollbacks
    )
    assert len(outcome.tokens) == 6
    assert len(outcome.shown) <= 6 * (1 + 2 * rollbacks)
