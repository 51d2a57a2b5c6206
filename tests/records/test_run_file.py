import errno
import json
import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import decodelens
from decodelens import InputError, Run
from decodelens.records.events import fold
from decodelens.records.run import Frame, MediaInfo, Result, Step
from tests.support.paths import FIXTURES


@pytest.fixture(scope="module")
def run(compare):
    return compare("greedy", "ated", "camd", "beam")


def test_a_saved_run_has_the_documented_keys(run, tmp_path):
    run.save(tmp_path / "run.json")
    saved = json.loads((tmp_path / "run.json").read_text())
    assert (saved["format"], saved["prompt"], saved["seed"]) == (2, "What is this?", 0)
    assert (saved["media"]["kind"], saved["media"]["frames"][0]["time"]) == ("image", 0)
    ated, camd = saved["results"][2:4]
    assert ated.keys() >= {"method", "models", "text", "token_ids", "finish", "cost"}
    assert ated["cost"].keys() == {"seconds", "tokens", "forward_passes"}
    assert ated["steps"][0].keys() >= {"token_id", "entropy", "entropies", "weights"}
    assert camd["rounds"][0]["candidates"][0].keys() >= {"text", "score"}
    assert camd["rounds"][0]["clusters"][0].keys() >= {"members", "posterior"}
    assert Run.load(tmp_path / "run.json") == run


def test_a_stored_conversation_keeps_each_picture_in_its_turn():
    stored = Run.load(FIXTURES / "run-format-2.json")
    names = [media.name for media in stored.all_media]
    assert [
        (message.role, *(names[p] if isinstance(p, int) else p for p in message.content))
        for message in stored.messages
    ] == [
        ("system", "Answer in a few words."),
        ("user", "rocket.jpg", "What is this?"),
        ("assistant", "A rocket."),
        ("user", "chelsea.png", "And this?"),
    ]
    assert (stored.format, stored.prompt, stored.results[0].text) == (2, "And this?", "Cat.")


def test_replaying_pickled_events_rebuilds_the_run(compare):
    events = compare("greedy", "ated", "camd", "beam", "opera", call=decodelens.stream)
    events = [pickle.loads(pickle.dumps(event)) for event in events if event.type != "status"]
    folded = events[0].run
    for event in events[1:]:
        fold(folded, event)
    assert (folded.results, folded.seen) == (events[-1].run.results, events[-1].run.seen)


numbers = st.floats(allow_nan=False, allow_infinity=False)
steps = st.builds(
    Step,
    token_id=st.integers(0, 10**6),
    label=st.text(),
    entropy=numbers,
    weights=st.lists(numbers, max_size=3),
)
results = st.builds(
    Result,
    method=st.text(),
    models=st.lists(st.text(), min_size=1, max_size=2),
    text=st.text(),
    steps=st.lists(steps, max_size=3),
)
media = st.builds(
    MediaInfo, kind=st.just("video"), frames=st.lists(st.builds(Frame, time=numbers), max_size=2)
)


@given(
    st.builds(
        Run,
        prompt=st.text(),
        seed=st.integers(),
        media=media,
        results=st.lists(results, max_size=2),
    )
)
def test_any_run_survives_the_round_trip(tmp_path_factory, original):
    original.save(path := tmp_path_factory.getbasetemp() / "round-trip.json")
    assert Run.load(path) == original


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_run_that_an_editor_saved_opens_with_its_extra_keys(run, tmp_path, encoding):
    text = json.dumps(run.model_dump() | {"note": "mine"}, indent=2)
    (tmp_path / "run.json").write_text(text, encoding, newline="\r\n")
    loaded = Run.load(tmp_path / "run.json")
    assert (loaded.results, loaded.model_dump()["note"]) == (run.results, "mine")


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda text: text[:-9], "not complete, valid JSON"),
        (lambda text: "[" * 100_000, "not complete, valid JSON"),
        (lambda text: "[1]", "no format number"),
        (lambda text: text.replace('"format":2', '"format":3'), "format 3 .* please upgrade"),
        (
            lambda text: text.replace('"content":[0,', '"content":[1,'),
            "picture that is not there",
        ),
        (lambda text: text.replace('"seed":0', '"seed":"x"'), "seed"),
        (lambda text: text.replace('"entropy":', '"entropy":NaN,"was":', 1), "finite"),
        (lambda text: text.replace('"members":[', '"members":[99,'), "candidate that is not there"),
        (lambda text: text.replace("data:image/jpeg;base64,", "//elsewhere.invalid/"), "thumbnail"),
    ],
)
def test_a_bad_file_gets_a_clear_error(run, tmp_path, damage, expected):
    (tmp_path / "run.json").write_text(damage(run.model_dump_json()))
    with pytest.raises(InputError, match=expected):
        Run.load(tmp_path / "run.json")


def test_a_file_over_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("DECODELENS_MAX_RUN_MEGABYTES", "1")
    (tmp_path / "run.json").write_bytes(bytes(2 * 10**6))
    with pytest.raises(InputError, match="the limit is 1 MB"):
        Run.load(tmp_path / "run.json")


def test_a_full_disk_leaves_the_earlier_file(run, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "run.json").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        run.save(tmp_path / "run.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("run.json", "earlier")
    ]
