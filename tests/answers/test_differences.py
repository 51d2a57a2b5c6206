"""Tests how differences between answers are found and summarised in a headline."""

import pytest

import decodelens
from app.commands.cli import main
from decodelens import InputError, Run
from decodelens.answers.differences import MAX_DIFFERENCES, differences, disagreement_of
from decodelens.backend.aux_models import NliModel
from decodelens.evidence.text_models import TextModels
from decodelens.lineups import SMOL2_500M, SMOL_500M
from decodelens.records.run import Branch, MediaInfo, Result, parse_run
from tests.support.difference_cases import ALIKE, DESCRIBE, DIFFERENT
from tests.support.fixed_answers import says

COUNT = "How many cups are there?"
CARDS = [("Greedy", SMOL_500M), ("Greedy", SMOL2_500M), ("ATED", SMOL_500M), ("CAMD", SMOL_500M)]
CAPTION = "The image shows a kitchen in a house, and the mood is calm. " * 3


def run_of(question, *texts, finish="eos"):
    results = [
        Result(method=title.lower(), title=title, models=[model], text=text, finish=finish)
        for (title, model), text in zip(CARDS, texts, strict=False)
    ]
    return Run(prompt=question, seed=0, media=MediaInfo(kind="image", frames=[]), results=results)


def disputed_words(difference, texts):
    pairs = zip(texts, difference.spans, strict=True)
    return [[text[start:end] for start, end in spans] for text, spans in pairs]


@pytest.mark.real
@pytest.mark.parametrize(("question", "answers", "kind", "subject", "values"), DIFFERENT)
def test_the_first_difference_has_the_expected_kind_subject_and_values(
    question, answers, kind, subject, values
):
    first = differences(question, answers)[0]
    assert (first.kind, first.subject, first.values) == (kind, subject or first.subject, values)
    assert first.fits(answers)


@pytest.mark.real
@pytest.mark.parametrize(("question", "answers"), ALIKE)
def test_paraphrases_have_no_differences(question, answers):
    assert differences(question, answers) == []


@pytest.mark.real
def test_differences_are_ranked_and_their_spans_cover_the_disputed_words():
    texts = [
        "<think>A green cup?</think>😀 A red cup, a spoon and two plates.",
        "Three plates stand beside a cup, which is white.",
    ]
    found = differences(DESCRIBE, texts)
    assert [(d.kind, disputed_words(d, texts)) for d in found] == [
        ("count", [["two"], ["Three"]]),
        ("colour", [["red"], ["white"]]),
        ("mention", [["spoon"], []]),
    ]


@pytest.mark.real
@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (
            run_of(COUNT, "5", "Five cups.", "5.", "There are 4."),
            "The answers disagree on the count: Greedy A, Greedy B and ATED say 5; CAMD says 4.",
        ),
        (
            run_of("Is there a dog?", "Yes, there is.", "No"),
            "The answers disagree: Greedy A says yes, Greedy B says no.",
        ),
        (
            run_of(DESCRIBE, "A red cup.", "A cup.", "A white cup."),
            "The answers disagree on the colour of the cup: Greedy A says red, ATED says white.",
        ),
        (
            run_of(DESCRIBE, "A cat.", "A cat.", "A cat and a clock."),
            "ATED mentions the clock, but Greedy A and Greedy B do not.",
        ),
        (
            run_of(DESCRIBE, "A cat and a dog.", "A cat, but no dog."),
            "Greedy A mentions the dog, but Greedy B says “no dog”.",
        ),
        (
            run_of(DESCRIBE, f"A clock. {CAPTION} It", f"{CAPTION} It", finish="length"),
            "Greedy A mentions the clock, but Greedy B does not before being cut off.",
        ),
        (
            run_of(DESCRIBE, f"{CAPTION} A clock is", f"{CAPTION} It", finish="length"),
            "The wording differs, but no conflict was found before the answers were cut off.",
        ),
        (run_of(COUNT, "3", "Three."), "Every answer says 3."),
        (
            run_of(DESCRIBE, "A sofa.", "A couch."),
            "The wording differs, but no conflict was found.",
        ),
        (
            run_of(DESCRIBE, "A van by a tree.", "A vehicle by a tree.", "A tree."),
            "Greedy A mentions the van, but ATED does not.",
        ),
        (run_of(COUNT, "3", "3", "3"), "The 3 answers are identical."),
        (run_of(COUNT, "3", ""), "There is only one answer, so there is nothing to compare."),
        (
            run_of("Was ist das?", "Eine Katze sitzt auf dem Tisch.", "Ein Hund liegt im Garten."),
            "The answers are not identical, and only English can be compared in detail.",
        ),
    ],
)
def test_the_headline_summarises_how_the_answers_differ(run, expected):
    assert disagreement_of(run).headline == expected


