"""An evaluation that version 0.1.0 began goes on."""

import json
import shutil

from app.commands.cli import main
from decodelens import lineups
from tests.release.test_seeded_answers import FIXTURES


def evaluate(fixed, files, folder, *more):
    rows = [
        {"id": n, "image": f"{n % 3}.ppm", "text": f"Is it {n}?", "label": "no"} for n in range(4)
    ]
    (folder / "pope.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    options = ["--models", f"{fixed('idefics3')},{fixed('idefics3', 1)}", "--media", files]
    options += ["--methods", "ated,camd", "--variant", "vcd preset=tuned", "--max-new-tokens", "2"]
    options += ["--set", f"camd.embedder={fixed('embedder')}", "camd.max_samples=4"]
    return main(["eval", "pope", *map(str, [folder / "pope.json", *options, *more])])


def texts(path):
    _, *outcomes = map(json.loads, path.read_bytes().splitlines())
    return {o["id"]: [answer["text"] for answer in o["answers"]] for o in outcomes}


def test_begun_results_resume_and_end_as_a_fresh_evaluation_does(fixed, files, tmp_path):
    begun = shutil.copy(FIXTURES / "begun-results-0.1.jsonl", tmp_path / "begun.jsonl")
    before = texts(begun)
    assert evaluate(fixed, files, tmp_path, "--out", begun) == 0
    assert evaluate(fixed, files, tmp_path, "--out", tmp_path / "fresh.jsonl") == 0
    assert (len(before), len(texts(begun))) == (1, 4)
    assert texts(begun) | before == texts(begun) == texts(tmp_path / "fresh.jsonl")


def test_resuming_says_once_that_the_clusters_have_changed(fixed, files, tmp_path, capsys):
    begun = shutil.copy(FIXTURES / "begun-results-0.1.jsonl", tmp_path / "begun.jsonl")
    for limit in ("2", "3"):
        assert evaluate(fixed, files, tmp_path, "--out", begun, "--limit", limit) == 0
    assert capsys.readouterr().err.count("go on with today's clusters") == 1


def test_results_that_hold_the_whole_path_of_an_unused_judge_resume(fixed, files, tmp_path):
    text, judge = (FIXTURES / "begun-results-0.1.jsonl").read_text(), str(tmp_path)
    assert '"judge":""' in text
    (out := tmp_path / "begun.jsonl").write_text(
        text.replace('"judge":""', f'"judge":{json.dumps(judge)}')
    )
    more = ["--out", out, "--limit", "2", "--set"]
    assert evaluate(fixed, files, tmp_path, *more, "camd.judge=another") == 2
    assert evaluate(fixed, files, tmp_path, *more, f"camd.judge={judge}") == 0
    assert evaluate(fixed, files, tmp_path, *more, f"camd.judge={judge}", "--system", "Hi") == 2


def test_a_model_that_has_since_got_a_system_message_resumes_without(
    fixed, files, tmp_path, monkeypatch
):
    assert evaluate(fixed, files, tmp_path, "--limit", "2", "--out", tmp_path / "plain.jsonl") == 0
    monkeypatch.setitem(lineups.MEMBERS, fixed("idefics3"), lineups.Member(0, system="Be odd."))
    begun = shutil.copy(FIXTURES / "begun-results-0.1.jsonl", tmp_path / "begun.jsonl")
    assert evaluate(fixed, files, tmp_path, "--limit", "2", "--out", begun) == 0
    assert texts(begun) == texts(tmp_path / "plain.jsonl")
