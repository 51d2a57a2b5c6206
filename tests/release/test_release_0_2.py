"""Version 0.2.0 recorded these answers and wrote these files, which are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import decodelens
from tests.support.runs import contains

FIXTURES = Path(__file__).parents[1] / "fixtures"
FAMILIES = ("idefics3", "qwen3_vl", "qwen3_5", "gemma3")


def conversation(files):
    def question(file, text):
        parts = [{"type": "image", "path": str(files / file)}, {"type": "text", "text": text}]
        return {"role": "user", "content": parts}

    return [
        {"role": "system", "content": "Be brief."},
        question("0.ppm", "What is this?"),
        {"role": "assistant", "content": "A grid."},
        {"role": "user", "content": "Is it red?"},
        {"role": "assistant", "content": "In part."},
        question("1.ppm", "And this?"),
    ]


def answer_conversation(family, fixed, files):
    run = decodelens.compare(
        messages=conversation(files),
        methods=["greedy", "ated", "sample", "beam"],
        models=[fixed(family), fixed(family, 1)],
        max_new_tokens=6,
        seed=2,
    )
    return [[result.method, result.token_ids, result.error] for result in run.results]


def evaluate(fixed, files, folder, **options):
    rows = [f"{n % 3}.ppm,How many are there in part {n}?,{n}" for n in range(4)]
    (folder / "questions.csv").write_text("\n".join(["image,question,answer", *rows]))
    return decodelens.evaluate(
        "vqa",
        folder / "questions.csv",
        media=files,
        models=[fixed("idefics3"), fixed("idefics3", 1)],
        methods=["ated"],
        seeds=[0, 1],
        max_new_tokens=2,
        **options,
    )


def answer_texts(path):
    _, *outcomes = map(json.loads, path.read_bytes().splitlines())
    return {item["id"]: [answer["text"] for answer in item["answers"]] for item in outcomes}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_conversation_gets_the_recorded_answers(family, fixed, files):
    recorded = json.loads((FIXTURES / "answers-0.2.json").read_text())
    assert answer_conversation(family, fixed, files) == recorded[family]


def test_a_checked_run_opens_without_loss():
    path = FIXTURES / "checked-run-0.2.json"
    run = decodelens.Run.load(path)
    assert any(result.claims and result.grounding for result in run.results)
    migrated = {"format": 2, "messages": [{"role": "user", "content": [0, run.prompt]}]}
    assert contains(json.loads(run.model_dump_json()), json.loads(path.read_bytes()) | migrated)


def test_unfinished_results_resume_and_match_a_fresh_evaluation(fixed, files, tmp_path):
    unfinished = shutil.copy(FIXTURES / "begun-results-0.2.jsonl", tmp_path / "begun.jsonl")
    before = answer_texts(unfinished)
    evaluate(fixed, files, tmp_path, out=unfinished)
    evaluate(fixed, files, tmp_path, out=tmp_path / "fresh.jsonl")
    after = answer_texts(unfinished)
    assert (len(before), len(after)) == (2, 4)
    assert after | before == after == answer_texts(tmp_path / "fresh.jsonl")
