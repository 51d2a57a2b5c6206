"""Prefetching while the visitor types, and its preemption by a run."""

import json
import threading

import pytest
import torch

from app.server.callers import Caller
from app.server.prefetcher import Prefetcher
from app.server.run_queue import RunQueue
from decodelens.backend.local.families.base import Family
from decodelens.backend.local.loading import hub, loader, pool, sizes
from decodelens.engine.prefetch import prefetch
from decodelens.engine.request import make_request
from decodelens.errors import Interrupted
from decodelens.inputs import read_input
from tests.support.reference import essence
from tests.support.serving import until
from tests.support.spies import count_calls


def test_a_prefetched_run_encodes_no_image_and_gives_the_same_results(
    compare, pair, photo, monkeypatch
):
    pool.forget_inputs()
    cold = compare("greedy", "ated", "vcd", seed=3)
    pool.forget_inputs()
    encodings = count_calls(monkeypatch, Family, "features")
    request = make_request(pair, methods="greedy,ated,vcd", seed=3)
    prefetch(request, lambda: read_input(photo, "?"), threading.Event())
    assert len(encodings) == 4
    warm = compare("greedy", "ated", "vcd", seed=3)
    assert len(encodings) == 4
    assert list(map(essence, warm.results)) == list(map(essence, cold.results))
    assert sorted(map(repr, warm.seen)) == sorted(map(repr, cold.seen))


def test_prefetch_waits_for_an_idle_server_and_is_preempted_within_one_call(
    pair, photo, tmp_path, monkeypatch
):
    pool.forget_inputs()
    queue, calls, original = RunQueue(tmp_path), [], Family.features
    prefetcher, run = Prefetcher(queue), queue.join(Caller(None, ()))

    def joined_meanwhile(*arguments):
        calls.append(run.__enter__())
        return original(*arguments)

    def work(stop, report):
        assert not queue
        prefetch(make_request(pair, methods="ated"), lambda: read_input(photo, "?"), stop, report)

    monkeypatch.setattr(Family, "features", joined_meanwhile)
    with queue.join(Caller(None, ())):
        prefetcher.submit(lambda *_: calls.append("replaced"))
        prefetcher.submit(work)
    until(lambda: not prefetcher.is_busy)
    assert len(calls) == len(queue) == 1
    run.__exit__(None, None, None)


@pytest.mark.parametrize("needs_same_model", [True, False])
def test_a_run_cancels_a_download_unless_it_needs_that_model(needs_same_model, tiny, monkeypatch):
    prefetched, wanted = (
        tiny("idefics3", 20 + needs_same_model),
        tiny("idefics3", 21 if needs_same_model else 0),
    )
    original, download_started, reports, outcomes = loader.locate, threading.Event(), [], []

    def slow(source, report, weights=True):
        if source == prefetched and weights and not download_started.is_set():
            download_started.set()
            until(lambda: report("Downloading", 0.5) or (needs_same_model and reports))
        return original(source, report, weights)

    def load_ahead():
        with pool.Lease(torch.device("cpu"), preemptible=True) as lease:
            try:
                outcomes.append(lease.checkpoint(prefetched))
            except Interrupted:
                outcomes.append(None)

    monkeypatch.setattr(loader, "locate", slow)
    (thread := threading.Thread(target=load_ahead)).start()
    download_started.wait()
    with pool.Lease(
        torch.device("cpu"), lambda *report_arguments: reports.append(report_arguments)
    ) as lease:
        checkpoint = lease.checkpoint(wanted)
    thread.join()
    assert outcomes == [checkpoint if needs_same_model else None]
    assert not needs_same_model or reports[0] == ("Downloading", 0.5)


def test_a_run_waits_for_the_memory_that_a_prefetch_holds(tiny, compare, monkeypatch):
    pool.unload()
    size = sizes.model_weights(tiny(), print).on(torch.device("cpu"))
    monkeypatch.setenv("DECODELENS_MEMORY_GB", str(1.5 * size / 1e9))
    prefetch_lease = pool.Lease(torch.device("cpu"), preemptible=True)
    prefetch_lease.checkpoint(tiny())
    threading.Timer(0.5, prefetch_lease.__exit__).start()
    assert compare("greedy", models=[tiny("idefics3", 1)]).results[0].token_ids
    assert not pool.is_loaded(tiny())


def test_an_adapter_counts_as_downloaded_only_if_its_base_model_is(tiny, tmp_path):
    (tmp_path / "adapter_model.safetensors").touch()
    for base, expected in ((tiny(), True), ("own/absent", False)):
        (tmp_path / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": base}))
        assert hub.is_downloaded(str(tmp_path)) == expected


@pytest.mark.parametrize(
    ("models", "zero_gpu", "started"),
    [
        ("default", "", True),
        ("qwen", "", False),
        ("half/a-name", "", False),
        ("default", "1", False),
    ],
)
def test_prefetch_downloads_only_the_default_lineup_and_never_runs_on_zero_gpu(
    models, zero_gpu, started, tmp_path, monkeypatch
):
    from app.server import context, page_request

    monkeypatch.setenv("DECODELENS_MEMORY_GB", "100")
    monkeypatch.setenv("DECODELENS_TOKEN", "unused")
    server, submitted = context.make_context(None, None, False), []
    server.owner = True
    monkeypatch.setattr(server.prefetcher, "submit", lambda work, private: submitted.append(work))
    monkeypatch.setattr(page_request, "on_zero_gpu", lambda: bool(zero_gpu))
    page_request.start_prefetch(server, page_request.PageRequest(models=models))
    assert bool(submitted) == started