def test_failed_answers_and_what_if_branches_are_not_compared():
    run = run_of("Is it on?", "Yes", "Yes.", "No", "No")
    run.results[2].finish, run.results[3].branch = "error", Branch(parent=0, step=0)
    assert disagreement_of(run).differences == []


def test_a_saved_disagreement_is_kept_unless_its_answers_have_changed():
    run = run_of("Is it on?", "Yes", "No")
    run.disagreement = disagreement_of(run)
    assert parse_run(run.model_dump_json()).disagreement.differences[0].values == ["yes", "no"]
    run.results.pop()
    assert parse_run(run.model_dump_json()).disagreement is None


@pytest.mark.parametrize(("question", "answers"), [(None, []), ("Q?", "Yes"), ("Q?", ["Yes", 3])])
def test_input_that_is_not_text_is_refused(question, answers):
    with pytest.raises(InputError, match="string"):
        differences(question, answers)


@pytest.mark.parametrize("question", [DESCRIBE, "What is on the table?"])
def test_the_text_sent_to_the_nli_model_is_bounded_for_many_long_answers(question, monkeypatch):
    characters, classify = [], NliModel.classify

    def counting_classify(self, pairs):
        characters.extend(len(premise) + len(hypothesis) for premise, hypothesis in pairs)
        return classify(self, pairs)

    monkeypatch.setattr(NliModel, "classify", counting_classify)
    things = "hammer ladder bucket lantern kettle pillow curtain mirror drawer basket".split()
    short_answers = [f"A red {a} and two {b}s." for a in things for b in things]
    found = differences(question, [*short_answers, " ".join(short_answers) * 50])
    assert 0 < len(found) <= MAX_DIFFERENCES and sum(characters) < 25_000


def test_compare_finds_differences_after_the_answers_and_generate_does_not(
    compare, photo, pair, monkeypatch
):
    events = list(compare("greedy", call=decodelens.stream))
    assert [event.type for event in events[-3:]] == ["finished", "compared", "done"]
    assert events[-1].run.disagreement == events[-2].disagreement

    compared = []
    monkeypatch.setattr("decodelens.engine.run.disagreement_of", compared.append)
    decodelens.generate(photo, "What?", "greedy", models=pair, max_new_tokens=1)
    assert compared == []


def test_answers_are_kept_when_a_text_model_cannot_be_loaded(compare, monkeypatch, caplog):
    def offline(_):
        raise InputError("The Hub cannot be reached.")

    monkeypatch.setattr(TextModels, "nli", property(offline))
    run = compare(says("one", "A ladder."), says("two", "A bucket."))
    assert [result.text for result in run.results] == ["A ladder.", "A bucket."]
    assert run.disagreement is None and "Hub cannot be reached" in caplog.text


def test_the_command_prints_the_headline(photo, pair, capsys):
    methods = f"{says('one', 'Yes.')},{says('two', 'No.')}"
    assert (
        main(["run", str(photo), "Is it on?", "--models", str(pair[0]), "--methods", methods]) == 0
    )
    assert "The answers disagree: one says yes, two says no.\n" in capsys.readouterr().out
