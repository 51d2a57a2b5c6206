import csv
import json
import shutil
import subprocess

import pytest
from PIL import Image

from app.commands.cli import main
from decodelens.backend.local.families.base import Family
from decodelens.backend.local.loading import pool
from decodelens.evaluation.reports.exports import as_text
from decodelens.evaluation.results import read_results
from tests.support.serving import APP, ODD_METHODS, until


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Two questions on each of four pictures, not grouped by picture."""
    monkeypatch.chdir(tmp_path)
    for n in range(4):
        Image.new("RGB", (40, 30), (60 * n, 0, 99)).save(f"{n}.png")
    rows = [
        {
            "question_id": n,
            "image": f"{n % 4}.png",
            "text": f"=Is it {n}?",
            "label": ("yes", "no")[n % 2],
        }
        for n in range(8)
    ]
    (tmp_path / "pope.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path


@pytest.fixture
def arguments(pair, embedder, nli):
    options = [
        "--models",
        ",".join(pair),
        "--max-new-tokens",
        "3",
        "--set",
        f"camd.embedder={embedder}",
        f"camd.nli={nli}",
    ]
    return [
        "eval",
        "pope",
        "pope.json",
        *options,
        "--variant",
        "ated alpha=0",
        "--methods",
        "camd,vcd",
    ]


def answers(path):
    outcomes = read_results(path).outcomes
    assert len(outcomes) == len(path.read_bytes().splitlines()) - 1
    return {o.id: [(a.text, a.counts, a.cost.tokens) for a in o.answers] for o in outcomes}


def test_each_picture_is_encoded_once_and_not_at_all_with_a_cache(data, arguments, monkeypatch):
    calls, original = [], Family.features
    monkeypatch.setattr(Family, "features", lambda *args: calls.append(1) or original(*args))
    for out in ("first.jsonl", "second.jsonl"):
        pool.forget_inputs()
        assert main([*arguments, "--out", out, "--cache", "features"]) == 0
    assert len(calls) == 4 * 3  # Clean for both models, and noised for the first.
    assert answers(data / "first.jsonl") == answers(data / "second.jsonl")


def test_a_variants_preset_is_recorded_as_changed_settings(data, pair):
    options = ["--models", pair[0], "--variant", "vcd preset=tuned", "--methods", "sample"]
    assert main(["eval", "vqa", ".", "--question", "What?", "--limit", "1", *options]) == 0
    run = read_results(data / "vqa-results.jsonl").outcomes[0].run
    assert (run.preset, run.results[2].changed) == ("paper", ["alpha", "beta"])


@pytest.mark.slow
def test_a_killed_run_resumes_with_nothing_lost_or_repeated(data, arguments):
    arguments += ["--plugin", str(ODD_METHODS), "--variant", "endless"]
    out = data / "pope-results.jsonl"
    with subprocess.Popen([*APP, *arguments]) as process:
        until(lambda: out.exists() and out.read_bytes().count(b"\n") >= 3, 120)
        assert main(arguments) == 2  # The first process has locked the file.
        process.kill()
    before = out.read_bytes()
    assert before.count(b"\n") < 9
    out.write_bytes(before + b'{"id": "7", "med')
    assert main(arguments) == main([*arguments, "--out", "whole.jsonl"]) == 0
    assert out.read_bytes().startswith(before)
    assert answers(out) == answers(data / "whole.jsonl")


def test_other_settings_or_data_are_refused_and_a_larger_limit_is_not(data, arguments, capsys):
    assert main([*arguments, "--limit", "2"]) == 0
    for change in (["--seed", "1"], ["--set", "vcd.alpha=2"], ["--suffix", ""]):
        assert main([*arguments, *change]) == 2
        assert "was begun with other" in capsys.readouterr().err
    assert main([*arguments, "--limit", "3"]) == 0
    (data / "pope.json").write_text((data / "pope.json").read_text().replace("Is it 0", "Was it"))
    assert main(arguments) == 2
    assert len(answers(data / "pope-results.jsonl")) == 3


def test_another_checkpoint_or_picture_of_the_same_name_is_refused(data, pair, capsys):
    first, second = (
        shutil.copytree(model, data / f"run{n}/checkpoint") for n, model in enumerate(pair)
    )
    command = ["eval", "pope", "pope.json", "--methods", "greedy", "--limit", "1", "--models"]
    assert (main([*command, str(first)]), main([*command, str(second)])) == (0, 2)
    shutil.copy("1.png", "0.png")
    assert main([*command, str(first)]) == 2
    assert "other weights" in (errors := capsys.readouterr().err)
    assert "0.png has changed" in errors


def test_a_file_that_holds_no_results_is_never_overwritten(data, arguments):
    before = (data / "pope.json").read_bytes()
    assert main([*arguments, "--out", "pope.json"]) == 2
    assert (data / "pope.json").read_bytes() == before


def test_missing_media_is_named_before_any_model_loads(data, capsys):
    (data / "2.png").unlink()
    assert main(["eval", "pope", "pope.json", "--models", "no such model"]) == 2
    assert "2.png" in capsys.readouterr().err


def test_a_bad_item_is_counted_and_exports_keep_the_datas_order(data, arguments, capsys):
    (data / "1.png").write_text("not a picture")
    assert main([*arguments, "--export", "out"]) == 0
    assert "6 items on 3 images, 2 failed" in capsys.readouterr().out
    official = (data / "out" / "3-camd.jsonl").read_text().splitlines()
    assert [json.loads(line)["question_id"] for line in official] == list(range(8))
    with (data / "out" / "answers.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["question"] == "'=Is it 0?"
    shutil.copy("0.png", "1.png")
    assert main(arguments) == 0
    assert all(answers(data / "pope-results.jsonl").values())


def test_cells_that_a_spreadsheet_would_interpret_are_escaped():
    risky, safe = ["=1+1", "+1", "-2", "@a", " =A1", "007", "3/4"], ["a=b", "12", "0.5"]
    assert [as_text(cell) for cell in risky + safe] == [f"'{cell}" for cell in risky] + safe


def test_chair_and_mme_read_and_export_their_official_formats(data, tiny):
    images = [{"id": n, "file_name": f"{n}.png"} for n in range(2)]
    labels = {
        "annotations": [{"image_id": 0, "category_id": 5}],
        "categories": [{"id": 5, "name": "dog"}],
    }
    (data / "instances.json").write_text(json.dumps(labels | {"images": images}))
    (data / "captions.json").write_text(
        json.dumps({"annotations": [{"image_id": 0, "caption": "Two men."}]})
    )
    (data / "synonyms").write_text("person, man\ndog\n")
    (data / "count.txt").write_text("0.png\tOne?\tYes\n0.png\tTwo?\tNo\n")
    options = [
        "--models",
        tiny(),
        "--methods",
        "greedy",
        "--max-new-tokens",
        "2",
        "--export",
        "out",
    ]
    assert (
        main(
            [
                "eval",
                "chair",
                "instances.json",
                "--captions",
                "captions.json",
                "--synonyms",
                "synonyms",
                *options,
            ]
        )
        == 0
    )
    assert [o.truth for o in read_results(data / "chair-results.jsonl").outcomes] == [
        ["dog", "person"],
        [],
    ]
    assert json.loads((data / "out/1-greedy_idefics3-0.json").read_text())[1].keys() == {
        "image_id",
        "caption",
    }
    assert main(["eval", "mme", "count.txt", *options]) == 0
    assert (data / "out/1-greedy_idefics3-0/count.txt").read_text().startswith("0.png\tOne?\tYes\t")


def test_an_unlabelled_evaluation_lists_the_disagreements(data, clip, tiny, capsys):
    shutil.copy(clip, data)
    options = ["--models", tiny(), "--methods", "sample", "--variant", "vcd alpha=0"]
    assert (
        main(["eval", "vqa", ".", "--question", "What?", "--max-new-tokens", "12", *options]) == 0
    )
    printed, outcomes = capsys.readouterr().out, read_results(data / "vqa-results.jsonl").outcomes
    assert [[answer.counts["changed"] for answer in o.answers] for o in outcomes] == [[0, 1, 0]] * 5
    assert "disagree on 5 items" in printed
    assert "clip.mp4: What?" in printed
