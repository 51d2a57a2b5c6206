import json
import signal
import subprocess

import pytest

from app.commands.cli import main
from app.commands.terminal import printable
from assets import RECORDINGS
from decodelens import Run
from decodelens.bench import random_models
from tests.support.families import TINY
from tests.support.serving import APP, EXAMPLE_PLUGIN, ODD_METHODS


def test_run_prints_and_saves_the_same_results_as_the_python_api(
    photo, pair, compare, tmp_path, capsys
):
    options = ["--methods", "greedy,ated,beam,centre", "--models", ",".join(pair), "--seed", "2"]
    options += [
        "--max-new-tokens",
        "8",
        "--preset",
        "tuned",
        "--set",
        "ated.alpha=2",
        "beam.beams=3",
    ]
    options += ["--plugin", str(EXAMPLE_PLUGIN), "--out", str(tmp_path / "run.json")]
    assert main(["run", str(photo), "What is this?", *options]) == 0
    settings = {"ated": {"alpha": 2}, "beam": {"beams": 3}}
    from_python = compare(
        "greedy", "ated", "beam", "centre", seed=2, preset="tuned", settings=settings
    )
    saved, printed = Run.load(tmp_path / "run.json"), capsys.readouterr().out
    assert [r.token_ids for r in saved.results] == [r.token_ids for r in from_python.results]
    assert saved.results[2].settings["weighting"] == "uniform"
    assert all(printable(result.text) in printed for result in saved.results)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("run gone.png What?", "no file at"),
        ("run PHOTO", "required: prompt"),
        ("run PHOTO PHOTO", "required: prompt"),
        ("run PHOTO What? --sead 1", "--sead"),
        ("run PHOTO What? --seed x", "invalid int"),
        ("run PHOTO What? --set alpha=0", "method.name=value"),
        ("run PHOTO What? --set ated.alpha=nan", "ated.alpha"),
        ("run PHOTO What? --models a/b/c", "neither a folder nor"),
        ("run --set ated.alpha=9 PHOTO What?", "ated.alpha"),
        ("run PHOTO What? --models ~nobody-at-all/x", "neither a folder nor"),
        ("run PHOTO What? --out gone/run.json", "does not exist"),
        ("run PHOTO What? --plugin broken.py", "broken.py failed at line 2"),
        ("report PHOTO", "not a saved run"),
        ("report RUN --out run.docx", ".html, .svg, .png, .pdf"),
        ("eval vqa .", "together with --question"),
        ("bench --only speed", "no part 'speed'"),
        ("decode", "invalid choice"),
    ],
)
def test_a_usage_error_exits_2_with_one_sentence(
    photo, tmp_path, monkeypatch, capsys, arguments, expected
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.py").write_text("import math\nmath.sqrt(-1)\n")
    files = {"PHOTO": str(photo), "RUN": str(RECORDINGS / "easy.json")}
    assert main([files.get(word, word) for word in arguments.split()]) == 2
    (sentence,) = capsys.readouterr().err.splitlines()
    assert expected in sentence


def test_control_characters_do_not_reach_the_terminal():
    assert printable("a\x1b[2J\nb\tc") == "a\\x1b[2J\nb\tc"


@pytest.mark.slow
def test_ctrl_c_keeps_the_partial_run(photo, tiny, tmp_path):
    options = ["--methods", "endless", "--plugin", ODD_METHODS, "--max-new-tokens", "4000"]
    command = [
        *APP,
        "run",
        photo,
        "What?",
        "--models",
        tiny(),
        *options,
        "--out",
        tmp_path / "run.json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"Endless")
        process.stdout.read(10)  # This waits until text is streaming.
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    (result,) = Run.load(tmp_path / "run.json").results
    assert (process.returncode, result.finish, bool(result.text)) == (130, "cancelled", True)


@pytest.mark.parametrize(
    ("kind", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")]
)
def test_report_draws_a_figure(tmp_path, kind, start):
    assert (
        main(["report", str(RECORDINGS / "video.json"), "--out", str(tmp_path / f"a.{kind}")]) == 0
    )
    assert (tmp_path / f"a.{kind}").read_bytes().startswith(start)


@pytest.mark.slow
def test_bench_runs_on_random_weights_and_both_sides_generate_the_same_tokens(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(random_models, "REAL", dict.fromkeys(random_models.REAL, TINY))
    rows = ["ated_decode", "greedy_decode", "samples", "compare", "second_question"]
    options = ["--only", ",".join([*rows, "growth"]), "--tokens", "8", "--repeats", "1"]
    assert main(["bench", "--random", *options, "--out", str(tmp_path / "bench.json")]) == 0
    report = json.loads((tmp_path / "bench.json").read_text())
    assert list(report["ratios"]) == rows
    assert [report["rows"][name][0]["note"] for name in rows[:2]] == ["same tokens"] * 2
