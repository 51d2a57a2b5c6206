"""Figures of runs, read back from the files."""

import re
import shutil
import subprocess

import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath
from PIL import Image

import decodelens
from app.commands.cli import main
from assets import RECORDINGS
from components.figure.answers import TINT
from components.figure.charts import COLOURS, LEADING_BAR, OTHER_BAR
from components.figure.maps import YELLOW
from components.figure.typesetting import DOUBT_COLOUR, FILLS
from decodelens import InputError, Run
from decodelens.records.run import Branch, Difference, Disagreement, Grounding, Region
from tests.support.checked_runs import HINT, checked_caption, unchecked
from tests.support.figures import Drawn
from tests.support.runs import HOSTILE, recorded


@pytest.fixture
def draw(tmp_path):
    return lambda runs, **options: Drawn(tmp_path, runs, **options)


def region(left_edge):
    return Region(picture=0, box=(left_edge, 0, 1, 1), weight=1)


def map_lefts(figure):
    """Returns each highlighted region's left edge, as a fraction of its thumbnail's width."""
    return [
        (box[0] - float(picture.get("x"))) / float(picture.get("width"))
        for box, picture in zip(figure.boxes(YELLOW), figure.images[1:], strict=True)
    ]


def run_with_answers(*texts, name="easy"):
    run = unchecked(name)
    for result, text in zip(run.results, texts, strict=False):
        result.text = text
    return run


@pytest.mark.filterwarnings("ignore:The figure is")
@pytest.mark.parametrize("inches", [2.5, 3.25, 7])
def test_text_is_at_least_7_points_and_every_word_is_whole_and_inside_the_page(draw, inches):
    runs = [Run.load(RECORDINGS / f"{name}.json") for name in ("caption", "video")]
    runs[1].results[1].text = "Uncharacteristically transparent polyethylenes."
    runs[1].results[1].claims, runs[1].disagreement = [], None
    figure = draw(runs, width=inches, charts=True, rename={"camd": "Counterfactualisation"})
    assert figure.svg.get("width") == f"{72 * inches:g}pt"
    printed = set(figure.text.split())
    for text in ("Counterfactualisation", *(r.text for run in runs for r in run.results)):
        assert set(text.split()) <= printed
    assert "Instruct" in re.findall(r"\w+", figure.text) and "Instruc " not in figure.text

    edges = []
    for element, line in zip(figure.svg.iterfind(".//{*}text"), figure.lines, strict=True):
        size = float(re.search(r"([\d.]+)px", element.get("style"))[1])
        weight = "bold" if "700" in element.get("style") else "normal"
        font = FontProperties(family="DejaVu Sans", weight=weight)
        right = line.x + TextPath((0, 0), line.text, size, font).vertices[:, 0].max()
        assert size >= 7 and 0 <= line.x < right <= 72 * inches
        edges.append((line.x, right, line.y))
    for index, (left, right, y) in enumerate(edges):
        assert not [e for e in edges[:index] if abs(e[2] - y) < 7 and e[0] < right and left < e[1]]


def test_four_long_answers_are_stacked_in_one_column_and_side_by_side_in_two(draw):
    headings = ["Greedy (A)", "Greedy (B)", "ATED (A+B)", "CAMD (A)"]
    narrow, wide = (draw(recorded("caption"), width=inches) for inches in (3.25, 7))
    assert len({narrow.line_of[heading].x for heading in headings}) == 1
    assert len({wide.line_of[heading].y for heading in headings}) == 1


def test_a_pdf_has_the_requested_width_and_only_truetype_fonts(tmp_path):
    decodelens.report(recorded("easy"), tmp_path / "a.pdf", width=3.25)
    content = (tmp_path / "a.pdf").read_bytes()
    assert re.search(rb"/MediaBox \[ 0 0 234 ", content)
    assert b"/CIDFontType2" in content and b"/Type3" not in content


