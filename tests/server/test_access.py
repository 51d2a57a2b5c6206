"""What a local server gives to its owner, to a visitor, and to another web page."""

import os
import stat
import sys
from functools import partial
from pathlib import Path

import httpx
import openai
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from app.server import context, owner_token, routes
from app.server.errors import NotOwner
from decodelens.errors import InputError
from tests.support.serving import (
    OWNER,
    TOKEN,
    chat_client,
    page_events,
    poll,
    question,
    read_job,
    serving,
    start_job,
    until,
    upload,
)

SECRET = "What does the private chart show?"
QUICK = {"methods": ["greedy"], "max_new_tokens": 1}
REBOUND = {"Host": "rebound.example", "Origin": "http://rebound.example"}
VISITORS = [{}, {"Authorization": "Bearer none"}, {"Cookie": f"token={TOKEN}"}, REBOUND]


@pytest.fixture(scope="module")
def evaluation(address, photo):
    """Returns the name of a stored evaluation, and the id of the job that made it."""
    job = start_job(address, OWNER, files=[upload(address, photo)["path"]], prompt=SECRET, **QUICK)
    return read_job(address, job, headers=OWNER)[-2]["source"], job


@pytest.mark.parametrize("headers", VISITORS)
def test_no_route_gives_a_visitor_a_stored_evaluation_or_a_path(
    http, evaluation, headers, local_folder, pair
):
    name = evaluation[0]
    results = local_folder / "home" / "evaluations" / name / "results.jsonl"
    before, refused = results.read_bytes(), set()
    query = {"source": name, "name": name, "id": "photo.png", "what": "answers"}
    for route in [*routes.FOR_ANYONE, *routes.FOR_THE_OWNER]:
        reply = http.post(f"lens/{route}", params=query, json={}, headers=headers)
        for private in (SECRET, name, str(local_folder), str(Path(pair[0]).parent), sys.executable):
            assert private not in reply.text, route
        if reply.status_code == 403:
            refused.add(route)
    assert refused >= {"results", "items", "item", "csv", "download", "mark", "evaluations"}
    assert "delete-evaluation" in refused and results.read_bytes() == before
    assert SECRET in http.post("lens/item", params=query, headers=OWNER).text


def test_a_visitor_can_neither_start_nor_resume_nor_follow_an_evaluation(
    address, evaluation, photo, local_folder
):
    name, job = evaluation
    new = {"files": [upload(address, photo)["path"]], "prompt": "What?"}
    for fields in (new, {"evaluation": name}):
        assert "Only the server's owner" in page_events(address, **fields)[-2]["message"]
    assert poll(address, job) is None
    if os.name == "posix":
        assert stat.S_IMODE((local_folder / "home" / "evaluations" / name).stat().st_mode) == 0o700


@pytest.mark.parametrize("header", ["Authorization", "authorization"])
def test_gradio_client_names_other_models_only_with_the_token(address, http, photo, tiny, header):
    def compare(client, **options):
        return client.predict(handle_file(photo), "What?", api_name="/compare", **QUICK, **options)

    visitor = Client(address, verbose=False)
    owner = Client(address, headers={header: f"Bearer {TOKEN}"}, verbose=False)
    assert len(compare(visitor)["results"]) == 2
    assert compare(owner, models=tiny("llava"))["results"][0]["models"] == ["llava-0"]
    # The server now knows the owner's model by name, but a visitor still cannot use it.
    for models in (tiny("llava"), "llava-0"):
        with pytest.raises(AppError, match=r"only its own line-ups.*bearer token"):
            compare(visitor, models=models)
    assert "llava-0" in http.post("lens/shell", headers=OWNER).json()["models"]
    assert http.post("lens/shell").json().keys() == {"program", "place", "files"}


@pytest.mark.parametrize(
    "fields",
    [
        {"models": "some/model"},
        {"processor": "some/processor"},
        {"template": "{media}{prompt}"},
        {"settings": {"camd": {"embedder": "some/model"}}},
        {"methods": ["cgd"], "settings": {"cgd": {"scorer": "."}}},
    ],
)
def test_a_visitor_starts_no_download_by_any_field(http, fields):
    for route in ("estimate", "prefetch"):
        assert http.post(f"lens/{route}", json=fields).status_code == 403


