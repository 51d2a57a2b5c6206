"""An OpenAI-compatible server on loopback, with switches that imitate real servers and faults.

Its model is a table of whole answers and their probabilities. A token is a word with the space
before it, or one other character. Every next-token distribution follows from the table, so a test
can work out the expected log-probabilities by hand.

    with InferenceServer({"A cat.": 0.75, "A dog.": 0.25}, **LLAMA_CPP) as server:
        decodelens.generate(photo, "What is it?", "greedy", models=server.address)
"""

import json
import math
import random
import re
import select
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

END = "<|im_end|>"
STANDARD_FIELDS = frozenset(
    "model messages max_tokens max_completion_tokens temperature top_p n seed stream "
    "stream_options logprobs top_logprobs".split()
)

VLLM = {}
SGLANG = {"seeded": False}
LLAMA_CPP = {"most_choices": 2, "prefix": "echo", "end_token": "", "counts_one_choice": True}
OLLAMA = {"ignores_n": True, "prefix": "new turn", "end_token": None}
OPENAI = {"prefix": "new turn", "end_token": None, "fields": STANDARD_FIELDS}
NO_LOGPROBS = {"ignores_n": True, "top_logprobs": None, "prefix": "new turn"}


def tokens_of(text):
    return re.findall(r" ?\w+|.", text, re.DOTALL)


def pictures_in(body):
    """Returns the data URLs of a request's pictures."""
    lists = [m["content"] for m in body["messages"] if isinstance(m["content"], list)]
    return [part["image_url"]["url"] for parts in lists for part in parts if "image_url" in part]


def question_in(body):
    content = [m["content"] for m in body["messages"] if m["role"] == "user"][-1]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


@dataclass
class Fault:
    """An error reply, or a stream that goes wrong after its first token."""

    status: int = 200
    message: str = ""
    headers: dict = field(default_factory=dict)
    stream: str = ""  # "stall", "cut" or "error".


@dataclass
class InferenceServer:
    answers: dict | Callable = field(default_factory=lambda: {"A cat.": 0.75, "A dog.": 0.25})
    models: tuple = ("vlm",)
    key: str = ""
    delay: float = 0  # Seconds before each reply.
    reasoning: str = ""  # Sent as `reasoning_content` unless the request turns thinking off.
    # The limit on listed alternatives. With None, it sends no log-probabilities.
    top_logprobs: int | None = 20
    most_choices: int = 128  # A larger `n` gets a 400.
    ignores_n: bool = False
    seeded: bool = True
    prefix: str = "flag"  # How an assistant prefix is treated: "flag", "echo" or "new turn".
    end_token: str | None = END  # The end token's text in `logprobs`. None leaves it out.
    counts_one_choice: bool = False
    fields: frozenset | None = None  # Any other field gets a 400.
    streams: bool = True
    text_only: bool = False
    fault: Callable = lambda body: None  # Returns a `Fault` for a request's body, or None.
    port: int = 0

    def __enter__(self):
        self.requests = []  # The body of each chat completion.
        self.headers = []  # The headers of every request, with its path under "path".
        self.in_flight = self.most_in_flight = self.abandoned = 0
        self.lock, self.closed = threading.Lock(), threading.Event()
        self._http = _Http(("127.0.0.1", self.port), _Handler)
        self._http.owner, self.port = self, self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def address(self):
        return f"{self.url}#{self.models[0]}"

    @property
    def picture_requests(self):
        """Returns the requests of real runs, since the capability probe sends no picture."""
        return [body for body in self.requests if pictures_in(body)]

    def refusal(self, body):
        unknown = sorted(body.keys() - self.fields) if self.fields else []
        if body["model"] not in self.models:
            return Fault(404, f"The model `{body['model']}` does not exist.")
        if unknown:
            return Fault(400, f"Unrecognized request arguments supplied: {', '.join(unknown)}")
        if body.get("n", 1) > self.most_choices:
            return Fault(400, "n_cmpl cannot be greater than the number of slots")
        if self.top_logprobs is not None and body.get("top_logprobs", 0) > self.top_logprobs:
            return Fault(400, f"top_logprobs must be at most {self.top_logprobs}")
        if self.text_only and pictures_in(body):
            return Fault(400, f"{body['model']} is not a multimodal model")
        return self.fault(body)

    def choice(self, body, index):
        """Returns one choice's deltas, each with its `logprobs` entries, and its finish reason."""
        last, prefix = body["messages"][-1], ""
        flagged = body.get("continue_final_message") and body.get("add_generation_prompt") is False
        continues = self.prefix == "echo" or (self.prefix == "flag" and flagged)
        if last["role"] == "assistant" and continues:
            prefix = last["content"]
        table = self.answers(body) if callable(self.answers) else self.answers
        candidates = [
            ([*tokens_of(text[len(prefix) :]), END], p)
            for text, p in table.items()
            if text.startswith(prefix)
        ] or [([END], 1)]
        seed = body.get("seed") if self.seeded else None
        rng, deltas = random.Random(None if seed is None else seed + index), []
        if body.get("chat_template_kwargs", {}).get("enable_thinking", True):
            deltas = [({"reasoning_content": token}, []) for token in tokens_of(self.reasoning)]
        max_tokens = body.get("max_tokens") or body.get("max_completion_tokens") or 10**6
        for position in range(max_tokens - len(deltas)):
            weights = Counter()
            for tokens, p in candidates:
                weights[tokens[position]] += p
            token = weights.most_common(1)[0][0]
            if body.get("temperature", 1):
                (token,) = rng.choices(list(weights), list(weights.values()))
            candidates = [(tokens, p) for tokens, p in candidates if tokens[position] == token]
            text = (prefix if self.prefix == "echo" and not position else "") + token.replace(
                END, ""
            )
            deltas.append(({"content": text}, self._entries(body, token, weights)))
            if token == END:
                return deltas, "stop"
        return deltas[:max_tokens], "length"

    def _entries(self, body, token, weights):
        def entry(name):
            spelled = (self.end_token or "") if name == END else name
            log_prob = math.log(weights[name] / weights.total())
            return {"token": spelled, "logprob": log_prob, "bytes": list(spelled.encode())}

        wanted = body.get("logprobs") and self.top_logprobs is not None
        if not wanted or (token == END and self.end_token is None):
            return []
        top = [entry(name) for name, _ in weights.most_common(body.get("top_logprobs", 0))]
        return [entry(token) | {"top_logprobs": top}]


