"""Adding to a results file, regrading it, and the ways to vary a study."""

import json
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import decodelens
from app.commands.cli import main
from components.scoreboard import scoreboard
from decodelens import InputError
from decodelens.evaluation.marking import mark_answers
from decodelens.evaluation.measures import peak_memory, steps_led
from decodelens.evaluation.readers.items import Item
from decodelens.evaluation.reports.table import SummaryTable
from decodelens.evaluation.results import read_results
from decodelens.evaluation.scorers import SCORERS
from decodelens.evaluation.subsets import choose
from decodelens.evaluation.variants import expand_grids
from decodelens.methods.common.presets import PRESETS
from decodelens.methods.greedy import greedy
from decodelens.records.run import Result, Step
from tests.support.serving import until

OUT = Path("vqa-results.jsonl")


def texts(path=OUT):
    results = read_results(Path(path))
    labels = [column.label for column in results.header.columns]
    return [dict(zip(labels, (a.text for a in o.answers), strict=True)) for o in results.scored]


def test_adding_a_method_runs_only_that_method_and_matches_a_fresh_evaluation(evaluate, ran):
    evaluate("vcd", keep_traces=True)
    before, ran[:] = texts(), []
    assert [row["method"] for row in evaluate("sample", limit=2)][1:] == ["vcd", "sample"]
    # The new method joins the file's table only after it has answered the third item.
    assert texts() == before
    evaluate("sample", keep_traces=True)
    assert ran == [["sample"]] * 3
    assert len(OUT.read_bytes().splitlines()) == 4
    run = read_results(OUT).outcomes[2].run
    assert [result.method for result in run.results] == ["greedy", "vcd", "sample"]
    evaluate("vcd,sample", out="fresh.jsonl")
    assert texts() == texts("fresh.jsonl")


def test_a_stopped_addition_resumes_and_further_items_need_every_method(evaluate, ran):
    def stop(status):
        if status.message.startswith("1 of"):
            raise KeyboardInterrupt

    evaluate("vcd", limit=2)
    with pytest.raises(KeyboardInterrupt):
        evaluate("sample", limit=2, progress=stop)
    with pytest.raises(InputError, match="still needs 'vcd'"):
        evaluate("sample")
    ran.clear()
    evaluate("sample,vcd")
    assert ran == [["sample"], ["greedy", "sample", "vcd"]]
    evaluate("vcd,sample", out="fresh.jsonl")
    assert texts() == texts("fresh.jsonl")


def test_an_added_method_that_fails_loses_no_answer(evaluate, ran):
    def picky(task, settings):
        return greedy(task, settings) if task.prompt[8] not in refused else 1 / 0

    decodelens.register_method("picky", picky)
    evaluate("greedy")
    before, refused = OUT.read_bytes(), "012"
    with pytest.raises(InputError, match="every item failed"):
        evaluate("picky")
    assert OUT.read_bytes() == before
    refused = "1"
    assert evaluate("picky")[0]["items"] == 2
    refused, ran[:] = "", []
    assert evaluate("picky")[0]["items"] == 3
    assert ran == [["picky"]]


@pytest.mark.parametrize("options", [{"variants": "vcd preset=tuned"}, {"preset": "tuned"}])
def test_a_preset_that_a_release_changes_gets_a_new_row(evaluate, options, monkeypatch, capsys):
    options = {
        "methods": "greedy" if "variants" in options else "vcd",
        "keep_traces": True,
    } | options
    monkeypatch.setitem(PRESETS["tuned"], "vcd", {"alpha": 0.5, "beta": 0.5})
    evaluate(limit=1, **options)
    monkeypatch.setitem(PRESETS["tuned"], "vcd", {"alpha": 0.125, "noise_step": 9})
    with pytest.raises(InputError, match=r"noise_step=500\. Run it as before"):
        evaluate(**options)
    monkeypatch.setattr(decodelens, "__version__", "99")
    evaluate(**options)
    assert "was made with alpha=0.5 beta=0.5 noise_step=500" in capsys.readouterr().err
    header = read_results(OUT).header
    rows = [(c.settings["alpha"], c.superseded) for c in header.all_columns if c.method == "vcd"]
    assert rows == [(0.125, ""), (0.5, "earlier defaults")]


