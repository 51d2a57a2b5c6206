"""A hosted server, as visitors reach it: through gradio_client and plain HTTP."""

import asyncio
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import httpx
import openai
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from app.server import callers, context
from decodelens import Run
from tests.support.serving import (
    ODD_METHODS,
    chat_client,
    counting_requests,
    in_queue,
    page_events,
    poll,
    question,
    read_job,
    serving,
    start_job,
    until,
    upload,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("hosted")


@pytest.fixture(scope="module")
def address(folder, pair):
    options = ["serve", "--hosted", "--models", ",".join(pair), "--plugin", ODD_METHODS]
    limits = {"queue": 7, "megabytes": 2, "run_megabytes": 1, "hosted_seconds": 12}
    limits |= {"runs_per_client": 2, "unattended_seconds": 2, "reconnect_seconds": 4}
    with serving(folder, *options, limits=limits) as server_address:
        yield server_address


@pytest.fixture(scope="module")
def client(address):
    return Client(address, verbose=False)


def ask(client, file, prompt="What?", **options):
    return Run.model_validate(
        client.predict(handle_file(str(file)), prompt, api_name="/compare", **options)
    )


def post(address, route, **options):
    return httpx.post(address + route, trust_env=False, **options)


def call(address, http=httpx, headers=None, **fields):
    route = f"{address}gradio_api/call/v2/compare"
    options = {"trust_env": False} if http is httpx else {}
    return http.post(route, json=fields, headers=headers, **options).json()["event_id"]


def collect(address, event_id):
    route = f"{address}gradio_api/call/compare/{event_id}"
    return httpx.get(route, trust_env=False, timeout=60).text


def test_compare_needs_only_a_file_and_a_prompt(client, clip, compare):
    run = ask(client, clip)
    library_run = compare("greedy", "ated", media=clip, prompt="What?", max_new_tokens=64)
    assert [result.method for result in run.results] == ["greedy", "greedy", "ated", "camd"]
    assert [r.token_ids for r in run.results[:3]] == [r.token_ids for r in library_run.results]
    assert run.media == library_run.media


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"prompt": ""}, "prompt is empty"),
        ({"methods": []}, "at least one method"),
        ({"models": "own/model"}, "only its own line-ups"),
        ({"models": "ated-trio"}, "only its own line-ups"),
        ({"frames": 999}, "from 1 to 64"),
        ({"max_new_tokens": 10**6}, "from 1 to 32768"),
        ({"settings": {"ated": {"alpha": "NaN"}}}, "ated.alpha"),
        ({"settings": {"camd": {"embedder": "own/model"}}}, "only its own helper"),
        ({"settings": {"camd": {"clusterer": "llm", "judge": "."}}}, "only its own helper"),
    ],
)
def test_a_bad_call_gets_a_clear_error(client, photo, options, expected):
    with pytest.raises(AppError, match=expected):
        ask(client, photo, **options)


def test_a_visitor_cannot_name_a_model_folder(client, photo, tiny):
    with pytest.raises(AppError, match="only its own line-ups"):
        ask(client, photo, models=tiny("llava"))


def test_an_address_is_never_fetched(client, address, photo):
    with counting_requests() as (url, requests):
        with pytest.raises(AppError, match="addresses and paths are not accepted"):
            ask(client, url)
        for route in ("file=", "proxy="):
            assert (
                httpx.get(f"{address}gradio_api/{route}{url}", trust_env=False).status_code == 404
            )
        uploaded, remote_file = (
            upload(address, photo),
            {"path": url, "meta": {"_type": "gradio.FileData"}},
        )
        for fields in (
            {"file": {"path": url}},
            {"file": uploaded, "settings": {"spells": remote_file}},
        ):
            assert "event: error" in collect(address, call(address, prompt="What?", **fields))
        assert "not accepted" in page_events(address, file=url, prompt="What?")[-2]["message"]
    assert requests == []


def test_a_setting_named_path_stays_text(address, photo):
    # Otherwise the client itself mistakes the run's settings for a file to download.
    client = Client(address, verbose=False, download_files=False)
    with counting_requests() as (url, requests):
        for text in ("left/right", str(photo), url):
            options = {"methods": ["spells"], "settings": {"spells": {"path": text}}}
            options["max_new_tokens"] = 200
            assert ask(client, photo, **options).results[0].text == text
            file = upload(address, photo)["path"]
            edits = page_events(address, file=file, prompt="What?", **options)
            assert "".join(piece for edit in edits for piece in edit.get("pieces", [])) == text
    assert requests == []