class _Http(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """Clients hang up on purpose in these tests."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self._admitted("/v1/models"):
            self._json({"data": [{"id": name} for name in self.server.owner.models]})

    def do_POST(self):
        server = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self._admitted("/v1/chat/completions"):
            return
        with server.lock:
            server.requests.append(body)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        try:
            fault = server.refusal(body)
            if fault and not fault.stream:
                self._fail(fault)
            elif self._wait(server.delay):
                self._complete(body, fault)
        finally:
            with server.lock:
                server.in_flight -= 1

    def _admitted(self, path):
        server, sent = self.server.owner, self.headers.get("Authorization", "")
        server.headers.append({k.lower(): v for k, v in self.headers.items()} | {"path": self.path})
        if self.path.partition("?")[0] != path:
            self._fail(Fault(404, "Not Found"))
        elif server.key and sent != f"Bearer {server.key}":
            self._fail(Fault(401, f"Incorrect API key provided: {sent}"))
        else:
            return True
        return False

    def _wait(self, seconds):
        """Returns False if the client hangs up first."""
        server, end = self.server.owner, time.monotonic() + seconds
        while (remaining := end - time.monotonic()) > 0 and not server.closed.is_set():
            if select.select([self.connection], [], [], min(remaining, 0.25))[0]:
                with server.lock:
                    server.abandoned += 1
                return False
        return True

    def _complete(self, body, fault):
        server = self.server.owner
        choices = [
            server.choice(body, i) for i in range(1 if server.ignores_n else body.get("n", 1))
        ]
        counted = choices[:1] if server.counts_one_choice else choices
        usage = {"prompt_tokens": 10, "completion_tokens": sum(len(d) for d, _ in counted)}
        if not (server.streams and body.get("stream")):
            whole = [_whole(index, *choice) for index, choice in enumerate(choices)]
            return self._json({"choices": whole, "usage": usage})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for index, (deltas, finish) in enumerate(choices):
            for delta, entries in deltas:
                logprobs = {"content": entries} if entries else None
                self._event({"choices": [{"index": index, "delta": delta, "logprobs": logprobs}]})
                if fault:
                    return self._break_stream(fault)
            self._event({"choices": [{"index": index, "delta": {}, "finish_reason": finish}]})
        if body.get("stream_options"):
            self._event({"choices": [], "usage": usage})
        self.wfile.write(b"data: [DONE]\n\n")

    def _break_stream(self, fault):
        if fault.stream == "stall":
            self._wait(600)
        elif fault.stream == "error":
            self._event({"error": {"message": fault.message}})

    def _event(self, data):
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())

    def _fail(self, fault):
        self._json({"error": {"message": fault.message}}, fault.status, fault.headers)

    def _json(self, data, status=200, headers=None):
        content = json.dumps(data).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | (headers or {})).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def _whole(index, deltas, finish):
    names = ("content", "reasoning_content")
    message = {name: "".join(delta.get(name, "") for delta, _ in deltas) or None for name in names}
    entries = [entry for _, listed in deltas for entry in listed]
    logprobs = {"content": entries} if entries else None
    return {"index": index, "message": message, "logprobs": logprobs, "finish_reason": finish}
