"""Figures and reports of the items of a results file."""

import base64
import hashlib
import io

import pytest
from PIL import Image

import decodelens
from app.commands.cli import main
from assets import EXAMPLES, RESULTS
from components.figure.items import TITLES
from components.figure.typesetting import FILLS
from decodelens import InputError, reporting
from decodelens.evaluation.results import Column, write_results
from decodelens.media.pictures import thumbnail
from decodelens.methods.common.registry import BUILT_IN
from decodelens.records.run import Difference, Disagreement
from tests.support.figures import Drawn
from tests.support.results import results
from tests.support.runs import recorded

PUBLISHED = RESULTS / "examples.jsonl.gz"


@pytest.fixture
def pets(tmp_path, monkeypatch):
    """Returns results for two items without runs. Their pictures, in data/, are red and blue."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    evaluation = results({"greedy": [1, 0], "ated": [1, 1]})
    for outcome, colour in zip(evaluation.outcomes, ("red", "blue"), strict=True):
        Image.new("RGB", (40, 30), colour).save(path := tmp_path / "data" / outcome.media)
        outcome.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return evaluation


@pytest.fixture
def draw(tmp_path):
    def draw_items(evaluation, *items, **options):
        write_results(tmp_path / "results.jsonl", evaluation)
        return Drawn(tmp_path, tmp_path / "results.jsonl", items=items, **options)

    return draw_items


def colours(figure):
    """Returns the strongest colour channel of each picture, as in "RB"."""
    links = (image.get("{http://www.w3.org/1999/xlink}href") for image in figure.images)
    images = (Image.open(io.BytesIO(base64.b64decode(link.partition(",")[2]))) for link in links)
    pixels = (image.convert("RGB").getpixel((5, 5)) for image in images)
    return "".join("RGB"[pixel.index(max(pixel))] for pixel in pixels)


def test_items_without_a_run_are_drawn_in_the_order_given(pets, draw):
    figure = draw(pets, "1", 0)
    assert colours(figure) == "BR" and figure.text.count("What is it?") == 1
    assert "Greedy ATED Reference: cat ✗ dog ✓ cat Reference: cat ✓ cat ✓ cat" in figure.text
    assert figure.words_on(FILLS["wrong"]) == ["dog"] and "items 1 and 0" in figure.caption


def test_only_a_file_with_the_recorded_hash_is_shown(pets, draw, tmp_path):
    Image.new("RGB", (40, 30), "lime").save(tmp_path / "0.png")
    assert colours(draw(pets, "0")) == "R"

    (parent := tmp_path / "far" / "away").mkdir(parents=True)
    (tmp_path / "data").rename(parent / "data")
    pets.outcomes[1].media = "pets/1.png"  # A batch keeps its files without their folders.
    assert colours(draw(pets, "0", "1")) == "RB"

    (parent / "and" / "deep").mkdir(parents=True)
    (parent / "data").rename(parent / "and" / "deep" / "data")
    pets.outcomes[1].media = "1.png"
    assert colours(draw(pets, "0", "1", media="far")) == "RB"
    with pytest.warns(RuntimeWarning, match="0.png is not the one that was evaluated.*--media"):
        figure = draw(pets, "0")
    assert not figure.images and "[0.png]" in figure.line_of

    pets.outcomes[1].thumbnail = thumbnail(Image.new("RGB", (40, 30), "blue"), 40)
    with pytest.warns(RuntimeWarning, match="1.png was not found. Its thumbnail is shown"):
        assert colours(draw(pets, "1")) == "B"


def test_a_failed_item_without_a_hash_does_not_use_a_same_named_file_from_a_guessed_folder(
    pets, draw
):
    failed = pets.outcomes[0]
    failed.error, failed.answers, failed.sha256 = "Out of memory.", [], ""
    with pytest.warns(RuntimeWarning, match="0.png was not found"):
        assert not draw(pets, "0").images


def test_pictures_that_would_fill_the_memory_are_refused(tmp_path):
    run = recorded("easy")
    run.media.frames[0].thumbnail = thumbnail(Image.new("L", (2000, 2000)), 2000)
    run.more_media = [run.media] * 25
    with pytest.raises(InputError, match="too many pictures"):
        decodelens.report(run, tmp_path / "a.pdf")


def test_an_item_has_all_of_its_pictures_and_none_from_outside_the_folder(pets, draw, tmp_path):
    first, second = pets.outcomes
    hashes = ascii([second.sha256, first.sha256]).encode()
    first.media, first.sha256 = "1.png, 0.png", hashlib.sha256(hashes).hexdigest()
    assert colours(draw(pets, "0")) == "BR"
    (tmp_path / "empty").mkdir()
    second.media = "../data/1.png"
    with pytest.warns(RuntimeWarning, match="not in the folder"):
        assert not draw(pets, "1", media="empty").images


def test_published_items_have_their_charts_and_frames(tmp_path):
    options = {"items": ["1", "15", "22"], "charts": True}
    figure = Drawn(tmp_path, PUBLISHED, media=EXAMPLES, **options)
    assert len(figure.images) == 1 + 1 + 4
    assert figure.text.count("Posterior") == figure.text.count("Weight per token") == 3
    assert "single word" in figure.caption and "single word" not in figure.text
    assert len(Drawn(tmp_path, PUBLISHED, **options).images) == 6  # From the runs' thumbnails.


def test_a_run_is_found_although_it_names_its_helper_models_with_their_commits(pets, draw):
    run = recorded("easy")
    camd = run.results[-1]
    pets.header.columns[1] = Column(
        label="camd",
        method="camd",
        models=camd.models,
        settings=camd.settings | {"nli": "org/nli"},
        revisions={"org/nli": "1a2b3c"},
    )
    camd.settings["nli"] = "org/nli@1a2b3c"
    pets.outcomes[0].run, pets.outcomes[0].answers[1].text = run, camd.text
    assert "Posterior" in draw(pets, "0", charts=True).text


def test_variants_and_seeds_are_placed_next_to_their_method(pets, draw, tmp_path):
    labels = ["greedy", "vcd", "camd", "vcd alpha=0", "vcd seed=5", "vcd alpha=0 seed=5"]
    pets.header.settings = {"seed": 3}
    pets.header.columns = [
        Column(label=x, method=x.split()[0], models=["a"], seed=5 if "seed" in x else None)
        for x in labels
    ]
    for outcome in pets.outcomes:
        outcome.answers = [
            outcome.answers[0].model_copy(update={"text": f"t{n}"}) for n in range(6)
        ]
    text = draw(pets, "0", width=12).text
    assert "Greedy VCD seed=3 VCD seed=5 VCD alpha=0 seed=3 VCD alpha=0 seed=5 CAMD" in text
    assert "t0 ✓ t1 ✓ t4 ✓ t3 ✓ t5 ✓ t2" in text

    choices = ["--columns", "vcd alpha=0,vcd,1", "--rename", "vcd alpha=0=a=0", "--highlight", "1"]
    assert main(["report", "results.jsonl", "--items", "0", *choices, "--out", "a.html"]) == 0
    page = (tmp_path / "a.html").read_text("utf-8")
    assert '>a=0</th><th scope="col">VCD</th><th scope="col" data-highlighted>Greedy<' in page


def test_failures_truncated_answers_and_hallucinated_objects_are_shown(pets, draw):
    pets.header.kind, pets.header.settings = "chair", {"max_new_tokens": 2}
    first, second = pets.outcomes
    second.error, second.answers = "ATED: out of memory.", []
    for answer, finish in zip(first.answers, (None, "eos"), strict=True):
        answer.text, answer.verdict, answer.finish = "Two Dogs", "invents dog, person", finish
        answer.counts = {"hallucinated": 2}
    figure = draw(pets, "0", "1")
    assert {"Two Dogs […]", "Two Dogs", "(hallucinates: person)"} <= figure.line_of.keys()
    assert figure.words_on(FILLS["hallucinated"]) == ["Dogs", "Dogs", "hallucinated"]
    assert (
        "This item failed: ATED: out of memory." in figure.line_of
        and "Reference" not in figure.text
    )


def test_unlabelled_answers_are_compared_unless_their_run_has_a_stored_comparison(
    pets, draw, monkeypatch
):
    def disagreement(*values):
        spans = [[(0, 3)]] * len(values)
        difference = Difference(kind="answer", subject="", values=values, spans=spans)
        return Disagreement(headline="", differences=[difference])

    def offline(run):
        raise InputError("The text models cannot be downloaded.")

    pets.header.kind = "unlabelled"
    for answer in (answer for outcome in pets.outcomes for answer in outcome.answers):
        answer.counts = {}
    monkeypatch.setattr(reporting, "_compare", lambda r: disagreement(*(x.text for x in r.results)))
    assert draw(pets, "0", "1").words_on(FILLS["disputed"])[:-2] == ["dog", "cat"]
    monkeypatch.setattr(reporting, "_compare", offline)
    with pytest.warns(RuntimeWarning, match="not shaded. The text models"):
        assert not draw(pets, "1").boxes(FILLS["disputed"])

    pets.outcomes[1].run = run = recorded("easy")
    run.results = [run.results[1].model_copy(update={"text": text}) for text in ("cat", "dog")]
    run.disagreement = disagreement("cat", "dog")
    run.disagreement.differences[0].spans = [[(0, 3)], []]
    assert draw(pets, "1").words_on(FILLS["disputed"])[:-2] == ["cat"]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.pdf", {"items": ["coins"]}, "no item 'coins'. The nearest ids are '15', '16', '17'"),
        ("a.pdf", {"items": ["zzz"]}, "Its ids begin with '1', '2', '3'"),
        ("a.pdf", {"items": []}, "at least one item"),
        ("a.pdf", {"items": range(25)}, "at most 24 items"),
        ("a.pdf", {"items": ["1"], "media": "nowhere"}, "no folder at nowhere"),
        ("a.pdf", {"items": ["1"], "columns": ["vcd"]}, "1 greedy SmolVLM-500M-Instruct, 2 greedy"),
        ("a.pdf", {"charts": True}, "name its items too"),
        ("a.tex", {"items": ["1"]}, "must end in one of .html"),
    ],
)
def test_a_bad_item_selection_is_explained_and_writes_nothing(name, options, expected, tmp_path):
    with pytest.raises(InputError, match=expected):
        decodelens.report(PUBLISHED, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_the_figures_method_titles_match_the_registry():
    assert {method.name: method.title for method in BUILT_IN} == TITLES
