"""The routes for blind votes and for the LaTeX table."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.serving import OWNER
from tests.support.stored_batches import NAME, cats_and_dogs


@pytest.fixture
def batch(address, local_folder):
    with cats_and_dogs(local_folder, differing=8, identical=1) as folder:
        yield folder


@pytest.fixture
def call(http):
    def post(route="vote", source=NAME, headers=OWNER, **body):
        body = {"methods": [1, 0]} | body
        return http.post(f"lens/{route}", params={"source": source}, json=body, headers=headers)

    return post


def for_dog(ballot):
    return [ballot["id"], ("left", "right")[ballot["answers"].index("dog")]]


def test_no_reply_unblinds_the_rater_before_the_result(batch, call):
    replies = [call().json()]
    while ballot := replies[-1]["ballot"]:
        replies.append(call(vote=for_dog(ballot)).json())
    secret = json.loads((batch / "votes.json").read_text())["secret"]
    for reply in replies[:-1]:
        assert reply["ballot"].pop("picture").startswith("data:image/jpeg")
        assert reply["ballot"].keys() == {"id", "media", "question", "answers"}
    assert not any(word in json.dumps(replies) for word in ("greedy", "vcd", "win", secret))
    assert [reply["voted"] for reply in replies] == list(range(9))
    tally = call("vote-result").json()
    assert (tally["methods"], tally["wins"], tally["identical"]) == (["vcd", "greedy"], [8, 0], 1)
    assert "no longer be undone" in call(undo=replies[-1]["undo"]).json()["message"]


def test_tabs_that_vote_at_once_lose_no_vote_and_count_none_twice(batch, call):
    ballots = [call().json()["ballot"]]
    while ballot := call(vote=for_dog(ballots[-1])).json()["ballot"]:
        ballots.append(ballot)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda ballot: call(undo=ballot["id"]), ballots))
        assert call().json()["ballot"] == ballots[0]
        replies = list(pool.map(lambda ballot: call(vote=for_dog(ballot)).json(), ballots * 2))
    assert sum("already had a vote" in reply["message"] for reply in replies) == 8
    assert call("vote-result").json()["wins"] == [8, 0]


def test_refused_vote_requests_leave_the_vote_file_unchanged(batch, call):
    for route in ("vote", "vote-result", "vote-csv", "latex"):
        assert call(route, headers={}).status_code == 403
    assert "no such batch" in call(source="examples").json()["error"]
    assert "left, right, tie or both_bad" in call(vote=["id", "best"]).json()["error"]
    (batch / "votes.json").write_text('{"votes": [')
    assert "is damaged" in call().json()["error"]
    assert (batch / "votes.json").read_text() == '{"votes": ['


def test_anyone_gets_the_table_of_published_results(http):
    table = http.post("lens/latex", params={"source": "examples", "name": "Our } set"}).text
    assert r"\label{tab:our-set}" in table