def test_settings_go_in_the_caption_and_a_shared_prompt_or_model_is_printed_once(draw):
    first, second = checked_caption(), checked_caption()
    second.seed = 7
    figure = draw([first, second])
    for detail in ("preset", "Seed", "Mean tokens", HINT[:20]):
        assert detail.lower() not in figure.text.lower() and detail in figure.caption
    assert "Seeds, by row: 0, 7." in figure.caption and "Greedy (A) 64;" in figure.caption
    assert figure.text.count(first.prompt) == figure.text.count("SmolVLM-500M-Instruct") == 1
    one_model = draw(first, columns=[1, "camd"])
    assert {"Greedy", "CAMD", "Model: SmolVLM-500M-Instruct"} <= one_model.line_of.keys()


def test_notes_on_reasoning_truncation_failure_and_approximation_are_printed(draw):
    run = run_with_answers("<think>A dog?\n</think>\n\nA cat.", "<think>Hm, it", "It is a", "")
    run.results[0].mark("cat")
    run.results[1].finish = run.results[2].finish = "length"
    run.results[3].finish = "error"
    ated = run.results[2]
    ated.variant, ated.title = "top-k approximation", "ATED (top-k approximation)"
    ated.remark = "This approximates the method. It makes up to 1,024 requests."
    figure = draw(run, rename={"ated": "Ours"}, width=12)
    assert {
        *("A cat.", "(reasoning not shown)", "(cut off while reasoning)", "(failed)"),
        *("It is a […]", "[…] cut off at the token limit", "top-k approximation"),
        "Ours: This approximates the method.",
    } <= figure.line_of.keys()
    assert "dog" not in figure.text and "Hm" not in figure.text
    assert figure.words_on(FILLS["hallucinated"]) == ["cat", "hallucinated"]


def test_several_runs_get_a_row_each_and_share_their_columns(draw):
    first, second = (
        run_with_answers("a0", "a1", "a2", "a3"),
        run_with_answers("b0", "b1", "b2", "b3"),
    )
    del second.results[2]
    figure = draw([first, second], columns=["camd", "ated"], width=5.5)
    line_of = figure.line_of
    assert (
        line_of["CAMD (A)"].x
        == line_of["a3"].x
        == line_of["b3"].x
        < line_of["ATED (A+B)"].x
        == line_of["a2"].x
    )
    assert line_of["a3"].y == line_of["a2"].y < line_of["b3"].y
    assert line_of["not run"][1:] == (line_of["a2"].x, line_of["b3"].y) and "a0" not in line_of
    assert len(figure.images) == 2


def test_a_method_with_different_settings_gets_a_separate_column(draw):
    first, second = recorded("easy"), recorded("easy")
    second.results[2].settings["alpha"] = 0.25
    text = draw([first, second], columns=[3]).text
    assert "ATED alpha=1" in text and "ATED alpha=0.25" in text and text.count("not run") == 2


@pytest.mark.parametrize("inches", [2.5, 7])
def test_a_column_is_renamed_and_highlighted(draw, inches):
    run = run_with_answers("a0", "a1", "a2", "a3")
    figure = draw(run, rename={"ated": "Ours", "greedy": "Base"}, highlight="ated", width=inches)
    tinted = [
        line.text
        for line in figure.lines
        if any(a < line.x < c and b < line.y < d for a, b, c, d in figure.boxes(TINT))
    ]
    assert tinted == ["Ours", "a2"] and "Base (A)" in figure.text and "Base (B)" in figure.text
    assert "Ours is ATED on SmolVLM-500M-Instruct and SmolVLM2" in figure.caption


def test_what_ifs_are_named_by_their_token_and_an_empty_one_is_left_out(draw):
    run = recorded("easy")
    parent, branch = run.results[0], Branch(parent=0, step=0)
    for pieces in ([" No"], [" Maybe"], []):
        changes = {"pieces": pieces, "token_ids": [1] * len(pieces), "steps": [], "branch": branch}
        run.results.append(parent.model_copy(update=changes))
    text = draw(run, width=20, rename={5: "Mine"}).text
    assert "Mine what if “No” at step 1" in text and "what if “Maybe” at step 1" in text
    assert text.count("what if") == 2


