"""Send many runs from eight visitors to a server on loopback, and watch its memory and files."""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from gradio_client import Client, handle_file
from PIL import Image

from assets import EXAMPLES, ROOT

VISITORS = 8


def visit(client: Client, number: int, folder: Path) -> None:
    """A picture and a question that no other run has."""
    path, prompt = folder / f"{number}.jpg", f"What is in picture {number}?"
    Image.open(EXAMPLES / "coffee.png").convert("RGB").rotate(number * 0.7).save(path)
    options = {"methods": ["greedy", "camd"], "max_new_tokens": 6, "api_name": "/compare"}
    run = client.submit(handle_file(path), prompt, **options).result(timeout=900)
    own = (run["prompt"], run["media"]["name"]) == (prompt, path.name)
    if not own or any(result["finish"] not in ("eos", "length") for result in run["results"]):
        raise SystemExit(f"Run {number} did not get its own, whole result.")


def soak(server: "subprocess.Popen[bytes]", address: str, folder: Path, runs: int) -> None:
    assert server.stdout is not None
    if b"DecodeLens is at" not in server.stdout.readline():
        raise SystemExit("The server did not start.")
    clients, process = (
        [Client(address, verbose=False) for _ in range(VISITORS)],
        psutil.Process(server.pid),
    )
    print("| runs | memory, MB | threads | temporary files |\n| --- | --- | --- | --- |")
    with ThreadPoolExecutor(VISITORS) as pool:
        calls = [pool.submit(visit, clients[n % VISITORS], n, folder) for n in range(runs)]
        for done, call in enumerate(calls, 1):
            call.result()
            if done % max(runs // 5, 1) == 0:
                files = sum(len(names) for _, _, names in os.walk(folder / "server"))
                megabytes = process.memory_info().rss / 1e6
                print(
                    f"| {done} | {megabytes:.0f} | {process.num_threads()} | {files} |", flush=True
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, choices=range(1, 1001), metavar="1..1000")
    parser.add_argument("--models", default="small")
    args = parser.parse_args()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    command = [sys.executable, str(ROOT.parent / "app.py"), "serve", "--hosted", "--port", port]
    command += ["--host", "127.0.0.1", "--models", args.models]
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"GRADIO_TEMP_DIR": str(Path(scratch, "server"))}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
            start = time.monotonic()
            try:
                soak(server, f"http://127.0.0.1:{port}", Path(scratch), args.runs)
            finally:
                server.terminate()
    print(f"\nAll {args.runs} runs got their own result, in {time.monotonic() - start:.0f} s.")


if __name__ == "__main__":
    main()
