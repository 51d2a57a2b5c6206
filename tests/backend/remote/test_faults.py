"""Checks that each server fault gives a one-sentence error and that no credential is shown."""

import base64
import logging
import threading
import time

import pytest

from app.commands.cli import main
from decodelens.engine.request import make_request
from decodelens.engine.run import run_job
from decodelens.errors import InputError
from decodelens.inputs import read_input
from decodelens.model_names import display_name, short_name
from tests.support.inference_server import Fault, InferenceServer, pictures_in

KEY = "sk-very/secret-123"


def on_pictures(fault):
    return lambda body: fault if pictures_in(body) else None


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize(
    ("source", "name", "short"),
    [
        ("http://me:pw@host:80/v1/?key=k#org/vlm@q4", "http://host:80/v1#org/vlm@q4", "vlm@q4"),
        ("https://host/v1/chat/completions", "https://host/v1", "host"),
    ],
)
def test_a_display_name_contains_no_credentials(source, name, short):
    assert (display_name(source), short_name(name)) == (name, short)


@pytest.mark.parametrize(
    "source",
    [
        "http://me:hunter2#x@host/v1",
        "http://me:1/hunter2@host/v1",
        "ftp://me:hunter2@host",
        "http:/x",
    ],
)
def test_a_malformed_address_is_refused_without_repeating_it(source):
    with pytest.raises(InputError, match="Give a served model as") as caught:
        make_request(source)
    assert "hunter2" not in str(caught.value)


def test_an_unreachable_address_or_a_wrong_path_is_explained(serve, compare):
    with InferenceServer() as closed:
        pass
    with pytest.raises(InputError, match=f"{closed.url} could not be reached"):
        compare("greedy", models=closed.address)
    with pytest.raises(InputError, match=r"answered 404.*check the address's path"):
        compare("greedy", models=serve().address.replace("/v1", "/v2"))


@pytest.mark.parametrize("models", [("vlm",), ("vlm", "other")])
def test_an_unknown_model_name_is_refused_with_the_available_names(serve, compare, models):
    with pytest.raises(InputError, match=r"has no model 'typo'; it lists \"vlm"):
        compare("greedy", models=f"{serve(models=models).url}#typo")


def test_the_model_name_is_optional_only_if_the_server_has_one_model(serve, compare):
    assert compare("greedy", models=serve().url).models[0].revision == "vlm"
    with pytest.raises(InputError, match="name one after the address"):
        compare("greedy", models=serve(models=("a", "b")).url)


@pytest.mark.parametrize(
    ("fault", "sentence", "partial_text"),
    [
        (Fault(429, "Slow down", {"Retry-After": "0.01"}), "too many requests", ""),
        (Fault(400, "The maximum context length is 8 tokens"), "does not fit the context", ""),
        (Fault(400, "vlm is not a multimodal model"), "takes no pictures", ""),
        (Fault(500, "image input is not supported - provide the mmproj"), "takes no pictures", ""),
        (Fault(200, "No credit"), 'error in place of an answer ("No credit")', ""),
        (Fault(stream="error", message="Crashed"), 'error in place of an answer ("Crashed")', "A"),
        (Fault(stream="cut"), "closed the stream before the answer was complete", "A"),
        (Fault(stream="stall"), "sent nothing for 2 s", "A"),
    ],
)
def test_a_server_fault_fails_one_answer_and_keeps_its_partial_text_and_the_others(
    serve, compare, monkeypatch, fault, sentence, partial_text
):
    faulty, healthy = serve(fault=on_pictures(fault)), serve()
    if fault.stream == "stall":
        monkeypatch.setenv("DECODELENS_MAX_SERVED_SILENCE_SECONDS", "2")
    failed, other = compare("greedy", models=[faulty.address, healthy.address]).results
    assert sentence in failed.error
    assert (failed.finish, failed.text, other.text) == ("error", partial_text, "A cat.")


def test_a_transient_429_is_retried(serve, answer):
    faults = [Fault(429, "Slow down", {"Retry-After": "0.01"})]
    server = serve(fault=lambda body: faults.pop() if faults and pictures_in(body) else None)
    assert (answer(server).text, len(server.picture_requests)) == ("A cat.", 2)


def test_a_redirect_is_not_followed(serve, answer):
    target = serve()
    moved = Fault(307, headers={"Location": f"{target.url}/chat/completions"})
    assert "redirect" in answer(serve(fault=on_pictures(moved))).error
    assert not target.headers


def test_stop_cancels_the_requests_in_flight(serve, photo, embedder):
    server, stop = serve(fault=on_pictures(Fault(stream="stall"))), threading.Event()
    request = make_request(
        server.address, methods="greedy,camd", settings={"camd": {"embedder": embedder}}
    )
    threading.Thread(
        target=lambda: (eventually(lambda: len(server.picture_requests) == 2), stop.set())
    ).start()
    *_, done = run_job(read_input(photo, "What?"), request, stop=stop)
    assert [result.finish for result in done.run.results] == ["cancelled"] * 2
    assert eventually(lambda: server.abandoned == 2)


def test_only_the_decodelens_api_key_is_sent_and_it_is_never_shown(
    serve, compare, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "foreign")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Other: foreign")
    server = serve(key=KEY, fault=on_pictures(Fault(400, f"Bad request from {KEY}")))
    with pytest.raises(InputError, match=r"without a key.*DECODELENS_API_KEY"):
        compare("greedy", models=server.address)
    monkeypatch.setenv("DECODELENS_API_KEY", "sk-wrong-secret")
    with pytest.raises(InputError, match="refused the credentials") as caught:
        compare("greedy", models=server.address)
    monkeypatch.setenv("DECODELENS_API_KEY", KEY)
    run = compare("greedy", models=server.address)
    assert "Bad request from [hidden]" in run.results[0].error
    assert "secret" not in f"{caught.value}{run.model_dump_json()}{caplog.text}"
    assert "foreign" not in str(server.headers)


def test_credentials_in_an_address_are_sent_and_never_shown(serve, photo, tmp_path, capsys, caplog):
    caplog.set_level(logging.DEBUG)
    server, out = serve(fault=on_pictures(Fault(400, "No"))), tmp_path / "run.json"
    source = f"http://me:hunter2@127.0.0.1:{server.port}/v1?key=hunter3#vlm"
    common = ["run", str(photo), "What?", "--methods", "greedy"]
    assert main([*common, "--models", source, "--out", str(out)]) == 1
    assert main([*common, f"--modles={source}"]) == 2
    assert "hunter" not in f"{capsys.readouterr()}{out.read_text()}{caplog.text}"
    assert (
        server.headers[-1]["authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    )
    assert server.headers[-1]["path"] == "/v1/chat/completions?key=hunter3"