def test_a_server_path_is_never_read(address, folder, photo):
    (store,) = (folder / "uploads").iterdir()
    for path in (str(photo), f"{store}/../../../{photo.parent.name}/{photo.name}"):
        assert "not accepted" in post(address, "lens/preview", json={"file": path}).json()["error"]
        assert (
            "not accepted" in post(address, "lens/results", params={"source": path}).json()["error"]
        )
        named = {"file": {"path": path, "meta": {"_type": "gradio.FileData"}}, "prompt": "What?"}
        assert "not accepted" in collect(address, call(address, **named))
        assert "not accepted" in collect(address, call(address, **named | {"file": {"path": path}}))


def test_every_route_has_a_limit_on_bytes(address):
    large = bytes(3 * 10**6)
    assert post(address, "gradio_api/upload", files={"files": ("a.png", large)}).status_code == 413
    for route in ("lens/open", "lens/export?kind=svg", "lens/preview", "gradio_api/queue/join"):
        assert "over the limit of 1 MB" in post(address, route, content=large).json()["error"]


@pytest.mark.slow
def test_eight_visitors_get_separate_results_and_a_ninth_is_told_that_the_queue_is_full(
    address, client, photo, compare
):
    visitors = [Client(address, verbose=False) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        slow = pool.submit(ask, visitors[0], photo, methods=["endless"], max_new_tokens=4000)
        until(lambda: in_queue(address) == 1)
        options = {"methods": ["sample"], "max_new_tokens": 8}
        calls = [
            pool.submit(ask, visitors[n], photo, f"I am {n}", seed=n, **options)
            for n in range(1, 8)
        ]
        until(lambda: in_queue(address) == 8)
        with pytest.raises(AppError, match="queue is full, with 7 waiting"):
            ask(client, photo)
        assert httpx.get(f"{address}lens/static/easy.json", trust_env=False).json()["format"] == 2
        assert not slow.done()
    assert slow.result().results[0].finish == "deadline"
    for n, future in enumerate(calls, 1):
        assert (
            future.result().results[0].token_ids
            == compare("sample", prompt=f"I am {n}", seed=n).results[0].token_ids
        )


ENDLESS = {"prompt": "What?", "methods": ["endless"], "max_new_tokens": 4000}


def test_one_session_gets_its_share_of_the_queue_and_no_more(address, photo):
    heavy_user, other = Client(address, verbose=False), Client(address, verbose=False)
    options = {"file": handle_file(photo), "api_name": "/compare", **ENDLESS}
    jobs = [heavy_user.submit(**options) for _ in range(2)]
    until(lambda: in_queue(address) == 2)
    with pytest.raises(AppError, match="You already have 2 in the queue"):
        heavy_user.predict(**options)
    admitted = other.submit(**options | {"max_new_tokens": 1})
    until(lambda: in_queue(address) == 3)
    post(address, "lens/stop", json={"id": heavy_user.session_hash})
    assert admitted.result()["results"][0]["finish"] == "length"
    until(lambda: all(job.done() for job in jobs))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a second loopback address")
def test_a_direct_client_cannot_avoid_its_queue_limit_with_a_forwarded_header(
    address, client, photo
):
    def clear_the_queue():  # A call with a waiting client preempts the calls that nobody collects.
        ask(client, photo, methods=["sample"], max_new_tokens=1)
        until(lambda: in_queue(address) == 0)

    fields = {"file": upload(address, photo), **ENDLESS}
    transport = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(transport=transport, trust_env=False) as direct:
        for n in (1, 2):
            call(address, direct, {"X-Forwarded-For": f"203.0.113.{n}"}, **fields)
        until(lambda: in_queue(address) == 2)
        third = call(address, direct, {"X-Forwarded-For": "203.0.113.3"}, **fields)
    assert "You already have 2" in collect(address, third)
    clear_the_queue()
    for n in (1, 2, 3):  # The same header is trusted when it comes from a proxy on this machine.
        call(address, headers={"X-Forwarded-For": f"203.0.113.{n}"}, **fields)
    until(lambda: in_queue(address) == 3)
    clear_the_queue()


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("10.1.2.3", "203.0.113.7", "203.0.113.7"),
        ("10.1.2.3", "198.51.100.1, 127.0.0.1, 203.0.113.7, 10.9.9.9", "203.0.113.7"),
        ("10.1.2.3", "2001:db8::1", "2001:db8::/64"),
        ("10.1.2.3", "", "session abc"),
        ("203.0.113.7", "198.51.100.1", "203.0.113.7"),
    ],
)
def test_on_a_space_the_client_address_is_the_one_that_its_proxy_saw(
    monkeypatch, peer, forwarded, expected
):
    monkeypatch.setattr(os, "environ", {"SPACE_ID": "some/space"})
    callers.trust_proxies()
    scope = {"type": "http", "client": (peer, 1)}
    scope["headers"] = [(b"x-forwarded-for", forwarded.encode())] if forwarded else []
    proxied = ProxyHeadersMiddleware(lambda *_: asyncio.sleep(0), os.environ["FORWARDED_ALLOW_IPS"])
    with ThreadPoolExecutor() as pool:  # Playwright may have left an event loop on this thread.
        pool.submit(asyncio.run, proxied(scope, None, None)).result()
    assert callers.client_of(scope["client"][0], "abc") == expected


