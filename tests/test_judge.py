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
from decodelens.evaluation.results import read_results
from decodelens.evaluation.scorers import judge
from decodelens.evaluation.scorers.judge import Judge, NoVerdict, read_verdict

KEY = "sk-stand-in-0123"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, self.headers["Authorization"], body))
        item = json.loads(body["messages"][-1]["content"])
        reply = self.server.script.pop(0) if self.server.script else self.server.reply(item)
        if reply is None:  # It hangs up.
            return
        status, said = reply if isinstance(reply, tuple) else (200, completion(reply))
        self.send_response(status)
        self.send_header("Retry-After", "7")
        self.send_header("Location", f"{self.server.address}/elsewhere")
        self.end_headers()
        self.wfile.write(said.encode())

    def log_message(self, *_):
        pass


def completion(text, ended="stop"):
    return json.dumps({"choices": [{"message": {"content": text}, "finish_reason": ended}]})


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv(judge.KEY_VARIABLE, KEY)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.script, server.waits = [], [], []
        server.reply = lambda item: "Score: 1"
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setattr(judge, "sleep", server.waits.append)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def score(server, model="marker"):
    return Judge(server.address, model, Path("cache")).score("What?", 'A "cat"\n', ["cat", "pet"])


def test_only_one_plain_score_is_a_verdict():
    read = {"Score: 0.5": 0.5, "1": 1, "**Score:** 0.": 0, "Half is right.\nscore: 0.50": 0.5}
    read |= {"<think>Score: 0</think>Score: 1.0": 1}
    assert {reply: read_verdict(reply) for reply in read} == read
    unread = ["", "Yes", "Score: 7", "Score: 1/10", "Score: -1", "Score: 1.5", "Score: nan", "0,5"]
    unread += ["Score: 0 or 1", "Score: 0\nScore: 1", "1 error was found", "<think>\n1"]
    assert [reply for reply in unread if read_verdict(reply) is not None] == []


def test_the_request_and_the_cache(server):
    server.script = ["Score: 0.25"]
    assert (score(server), score(server)) == (0.25, 0.25)
    [(path, key, body)] = server.asked
    assert (path, key, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "marker")
    sent = {"question": "What?", "references": ["cat", "pet"], "answer": 'A "cat"\n'}
    assert (json.loads(body["messages"][1]["content"]), body["temperature"]) == (sent, 0)
    next(Path("cache").iterdir()).write_bytes(b"\xff")
    assert (score(server), score(server, "another"), len(server.asked)) == (1, 1, 3)


def test_a_busy_server_is_tried_again_but_not_for_ever(server):
    server.script = [None, (429, ""), (400, "No temperature, please."), "Hm.", (503, ""), "0.5"]
    assert (score(server), server.waits) == (0.5, [1, 7, 7])
    assert "temperature" not in server.asked[-1][2]
    server.script = [(500, "down")] * 6
    with pytest.raises(InputError, match=r"500.*6 times"):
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
def test_an_unreadable_verdict_is_an_error_and_is_not_kept(server, reply):
    server.reply = lambda item: reply
    with pytest.raises(NoVerdict):
        score(server)
    assert not Path("cache").exists()


@pytest.mark.parametrize("status", [302, 307, 401, 404])
def test_a_refusal_stops_at_once_and_does_not_repeat_the_key(server, status):
    server.script = [(status, f"Bad key {KEY}")]
    with pytest.raises(InputError, match=rf"{status}.*Bad key \[key\]"):
        score(server)
    assert len(server.asked) == 1


def test_bad_addresses_and_keys_are_refused_before_any_request(server, monkeypatch):
    own = server.address.removeprefix("http://")
    for address in (own, "file:///v1", f"http://me:{KEY}@{own}", f"http://{own} x", "http://"):
        with pytest.raises(InputError, match="address"):
            Judge(address, "marker", Path())
    monkeypatch.setenv(judge.KEY_VARIABLE, "two\nlines")
    with pytest.raises(InputError, match=judge.KEY_VARIABLE):
        score(server)
    assert not server.asked


@pytest.mark.slow
def test_an_evaluation_with_a_judge(server, tiny, capsys):
    Image.new("RGB", (40, 30)).save("0.png")
    rows = "".join(f"0.png,What is {n}?,{name}\n" for n, name in enumerate(["cat", "dog", "hen"]))
    Path("set.csv").write_text(f"media,question,answers\n{rows}")
    command = ["eval", "vqa", "set.csv", "--models", str(tiny()), "--methods", "greedy"]
    command += ["--max-new-tokens", "2"]
    judged = [*command, "--judge", server.address, "--judge-model", "marker"]
    server.script = [(401, "Who?")]
    assert (main(judged), main(judged[:-2]), Path("vqa-results.jsonl").exists()) == (2, 2, False)
    assert (main(command), len(server.asked)) == (0, 1)
    by_rule = Path("vqa-results.jsonl").read_bytes()

    replies = {"cup": "1", "cat": "Score: 0.5", "dog": f"Who is {KEY}?", "hen": "Score: 1"}
    server.reply = lambda item: replies[item["references"][0]]
    assert main(judged) == 0
    assert "could not be read" in capsys.readouterr().out
    results = read_results(Path("vqa-results.judged.jsonl"))
    assert [[a.counts["judged"] for a in o.answers] for o in results.outcomes] == [[0.5], [], [1]]
    assert "judge score" in json.dumps(scoreboard(results))
    assert not any(KEY.encode() in f.read_bytes() for f in Path().rglob("*") if f.is_file())

    server.asked.clear()
    replies["dog"] = "Score: 0"
    options = {"models": tiny(), "methods": ["greedy"], "max_new_tokens": 2}
    [row] = decodelens.evaluate(
        "vqa", "set.csv", judge=server.address, judge_model="marker", **options
    )
    assert (row["judge score"], row["accuracy"], row["items"], len(server.asked)) == (50, 0, 3, 1)
    assert Path("vqa-results.jsonl").read_bytes() == by_rule
    assert main([*command, "--out", "vqa-results.judged.jsonl"]) == 2
    assert main(["regrade", "vqa-results.judged.jsonl"]) == 2
