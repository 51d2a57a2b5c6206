"""What an evaluation stores for the grid: doubted claims and thumbnails."""

import base64
import io
from pathlib import Path

import pytest
from PIL import Image

import decodelens
from app.commands.cli import main
from decodelens.backend.aux_models import AuxModelSpec, Embedder
from decodelens.evaluation.results import read_results
from decodelens.evidence import concreteness, run_signals
from tests.support.fixed_answers import says

# Both nouns are among the concreteness examples, so even a random embedder classifies them
# correctly.
TEXT = "A ladder and a drum."
GERMAN = "Auf dem Bild ist eine Katze, die auf einem Tisch sitzt und nicht schläft."


@pytest.fixture(autouse=True)
def _tiny_embedder(monkeypatch, embedder):
    monkeypatch.setattr(concreteness, "MODEL", AuxModelSpec(Embedder, embedder))


def test_the_check_gives_the_claims_of_a_single_run_and_changes_no_answer(
    evaluate, tiny, monkeypatch
):
    monkeypatch.setattr(run_signals, "THRESHOLD", 2)  # Every claim is doubted.
    methods = [says("fixed", TEXT)]
    options = {"max_new_tokens": 24, "suffix": ""}
    plain = evaluate(methods, out="plain.jsonl", **options).results.outcomes
    evaluate(methods, check=True, **options)
    checked = read_results(Path("vqa-results.jsonl")).outcomes
    for before, after in zip(plain, checked, strict=True):
        assert [a.text for a in before.answers] == [a.text for a in after.answers]
        assert before.answers[1].doubts is None
        assert [TEXT[start:end] for start, end in after.answers[1].doubts] == ["ladder", "drum"]
    compare_options = {"methods": ["greedy", "fixed"], "models": tiny(), "max_new_tokens": 24}
    single_run = decodelens.compare("2.png", "What is 2?", check=True, **compare_options)
    supports = [[c.support for c in run.results[1].claims] for run in (single_run, checked[2].run)]
    assert supports[0] == pytest.approx(supports[1], abs=1e-4)


def test_the_flag_checks_the_new_items_of_a_resumed_file_and_says_so(evaluate, tiny, capsys):
    evaluate([says("fixed", TEXT), says("german", GERMAN)], limit=2, max_new_tokens=99)
    options = ["--models", tiny(), "--methods", "fixed,german", "--max-new-tokens", "99"]
    assert main(["eval", "vqa", "set.csv", "--check", *options]) == 0
    printed = capsys.readouterr()
    assert "has 6 unchecked answers" in printed.err
    assert "german: 0 (0 of 3 answers were checked)" in printed.out
    outcomes = read_results(Path("vqa-results.jsonl")).outcomes
    assert [o.answers[1].doubts is not None for o in outcomes] == [False, False, True]


def test_each_picture_has_one_thumbnail_although_no_run_is_kept(evaluate):
    Path("set.csv").write_text("media,question,answers\n0.png,A?,a\n2.png,B?,b\n0.png,C?,c\n")
    outcomes = {o.question: o for o in evaluate(["greedy"]).results.outcomes}
    assert not any(o.run for o in outcomes.values()) and not outcomes["C?"].thumbnail
    for question, red in (("A?", 0), ("B?", 180)):
        jpeg = base64.b64decode(outcomes[question].thumbnail.partition(",")[2])
        assert Image.open(io.BytesIO(jpeg)).getpixel((0, 0)) == pytest.approx((red, 0, 99), abs=4)
