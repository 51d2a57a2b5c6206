"""Tests downloads and their failures, with the real Hub client and a mock Hub on loopback."""

import pytest

from decodelens import InputError, lineups
from decodelens.backend.local.loading import hub
from decodelens.backend.local.loading.loader import base_of
from decodelens.backend.protocol import ModelSpec
from tests.support.hub import mock_hub, restart

OLD, NEW = "a" * 40, "b" * 40
MODEL = "own/model"


def repository(commit):
    return {"config.json": b"{}", "model.safetensors": commit.encode() * 150_000}


@pytest.fixture
def server(monkeypatch, tmp_path):
    with mock_hub(monkeypatch, tmp_path, {OLD: repository(OLD), NEW: repository(NEW)}) as server:
        yield server


def loaded_commit(source=MODEL, report=lambda *_: None):
    """Returns the commit whose weights a run would load."""
    return (hub.locate(source, report) / "model.safetensors").read_text()[:40]


def go_silent(server, monkeypatch):
    server.state = "silent"
    monkeypatch.setattr(hub, "TIMEOUT", 0.2)
    monkeypatch.setattr(hub, "TIMEOUT_IF_CACHED", 0.2)


@pytest.mark.parametrize(
    ("state", "sentence"),
    [
        ("offline", "check the connection"),
        ("missing", "was not found"),
        ("gated", "is gated"),
        ("cut", "check the connection"),
        ("limited", "rate limit"),
        ("broken", "HTTP 503"),
    ],
)
def test_a_failure_is_explained_and_a_retry_works(server, state, sentence):
    server.state = state
    with pytest.raises(InputError, match=sentence):
        loaded_commit()
    assert not hub.is_downloaded(MODEL)
    server.state = "well"
    assert loaded_commit() == OLD and hub.is_downloaded(MODEL)


def test_an_unresponsive_hub_times_out_and_the_cached_model_still_loads(server, monkeypatch):
    loaded_commit()
    restart()
    go_silent(server, monkeypatch)
    assert loaded_commit() == OLD
    with pytest.raises(InputError, match="check the connection"):
        loaded_commit("own/other")


@pytest.mark.parametrize("state", ["offline", "limited", "broken", "missing"])
def test_a_downloaded_model_works_while_the_hub_is_unavailable(server, state):
    loaded_commit()
    restart()
    server.state = state
    assert loaded_commit() == loaded_commit(f"{MODEL}@{OLD}") == OLD


def test_the_commit_is_resolved_once_in_a_process(server):
    hub.locate(MODEL, print, weights=False)
    server.refs["main"] = NEW
    assert loaded_commit() == loaded_commit(hub.pin(MODEL)) == hub.commit_of(MODEL) == OLD
    assert sum(path.startswith("/api/models") for path in server.requests) == 1
    assert hub.without_redundant_pin(f"{MODEL}@{OLD}") == MODEL


def test_a_download_by_commit_also_serves_the_unpinned_id_offline(server):
    loaded_commit(hub.pin(MODEL))
    restart()
    server.state = "offline"
    assert loaded_commit() == OLD


def test_a_failed_update_leaves_the_model_usable_and_a_later_one_succeeds(server):
    loaded_commit()
    server.refs["main"] = NEW
    for server.state, expected in [("cut", OLD), ("offline", OLD), ("well", NEW), ("offline", NEW)]:
        restart()
        assert hub.locate(MODEL, print, weights=False).name == loaded_commit() == expected


def test_the_weights_are_found_after_another_program_has_moved_the_ref(server, tmp_path):
    loaded_commit()
    hub.hf_hub_download(MODEL, "config.json", revision=NEW)
    (tmp_path / "models--own--model" / "refs" / "main").write_text(NEW)
    restart()
    server.state = "offline"
    assert loaded_commit() == OLD


def test_a_revision_selects_the_weights_online_and_offline(server):
    server.refs["refs/pr/1"] = NEW
    for server.state in ("well", "offline"):
        restart()
        assert [loaded_commit(MODEL + pin) for pin in ("@refs/pr/1", "")] == [NEW, OLD]
    assert hub.display_name(f"{MODEL}@refs/pr/1") == f"{MODEL}@refs/pr/1"


@pytest.mark.parametrize(
    ("pin", "sentence"), [("@v9", "does not have"), ("@", "neither"), ("@../../x", "neither")]
)
def test_a_wrong_revision_is_refused(server, pin, sentence):
    with pytest.raises(InputError, match=sentence):
        loaded_commit(MODEL + pin)


def test_a_pinned_model_keeps_its_default_system_message():
    assert ModelSpec.named(f"{lineups.LLAVA}@{OLD}").system == lineups.VICUNA_SYSTEM


def test_only_the_files_that_are_loaded_are_downloaded(server):
    unwanted = "checkpoint-500/model.safetensors checkpoint-500/config.json onnx/config.json "
    unwanted += "last-checkpoint/model.safetensors consolidated.safetensors pytorch_model.bin"
    names = [*unwanted.split(), "qformer_tokenizer/vocab.txt"]
    server.commits[OLD] |= {name: name.encode() for name in names}
    folder = hub.locate(MODEL, print)
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    assert found == {"config.json", "model.safetensors", "qformer_tokenizer/vocab.txt"}


@pytest.mark.parametrize(
    ("weights", "sentence"), [("pytorch_model.bin", r"only \.bin weights"), ("q4.gguf", "GGUF")]
)
def test_weights_in_an_unsupported_format_are_refused_with_the_format_named(
    server, tmp_path, weights, sentence
):
    server.commits[OLD] = {"config.json": b"{}", weights: b"weights"}
    (folder := tmp_path / "local").mkdir()
    (folder / weights).touch()
    for source in (MODEL, str(folder)):
        with pytest.raises(InputError, match=sentence):
            base_of(source, print)


@pytest.mark.parametrize("source", ["model.gguf", "/models/model.GGUF", "own/model/q4.gguf"])
def test_a_gguf_path_is_refused_without_asking_the_hub(server, source):
    with pytest.raises(InputError, match="GGUF format"):
        hub.locate(source, print)
    assert server.requests == []