def test_a_marked_word_is_pinned_to_its_highlight_so_that_any_font_lines_up(draw):
    run = run_with_answers("It is <a> cat.")
    run.results[0].mark("cat")
    figure = draw(run, columns=[1])
    (cat,) = (e for e in figure.svg.iterfind(".//{*}tspan") if e.text == "cat")
    left, _, right, _ = figure.boxes(FILLS["hallucinated"])[0]
    assert float(cat.get("x")) == pytest.approx(left + 0.5, abs=0.02)
    assert float(cat.get("textLength")) == pytest.approx(right - left - 1, abs=0.02)
    assert "It is <a> cat." in figure.line_of


def test_doubted_claims_get_a_dotted_line_and_a_legend_entry(draw):
    def dotted(figure):
        return sum(DOUBT_COLOUR in e.get("style", "") for e in figure.svg.iterfind(".//{*}path"))

    figure = draw(checked_caption(), width=20)
    # Two claims are doubted, and the third dotted line is in the legend.
    assert dotted(figure) == 3 and "doubted by the check" in figure.line_of
    figure = draw(unchecked())
    assert not dotted(figure) and "doubt" not in figure.text + figure.caption


def test_disputed_words_are_shaded_only_if_the_shown_answers_differ(draw):
    run = run_with_answers("A red cup", "A white cup", "A red cup", "A cup")
    spans = [[(2, 5)], [(2, 7)], [(2, 5)], []]
    colour = Difference(
        kind="colour", subject="cup", values=["red", "white", "red", None], spans=spans
    )
    run.disagreement = Disagreement(headline="", differences=[colour])
    figure = draw(run, columns=[1, 2, 4])
    assert figure.words_on(FILLS["disputed"]) == ["red", "white", "answers", "disagree"]
    assert "disagree on the colour of the cup" in figure.caption
    assert not draw(run, columns=[1, 3, 4]).boxes(FILLS["disputed"])


def test_charts_draw_the_recorded_weights_and_posteriors_with_labels(draw):
    run = unchecked("hard")
    ated, camd = run.results[2:]
    ated.steps, ated.pieces = ated.steps[:2], [" Ten", " rows"]
    ated.steps[0].weights, ated.steps[1].weights = [0.25, 0.75], [0.6, 0.4]
    assert "Posterior" not in draw(run).text
    figure = draw(run, columns=["ated", "camd"], charts=True)
    first, second = ([d - b for _, b, _, d in figure.boxes(colour)] for colour in COLOURS[:2])
    assert [a / (a + b) for a, b in zip(first, second, strict=True)] == pytest.approx([0.25, 0.6])
    assert {"Ten", "rows", "A", "B", "stops at 95%", camd.text} <= figure.line_of.keys()

    posteriors = sorted((c.posterior for c in camd.rounds[-1].clusters), reverse=True)
    bars = [c - a for a, _, c, _ in figure.boxes(LEADING_BAR) + figure.boxes(OTHER_BAR)]
    assert bars[1] / bars[0] == pytest.approx(posteriors[1] / posteriors[0], rel=1e-3)
    assert f"{posteriors[0]:.0%}" in figure.line_of
    with pytest.warns(RuntimeWarning, match="no charts"):
        draw(run, columns=["greedy"], charts=True)


def test_a_words_attention_map_is_drawn_at_its_recorded_region_of_the_picture(draw):
    run = run_with_answers("A red cup")
    regions = [[], [Region(picture=0, box=(0.5, 0.25, 0.75, 0.5), weight=0.4)], []]
    run.results[0].pieces = [" A", " red", " cup"]
    run.results[0].grounding = [Grounding(logprob=0, logprob_without=0, regions=r) for r in regions]
    figure = draw(run, columns=[1], maps=["red"])
    ((left, _, right, _),) = figure.boxes(YELLOW)
    x, width = (float(figure.images[-1].get(name)) for name in ("x", "width"))
    assert (left, right) == pytest.approx((x + width / 2, x + 0.75 * width), abs=0.5)
    with pytest.raises(InputError, match="a map for 'cup'"):
        draw(run, maps=["cup"])


def test_maps_begin_with_the_doubted_claims_and_come_only_on_request(draw):
    run = checked_caption()
    for claim in run.results[2].claims:
        claim.regions = [region(0)]
    assert len(draw(run, columns=["ated"]).images) == 1
    assert "wooden table cup saucer" in draw(run, columns=["ated"], maps=True).text


