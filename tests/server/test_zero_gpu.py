"""A ZeroGPU Space: the real `spaces` package, with its forked worker on the CPU."""

import base64
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import openai
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from app.server.hosting import LONGEST_CALL, SHORTEST_CALL, WAITING_FOR_GPU
from decodelens import Run
from decodelens.backend.local.loading.pool import unload
from tests.support.runs import recorded
from tests.support.serving import (
    chat_client,
    page_events,
    poll,
    question,
    read_job,
    start_job,
    until,
    upload,
)
from tests.support.zero_gpu import space

pytestmark = [
    pytest.mark.real,  # It preloads the real helper models.
    pytest.mark.skipif(sys.platform != "linux", reason="`spaces` needs Linux"),
]
TOKEN = f"a.{base64.urlsafe_b64encode(b'{}').decode()}.c"
# The platform uses this header to say whose quota a request spends.
VISITOR = {"X-IP-Token": TOKEN}
SPENT = 429, {"left": 3, "wait": 3725}


@pytest.fixture(scope="module")
def started(tmp_path_factory, pair):
    unload()  # The forked workers need the memory that earlier tests' real models hold.
    folder = tmp_path_factory.mktemp("space")
    models = [str(shutil.copytree(model, folder / f"member{n}")) for n, model in enumerate(pair)]
    # A real Space has thread pools. Passive waiting only keeps them from spinning on a busy CI.
    threads = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    threads["TOKENIZERS_PARALLELISM"] = "true"
    with space(folder, models, **threads) as (address, api):
        for model in models:  # `spaces` deletes the weights that it has packed.
            (folder / model / "model.safetensors").unlink()
        assert len(api.sent("/startup-report")) == 1
        yield address, api, Client(address, headers=VISITOR, verbose=False)
        for worker in api.sent("/allow"):  # A worker that hangs would outlive its server.
            if psutil.pid_exists(pid := int(worker["pid"])):
                psutil.Process(pid).kill()


@pytest.fixture
def address(started):
    return started[0]


@pytest.fixture
def api(started):
    api = started[1]
    api.idle, api.refusal, api.account, api.before = False, None, None, len(api.calls)
    return api


@pytest.fixture
def ask(started, api, photo):
    def ask(*methods, file=photo, prompt="What?", **options):
        options = {"methods": methods, "max_new_tokens": 4, "api_name": "/compare"} | options
        return Run.model_validate(
            started[2].submit(handle_file(file), prompt, **options).result(40)
        )

    return ask


def routes(api):
    return [path for path, _ in api.calls[api.before :]]


def test_a_comparison_is_one_call_on_the_visitors_quota(ask, api, clip, compare):
    run = ask("sample", "ated", "camd", file=clip, frames=2)
    assert routes(api) == ["/schedule", "/allow", "/release"]
    assert api.sent("/schedule")[-1]["token"] == TOKEN
    library_run = compare("sample", media=clip, prompt="What?", max_new_tokens=4, frames=2)
    assert run.results[0].token_ids == library_run.results[0].token_ids
    assert [result.error for result in run.results] == [""] * 3


def test_the_requested_gpu_duration_grows_with_the_token_limit_within_its_bounds(ask, api):
    api.refusal = SPENT
    for tokens in (2, 4000):
        with pytest.raises(AppError):
            ask("greedy", max_new_tokens=tokens)
    short, long = (int(call["durationSeconds"]) for call in api.sent("/schedule")[-2:])
    assert SHORTEST_CALL <= short < long <= 1.5 * LONGEST_CALL


def test_a_video_runs_after_its_preview(address, api, clip):
    file = upload(address, clip)["path"]
    preview = httpx.post(f"{address}lens/preview", json={"file": file}, trust_env=False)
    assert preview.json()["kind"] == "video"
    events = page_events(address, file=file, prompt="What?", methods=["vcd"], max_new_tokens=4)
    assert [event["type"] for event in events[-2:]] == ["done", "closed"]
    assert [event["error"] for event in events if event["type"] == "finished"] == [""]


def test_a_pasted_text_is_checked_in_one_call_on_the_visitors_quota(address, api, photo):
    file = upload(address, photo)["path"]
    events = page_events(address, VISITOR, file=file, text="A cat sits here.")
    # The token is sent although its request has already ended.
    assert api.sent("/schedule")[-1]["token"] == TOKEN
    (checked,) = (event for event in events if event["type"] == "checked")
    assert [claim["text"] for claim in checked["claims"]] == ["cat"]
    assert routes(api) == ["/schedule", "/allow", "/release"]


def test_a_reused_worker_gives_the_same_answers(ask, api):
    first = ask("sample", seed=1)
    api.idle = True
    other, again = ask("sample", seed=2), ask("sample", seed=1)
    assert (routes(api).count("/schedule"), routes(api).count("/allow")) == (3, 1)
    assert other.results[0].token_ids != again.results[0].token_ids == first.results[0].token_ids


def test_a_refusal_in_the_worker_keeps_its_message_and_frees_the_gpu(ask, api):
    with pytest.raises(AppError, match="holds 8192"):
        ask("greedy", prompt="x" * 9000)
    assert routes(api)[-1] == "/release"


