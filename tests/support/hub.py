"""A mock Hugging Face Hub on loopback, which the real client talks to."""

import hashlib
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import huggingface_hub
from huggingface_hub import constants

from decodelens.backend.local.loading import hub

STATUSES = {"missing": 404, "limited": 429, "broken": 503}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(self.path.partition("?")[0])
        server.requests.append(path)
        if server.state == "silent":
            return server.closing.wait()
        if server.state == "offline":
            return self.connection.close()
        if server.state in STATUSES:
            return self.reply(STATUSES[server.state])
        if path.startswith("/api/"):
            revision = path.partition("/revision/")[2] or "main"
            commit = server.refs.get(revision, revision)
            if commit not in server.commits:
                return self.reply(404, **{"X-Error-Code": "RevisionNotFound"})
            files = [{"rfilename": name} for name in server.commits[commit]]
            return self.reply(
                200, json.dumps({"id": "own/model", "sha": commit, "siblings": files})
            )
        if server.state == "gated":
            return self.reply(403, **{"X-Error-Code": "GatedRepo"})
        commit, _, name = path.partition("/resolve/")[2].partition("/")
        body = server.commits[commit][name]
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}
        cut = server.state == "cut" and name.endswith(".safetensors")
        self.reply(206 if start else 200, body[start:], 0 if cut else None, **headers)

    do_HEAD = do_GET

    def reply(self, status, body=b"", cut=None, **headers):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut] if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub(monkeypatch, cache, commits):
    """Serves `commits`, which maps a commit to its files' bytes. `main` starts at the first."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.state, server.requests, server.closing = "well", [], threading.Event()
    server.refs, server.commits = {"main": next(iter(commits))}, commits
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    client = huggingface_hub.HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
    monkeypatch.setattr(hub, "model_info", client.model_info)
    monkeypatch.setattr(hub, "hf_hub_download", client.hf_hub_download)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # The client waits between retries.
    for name in ("_commits", "_listings"):
        monkeypatch.setattr(hub, name, {})
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()


def restart():
    """Forgets the cached Hub replies, as a new process would."""
    hub._commits.clear()
    hub._listings.clear()
