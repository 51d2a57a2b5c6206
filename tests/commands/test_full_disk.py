"""Checks that a full disk ends a command with one sentence and status 2, and loses no data."""

import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock
from PIL import Image

from app.commands.cli import main
from assets import RECORDINGS
from decodelens.evaluation.results import read_results

resource = pytest.importorskip("resource")
OUT = Path("vqa-results.jsonl")


@contextmanager
def file_size_limit(size):
    """Makes the kernel truncate, and then refuse, any write past `size` bytes in a file."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def no_space(*args, **options):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def options(tmp_path, monkeypatch, tiny):
    monkeypatch.chdir(tmp_path)
    for n in range(4):
        Image.new("RGB", (40, 30), (60 * n, 0, 99)).save(f"{n}.png")
    return ["--models", str(tiny()), "--methods", "greedy", "--max-new-tokens", "2"]


@pytest.fixture
def evaluation(options):
    """Returns the arguments of an evaluation that has answered two of its four items."""
    arguments = ["eval", "vqa", ".", "--question", "What?", *options]
    assert main([*arguments, "--limit", "2"]) == 0
    return arguments


@pytest.fixture
def refusal(capsys):
    def run(arguments):
        capsys.readouterr()
        assert main(arguments) == 2
        assert not list(Path().rglob("*.part"))
        return capsys.readouterr().err.splitlines()[-1]

    return run


def item_lines(results):
    """Drops the header line, because a larger --limit changes its count of planned items."""
    return results.partition(b"\n")[2]


@pytest.mark.parametrize("spare", [-20, 20], ids=["resuming", "adding"])
def test_the_results_file_stays_intact_and_the_evaluation_resumes(evaluation, refusal, spare):
    before = OUT.read_bytes()
    with file_size_limit(len(before) + spare):
        assert refusal(evaluation).startswith(f"{OUT} could not be saved: ")
    assert item_lines(OUT.read_bytes()) == item_lines(before)
    assert main(evaluation) == 0
    assert item_lines(OUT.read_bytes()).startswith(item_lines(before))
    assert len(read_results(OUT).scored) == 4


def test_a_failure_to_create_the_lock_file_is_reported(evaluation, refusal, monkeypatch):
    monkeypatch.setattr(FileLock, "acquire", no_space)
    assert refusal(evaluation) == f"{OUT} could not be saved: No space left on device."


@pytest.mark.parametrize("fails", ["folder", "file"])
def test_a_failure_to_write_the_feature_cache_is_reported_and_keeps_the_results(
    evaluation, refusal, monkeypatch, fails
):
    before, mkdir, replace = OUT.read_bytes(), Path.mkdir, Path.replace
    name, original = ("mkdir", mkdir) if fails == "folder" else ("replace", replace)

    def full_in_the_cache(path, *args, **options):
        return (no_space if "features" in path.parts else original)(path, *args, **options)

    # A new image ensures that no earlier test left its features in memory.
    Image.effect_noise((40, 30), 50).save("2.png")
    with monkeypatch.context() as patch:
        patch.setattr(Path, name, full_in_the_cache)
        message = refusal([*evaluation, "--cache", "features"])
    assert message == "The feature cache could not be saved: No space left on device."
    assert item_lines(OUT.read_bytes()) == item_lines(before)
    assert main([*evaluation, "--cache", "features"]) == 0


def test_a_failed_export_is_reported_and_keeps_the_results(evaluation, refusal, monkeypatch):
    replace = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda path, to: (no_space if to.suffix == ".csv" else replace)(path, to)
    )
    assert refusal([*evaluation, "--export", "out"]).startswith("answers.csv could not be saved")
    assert len(read_results(OUT).scored) == 4


def test_a_failure_to_write_standard_output_is_reported(evaluation, refusal, monkeypatch):
    monkeypatch.setattr(sys.stdout, "write", no_space)
    assert refusal(evaluation).startswith("The disk is full")


def test_a_failure_to_save_a_run_or_a_report_keeps_the_earlier_file(options, refusal):
    for name, command in (
        ("run.json", ["run", "0.png", "What?", *options]),
        ("run.html", ["report", str(RECORDINGS / "easy.json")]),
    ):
        assert main([*command, "--out", name]) == 0
        before = Path(name).read_bytes()
        with file_size_limit(100):
            assert refusal([*command, "--out", name]).startswith(f"{name} could not be saved: ")
        assert Path(name).read_bytes() == before