def test_the_checks_shared_map_is_drawn_once_and_under_no_method(draw):
    run = run_with_answers("A cup", "A cup")
    claim = checked_caption().results[2].claims[0]
    run.check, run.results = checked_caption().check, run.results[:2]
    shared = {"start": 2, "end": 5, "text": "cup", "regions": [region(0)]}
    for result in run.results:
        result.claims = [claim.model_copy(update=shared)]
    figure = draw(run, maps=True)
    assert len(map_lefts(figure)) == 1 and "the same for every method" in figure.text

    for result, left_edge in zip(run.results, (0.25, 0.5), strict=True):
        result.pieces = ["A cup"]
        result.grounding = [Grounding(logprob=0, logprob_without=0, regions=[region(left_edge)])]
    figure = draw(run, maps=True)
    assert map_lefts(figure) == pytest.approx([0.25, 0.5], abs=0.01)
    assert "the same for every method" not in figure.text


def test_a_caption_that_the_user_edited_is_never_replaced(tmp_path):
    run, figure, caption = run_with_answers(), tmp_path / "a.svg", tmp_path / "a-caption.tex"
    for run.seed in (1, 2):
        assert decodelens.report(run, figure, columns=[1]) == [figure, caption]
    caption.write_text(edited := caption.read_text().replace("Seed 2.", "My words."))
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="new caption is in a-caption-2.tex"):
            decodelens.report(run, figure, columns=[1])
    assert caption.read_text() == edited and "My words." in edited
    assert "Seed 2." in (tmp_path / "a-caption-2.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.filterwarnings("ignore:No installed font")
def test_the_caption_compiles_whatever_the_names(tmp_path):
    run = run_with_answers()
    run.results[0].models = [r"org/a_b%c^^M\undefined"]
    rename = {"ated": r"#1 & {$x_} 猫 é \bad", "camd": HOSTILE[:80]}
    decodelens.report(run, tmp_path / "my_figure 1.pdf", rename=rename, width=3.25)
    (tmp_path / "my_figure 1-caption.tex").rename(tmp_path / "caption.tex")
    document = r"\documentclass[twocolumn]{article}\usepackage{graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(document + r"Text \input{caption}\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert compiled.returncode == 0, compiled.stdout


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.pdf", {"columns": ["beam"]}, "no column 'beam'.*1 greedy, 2 greedy, 3 ated, 4 camd"),
        ("a.pdf", {"columns": [0]}, "no column 0"),
        ("a.pdf", {"columns": []}, "at least one column"),
        ("a.pdf", {"columns": [1], "rename": {"ated": "Ours"}}, "no column 'ated'"),
        ("a.pdf", {"rename": {"ated": " "}}, "1 to 80 characters"),
        ("a.pdf", {"rename": ["ated=Ours"]}, "as in rename="),
        ("a.pdf", {"highlight": "greedy"}, "Only one column"),
        ("a.pdf", {"width": 504}, "in inches"),
        ("a.pdf", {"width": float("nan")}, "in inches"),
        ("a.pdf", {"maps": True}, "with the check on"),
        ("a.pdf", {"items": ["1"]}, "one results file"),
        ("a.pdf", {"metrics": ["accuracy"]}, "Only a table"),
        ("a.html", {"width": 5}, "figure takes width"),
    ],
)
def test_options_that_cannot_be_met_are_refused(name, options, expected, tmp_path):
    with pytest.raises(InputError, match=expected):
        decodelens.report([unchecked("easy")] * 2, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_the_report_command_takes_figure_options_and_warns_of_missing_glyphs(tmp_path, capsys):
    run_with_answers("𒀀 is a sign").save(saved := tmp_path / "run.json")
    options = ["--columns", "1,ated", "--width", "4", "--out", str(tmp_path / "a.png")]
    assert main(["report", str(saved), str(saved), *options]) == 0
    assert Image.open(tmp_path / "a.png").width == 1200
    printed = capsys.readouterr()
    assert "1 of the figure's characters" in printed.err and "a-caption.tex" in printed.out