def test_a_dummy_key_runs_the_offered_models_and_the_token_runs_others(address, photo, tiny):
    def chat(key, **options):
        create = chat_client(address, key).chat.completions.create
        extra = {"decodelens": options}
        return create(model="greedy", messages=question(photo), max_tokens=1, extra_body=extra)

    assert chat("none").decodelens["models"] == ["idefics3-0"]
    with pytest.raises(openai.PermissionDeniedError, match="bearer token"):
        chat("none", models=tiny("llava"))
    assert chat(TOKEN, models=tiny("llava")).decodelens["models"] == ["llava-0"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example", **OWNER},
        {"Origin": "http://127.0.0.1:1", **OWNER},
        {"Origin": "null", **OWNER},
        {"Sec-Fetch-Site": "same-site", **OWNER},
        REBOUND,
    ],
)
def test_a_cross_origin_request_is_refused_on_every_route(http, headers):
    gradio = ["upload", "queue/join", "call/v2/compare", "run/compare", "cancel"]
    others = ["lens/delete-evaluation", "lens/stop", "lens/events", "v1/chat/completions"]
    for path in [*(f"gradio_api/{route}" for route in gradio), *others]:
        assert http.post(path, json={}, headers=headers).status_code == 403, path


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
        {"Host": "tunnel.example:443", "Origin": "https://tunnel.example"},
        {"X-Forwarded-Host": "tunnel.example", "Origin": "https://tunnel.example"},
        {"Origin": "https://tunnel.example", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_the_page_works_through_a_tunnel_and_only_the_token_makes_its_owner(http, headers):
    assert http.post("lens/owner", headers=headers).json() is False
    assert http.post("lens/owner", headers=headers | OWNER).json() is True


def test_a_visitor_from_another_machine_gets_the_time_limit(http):
    def deadline(headers):
        return http.post("lens/catalogue", headers=headers).json()["deadline"]

    remote = {"X-Forwarded-For": "203.0.113.7"}
    assert (deadline({}), deadline(remote), deadline(remote | OWNER)) == (None, 600, None)


def test_a_visitor_runs_a_large_lineup_only_once_it_is_downloaded(monkeypatch):
    monkeypatch.setenv("DECODELENS_TOKEN", TOKEN)
    monkeypatch.setenv("DECODELENS_MEMORY_GB", "100")
    monkeypatch.setattr(context, "is_downloaded", lambda source: False)
    visitor = context.make_context("127.0.0.1", None, False)
    assert visitor.models_for("small") == ["HuggingFaceTB/SmolVLM-256M-Instruct"]
    with pytest.raises(NotOwner, match="start the download"):
        visitor.models_for("qwen")
    monkeypatch.setattr(context, "is_downloaded", lambda source: True)
    assert visitor.models_for("qwen") == ["Qwen/Qwen2-VL-7B-Instruct"]


def test_the_token_outlasts_a_restart_in_a_private_file(monkeypatch, tmp_path):
    monkeypatch.setenv("DECODELENS_HOME", str(tmp_path / "new"))
    monkeypatch.delenv("DECODELENS_TOKEN", raising=False)
    first, path = owner_token.load_token(), tmp_path / "new" / "token"
    assert len(first) >= 32 and owner_token.load_token() == first
    if os.name == "posix":
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        path.chmod(0o644)
        assert owner_token.load_token() != first and stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("")
    assert len(owner_token.load_token()) >= 32
    monkeypatch.setenv("SPACE_ID", "some/space")
    assert owner_token.load_token() is None
    monkeypatch.setenv("DECODELENS_TOKEN", "chosen")
    assert owner_token.load_token() == "chosen"
    monkeypatch.setenv("DECODELENS_TOKEN", "two words")
    with pytest.raises(InputError, match="without spaces"):
        owner_token.load_token()


NO_TUNNEL = """
import decodelens, gradio.networking
decodelens.register_method("unused", lambda task, settings: iter(()))
gradio.networking.setup_tunnel = lambda local_port, **_: f"https://port-{local_port}.example"
"""


@pytest.mark.slow
def test_share_asks_for_a_tunnel_whose_visitors_are_not_the_owner(tmp_path, tiny):
    """The tunnel is a stub. A real tunnel also reaches the server from loopback."""
    (plugin := tmp_path / "no_tunnel.py").write_text(NO_TUNNEL)
    with serving(tmp_path, "serve", "--share", "--models", tiny(), "--plugin", plugin) as address:
        public = f"port-{httpx.URL(address).port}.example"
        catalogue = partial(httpx.post, f"{address}lens/catalogue", trust_env=False)
        tunnel_headers = {"Host": public, "Origin": f"https://{public}"}
        visitor, owner = (catalogue(headers=tunnel_headers | extra).json() for extra in ({}, OWNER))
        assert (visitor["owner"], visitor["deadline"], owner["owner"]) == (False, 600, True)
        log = tmp_path / "server.log"
        until(lambda: f"Visitors can use https://{public}\n" in log.read_text())
