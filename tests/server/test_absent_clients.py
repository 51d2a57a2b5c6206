"""Which runs continue while their client is disconnected."""

import time

import pytest

from app.server.callers import Caller
from app.server.run_queue import CONNECTION_LOST, UNATTENDED, RunQueue
from tests.support.serving import OWNER, page_events, poll, read_job, start_job, until, upload

PAGE = Caller(None, ("page",), reconnects=True)


@pytest.mark.parametrize(
    ("caller", "options", "seconds", "behind", "reason"),
    [
        (PAGE, {}, 3600, None, ""),
        (PAGE, {}, 90, "also away", ""),
        (PAGE, {}, 10, "waiting", ""),
        (PAGE, {}, 90, "waiting", CONNECTION_LOST),
        (PAGE, {"detached": True}, 3600, "waiting", ""),
        (Caller(None, ("api",)), {"connected": True}, 10, None, UNATTENDED),
    ],
)
def test_an_absent_clients_run_is_stopped_only_if_it_blocks_another_or_cannot_reconnect(
    tmp_path, caller, options, seconds, behind, reason
):
    queue = RunQueue(tmp_path, at_once=1 if behind else 2)
    other = Caller(None, ("other",), reconnects=True)
    listener = "nobody" if behind == "also away" else "other"
    with queue.join(caller, **options) as flag, queue.join(other), queue.listening(listener):
        queue.stop_unattended(time.monotonic() + seconds)
        assert (flag.is_set(), flag.reason) == (bool(reason), reason)


def test_a_pages_run_loses_no_events_while_its_client_is_away(address, http, photo):
    fields = {"methods": ["endless"], "max_new_tokens": 50, "prompt": "What?"}
    job = start_job(address, file=upload(address, photo)["path"], **fields)
    poll(address, job)
    time.sleep(2)  # This is longer than the server's reconnect limit, and shorter than the run.
    events = read_job(address, job)
    assert [event["finish"] for event in events if event["type"] == "finished"] == ["length"]
    assert [event["type"] for event in events[-3:]] == ["compared", "done", "closed"]


def test_an_evaluation_continues_without_a_client_and_cannot_be_deleted_or_resumed_meanwhile(
    address, http, photo
):
    def running_evaluation():
        rows = http.post("lens/evaluations", headers=OWNER).json()
        return next((row for row in rows if row["running"]), None)

    fields = {"methods": ["endless"], "max_new_tokens": 4000, "prompt": "What?"}
    job = start_job(address, OWNER, files=[upload(address, photo)["path"]], **fields)
    until(running_evaluation)
    name = running_evaluation()["name"]
    deleted = http.post("lens/delete-evaluation", params={"name": name}, headers=OWNER)
    assert deleted.json() == {"error": "That batch is running; stop it first."}
    assert "is running" in page_events(address, OWNER, evaluation=name)[-2]["message"]
    assert running_evaluation()["job"] == job
    http.post("lens/stop", json={"id": job})
    until(lambda: not running_evaluation())
