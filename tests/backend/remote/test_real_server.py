"""Runs greedy and CAMD on a real SmolVLM behind `transformers serve`."""

import os
import sys

import pytest

import decodelens
from assets import EXAMPLES
from tests.support.one_tile import one_tile_checkpoint
from tests.support.serving import free_port, running

pytestmark = pytest.mark.real

PHOTO, QUESTION = EXAMPLES / "chelsea.png", "What animal is this? Answer in one word."


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return one_tile_checkpoint(tmp_path_factory.mktemp("served") / "smol")


@pytest.fixture(scope="module")
def served(checkpoint):
    port, log = free_port(), checkpoint.parent / "server.log"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", checkpoint.name]
    command += ["--host", "127.0.0.1", "--port", port, "--device", "cpu", "--dtype", "float32"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with running(command, f"http://127.0.0.1:{port}/health", log, offline):
        yield f"http://127.0.0.1:{port}/v1#{checkpoint.name}"


def test_served_greedy_gives_the_local_models_answer(served, checkpoint):
    models = [served, str(checkpoint)]
    run = decodelens.compare(PHOTO, QUESTION, methods=["greedy"], models=models, max_new_tokens=6)
    remote, local = run.results
    assert (remote.error, remote.finish, remote.text) == ("", local.finish, local.text)
    assert "cat" in remote.text.lower()
    assert [model.family == "served" for model in run.models] == [True, False]


def test_camd_votes_and_names_its_variant_since_this_server_has_no_logprobs(served):
    settings = {"camd": {"round_size": 2, "max_samples": 2}}
    (result,) = decodelens.compare(
        PHOTO, QUESTION, methods=["camd"], models=[served], max_new_tokens=6, settings=settings
    ).results
    assert result.error == ""
    samples = result.rounds[0].candidates
    assert [sample.generation for sample in samples] == [None] * 2
    assert "cat" in result.text.lower()
    assert result.variant and result.variant in result.title
