"""A hosted server, as strangers reach it: through gradio_client and plain HTTP."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from app.server import context, uploads
from decodelens import Run
from tests.support.serving import ODD_METHODS, in_queue, serving, until


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("hosted")


@pytest.fixture(scope="module")
def address(folder, pair):
    options = ["serve", "--hosted", "--models", ",".join(pair), "--plugin", ODD_METHODS]
    limits = {"QUEUE": "7", "MEGABYTES": "2", "RUN_MEGABYTES": "1", "HOSTED_SECONDS": "12"}
    with serving(
        folder, *options, **{f"DECODELENS_MAX_{k}": v for k, v in limits.items()}
    ) as found:
        yield found


@pytest.fixture(scope="module")
def client(address):
    return Client(address, verbose=False)


def ask(client, file, prompt="What?", **options):
    return Run.model_validate(
        client.predict(handle_file(str(file)), prompt, api_name="/compare", **options)
    )


def post(address, route, **options):
    return httpx.post(address + route, trust_env=False, **options)


def test_compare_needs_only_a_file_and_a_prompt(client, clip, compare):
    run = ask(client, clip)
    same = compare("greedy", "ated", media=clip, prompt="What?", max_new_tokens=64)
    assert [result.method for result in run.results] == ["greedy", "greedy", "ated", "camd"]
    assert [r.token_ids for r in run.results[:3]] == [r.token_ids for r in same.results]
    assert run.media == same.media


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"prompt": ""}, "prompt is empty"),
        ({"methods": []}, "at least one method"),
        ({"models": "own/model"}, "only its own line-ups"),
        ({"models": "ated-trio"}, "only its own line-ups"),
        ({"frames": 999}, "from 1 to 64"),
        ({"max_new_tokens": 10**6}, "from 1 to 4096"),
        ({"settings": {"ated": {"alpha": "NaN"}}}, "ated.alpha"),
        ({"settings": {"camd": {"embedder": "own/model"}}}, "only its own helper"),
        ({"settings": {"camd": {"clusterer": "llm", "judge": "."}}}, "only its own helper"),
    ],
)
def test_a_bad_call_gets_a_sentence(client, photo, options, expected):
    with pytest.raises(AppError, match=expected):
        ask(client, photo, **options)


def test_a_visitor_cannot_name_a_model_folder(client, photo, tiny):
    with pytest.raises(AppError, match="only its own line-ups"):
        ask(client, photo, models=tiny("llava"))


def test_an_address_is_never_fetched(client, address):
    asked = []

    class Counter(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    own = HTTPServer(("127.0.0.1", 0), Counter)
    threading.Thread(target=own.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{own.server_port}/a.png"
    with pytest.raises(AppError, match="addresses and paths are not accepted"):
        ask(client, url)
    for route in ("file=", "proxy="):
        assert httpx.get(f"{address}gradio_api/{route}{url}", trust_env=False).status_code == 404
    own.shutdown()
    assert asked == []


def test_a_server_path_is_never_read(address, folder, photo):
    (store,) = (folder / "uploads").iterdir()
    for path in (str(photo), f"{store}/../../../{photo.parent.name}/{photo.name}"):
        assert "not accepted" in post(address, "lens/preview", json={"file": path}).json()["error"]
        assert (
            "not accepted" in post(address, "lens/results", params={"source": path}).json()["error"]
        )
        named = {"file": {"path": path, "meta": {"_type": "gradio.FileData"}}, "prompt": "What?"}
        call = post(address, "gradio_api/call/v2/compare", json=named).json()["event_id"]
        assert (
            "not accepted"
            in httpx.get(f"{address}gradio_api/call/compare/{call}", trust_env=False).text
        )


def test_every_route_has_a_limit_on_bytes(address):
    large = bytes(3 * 10**6)
    assert post(address, "gradio_api/upload", files={"files": ("a.png", large)}).status_code == 413
    for route in ("lens/open", "lens/export?kind=svg", "lens/preview", "gradio_api/queue/join"):
        assert "over the limit of 1 MB" in post(address, route, content=large).json()["error"]


def test_eight_visitors_get_their_own_results_and_a_ninth_hears_that_the_queue_is_full(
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
        assert httpx.get(f"{address}lens/static/easy.json", trust_env=False).json()["format"] == 1
        assert not slow.done()
    assert slow.result().results[0].finish == "deadline"
    for n, call in enumerate(calls, 1):
        assert (
            call.result().results[0].token_ids
            == compare("sample", prompt=f"I am {n}", seed=n).results[0].token_ids
        )


def test_the_default_is_loopback_and_any_other_host_means_strangers(monkeypatch):
    monkeypatch.setattr(context, "_warm_up", lambda lineup: None)
    monkeypatch.delenv("GRADIO_SERVER_NAME", raising=False)
    own, shared = (
        context.make_context(None, None, False),
        context.make_context("0.0.0.0", None, False),
    )
    assert (own.host, own.hosted, shared.hosted) == ("127.0.0.1", False, True)
    assert "ated-pair" in own.lineups.keys() - shared.lineups.keys()


def test_uploads_are_swept_by_age_and_by_size(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setenv("DECODELENS_MAX_STORED_MEGABYTES", "1")
    ages = {"new": 0, "stale": 61, "older": 5, "in use": 61}
    for name, minutes in ages.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.png").write_bytes(bytes(600_000 if minutes < 60 else 1))
        for path in (tmp_path / name / "a.png", tmp_path / name):
            os.utime(path, (time.time() - 60 * minutes,) * 2)
    with uploads.holding(tmp_path / "in use" / "a.png"):
        uploads.sweep()
    assert {path.name for path in tmp_path.iterdir()} == {"new", "in use"}
