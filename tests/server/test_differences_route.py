"""/lens/differences, which compares a saved run's answers outside the queue."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.server import differences
from app.server.errors import Busy
from tests.support.runs import recorded
from tests.support.serving import in_queue, start_job, until, upload


@pytest.mark.real  # It loads the real text models.
def test_a_visitors_run_is_compared_while_another_run_holds_the_queue(address, http, photo):
    run = recorded("easy")
    run.prompt = "How many cups are there?"
    run.results = run.results[:2]
    for result, text in zip(
        run.results, ("There are two cups.", "There are three cups."), strict=True
    ):
        result.text, result.finish, result.claims = text, "eos", []
    fields = {"methods": ["endless"], "max_new_tokens": 4000, "prompt": "What?"}
    fields["settings"] = {"endless": {"pause": 0.5}}
    job = start_job(address, file=upload(address, photo)["path"], **fields)
    try:
        reply = http.post("lens/differences", content=run.model_dump_json(), timeout=200)
        assert in_queue(address) == 1
    finally:
        http.post("lens/stop", json={"id": job})
    assert reply.json()["differences"][0]["values"] == ["2", "3"]
    assert "not a saved run" in http.post("lens/differences", content=b"{").json()["error"]
    until(lambda: in_queue(address) == 0)


def test_a_comparison_that_times_out_is_refused_and_its_process_is_ended(monkeypatch):
    monkeypatch.setattr(differences, "LONGEST_SECONDS", 0)
    finder = differences.DifferenceFinder()
    with pytest.raises(Busy, match="could not be compared"):
        finder.find(b"{}")
    assert not finder._process.is_alive()


def test_requests_beyond_the_waiting_limit_are_refused_as_busy(monkeypatch):
    monkeypatch.setattr(differences, "MOST_WAITING", 1)
    finder = differences.DifferenceFinder()
    monkeypatch.setattr(finder, "_ask", lambda run_json: "found")
    with ThreadPoolExecutor() as pool, finder._lock:
        calls = [pool.submit(finder.find, b"{}") for _ in range(2)]
        until(lambda: any(call.done() for call in calls))
    assert {type(call.exception()) for call in calls} == {Busy, type(None)}
