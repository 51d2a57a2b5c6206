import threading
import time

import pytest

import decodelens
from decodelens import InputError, load_media
from decodelens.backend.local.families.base import Family
from decodelens.backend.local.loading import loader, pool
from decodelens.backend.local.runner import ModelRunner
from decodelens.engine.request import make_request
from decodelens.engine.run import run_job
from decodelens.inputs import read_input
from decodelens.methods.common.plugins import load_plugin
from tests.support.reference import essence
from tests.support.serving import EXAMPLE_PLUGIN, ODD_METHODS, until
from tests.support.spies import count_calls


def test_greedy_runs_on_each_model_ated_on_all_together_and_vcd_on_the_first(compare):
    run = compare("greedy", "ated", "vcd")
    a, b = "idefics3-0", "idefics3-1"
    assert [r.models for r in run.results] == [[a], [b], [a, b], [a]]


def test_each_view_is_encoded_once_but_charged_to_every_method(compare, monkeypatch):
    compare("greedy")
    pool.forget_inputs()
    original = Family.features
    monkeypatch.setattr(Family, "features", lambda *args: time.sleep(0.1) or original(*args))
    encodings = count_calls(monkeypatch, Family, "features")
    run = compare("greedy", "ated", "vcd", "camd")
    again = compare("ated", prompt="And a second question?")
    assert len(encodings) == 4
    views = zip([*run.results, *again.results], (1, 1, 4, 2, 1, 4), strict=True)
    assert all(result.cost.seconds >= 0.1 * count for result, count in views)
    assert [r.cost.forward_passes for r in run.results[:4]] == [8, 8, 32, 16]


def test_the_first_answer_streams_after_one_vision_encoder_pass(compare, monkeypatch):
    pool.forget_inputs()
    encodings = count_calls(monkeypatch, Family, "features")
    next(
        event for event in compare("greedy", "ated", call=decodelens.stream) if event.type == "edit"
    )
    assert len(encodings) == 1


def test_a_methods_result_does_not_depend_on_the_other_methods_in_the_run(compare):
    names = "ated camd sample beam vcd icd sid ed opera farsight best_of_n threshold".split()
    together = compare(*names, seed=5, max_new_tokens=4).results
    for name, result in zip(names, together, strict=True):
        pool.forget_inputs()
        assert essence(compare(name, seed=5, max_new_tokens=4).results[0]) == essence(result)


def test_a_failing_method_does_not_affect_the_other_methods(compare):
    load_plugin(ODD_METHODS)
    *failed, unaffected = compare("nan", "raises", "hungry", "ated").results
    assert [(r.finish, len(r.token_ids)) for r in failed] == [("error", 2)] * 3
    for result, cause in zip(failed, ("NaN", "ZeroDivisionError", "Memory ran out"), strict=True):
        assert cause in result.error
    assert essence(unaffected) == essence(compare("ated").results[0])


def test_stop_takes_effect_before_the_next_model_call(photo, pair, monkeypatch):
    stop, calls = threading.Event(), count_calls(monkeypatch, ModelRunner, "unembed")
    pool.forget_inputs()
    request = make_request(methods=["ated", "vcd"], models=pair)
    for event in run_job(read_input(photo, "What?"), request, stop=stop):
        if event.type == "edit" and event.keep == 2:
            assert calls
            stop.set()
            calls.clear()
    first, second = event.run.results
    assert (first.finish, len(first.steps), second.finish) == ("cancelled", 3, "cancelled")
    assert calls == []


def test_stop_during_loading_returns_at_once_and_the_load_finishes_in_the_background(
    photo, tiny, monkeypatch
):
    stop, release, original = threading.Event(), threading.Event(), loader.accelerate

    def blocking_accelerate(*arguments):
        stop.set()
        release.wait(30)
        return original(*arguments)

    monkeypatch.setattr(loader, "accelerate", blocking_accelerate)
    request = make_request(methods=["greedy"], models=[tiny("idefics3", 9)])
    *_, done = run_job(read_input(photo, "What?"), request, stop=stop)
    assert (done.run.results[0].finish, pool.is_loaded(tiny("idefics3", 9))) == ("cancelled", False)
    release.set()
    until(lambda: pool.is_loaded(tiny("idefics3", 9)))
    until(lambda: pool.unload() or not pool.is_loaded(tiny("idefics3", 9)))


