import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import decodelens
from assets import ROOT
from decodelens import InputError
from tests.support.runs import RUNS, conversation, recorded

SAVED, RESULTS = RUNS / "easy.json", ROOT / "results" / "baselines.jsonl.gz"


def figure_texts(run, folder):
    """Returns the texts of the run's figure, with None in place of each picture."""
    decodelens.report(run, folder / "figure.svg")
    elements = ElementTree.parse(folder / "figure.svg").iter()
    return ["".join(e.itertext()) or None for e in elements if e.tag.endswith(("}text", "}image"))]


@pytest.mark.parametrize("source", [recorded("easy"), SAVED, str(SAVED), [SAVED]], ids=type)
def test_an_html_report_embeds_the_run_from_an_object_a_path_or_a_list(source, tmp_path):
    decodelens.report(source, str(tmp_path / "run.HTML"))
    embedded = re.search('id="run">(.*?)</script>', (tmp_path / "run.HTML").read_text("utf-8"))[1]
    assert decodelens.Run(**json.loads(embedded)) == recorded("easy")


@pytest.mark.parametrize(
    ("source", "name", "expected"),
    [
        (lambda: [], "a.html", "none was given"),
        (lambda: RESULTS, "a.html", ".tex, .md, .csv"),
        (lambda: [RESULTS, SAVED], "a.pdf", "runs or results, not both"),
        (lambda: recorded("easy").results[0], "a.html", "not one answer"),
        (lambda: recorded("easy").results, "a.html", "not its `results`"),
        (lambda: SAVED, "a.docx", ".html, .svg, .png, .pdf"),
        (lambda: SAVED, "missing/a.html", "does not exist"),
    ],
)
def test_a_bad_source_or_file_name_is_explained_and_writes_nothing(
    source, name, expected, tmp_path
):
    with pytest.raises(InputError, match=expected):
        decodelens.report(source(), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_report_imports_neither_torch_nor_gradio_nor_a_top_level_components_package(tmp_path):
    script = (
        "import sys, decodelens; decodelens.report(*sys.argv[1:]);"
        "print({'torch', 'gradio', 'components'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", script, SAVED, tmp_path / "a.pdf"]
    assert subprocess.check_output(command, cwd=ROOT.parent, text=True).strip() == "set()"
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_the_figure_of_a_conversation_has_every_turn_and_picture(tmp_path):
    found = figure_texts(conversation(), tmp_path)
    assert found.count(None) == 2
    assert [text for text in found if text][:9] == [
        *("System", "Be brief."),
        *("User", "What is this?"),
        *("Assistant", "A cat."),
        *("User", "Here is", "Is the cat in it?"),
    ]


def test_the_figure_of_a_run_without_a_picture_starts_with_the_prompt(tmp_path):
    assert figure_texts(conversation(("user", "Why?"), media=()), tmp_path)[0] == "Why?"


@pytest.mark.parametrize("part", [["word " * 30_000], [0] * 3000], ids=["text", "pictures"])
def test_earlier_turns_count_towards_the_figures_limit(part, tmp_path):
    with pytest.raises(InputError, match="use the HTML report"):
        figure_texts(
            conversation(("user", *part), ("assistant", "Yes."), ("user", "Why?")), tmp_path
        )


def test_several_runs_share_one_html_report_of_at_most_500_columns(tmp_path):
    runs = [recorded("easy"), recorded("hard")]
    assert decodelens.report(runs, tmp_path / "a.html") == [tmp_path / "a.html"]
    page = (tmp_path / "a.html").read_text("utf-8")
    embedded = json.loads(re.search('id="run">(.*?)</script>', page)[1])
    assert [decodelens.Run(**run) for run in embedded] == runs and page.count(">Inspect<") == 2
    runs[0].results *= 126
    with pytest.raises(InputError, match="takes 500 columns"):
        decodelens.report(runs, tmp_path / "a.html")
