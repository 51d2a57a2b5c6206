"""Installs DecodeLens outside the checkout, in an environment that shares only dependencies."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import httpx
import pytest

from assets import RECORDINGS, ROOT
from decodelens import Run
from tests.support.serving import EXAMPLE_PLUGIN, page_events, serving, upload

pytestmark = pytest.mark.slow

SHIPPED = (
    "app assets components decodelens models app.py pyproject.toml README.md LICENSE .gitignore"
)
REPORT = """
import sys, decodelens, models.mine
print(decodelens.__file__)
path, run = list(sys.path), decodelens.Run.load(sys.argv[1])
decodelens.report(run, "report.html")
import components.figure
decodelens.report(run, "report.svg")
assert components.figure.MINE and sys.path == path and "<iframe" in run._repr_html_()
"""


def call(*command, folder):
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in SHIPPED.split():
        copy = shutil.copytree if (ROOT.parent / name).is_dir() else shutil.copy
        copy(ROOT.parent / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        call("git", *command, folder=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    call(sys.executable, "-m", "build", "--no-isolation", folder=source)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_has_decodelens_as_its_only_top_level_package(wheel):
    top_level_names = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {
        top_level_name
        for top_level_name in top_level_names
        if not top_level_name.endswith(".dist-info")
    } == {"decodelens"}


def install(target, folder):
    """Returns a new environment's `python`, its `decodelens` command and the installed package."""
    venv.create(folder / "env")
    places = sysconfig.get_paths("venv", {"base": folder / "env", "platbase": folder / "env"})
    scripts, packages = Path(places["scripts"]), Path(places["purelib"])
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--no-compile"]
    call(scripts / "python", "-m", "pip", "install", *options, target, folder=folder)
    return scripts / "python", scripts / "decodelens", packages / "decodelens"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Returns a user's folder with `models` and `components`, whose names DecodeLens also uses."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "mine.py").write_text("SHARE = 0.25\n")
    plugin = EXAMPLE_PLUGIN.read_text().replace("Field(0.5", "Field(SHARE")
    (tmp_path / "plugin.py").write_text(f"from models.mine import SHARE\n{plugin}")
    (tmp_path / "components").mkdir()
    for name in ("__init__", "documents", "figure"):
        (tmp_path / "components" / f"{name}.py").write_text("MINE = True\n")
    return tmp_path


def test_an_installed_wheel_writes_reports_and_serves_comparisons(wheel, project, photo, tiny):
    python, command, package = install(wheel, project)
    assert call(python, "-c", REPORT, RECORDINGS / "easy.json", folder=project).startswith(
        str(package)
    )
    for name in ("report.html", "report.svg"):
        assert "Is there a cat in the image?" in (project / name).read_text(encoding="utf-8")

    options = ["--models", tiny(), "--plugin", "plugin.py"]
    with serving(project, "serve", *options, command=[command]) as address:
        fields = {"prompt": "What?", "methods": ["centre"], "max_new_tokens": 2}
        events = page_events(address, file=upload(address, photo)["path"], **fields)
        assert [event["error"] for event in events if event["type"] == "finished"] == [""]
        web = httpx.Client(base_url=f"{address}lens/", trust_env=False, timeout=60)
        assert web.get("static/page.js").is_success
        recording = web.get("static/caption.json").content
        assert web.post("export?kind=svg", content=recording).is_success
        assert web.post("results?source=vqa").is_success


def test_a_git_url_installs_the_wheels_files_and_runs_a_comparison(
    source, wheel, project, photo, tiny
):
    _, command, package = install(f"git+{source.as_uri()}", project)
    with zipfile.ZipFile(wheel) as archive:
        expected = {
            name: archive.read(name)
            for name in archive.namelist()
            if name.startswith("decodelens/")
        }
    files = filter(Path.is_file, package.rglob("*"))
    assert {
        path.relative_to(package.parent).as_posix(): path.read_bytes() for path in files
    } == expected

    # The wheel's test covers a namespace package, so this test covers a regular one.
    (project / "models" / "__init__.py").touch()
    options = ["--models", tiny(), "--plugin", "plugin.py", "--methods", "centre"]
    call(command, "run", photo, "What?", *options, "--out", "run.json", folder=project)
    assert Run.load(project / "run.json").results[0].settings == {"share": 0.25}