def test_a_worker_that_dies_gets_a_clear_error(ask):
    with pytest.raises(AppError, match=r"^The GPU worker failed \(GPU task aborted\); try again.$"):
        ask("crashes")


def test_the_deadline_returns_the_partial_run(ask):
    run = ask("endless", "greedy", max_new_tokens=20, settings={"endless": {"pause": 1}})
    slow, *others = run.results
    assert (slow.finish, bool(slow.steps)) == ("deadline", True)
    assert all(result.finish in ("eos", "length") for result in others)


def test_stop_reaches_the_worker(started, address, ask, api):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(ask, "endless", max_new_tokens=4000)
        until(lambda: "/allow" in routes(api))
        httpx.post(f"{address}lens/stop", json={"id": started[2].session_hash}, trust_env=False)
    assert call.result().results[0].finish == "cancelled"
    assert routes(api)[-1] == "/release"


@pytest.mark.parametrize(
    ("refusal", "sentence"),
    [
        (SPENT, "Your GPU quota is used up; try again in 1:02:05, or sign in to Hugging Face."),
        ((503, {}), "No GPU is free just now; try again shortly."),
        ((401, {}), "Your Hugging Face session has expired; reload the page."),
    ],
)
def test_a_refused_gpu_gets_a_clear_error(address, ask, api, photo, refusal, sentence):
    api.refusal = refusal
    with pytest.raises(AppError) as refused:
        ask("greedy")
    assert str(refused.value) == sentence
    events = page_events(address, VISITOR, file=upload(address, photo)["path"], prompt="What?")
    assert events[-2] == {"type": "refused", "message": sentence}


@pytest.mark.parametrize("account", ["regular", "pro"])
def test_a_visitor_who_is_signed_in_is_not_told_to_sign_in(address, api, photo, account):
    api.refusal, api.account = SPENT, account
    events = page_events(address, VISITOR, file=upload(address, photo)["path"], prompt="What?")
    assert events[-2]["message"] == "Your GPU quota is used up; try again in 1:02:05."


def test_the_page_is_told_why_it_waits_for_a_gpu(address, api, photo):
    fields = {"file": upload(address, photo)["path"], "prompt": "What?", "max_new_tokens": 1}
    api.free.clear()
    try:
        job = start_job(address, VISITOR, methods=["sample"], **fields)
        until(lambda: "/schedule" in routes(api))
        assert poll(address, job)[-1]["message"] == WAITING_FOR_GPU
    finally:
        api.free.set()
    assert read_job(address, job)[-2]["type"] == "done"


def test_a_run_can_fork_while_a_comparison_of_answers_runs_without_spending_quota(
    address, ask, api
):
    body = recorded("caption").model_dump_json()
    with ThreadPoolExecutor() as pool:
        route = f"{address}lens/differences"
        compared = pool.submit(httpx.post, route, content=body, trust_env=False, timeout=200)
        assert ask("sample").results[0].error == ""
    assert compared.result().is_success, compared.result().text
    assert compared.result().json()["headline"]
    assert routes(api) == ["/schedule", "/allow", "/release"]


def test_the_chat_route_spends_the_callers_quota(address, api, photo, compare):
    client = chat_client(address, default_headers=VISITOR)
    create = partial(client.chat.completions.create, messages=question(photo), max_tokens=8)
    chunks = [chunk.choices[0].delta.content or "" for chunk in create(model="sample", stream=True)]
    assert "".join(chunks) == compare("sample").results[0].text
    assert routes(api) == ["/schedule", "/allow", "/release"]
    assert api.sent("/schedule")[-1]["token"] == TOKEN
    worker = psutil.Process(int(api.sent("/allow")[-1]["pid"]))
    assert all(connection.status != psutil.CONN_LISTEN for connection in worker.net_connections())
    api.refusal = SPENT
    with pytest.raises(openai.RateLimitError, match="quota is used up") as refused:
        create(model="sample", stream=True)
    assert refused.value.response.headers["Retry-After"] == "3725"


@pytest.mark.parametrize("hazard", ["openmp", "rayon", "garbage", "import"])
def test_a_forked_worker_does_not_hang_on_threads_inherited_from_its_parent(ask, hazard):
    (result,) = ask("inherits", settings={"inherits": {"hazard": hazard}}).results
    assert result.finish in ("eos", "length"), result.error


def test_the_parent_never_starts_cuda_even_for_a_generic_model(tmp_path, tiny, photo):
    """The device is the `cuda` that `spaces` emulates, so the run must not reach the worker."""
    with space(tmp_path, [tiny("generic")], DECODELENS_DEVICE="auto") as (address, api):
        api.refusal = SPENT
        assert any(file.stat().st_size for file in (tmp_path / "tensors").iterdir())
        for route in ("catalogue", "estimate"):
            httpx.post(f"{address}lens/{route}", json={}, trust_env=False).raise_for_status()
        events = page_events(address, file=upload(address, photo)["path"], prompt="What?")
        assert "quota is used up" in events[-2]["message"]
    assert not (tmp_path / "cuda-started").exists()
