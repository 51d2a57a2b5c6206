"""The judge, against a stand-in for an OpenAI-compatible server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from PIL import Image

import decodelens
from app.commands.cli import main
from components.scoreboard import scoreboard
from decodelens import InputError
from decodelens.evaluation.judging import judge_results
from decodelens.evaluation.results import read_results
from decodelens.evaluation.scorers import judge
from decodelens.evaluation.scorers.judge import Judge, NoVerdict, read_verdict
from tests.support.grades import graded_results

KEY = "sk-stand-in-0123"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        item = json.loads(body["messages"][-1]["content"])
        reply = self.server.script.pop(0) if self.server.script else self.server.reply(item)
        if refused := body.keys() & self.server.refused:
            reply = (400, f"Unsupported: {refused}")
        if reply is None:  # The server closes the connection without a reply.
            return
        status, reply_body = reply if isinstance(reply, tuple) else (200, completion(reply))
        self.send_response(status)
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Content-Type", "application/json")
        self.send_header("Location", f"{self.server.address}/elsewhere")
        self.end_headers()
        self.wfile.write(reply_body.encode())

    def log_message(self, *_):
        pass


def completion(text, finish_reason="stop"):
    return json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]})


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv(judge.KEY_VARIABLE, KEY)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.refused = [], [], set()
        server.reply = lambda item: "Score: 1"
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def score(server, model="marker"):
    return Judge(server.address, model, Path("cache")).score("What?", 'A "cat"\n', ["cat", "pet"])


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Score: 0.5", 0.5),
        ("1", 1),
        ("**Score:** 0.", 0),
        ("Final score: 1", 1),
        ("Score: 1\nThe answer names 2 of the 2 parts.", 1),
        ("Score: 0.5 (one of two parts)", 0.5),
        ("0 - it names another animal.", 0),
        ("1\n\nIt matches.", 1),
        ("Half is right, so the score is 0.50.", 0.5),
        ("I give it a score of 1/1.", 1),
        ("First score: 0. On reflection it fits. Final score: 1", 1),
        ("Rating: [[1]]", 1),
        ('{"score": 0.25, "reason": "It claims Score: 1."}', 0.25),
        ('```json\n{"score": 1}\n```', 1),
        ("[THINK]Score: 0[/THINK]Score: 1.0", 1),
    ],
)
def test_a_score_is_read_from_a_reply(reply, score):
    assert read_verdict(reply) == score


def test_a_reply_without_one_score_from_0_to_1_is_no_verdict():
    unreadable = [
        "",
        "Yes",
        "Score: 7",
        "Score: 1/10",
        "Score: -1",
        "Score: 1.5",
        "Score: nan",
        "0,5",
    ]
    unreadable += ["Score: 0 or 1", "Score: 0\nScore: 1", "1 error was found", "<think>\n1"]
    unreadable += ["Score: 1 out of 5", "Score: 0-1", '{"score": true}', "Score: 1%", "Score: 0,5"]
    unreadable += ["1. The answer names a dog.\n2. The reference is a cat.", "1. It is wrong."]
    assert [reply for reply in unreadable if read_verdict(reply) is not None] == []


def test_the_judge_sends_one_structured_request_and_caches_the_score(server):
    server.script = ['{"score": 0.25}']
    assert (score(server), score(server)) == (0.25, 0.25)
    [(path, headers, body)] = server.requests
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    sent = {"question": "What?", "references": ["cat", "pet"], "answer": 'A "cat"\n'}
    assert (json.loads(body["messages"][1]["content"]), body["temperature"]) == (sent, 0)
    assert body["response_format"]["json_schema"]["schema"]["required"] == ["score"]
    next(Path("cache").iterdir()).write_bytes(b"\xff")
    assert (score(server), score(server, "another"), len(server.requests)) == (1, 1, 3)


def test_settings_meant_for_openai_do_not_reach_the_judge(server, monkeypatch):
    monkeypatch.delenv(judge.KEY_VARIABLE)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "made-up-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: made-up-secret")
    assert score(server) == 1
    [(_, headers, _)] = server.requests
    assert "made-up-secret" not in str(headers) and "Authorization" not in headers


@pytest.mark.parametrize(
    "refused", [{"response_format"}, {"temperature"}, {"response_format", "temperature"}]
)
def test_options_that_the_server_refuses_are_left_out_from_then_on(server, refused):
    server.refused, client = refused, Judge(server.address, "marker", Path("cache"))
    assert client.score("What?", "A cat", ["cat"]) == 1
    server.requests.clear()
    assert client.score("What?", "A pet", ["cat"]) == 1
    [(_, _, body)] = server.requests
    assert {"response_format", "temperature"} - body.keys() == refused


def test_a_busy_server_is_tried_again_but_not_for_ever(server):
    server.script = [None, (429, ""), "Hm.", (503, ""), "0.5"]
    assert score(server) == 0.5
    server.script = [(500, "down")] * 6
    with pytest.raises(InputError, match=r"500.*down"):
        score(server, "another")


@pytest.mark.parametrize(
    "reply",
    [
        "Fine!",
        (200, "<html>"),
        (200, completion(None)),
        (200, completion("0", "length")),
        (400, ""),
    ],
)
def test_an_unreadable_verdict_is_an_error_and_is_not_cached(server, reply):
    server.reply = lambda item: reply
    with pytest.raises(NoVerdict):
        score(server)
    assert not Path("cache").exists()


@pytest.mark.parametrize("status", [302, 307, 401, 404])
def test_a_refusal_stops_at_once_and_does_not_repeat_the_key(server, status):
    server.script = [(status, f"Bad key {KEY}")]
    with pytest.raises(InputError, match=rf"{status}.*Bad key \[key\]"):
        score(server)
    assert len(server.requests) == 1


def test_bad_addresses_and_keys_are_refused_before_any_request(server, monkeypatch):
    host_and_path = server.address.removeprefix("http://")
    for address in (
        host_and_path,
        "file:///v1",
        f"http://me:{KEY}@{host_and_path}",
        f"http://{host_and_path} x",
        "http://",
    ):
        with pytest.raises(InputError, match="address"):
            Judge(address, "marker", Path())
    monkeypatch.setenv(judge.KEY_VARIABLE, "two\nlines")
    with pytest.raises(InputError, match=judge.KEY_VARIABLE):
        score(server)
    assert not server.requests


@pytest.mark.slow
def test_a_judged_evaluation_writes_a_separate_file_and_retries_unreadable_verdicts(
    server, tiny, capsys
):
    Image.new("RGB", (40, 30)).save("0.png")
    rows = "".join(f"0.png,What is {n}?,{name}\n" for n, name in enumerate(["cat", "dog", "hen"]))
    Path("set.csv").write_text(f"media,question,answers\n{rows}")
    command = ["eval", "vqa", "set.csv", "--models", str(tiny()), "--methods", "greedy"]
    command += ["--max-new-tokens", "2"]
    judged = [*command, "--judge", server.address, "--judge-model", "marker"]
    server.script = [(401, "Who?")]
    assert (main(judged), main(judged[:-2]), Path("vqa-results.jsonl").exists()) == (2, 2, False)
    assert (main(command), len(server.requests)) == (0, 1)
    by_rule = Path("vqa-results.jsonl").read_bytes()

    replies = {"cup": "1", "cat": "Score: 0.5", "dog": f"Who is {KEY}?", "hen": "Score: 1"}
    server.reply = lambda item: replies[item["references"][0]]
    assert main(judged) == 0
    assert "could not be read" in "".join(capsys.readouterr())
    results = read_results(Path("vqa-results.judged.jsonl"))
    counts = [outcome.answers[0].counts for outcome in results.outcomes]
    assert [(c["judged"], c.get("unjudged", 0)) for c in counts] == [(0.5, 0), (0, 1), (1, 0)]
    assert "judge score" in json.dumps(scoreboard(results))
    assert not any(KEY.encode() in f.read_bytes() for f in Path().rglob("*") if f.is_file())

    server.requests.clear()
    replies["dog"] = "Score: 0"
    options = {"models": tiny(), "methods": ["greedy"], "max_new_tokens": 2}
    [row] = decodelens.evaluate(
        "vqa", "set.csv", judge=server.address, judge_model="marker", **options
    )
    assert (row["judge score"], row["accuracy"], row["items"], len(server.requests)) == (
        50,
        0,
        3,
        1,
    )
    assert Path("vqa-results.jsonl").read_bytes() == by_rule
    assert main([*command, "--out", "vqa-results.judged.jsonl"]) == 2
    assert main(["regrade", "vqa-results.judged.jsonl"]) == 2


def test_only_unclear_answers_without_a_hand_mark_are_sent_on_request(server):
    texts = ["Cat.", "Dog.", "A tabby cat.", "A cat flap.", "A cat in a box."]
    results = graded_results(texts, ["cat"])
    results.outcomes[4].answers[0].mark = 1
    server.reply = lambda item: {"A tabby cat.": "Final score: 1"}.get(item["answer"], "Hm.")
    client = Judge(server.address, "marker", Path("cache"))
    judged = judge_results(results, client, Path("set.jsonl"), print, only_unclear=True)
    sent = {json.loads(body["messages"][1]["content"])["answer"] for *_, body in server.requests}
    assert sent == {"A tabby cat.", "A cat flap."}
    answers = [outcome.answers[0] for outcome in judged.scored]
    assert [answer.credit for answer in answers] == [1, 0, 1, 0, 1]
    assert [answer.unclear for answer in answers] == [False, False, False, True, False]
