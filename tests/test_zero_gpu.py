"""ZeroGPU's contract, with its forked worker played on the CPU."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from app.server.hosting import LONGEST_CALL, SHORTEST_CALL
from tests.support.serving import ODD_METHODS, serving, until
from tests.test_server import ask

pytestmark = pytest.mark.real  # It preloads the real helper models.


@pytest.fixture(scope="module")
def space(tmp_path_factory, pair):
    folder = tmp_path_factory.mktemp("space")
    (folder / "platform").mkdir()
    shutil.copy(ODD_METHODS.with_name("spaces.py"), folder / "platform")
    models = [str(shutil.copytree(model, folder / f"member{n}")) for n, model in enumerate(pair)]
    variables = {
        "SPACES_ZERO_GPU": "true",
        "PYTHONPATH": str(folder / "platform"),
        "GPU_CALLS": str(folder / "calls"),
    }
    # OpenMP's threads do not survive a fork. A real worker computes on its GPU.
    variables |= {"DECODELENS_LINEUPS": ",".join(models), "OMP_NUM_THREADS": "1"}
    with serving(folder, "serve", "--plugin", ODD_METHODS, **variables) as address:
        for model in models:  # The worker must find them loaded.
            (folder / model / "model.safetensors").unlink()
        yield Client(address, verbose=False), address, folder / "calls"


def test_a_comparison_is_one_call_with_a_computed_duration(space, clip, compare):
    client, _, calls = space
    for tokens in (2, 64):
        run = ask(client, clip, max_new_tokens=tokens, methods=["sample", "ated", "camd"], frames=2)
    short, long = map(int, calls.read_text().split())
    assert SHORTEST_CALL <= short < long <= LONGEST_CALL
    same = compare("sample", media=clip, prompt="What?", max_new_tokens=64, frames=2)
    assert run.results[0].token_ids == same.results[0].token_ids
    assert [result.error for result in run.results] == [""] * 3


def test_a_refusal_keeps_its_sentence(space, photo):
    with pytest.raises(AppError, match="holds 8192"):
        ask(space[0], photo, "x" * 9000)


def test_the_deadline_returns_the_partial_run(space, photo):
    options = {"methods": ["endless", "greedy"], "settings": {"endless": {"pause": 1}}}
    slow, *others = ask(space[0], photo, max_new_tokens=20, **options).results
    assert (slow.finish, bool(slow.steps)) == ("deadline", True)
    assert all(result.finish in ("eos", "length") for result in others)


def test_stop_reaches_the_worker(space, photo):
    client, address, calls = space
    before = calls.read_text() if calls.exists() else ""
    with ThreadPoolExecutor() as pool:
        call = pool.submit(ask, client, photo, methods=["endless"], max_new_tokens=4000)
        until(lambda: calls.exists() and calls.read_text() != before)
        time.sleep(2)
        httpx.post(f"{address}lens/stop", json={"id": client.session_hash}, trust_env=False)
    assert call.result().results[0].finish == "cancelled"