def test_the_chat_route_keeps_the_hosted_rules(address, photo, tiny):
    create = partial(chat_client(address).chat.completions.create, messages=question(photo))
    for options in ({"models": tiny("llava")}, {"settings": {"embedder": "own/model"}}):
        with pytest.raises(openai.PermissionDeniedError, match="only its own"):
            create(model="camd", extra_body={"decodelens": options})
    endless = partial(create, model="endless", max_tokens=4000, stream=True)
    with endless(), endless(), pytest.raises(openai.RateLimitError, match="already have 2"):
        endless()
    until(lambda: in_queue(address) == 0)


def test_a_call_that_nobody_collects_is_preempted_only_by_a_waiting_client(address, client, photo):
    event_id = call(address, file=upload(address, photo), **ENDLESS)
    until(lambda: in_queue(address) == 1)
    time.sleep(3)  # Longer than a run may go unattended.
    assert in_queue(address) == 1
    assert ask(client, photo, methods=["sample"], max_new_tokens=2).results[0].token_ids
    assert "nobody was waiting" in collect(address, event_id)


@pytest.mark.slow
def test_a_pages_job_is_resumed_by_its_id_and_preempted_by_a_waiting_client(address, client, photo):
    fields = {"file": upload(address, photo)["path"], **ENDLESS}
    job = start_job(address, **fields)
    start_job(address, id=job, **fields)  # A browser repeats the request if it got no reply.
    first = poll(address, job)
    assert in_queue(address) == 1
    assert poll(address, job[:-1], stop=True) is None
    assert ask(client, photo, methods=["sample"], max_new_tokens=2).results[0].token_ids
    events = read_job(address, job)
    assert events[: len(first)] == first and poll(address, job, 2) == events[2:]
    assert [e["finish"] for e in events if e["type"] == "finished"] == ["cancelled"]
    assert "the connection to this page was lost" in events[-2]["message"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"messages": [{"role": "user", "content": [0, "Why?"]}]}, "picture that is not there"),
        ({"messages": [{"role": "assistant", "content": ["Yes"]}]}, "must be the user's"),
        ({"messages": [{"role": "user", "content": []}]}, "needs a content"),
        ({"media": ["a.png"], "prompt": "Why?"}, "paths are not accepted"),
        ({"files": []}, "Only the server's owner"),
        ({"evaluation": "none"}, "Only the server's owner"),
    ],
)
def test_a_bad_job_gets_a_clear_error(address, fields, expected):
    assert expected in page_events(address, **fields)[-2]["message"]


def test_the_page_is_told_of_the_time_limit(address):
    assert post(address, "lens/catalogue").json()["deadline"] == 12


CLIENTS = {
    "gradio_client": "gradio_client.Client(address).predict("
    "gradio_client.handle_file(photo), **fields, api_name='/compare')",
    "call": "route = address + 'gradio_api/call/v2/compare'; "
    "event = http.post(route, json={'file': file, **fields}).json()['event_id']; "
    "http.get(route + '/' + event)",
    "run": "http.post(address + 'gradio_api/run/compare', json={'data': "
    "[file, 'What?', ['endless'], '', 4000, 'paper', 0, None, 4, None, False, False]})",
}


@pytest.mark.slow
def test_each_kind_of_api_client_keeps_its_place_in_the_queue_until_it_is_killed(address, photo):
    with ExitStack() as stack:
        assignments = (
            f"address, photo, file, fields = {address, str(photo), upload(address, photo), ENDLESS}"
        )
        start = f"import gradio_client, httpx; {assignments}; "
        start += "http = httpx.Client(trust_env=False, timeout=60)"
        for code in CLIENTS.values():
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", f"{start}; {code}"])
            )
            stack.callback(process.kill)
        until(lambda: in_queue(address) == 3)
        time.sleep(3)  # Longer than a run may go unattended.
        assert in_queue(address) == 3
    # If the runs continued to their deadlines, they would take over 24 seconds.
    until(lambda: in_queue(address) == 0, seconds=10)


def test_the_default_is_loopback_and_any_other_host_is_hosted_mode(monkeypatch):
    monkeypatch.setattr(context, "_warm_up", lambda lineup: None)
    monkeypatch.setenv("DECODELENS_TOKEN", "unused")
    monkeypatch.delenv("GRADIO_SERVER_NAME", raising=False)
    local, shared = (
        context.make_context(None, None, False),
        context.make_context("0.0.0.0", None, False),
    )
    assert (local.host, local.hosted, shared.hosted) == ("127.0.0.1", False, True)
    assert "ated-pair" in local.lineups.keys() - shared.lineups.keys()
