"""Download failures, against a small Hub of our own on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from assets import ROOT

COMMIT = "a" * 40
# One process for all tries, since a page that has failed once must work on retry.
CLIENT = """
import sys, time
from decodelens import InputError
from decodelens.backend.loading.hub import locate
from decodelens.evaluation.readers.shards import download
time.sleep = lambda seconds: None  # The Hub's client waits between its own retries.
for line in sys.stdin:
    try:
        if line.strip():
            folder, shards = download("own/set", "test", None)
            print(*(path.name for path in folder.iterdir()), flush=True)
            continue
        folder = locate("own/model", lambda *_: None)
        print((folder / "model.safetensors").stat().st_size, flush=True)
    except (InputError, OSError) as error:
        print(error, flush=True)
"""
FILES = {"config.json": b"{}", "model.safetensors": bytes(6_000_000)}
FILES |= {"train.parquet": b"PAR1", "test.parquet": b"PAR1"}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        state, name = self.server.state, Path(self.path.partition("?")[0]).name
        if state == "offline":
            return self.connection.close()
        listed = [
            {"type": "file", "path": n, "rfilename": n, "size": len(d), "oid": COMMIT}
            for n, d in FILES.items()
        ]
        info = (
            listed
            if "/tree/" in self.path
            else {"id": "own/model", "sha": COMMIT, "siblings": listed}
        )
        body = FILES.get(name) or json.dumps(info).encode()
        refusal = {"missing": "RepoNotFound", "gated": name in FILES and "GatedRepo"}.get(state)
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        self.send_response(
            (404 if state == "missing" else 403) if refusal else 206 if start else 200
        )
        self.send_header("X-Error-Code", refusal or "")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        cut = 100 if state == "cut" and name == "model.safetensors" else None
        self.wfile.write(body[start:cut] if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def test_each_failure_is_explained_and_a_retry_works(hub, tmp_path):
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith("HF_") and "proxy" not in k.lower()
    }
    environment = kept | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path),
    }
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(
        [sys.executable, "-c", CLIENT], env=environment, cwd=ROOT.parent, **options
    ) as client:
        for hub.state, expected in (
            ("offline", "check the connection"),
            ("missing", "was not found"),
            ("gated", "is gated"),
            ("cut", "check the connection"),
            ("offline", "check the connection"),
            ("well", "6000000"),
            ("offline", "6000000"),
        ):
            client.stdin.write("\n")
            assert expected in client.stdout.readline(), hub.state
        for hub.state, expected in (
            ("offline", "check the connection"),
            ("missing", "The data set own/set was not found"),
            ("gated", "is gated"),
            ("well", "test.parquet\n"),
            ("offline", "test.parquet\n"),
        ):
            client.stdin.write("data set\n")
            assert expected in (printed := client.stdout.readline()), hub.state
            assert "train" not in printed
