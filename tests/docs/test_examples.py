"""The manual's commands and code run, in the order of their page, on tiny models."""

import ast
import os
import re
import shlex
import shutil
import sys
from importlib.util import find_spec

import pytest
from huggingface_hub import constants

import decodelens
from app.commands import cli
from decodelens.backend.aux_models import EMBEDDER, NLI
from decodelens.lineups import LINEUPS
from tests.support.inference_server import InferenceServer
from tests.support.manual import PAGES, blocks_of, commands_in, prose_of
from tests.support.paths import TOP
from tests.support.sample_files import make_terse, write_samples
from tests.support.serving import TOKEN, serving

# These patterns match the start of commands that are not run. An exempt `decodelens` command is
# still parsed, and the module of an exempt `python -m` command must exist.
NOT_RUN = {
    r"(\S+ -m )?pip install|python3 -m venv|\S*lmms/bin/|npm ci": "It installs packages.",
    r"HF_HUB_OFFLINE=1 lmms/bin/": "It needs lmms-eval's own environment.",
    r"hf ": "It needs an account on the Hub.",
    r"python3 tools/(start|check)\.py|\.ci/run|npm ": "It sets up the clone, or runs the checks.",
    r"python -m (experiments|tools)\.": "It needs real models or data, or rewrites the clone.",
    r"decodelens serve": "It never ends. The pages' clients call the `web_server` fixture.",
    r"decodelens (doctor|bench)": "It is slow, and has tests of its own.",
    r"decodelens eval .* --ray ": "It needs a Ray cluster.",
    r"decodelens eval vqa lmms-lab/": "It downloads a data set.",
}
# Files that a page expects the reader to have made already.
POPE = "decodelens eval pope coco_pope_adversarial.json --media val2014 --methods vcd"
VQA = "decodelens eval vqa questions.csv --methods vcd"
PREPARATION = {"scoring.md": [VQA], "tables.md": [POPE, VQA]}

OUR_SERVER = re.compile(r"http://127\.0\.0\.1:7860")
SERVED_MODEL = re.compile(r"http://(127\.0\.0\.1|localhost):8000/v1")
PAGES_WITH_CODE = [
    page for page in PAGES if any(block.language in ("sh", "python") for block in blocks_of(page))
]


@pytest.fixture(scope="module")
def samples(tmp_path_factory, tiny, embedder, nli):
    """A folder such as `org/name` takes precedence over the Hub, so tiny models stand in there."""
    folder, hub = tmp_path_factory.mktemp("samples"), tmp_path_factory.mktemp("models")
    write_samples(folder)
    for seed, name in enumerate(LINEUPS["three"]):
        make_terse(shutil.copytree(tiny("idefics3", seed), hub / name))
    shutil.copytree(embedder, hub / EMBEDDER.source)
    shutil.copytree(nli, hub / NLI.source)
    # With symbolic links, all the pages share the loaded models.
    for organisation in hub.iterdir():
        (folder / organisation.name).symlink_to(organisation)
    yield folder
    decodelens.unload()


@pytest.fixture(scope="module")
def web_server(tmp_path_factory, samples):
    folder = shutil.copytree(samples, tmp_path_factory.mktemp("server") / "work", symlinks=True)
    with serving(folder, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(folder / "hub")) as address:
        yield address.removesuffix("/")


@pytest.fixture
def served_model():
    def answers(body):
        is_judging = "response_format" in body
        return {'{"score": 1}': 1} if is_judging else {"Red.": 0.75, "Blue.": 0.25}

    with InferenceServer(answers, models=("NAME",)) as server:
        yield server.url


@pytest.fixture
def readers_folder(tmp_path, samples, monkeypatch):
    """Makes a copy of the samples the working folder, with no way to load a real model."""
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work", symlinks=True))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(sys, "path", sys.path.copy())  # A plug-in adds its folder.
    monkeypatch.setenv("DECODELENS_TOKEN", TOKEN)


def is_exempt(words):
    return any(re.match(pattern, " ".join(words)) for pattern in NOT_RUN)


def assert_parses(words):
    with pytest.MonkeyPatch.context() as patch:
        for command in cli.COMMANDS.values():
            patch.setattr(command, "main", lambda arguments: 0)
        assert cli.main(words[1:]) == 0, shlex.join(words)


def run_command(words, monkeypatch):
    if is_exempt(words):
        if words[0] == "decodelens":
            assert_parses(words)
    elif words[0] == "export":
        monkeypatch.setenv(*words[1].split("=", 1))
    else:
        assert words[0] == "decodelens", f"Add {shlex.join(words)} to NOT_RUN, with a reason."
        assert cli.main(words[1:]) == 0, shlex.join(words)


def run_python(code, page, line, namespace):
    """An expression that is followed by a comment such as `# 0.3` must have that value."""
    code = "\n" * line + code  # The padding makes a traceback show the page's line numbers.
    for statement in ast.parse(code).body:
        comment = code.splitlines()[statement.end_lineno - 1].partition("  # ")[2]
        if isinstance(statement, ast.Expr) and re.fullmatch(r"None|[\d.,\[\] ]+", comment):
            value = eval(compile(ast.Expression(statement.value), page, "eval"), namespace)
            assert value == pytest.approx(ast.literal_eval(comment)), ast.unparse(statement)
        else:
            exec(compile(ast.Module([statement], []), page, "exec"), namespace)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, readers_folder, served_model, monkeypatch, request):
    for command in PREPARATION.get(page.name, []):
        run_command(shlex.split(command), monkeypatch)
    namespace = {"__name__": "__main__"}
    for language, code, line in blocks_of(page):
        code = SERVED_MODEL.sub(served_model, code)
        if language == "sh":
            for words in commands_in(code):
                run_command(words, monkeypatch)
        elif language == "python":
            code = OUR_SERVER.sub(lambda _: request.getfixturevalue("web_server"), code)
            run_python(code, os.fspath(page), line, namespace)


def test_every_exemption_is_still_needed():
    scripts = [block.code for page in PAGES for block in blocks_of(page) if block.language == "sh"]
    commands = [" ".join(words) for script in scripts for words in commands_in(script)]
    assert [p for p in NOT_RUN if not any(re.match(p, command) for command in commands)] == []


def test_commands_inside_sentences_and_tables_parse():
    """Checks only commands with an option, since the others may leave out required arguments."""
    for page in PAGES:
        for command in re.findall(r"`(decodelens \w+ [^`]*--[^`]*)`", prose_of(page)):
            assert_parses(shlex.split(command))


def test_every_module_that_the_manual_runs_exists():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for module in re.findall(r"python -m ((?:experiments|tools|tests)[\w.]*\w)", text):
            assert find_spec(module), (page.name, module)


def test_the_guides_decoder_is_the_example_file():
    example = (TOP / "docs" / "centre_decoder.py").read_text(encoding="utf-8")
    assert example in [block.code for block in blocks_of(TOP / "docs" / "plugins.md")]
