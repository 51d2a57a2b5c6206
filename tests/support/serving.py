"""A real server on loopback, and a real browser."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from assets import ROOT

APP = [sys.executable, str(ROOT.parent / "app.py")]
FLAGS = [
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
def serving(folder, *arguments, command=APP, **variables):
    """Yields the server's address."""
    port, log = free_port(), folder / "server.log"
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "GRADIO_SERVER_NAME": "127.0.0.1"}
    environment |= {"GRADIO_TEMP_DIR": str(folder / "uploads"), **variables}
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, *map(str, arguments)],
            env=environment,
            cwd=folder,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 180
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            try:
                httpx.get(f"http://127.0.0.1:{port}/config", trust_env=False).raise_for_status()
                break
            except httpx.HTTPError:
                time.sleep(0.3)
        yield f"http://127.0.0.1:{port}/"
    finally:
        process.terminate() if os.name == "nt" else process.send_signal(signal.SIGINT)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


def launch_browser(playwright):
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    found = next(filter(None, map(shutil.which, names)), None)  # Else Playwright's own.
    return playwright.chromium.launch(executable_path=found, args=FLAGS)


ODD_METHODS = ROOT.parent / "tests" / "support" / "odd_methods.py"
EXAMPLE_PLUGIN = ROOT.parent / "docs" / "centre_decoder.py"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def in_queue(address):
    return httpx.post(f"{address}lens/estimate", json={}, trust_env=False).json()["waiting"]
