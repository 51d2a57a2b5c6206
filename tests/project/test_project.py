"""The docs, the metadata and the published files agree with the code."""

import ast
import gzip
import json
import re
import sys
from importlib.metadata import packages_distributions

import pytest
import yaml
from packaging.utils import canonicalize_name

import decodelens
import models
from assets import RECORDINGS
from decodelens import Run, limits
from decodelens.backend.aux_models import EMBEDDER
from decodelens.evaluation.results import Column, Header, read_results
from decodelens.methods.common.presets import PRESETS
from decodelens.methods.common.registry import BUILT_IN
from experiments import measure_detail, publish, record_gallery
from experiments.blocks import DOCS, write_block
from experiments.checking_table import read_lines
from tests.support.paths import FIXTURES, TOP
from tests.support.requirements import PROJECT, REQUIRED
from tests.support.runs import contains

OURS = {"app", "assets", "components", "decodelens", "models"}


def doc(name):
    return (TOP / name).read_text(encoding="utf-8")


def test_requirements_and_pyproject_agree_and_every_range_is_closed():
    assert doc("requirements.txt").split() == PROJECT["dependencies"]
    assert all(
        {part.operator for part in specifiers} == {">=", "<"} for specifiers in REQUIRED.values()
    )


def test_every_import_is_declared():
    imported = set()
    for path in (path for name in OURS for path in (TOP / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    # Extras and the packages that a Space installs by itself need not be declared.
    imported -= OURS | sys.stdlib_module_names | {"datasets", "fsspec", "peft", "ray", "spaces"}
    declared, providers = set(map(canonicalize_name, REQUIRED)), packages_distributions()
    assert not {
        name for name in imported if not declared & set(map(canonicalize_name, providers[name]))
    }


def test_the_readmes_space_metadata_matches_the_requirements_and_the_models():
    front = yaml.safe_load(doc("README.md").split("---\n")[1])
    assert (front["sdk"], front["app_file"], front["python_version"]) == (
        "gradio",
        "app.py",
        "3.12",
    )
    assert front["sdk_version"] in REQUIRED["gradio"]
    assert all(version in REQUIRED["torch"] for version in ("2.8.0", "2.13.0"))
    assert len(front["short_description"]) <= 60
    preloaded = {line.split()[0] for line in front["preload_from_hub"]}
    assert preloaded == set(front["models"]) >= {*models.resolve("three"), EMBEDDER.source}


def test_every_public_name_is_callable_and_documented():
    assert all(callable(getattr(decodelens, name)) for name in decodelens.__all__)
    assert all(f"decodelens.{name}" in doc("docs/api.md") for name in decodelens.__all__)


def section(text, heading):
    """Returns the text under a Markdown heading, with its subsections."""
    start = re.search(rf"^(#+) {re.escape(heading)}$", text, re.MULTILINE)
    assert start, f"there is no heading {heading}"
    return re.split(rf"\n#{{1,{len(start[1])}}} ", text[start.end() :])[0]


@pytest.mark.parametrize("method", BUILT_IN, ids=lambda method: method.name)
def test_a_methods_section_names_each_of_its_settings(method):
    text = section(doc("docs/methods.md"), f"`{method.name}`")
    assert [name for name in method.settings.model_fields if f"`{name}`" not in text] == []


def test_the_docs_give_every_limit():
    for name, value in limits.DEFAULTS.items():
        assert f"| `DECODELENS_MAX_{name.upper()}` | {value} |" in doc("docs/limits.md")


@pytest.mark.slow
def test_the_published_tables_come_from_the_committed_results():
    """`experiments.publish` and `experiments.measure_detail` write the tables."""
    pages = publish.tables()
    pages[DOCS / "results.md"]["detail"] = measure_detail.table(read_lines(measure_detail.ANSWERS))
    for page, tables in pages.items():
        for name, table in tables.items():
            assert f"<!-- {name} -->\n{table}\n<!-- end -->" in page.read_text(encoding="utf-8")


def test_a_published_row_names_a_preset_only_if_it_ran_with_todays_values(monkeypatch):
    for name in publish.TITLES:
        with gzip.open(publish.packed(name)) as file:
            columns = Header.model_validate_json(file.readline()).columns
        assert all(publish.true_label(column) == column.label for column in columns)
    monkeypatch.setitem(PRESETS["tuned"], "vcd", {"alpha": 0.25})
    column = Column(label="vcd preset=tuned", method="vcd", models=[], settings={"alpha": 0.5})
    assert publish.true_label(column) == "vcd alpha=0.5"


def test_each_recording_shows_what_its_title_says():
    gallery = json.loads(doc("assets/gallery.json"))
    assert [entry["name"] for entry in gallery] == [
        example.name for example in record_gallery.EXAMPLES
    ]
    for example in record_gallery.EXAMPLES:
        run = Run.load(RECORDINGS / f"{example.name}.json")
        assert example.holds(run)
        assert all(model.revision for model in run.models)


# These files stand for what users have stored, so they are never regenerated.
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("run-format-*.json")), ids=lambda path: path.name
)
def test_a_released_run_opens_without_loss(path):
    run, stored = Run.load(path), json.loads(path.read_bytes())
    assert contains(run.model_dump(), stored | {"format": 2})
    assert run.messages[-1].content[-1] == stored["prompt"]


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("results-format-*.jsonl")), ids=lambda path: path.name
)
def test_released_results_open_without_loss(path):
    results = read_results(path)
    opened = [record.model_dump() for record in (results.header, *results.outcomes)]
    # The runs inside the file are migrated to format 2 when they are read.
    lines = path.read_bytes().replace(b'"format":1', b'"format":2').splitlines()
    assert contains(opened, [json.loads(line) for line in lines])


def test_writing_a_generated_table_changes_nothing_else_on_the_page(tmp_path):
    page = tmp_path / "page.md"
    text = "<!-- a -->\nfirst\n<!-- end -->\nProse.\n<!-- b -->\n{}\n<!-- end -->\nMore.\n"
    page.write_text(text.format("| old |"), encoding="utf-8")
    write_block(page, "b", "| new |")
    assert page.read_text(encoding="utf-8") == text.format("| new |")
