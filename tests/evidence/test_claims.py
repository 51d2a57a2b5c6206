"""Tests which words of a text are claims, and how each claim is turned into a question."""

import pytest
import torch

from decodelens.backend.aux_models import EMBEDDER
from decodelens.backend.local.loading.pool import Lease
from decodelens.evidence import concreteness
from decodelens.evidence.lexicon import singular
from decodelens.evidence.phrases import asserted_phrases
from decodelens.evidence.tagging import is_english
from decodelens.evidence.wording import question_about


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A range hood hangs over a sink.", "range hood|sink"),
        ("The room features a stove, sink, and shelves.", "room|stove|sink|shelves"),
        ("The cat rests on a cutting board.", "cat|cutting board"),
        ("Two bears eat a hot dog and an orange.", "bears|hot dog|orange"),
        ("A man surfing near the traffic lights.", "man|traffic lights"),
        ("An orange cat has its left paw on the girl’s hat.", "cat|paw|girl|hat"),
        ("Bear.", "Bear"),
        ('A 12" pizza is on a plate.', "pizza|plate"),
        ("A cloud shaped like a dragon.", "cloud"),
        ("**Coffee Table and Lamps**:", "Coffee Table|Lamps"),
        ("A diamond ring in a brick building.", "diamond ring|brick building"),
        ("A light brown canopy that blocks out the sun.", "canopy|sun"),
        ("A fence made of wood or metal hides a shed.", "fence|shed"),
        ("A kitchen scene.", "kitchen"),
        ("😀 Bananas.", "Bananas"),
        ("1. **Lamp**: a TV stands behind it", "Lamp|TV"),
        ("There is no dog.", ""),
        ("There is no dog on the sofa.", "sofa"),
        ("There are no people, cars or bikes, but there is a tree.", "tree"),
        ("A man without a hat holds a cane.", "man|cane"),
        ("I don't see a dog, and the door is shut.", "door"),
        ("No, there is a cat.", "cat"),
        ("The driver is not visible.", ""),
        ("There is not only a cat but also a dog.", "cat|dog"),
        ("A bowl, which is used for serving soup.", "bowl"),
        ("He wears boots, suggesting that he owns a horse.", "boots"),
        ("It appears to be a terrier.", "terrier"),
        ('A sign reads "Fresh fish" in New York.', "sign"),
        ("Is there a dog? A woman looks at the camera.", "woman"),
    ],
)
def test_only_noun_phrases_that_the_text_asserts_are_extracted(text, expected):
    assert "|".join(text[p.start : p.end] for p in asserted_phrases(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The umbrella is open.", "Is there an umbrella"),
        ("His uniform is blue.", "Is there a uniform"),
        ("A MAT.", "Is there a mat"),
        ("The SUV is red.", "Is there an SUV"),
        ("The children are small.", "Are there any children"),
        ("Two fire hydrants.", "Are there any fire hydrants"),
        ("The snow is deep.", "Is there any snow"),
    ],
)
def test_a_question_has_the_right_article_and_number(text, expected):
    questions = [question_about(phrase, "the image") for phrase in asserted_phrases(text)]
    assert questions == [f"{expected} in the image?"]


@pytest.mark.parametrize(
    "text",
    [
        "Eine Katze sitzt auf dem Tisch neben einer Tasse.",
        "Un chat est assis sur la table à côté d'une tasse.",
        "Hay un perro en la playa con una pelota.",
        "一只猫坐在桌子上。",
        "Кошка сидит на столе.",
    ],
)
def test_other_languages_are_not_detected_as_english(text):
    assert not is_english(text)


@pytest.mark.parametrize(
    "text", ["Snowboarders.", "3", "", "A café in Ouagadougou sells a quesadilla and a drink."]
)
def test_short_answers_and_rare_words_are_detected_as_english(text):
    assert is_english(text)


@pytest.mark.real
def test_words_outside_the_examples_are_classified_by_concreteness():
    visible = "walrus teapot scooter violin cactus firefighter doughnut stapler".split()
    abstract = "elegance curiosity tranquility significance manner consistency".split()
    assert not {*visible, *abstract} & {*concreteness.VISIBLE, *concreteness.NOT_VISIBLE}
    phrases = asserted_phrases(" ".join(f"I like the {word}." for word in visible + abstract))
    with Lease(torch.device("cpu")) as lease:
        kept = concreteness.keep_visible(phrases, *lease.load([EMBEDDER]))
    assert [phrase.name for phrase in kept] == visible


def test_singular_converts_plurals_and_leaves_singular_nouns_unchanged():
    unchanged = "series lens canvas bus glass tennis abdomen".split()
    assert [singular(word) for word in unchanged] == unchanged
    plurals = "puppies brownies wolves gloves lenses toes tomatoes benches menus buses firemen"
    expected = "puppy brownie wolf glove lens toe tomato bench menu bus fireman"
    assert [singular(word) for word in plurals.split()] == expected.split()