def test_a_deadline_is_shared_so_that_no_method_starves(photo, pair):
    load_plugin(ODD_METHODS)
    methods = ["endless", "sample", "vcd", "icd", "beam", "ated"]
    request = make_request(methods=methods, models=pair, max_new_tokens=4000)
    *_, done = run_job(read_input(photo, "What?"), request, deadline=3)
    assert done.run.results[0].finish == "deadline"
    assert all(result.token_ids and not result.error for result in done.run.results)


def test_streamed_bytes_grow_linearly(compare):
    load_plugin(ODD_METHODS)
    options = {"max_new_tokens": 640, "settings": {"endless": {"pause": 0}}}
    events = compare("endless", call=decodelens.stream, **options)
    sizes = [len(event.model_dump_json()) for event in events if event.type == "edit"]
    assert sum(sizes) / sum(sizes[:64]) == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"prompt": " \n"}, "prompt is empty"),
        ({"prompt": "x" * 20_001}, "the limit is 20,000"),
        ({"prompt": "x" * 9000}, "holds 8192"),
        ({"methods": []}, "at least one method"),
        ({"methods": ["atad"]}, "did you mean ated"),
        ({"models": []}, "at least one model"),
        ({"preset": "best"}, "no preset"),
        ({"max_new_tokens": 0}, "from 1 to 32768"),
        ({"seed": float("nan")}, "seed"),
        ({"device": "tpu"}, "device must be"),
        ({"template": "no slot"}, "needs {prompt}"),
        ({"settings": {"ated": {"alfa": 1}}}, "did you mean alpha"),
        ({"settings": {"ated": {"alpha": float("nan")}}}, "ated.alpha"),
        ({"settings": {"camd": {"round_size": 1}}}, "greater than or equal to 2"),
    ],
)
def test_a_bad_request_gets_a_clear_error(photo, pair, options, expected):
    with pytest.raises(InputError, match=expected):
        decodelens.compare(
            photo, **{"prompt": "What?", "methods": ["greedy"], "models": pair} | options
        )


def test_a_method_that_cannot_take_a_video_says_so_before_any_model_loads(clip):
    with pytest.raises(InputError, match="ED works on images only"):
        list(decodelens.stream(clip, "What?", methods=["ed"], models=["no such model"]))


def test_the_example_plugin_averages_logits_and_cannot_replace_a_built_in_method(compare, tiny):
    load_plugin(EXAMPLE_PLUGIN)
    greedy, neutral = compare(
        "greedy", "centre", models=[tiny()], settings={"centre": {"share": 0}}
    ).results
    assert neutral.token_ids == greedy.token_ids
    step = compare("centre").results[0].steps[3]
    assert step.top[0].logit == pytest.approx(
        sum(table.logit for table in step.tables) / 2, abs=1e-4
    )
    with pytest.raises(InputError, match="built-in"):
        decodelens.register_method("ated", print)


def test_an_unset_judge_is_saved_as_empty_and_not_as_the_working_folder(compare):
    assert compare("camd").results[0].settings["judge"] == ""


def test_a_preloaded_video_is_recorded_with_its_own_frame_count(clip, compare):
    run = compare("greedy", media=load_media(clip, frames=8))
    again = compare("greedy", media=clip, frames=run.frames)
    assert (run.frames, run.media) == (8, again.media)


@pytest.mark.parametrize("exists", [True, False])
def test_an_unused_judge_folder_is_saved_without_its_path(exists, compare, tmp_path):
    if exists:
        (tmp_path / "judge").mkdir()
    run = compare("camd", settings={"camd": {"judge": str(tmp_path / "judge"), "max_samples": 2}})
    assert run.results[0].settings["judge"] == "judge"
    assert str(tmp_path.parent) not in run.model_dump_json()
