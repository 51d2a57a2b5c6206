"""A real server on loopback, and a real browser."""

import base64
import mimetypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import httpx
import openai

from assets import ROOT

APP = [sys.executable, str(ROOT.parent / "app.py")]
TOKEN = "the-owners-token"
OWNER = {"Authorization": f"Bearer {TOKEN}"}
# This list replaces Playwright's, so the first group repeats that. The second group turns off
# Chromium's toolbar and spare renderer, which cost a second of CPU time in each browser context.
DISABLED_FEATURES = (
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding,AimEnabled,"
    "SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning,OptimizationHints,"
    "AvoidCorsURLLoaderRestartOnRedirect,NetworkTimeServiceQuerying,PreconnectToSearch",
    "InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
)
FLAGS = [
    f"--disable-features={','.join(DISABLED_FEATURES)}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(folder, *arguments, command=APP, limits=None, **variables):
    """Starts a server, and yields its address without the token.

    `limits` maps names in `decodelens.limits`, such as "queue", to their values. `variables` are
    further environment variables.
    """
    port, log = free_port(), folder / "server.log"
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "GRADIO_SERVER_NAME": "127.0.0.1"}
    environment |= {"GRADIO_TEMP_DIR": str(folder / "uploads")}
    environment |= {"DECODELENS_HOME": str(folder / "home"), "DECODELENS_TOKEN": TOKEN}
    for name, value in (limits or {}).items():
        environment[f"DECODELENS_MAX_{name.upper()}"] = str(value)
    environment |= variables
    address = f"http://127.0.0.1:{port}/"
    with running([*command, *arguments], f"{address}config", log, environment):
        yield address


@contextmanager
def running(command, ready, log, environment=None):
    """Runs a server in the folder of its `log`, and waits until the address `ready` answers."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), env=environment, cwd=log.parent, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 180
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            try:
                httpx.get(ready, trust_env=False).raise_for_status()
                break
            except httpx.HTTPError:
                time.sleep(0.3)
        yield
    finally:
        process.terminate() if os.name == "nt" else process.send_signal(signal.SIGINT)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


def owners_storage(address):
    """Returns the storage state of a browser that has stored the owner's token."""
    parts = urlsplit(address)
    entry = {"name": f"decodelens.token {parts.path}", "value": TOKEN}
    return {"origins": [{"origin": f"{parts.scheme}://{parts.netloc}", "localStorage": [entry]}]}


def launch_browser(playwright):
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    found = next(filter(None, map(shutil.which, names)), None)  # None selects Playwright's build.
    return playwright.chromium.launch(executable_path=found, args=FLAGS)


ODD_METHODS = ROOT.parent / "tests" / "support" / "odd_methods.py"
EXAMPLE_PLUGIN = ROOT.parent / "docs" / "centre_decoder.py"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition did not hold within {seconds} seconds"
        time.sleep(0.05)


def in_queue(address):
    return httpx.post(f"{address}lens/estimate", json={}, trust_env=False).json()["waiting"]


def upload(address, path):
    sent = httpx.post(
        f"{address}gradio_api/upload",
        files={"files": (path.name, path.read_bytes())},
        trust_env=False,
    )
    return {"path": sent.json()[0], "meta": {"_type": "gradio.FileData"}}


def start_job(address, headers=None, **fields):
    """Starts a job as the page's script does, and returns its id."""
    fields = {"id": uuid.uuid4().hex} | fields
    with httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=60) as http:
        listeners = http.get("config").json()["dependencies"]
        (index,) = (entry["id"] for entry in listeners if entry["api_name"] == "start")
        session = {"session_hash": uuid.uuid4().hex}
        call = {"data": [], "event_data": fields, "fn_index": index, **session}
        http.post("gradio_api/queue/join", json=call).raise_for_status()
        assert '"success":true' in http.get("gradio_api/queue/data", params=session).text
    return fields["id"]


def poll(address, job, after=0, headers=None, **fields):
    sent = {"id": job, "after": after, **fields}
    route = f"{address}lens/events"
    return httpx.post(route, json=sent, headers=headers, trust_env=False, timeout=60).json()


def read_job(address, job, **fields):
    events = []
    while events[-1:] != [{"type": "closed"}]:
        events += poll(address, job, len(events), **fields)
    return events


def page_events(address, headers=None, **fields):
    """Starts a job, and returns all the events that the page's script would receive."""
    return read_job(address, start_job(address, headers, **fields), headers=headers)


@contextmanager
def counting_requests():
    """Yields a picture's URL on a loopback server, and the list of paths requested from it."""
    requested_paths = []

    class Counter(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Counter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/a.png", requested_paths
        finally:
            server.shutdown()


def chat_client(address, api_key="none", **options):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"{address}v1",
        api_key=api_key,
        max_retries=0,
        timeout=60,
        http_client=http,
        **options,
    )


def question(path, kind="image_url", text="What is this?"):
    encoded = base64.b64encode(path.read_bytes()).decode()
    url = f"data:{mimetypes.guess_type(path)[0]};base64,{encoded}"
    parts = [{"type": kind, kind: {"url": url}}, {"type": "text", "text": text}]
    return [{"role": "user", "content": parts}]