def test_a_setting_that_a_method_has_gained_takes_its_default(evaluate):
    evaluate("vcd", limit=1)
    OUT.write_text(OUT.read_text("utf-8").replace(',"noise_step":500', "", 1), "utf-8")
    assert "noise_step" not in read_results(OUT).header.columns[1].settings
    assert [(row["items"], row["method"][:3]) for row in evaluate("vcd")] == [
        (3, "gre"),
        (3, "vcd"),
    ]


def test_each_seed_answers_as_it_would_alone(evaluate, ran):
    table = evaluate("sample", seeds=[4, 5])
    assert ran == [["greedy", "sample"], ["sample"]] * 3
    assert [row["seeds"] for row in table] == [1, 2]
    evaluate("sample", seed=5, out="five.jsonl")
    assert [row["sample seed=5"] for row in texts()] == [r["sample"] for r in texts("five.jsonl")]
    assert any(row["sample"] != row["sample seed=5"] for row in texts())
    assert len(scoreboard(read_results(OUT))["points"]) == 2


def test_a_grid_value_that_equals_the_default_has_every_seed_and_runs_once(evaluate, ran):
    table = evaluate("sample", grid="sample.temperature=1,3", seeds=[0, 1], limit=1)
    assert table[1]["settings"]["temperature"] == 1
    assert [(row["method"], row["seeds"]) for row in table[1:]] == [
        ("sample", 2),
        ("sample temperature=1", 2),
        ("sample temperature=3", 2),
    ]
    assert ran == [["greedy", "sample", "sample"], ["sample", "sample"]]


def test_a_variant_on_another_model_adds_that_models_greedy_baseline(evaluate, pair):
    table = evaluate(variants=[f"vcd alpha=0 'models={pair[1]}'"], limit=1)
    assert [(row["method"], row["models"]) for row in table] == [
        ("greedy idefics3-0", ["idefics3-0"]),
        ("greedy idefics3-1", ["idefics3-1"]),
        ("vcd alpha=0 models=idefics3-1", ["idefics3-1"]),
    ]
    first, second, variant = texts()[0].values()
    assert first != second == variant
    assert json.dumps(str(Path(pair[1]).parent))[1:-1] not in OUT.read_text("utf-8")


def test_a_grid_is_every_combination(evaluate, tiny):
    assert expand_grids(["ated.alpha=0, 1", "vcd.beta=0.1", "ated.mix=a,b"]) == [
        *("ated alpha=0 mix=a", "ated alpha=0 mix=b", "ated alpha=1 mix=a", "ated alpha=1 mix=b"),
        "vcd beta=0.1",
    ]
    command = ["eval", "vqa", "set.csv", "--models", tiny(), "--max-new-tokens", "2", "--subset=1"]
    assert main([*command, "--grid", "vcd.alpha=0,0.5"]) == 0
    table = evaluate(grid={"vcd.alpha": [0.0, 2]}, subset=1)
    assert [row["settings"].get("alpha") for row in table] == [None, 0, 0.5, 2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"grid": "alpha=1,2"}, "Write a grid"),
        ({"grid": "vcd.alpha=1,,2"}, "Write a grid"),
        ({"grid": {"vcd.alpha": range(99), "vcd.beta": range(9)}}, "891 combinations"),
        ({"grid": "vcd.alfa=1"}, "did you mean alpha"),
        ({"seed": 1, "seeds": [1, 2]}, "not both"),
        ({"seeds": [1, "x"]}, "seed"),
        ({"limit": 1, "subset": 1}, "not both"),
        ({"subset": 0}, "at least 1"),
    ],
)
def test_a_bad_study_is_refused_before_a_file_is_made(evaluate, options, expected):
    with pytest.raises(InputError, match=expected):
        evaluate(**options)
    assert not OUT.exists()


