"""`serve` in front of a served model: what visitors learn, and what they may name."""

import json

import httpx
import openai
import pytest

from tests.support.inference_server import OLLAMA, Fault, InferenceServer, question_in
from tests.support.serving import OWNER, TOKEN, chat_client, page_events, question, serving, upload

pytestmark = pytest.mark.slow  # This file starts a separate server.

PASSWORD, QUERY_KEY = "open-sesame", "query-secret"
FAULTS = {
    "Stall": Fault(stream="stall"),
    "Busy": Fault(429, "Slow down", {"Retry-After": "0.01"}),
    "Long": Fault(400, "This model's maximum context length is 8 tokens"),
    "Cut": Fault(stream="cut"),
}


def fault(body):
    return FAULTS.get(question_in(body))


@pytest.fixture(scope="module")
def upstream():
    with InferenceServer(reasoning="It purrs.", fault=fault, **OLLAMA) as server:
        yield server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("front")


@pytest.fixture(scope="module")
def front(upstream, folder):
    secret = f"http://me:{PASSWORD}@127.0.0.1:{upstream.port}/v1?key={QUERY_KEY}#vlm"
    with serving(folder, "serve", "--models", secret) as address:
        yield address


def lens(front, route, headers=None, **fields):
    return httpx.post(f"{front}lens/{route}", json=fields, headers=headers, trust_env=False)


def test_a_visitor_runs_the_offered_model_and_never_sees_its_credentials(
    front, upstream, photo, folder
):
    file = upload(front, photo)["path"]
    # A saved run names the model without its credentials, and so does a repeat of that run.
    events = page_events(
        front, file=file, prompt="What?", methods="greedy", models=upstream.address
    )
    assert "".join(piece for event in events for piece in event.get("pieces", [])) == "A cat."
    assert upstream.headers[-1]["authorization"].startswith("Basic ")
    shown = [json.dumps(events), (folder / "server.log").read_text()]
    shown.append(httpx.get(f"{front}config", trust_env=False).text)
    for headers in (None, OWNER):
        shown += [lens(front, route, headers).text for route in ("catalogue", "shell", "support")]
    assert upstream.address in shown[-3]
    assert [text for text in shown if PASSWORD in text or QUERY_KEY in text] == []


def test_only_the_owner_can_name_an_address(front, photo):
    file = upload(front, photo)["path"]
    with InferenceServer({"A fox.": 1}) as other:
        for route in ("support", "estimate", "prefetch"):
            assert lens(front, route, models=other.address).status_code == 403
        for fields in ({"models": other.address}, {"checkers": other.address}):
            events = page_events(front, file=file, prompt="What?", methods="greedy", **fields)
            assert events[0]["type"] == "refused"
        chat = {"model": "greedy", "messages": question(photo)}
        chat["extra_body"] = {"decodelens": {"models": other.address}}
        with pytest.raises(openai.PermissionDeniedError):
            chat_client(front).chat.completions.create(**chat)
        # The owner's form sends these while an address is still being typed.
        for route in ("estimate", "prefetch"):
            assert lens(front, route, OWNER, models=other.address).status_code == 200
        assert other.headers == []
        reply = chat_client(front, TOKEN).chat.completions.create(**chat)
    assert reply.choices[0].message.content == "A fox."


def test_the_support_route_lists_the_methods_that_the_served_model_cannot_run(front):
    support = lens(front, "support").json()
    assert {"ated", "vcd", "opera"} <= support["unavailable"].keys()
    assert not {"greedy", "camd", "self_consistency"} & support["unavailable"].keys()
    assert support["requests"] == {}


def test_the_chat_route_runs_methods_logprobs_and_thinking_on_the_served_model(
    front, photo, embedder
):
    create = chat_client(front, TOKEN).chat.completions.create
    options = {"decodelens": {"settings": {"embedder": embedder}}}
    reply = create(model="camd", messages=question(photo), max_tokens=32_768, extra_body=options)
    assert reply.choices[0].message.content in ("A cat.", "A dog.")
    assert reply.decodelens["variant"]

    reply = create(model="greedy", messages=question(photo), logprobs=True, top_logprobs=2)
    entries = reply.choices[0].logprobs.content
    assert [entry.token for entry in entries] == ["A", " cat", "."]
    alternatives = [(other.token, other.logprob) for other in entries[1].top_logprobs]
    assert alternatives == [
        (" cat", pytest.approx(-0.2877, 1e-3)),
        (" dog", pytest.approx(-1.3863, 1e-3)),
    ]

    thinking = {"chat_template_kwargs": {"enable_thinking": True}}
    reply = create(model="greedy", messages=question(photo), extra_body=thinking)
    assert "It purrs." in reply.choices[0].message.content
    assert reply.decodelens["ignored"] == []


def test_a_slow_answer_does_not_hold_up_the_next_request(front, upstream, photo):
    create = chat_client(front).chat.completions.create
    with create(model="greedy", messages=question(photo, text="Stall"), stream=True):
        reply = create(model="greedy", messages=question(photo))
        assert (reply.choices[0].message.content, upstream.in_flight > 0) == ("A cat.", True)


@pytest.mark.parametrize(("text", "status"), [("Busy", 429), ("Long", 400), ("Cut", 502)])
def test_a_fault_of_the_served_model_gets_a_fitting_status(front, photo, text, status):
    with pytest.raises(openai.APIStatusError) as refused:
        chat_client(front).chat.completions.create(
            model="greedy", messages=question(photo, text=text)
        )
    assert refused.value.status_code == status
    assert ("Retry-After" in refused.value.response.headers) == (status == 429)
