"""Evaluations on a real Ray cluster that stays on this machine."""

import logging
import os
from pathlib import Path

import pytest
import torch

from app.commands.cli import main
from assets import ROOT
from decodelens import InputError
from decodelens.backend.local.loading.sizes import model_weights
from decodelens.evaluation.ray_executor import plan_replicas
from decodelens.evaluation.results import read_results
from tests.support.serving import EXAMPLE_PLUGIN, free_port, until

# Makes a worker treat each GPU that Ray gives it as a CPU with room for one tiny model, and makes
# its default detail that of a GPU.
SIMULATED_GPUS = """
import os
import torch
import decodelens
from decodelens.backend.local.loading import memory
from decodelens.engine.request import Request
from decodelens.methods.greedy import greedy

decodelens.register_method("unused", greedy)  # A plug-in file must register a method.
gpus = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
memory.devices_like = lambda device: [torch.device("cpu", n) for n in range(len(gpus))]
memory.weight_budget = lambda device: {budget}
Request.resolved_detail = lambda self: self.detail or "high"
"""


@pytest.fixture(scope="module")
def cluster():
    """Starts two nodes with one CPU each. The first declares two GPUs, which need not exist."""
    with pytest.MonkeyPatch.context() as patch:
        # This setting keeps the cluster on this machine, where it binds to loopback.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_worker_niceness", "0")  # Other tests would starve the workers.
        paths = [str(ROOT.parent), os.environ.get("PYTHONPATH", "")]
        patch.setenv("PYTHONPATH", os.pathsep.join(paths))
        from ray._private import ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER
        # Ray's API server asks cloud metadata addresses even with statistics off, so it stays off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
        head = node | {"num_gpus": 2, "include_dashboard": False, "gcs_server_port": free_port()}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            cluster.add_node(**node, num_gpus=0)
            assert cluster.address.startswith("127.0.0.1:")
            yield cluster
        finally:
            cluster.shutdown()


def answers(path):
    outcomes = read_results(Path(path)).outcomes
    return {o.id: [(a.text, a.counts, a.cost.tokens) for a in o.answers] for o in outcomes}


@pytest.mark.slow
def test_two_workers_give_the_local_results(cluster, evaluate, pair, embedder, nli, capfd):
    command = ["eval", "vqa", "set.csv", "--models", ",".join(pair), "--max-new-tokens", "3"]
    command += ["--methods", "ated,camd", "--set", f"camd.embedder={embedder}", "--device", "cpu"]
    command += ["--plugin", str(EXAMPLE_PLUGIN), "--variant", "centre", "--set", f"camd.nli={nli}"]
    assert main([*command, "--ray", cluster.address, "--out", "ray.jsonl"]) == 0
    assert "Starting 2 replicas" in capfd.readouterr().err
    assert main([*command, "--out", "local.jsonl"]) == 0
    assert answers("ray.jsonl") == answers("local.jsonl")
    assert all(answers("ray.jsonl").values())


@pytest.mark.slow
def test_a_run_waits_for_two_free_gpus_and_leaves_the_callers_ray_session_open(
    cluster, evaluate, pair
):
    import ray

    def release_gpus_on_wait(status):
        messages.append(status.message)
        if status.message.startswith("Waiting for the Ray cluster"):
            ray.util.remove_placement_group(other_job)

    size = model_weights(pair[0], print).on(torch.device("cpu"))
    Path("gpus.py").write_text(SIMULATED_GPUS.format(budget=int(1.5 * size)))
    ray.init(address=cluster.address, logging_level=logging.ERROR, log_to_driver=False)
    try:
        other_job, messages = ray.util.placement_group([{"GPU": 2}]), []
        other_job.wait()
        until(lambda: not ray.available_resources().get("GPU"))
        options = {"ray": cluster.address, "ray_plugins": ["gpus.py"], "keep_traces": True}
        table = evaluate("ated", models=pair, progress=release_gpus_on_wait, **options)
        assert ray.is_initialized()
        until(lambda: ray.available_resources().get("GPU") == 2)
    finally:
        ray.shutdown()
    assert "Starting 1 replica with 2 GPUs each" in messages
    runs = [outcome.run for outcome in table.results.scored]
    assert [run.detail for run in runs] == [table.results.header.settings["detail"]] * 3


def test_replicas_are_planned_node_by_node():
    nodes = [{"CPU": 8, "GPU": 4}, {"CPU": 4, "GPU": 1}, {"CPU": 2, "GPU": 3}]
    assert plan_replicas(nodes, None, 1) == (8, {"num_gpus": 1})
    assert plan_replicas(nodes, None, 2) == (3, {"num_gpus": 2})
    assert plan_replicas(nodes, None, 0) == (3, {"num_cpus": 4})
    with pytest.raises(InputError, match="room for 3 replicas, not 4"):
        plan_replicas(nodes, 4, 2)
    with pytest.raises(InputError, match="need 5 GPUs on one node"):
        plan_replicas(nodes, None, 5)