def test_a_subset_is_seeded_uniform_and_within_any_larger_one():
    items = [Item(str(n), f"{n // 2}.png", "?") for n in range(40)]

    def ids(size, seed, kind="vqa"):
        return {int(item.id) for item in choose(items, kind, None, size, seed)}

    assert ids(5, 0) < ids(20, 0) != ids(20, 1)
    subsets = [ids(10, seed) for seed in range(200)]
    # The expected count is 50, with a standard deviation of 6.
    assert all(25 < sum(n in subset for subset in subsets) < 75 for n in range(40))
    assert len({n // 2 for n in ids(9, 0, "mme")}) * 2 == len(ids(9, 0, "mme")) == 10


def test_a_limit_and_a_subset_keep_the_rotations_of_a_question_together():
    items = [Item(str(n), "", "?", rotation_group=str(n % 4)) for n in range(12)]
    assert [int(item.id) for item in choose(items, "vqa", 2, None, 0)] == [0, 1, 4, 5, 8, 9]
    assert [len({item.rotation_group for item in choose(items, "vqa", None, 3, 0)})] == [1]


def test_resuming_under_newer_rules_regrades_and_says_so(evaluate, monkeypatch, capsys):
    evaluate("greedy", limit=1)
    old = SCORERS["vqa"].version
    header, item = map(json.loads, OUT.read_bytes().splitlines())
    # Another scorer version might have given this grade.
    item["answers"][0]["counts"]["correct"] = 1
    OUT.write_text(f"{json.dumps(header)}\n{json.dumps(item)}\n")
    monkeypatch.setitem(SCORERS, "vqa", replace(SCORERS["vqa"], version=old + 1))
    assert (evaluate("greedy")[0]["accuracy"], read_results(OUT).header.scorer_version) == (
        0,
        old + 1,
    )
    assert f"from version {old} to version {old + 1}" in capsys.readouterr().err
    assert read_results(OUT).outcomes[0].answers[0].earlier_grades[str(old)].counts["correct"] == 1
    monkeypatch.setitem(SCORERS, "vqa", replace(SCORERS["vqa"], version=old))
    with pytest.raises(InputError, match="please upgrade"):
        evaluate("greedy")


def test_confidence_steps_led_and_peak_memory_are_stored_with_each_answer(evaluate, pair, embedder):
    settings = {"camd": {"embedder": embedder, "max_samples": 4}}
    table = evaluate("ated,camd", models=pair, settings=settings, limit=1, keep_traces=True)
    (outcome,) = read_results(OUT).outcomes
    first, _, ated, camd = outcome.answers
    steps = outcome.run.results[0].steps
    assert first.confidence == pytest.approx(steps[0].top[0].p * steps[1].top[0].p)
    assert camd.confidence == outcome.run.results[3].rounds[-1].statistic is not None
    assert (sum(ated.steps_led), len(camd.sample_texts)) == (2, 4)
    assert all(row["peak_bytes"] > 1e8 and row["median_seconds"] > 0 for row in table)
    assert str(table).count(" GB") == 1


def test_a_step_is_led_by_the_member_with_the_largest_weight_and_ties_are_shared():
    weights = [[0.7, 0.3, 0], [0.4, 0.2, 0.4], [0, 0, 1], [1, 0, 0]]
    steps = [Step(token_id=0, entropy=0, weights=step_weights) for step_weights in weights]
    assert steps_led(Result(method="ated", models=list("abc"), steps=steps)) == [2.5, 0, 1.5]


def test_the_peak_counts_memory_that_was_freed_again():
    with peak_memory() as peaks:
        start, block = peaks["process"], b"x" * 10**8
        until(lambda: peaks["process"] > start + 0.9 * 10**8)
        del block
    assert peaks["process"] > psutil.Process().memory_info().rss + 0.5 * 10**8


def test_a_hand_mark_survives_a_resume_and_a_regrade_and_reaches_a_new_method(evaluate):
    evaluate("greedy", limit=1)
    mark_answers(OUT, "1", texts()[0].values(), 1)
    table = evaluate(variants=["vcd alpha=0"])  # With no contrast it answers as greedy does.
    assert main(["regrade", str(OUT)]) == 0
    for rows in (table, SummaryTable(read_results(OUT))):
        assert [(round(row["accuracy"]), row["marked_by_hand"]) for row in rows] == [(33, 1)] * 2
