"""Uploads that break off, pass the storage limit, fill the disk or outlive their server."""

import errno
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from starlette.applications import Starlette
from starlette.datastructures import UploadFile
from starlette.routing import Route
from starlette.testclient import TestClient

from app.server import incoming, uploads
from assets import ROOT
from tests.support.serving import until

FORM = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.mp4"\r\n\r\n'
KINDS = {
    "gradio_api/upload": "multipart/form-data; boundary=b",
    "v1/chat/completions": "application/json",
}


def stored_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("**/*") if path.is_file())


def send(http, size):
    return http.post("gradio_api/upload", files={"files": ("a.png", os.urandom(size))})


@contextmanager
def unfinished(address, route, size):
    """Holds open a request that has sent `size` bytes of a longer body."""
    head = f"POST /{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {KINDS[route]}\r\n"
    head += f"Content-Length: {size + 1000}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(address).port)) as connection:
        connection.sendall(head.encode() + FORM + bytes(size))
        yield


@pytest.mark.parametrize("route", KINDS)
def test_a_partial_upload_counts_towards_storage_and_is_deleted_when_the_client_disconnects(
    address, http, local_folder, route
):
    (folder,) = (local_folder / "uploads").iterdir()
    older = Path(send(http, 1_500_000).json()[0])
    with unfinished(address, route, 1_900_000):
        until(lambda: sum(map(stored_bytes, folder.glob("incoming-*"))) > 1_800_000)
        assert not older.exists()
        refused = send(http, 1_500_000)
        assert refused.status_code == 507 and "storage for uploads is full" in refused.text
    until(lambda: not list(folder.glob("incoming-*")))
    assert stored_bytes(folder) == 0
    assert Path(send(http, 1_500_000).json()[0]).stat().st_size == 1_500_000


def test_a_bad_upload_gets_a_clear_error_and_leaves_nothing(http, local_folder):
    assert send(http, 2_000_000).status_code == 200
    assert send(http, 2_100_000).json() == {"error": "That is over the limit of 2 MB."}
    unannounced = (chunk for chunk in (FORM, bytes(2_100_000)))
    kind = {"Content-Type": KINDS["gradio_api/upload"]}
    assert "2 MB" in http.post("gradio_api/upload", content=unannounced, headers=kind).text
    assert http.post("gradio_api/upload", files={"files": (None, "text")}).status_code == 400
    assert not list(local_folder.glob("uploads/*/incoming-*"))


@pytest.fixture
def storage(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setattr(uploads, "storage", uploads.Storage())
    return uploads.storage


@pytest.fixture
def small_disk(storage, tmp_path, monkeypatch):
    """Returns a client of the upload route on a 5 MB disk, and the disk's mutable state."""
    disk, write = {"size": 5 * 10**6}, UploadFile.write

    async def write_if_room(file, data):
        await write(file, data)
        if stored_bytes(tmp_path) > disk["size"] - disk.get("taken meanwhile", 0):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(UploadFile, "write", write_if_room)
    monkeypatch.setattr(uploads, "_free_on_disk", lambda: disk["size"] - stored_bytes(tmp_path))
    route = Route("/gradio_api/upload", incoming.upload, methods=["POST"])
    return TestClient(Starlette(routes=[route])), disk


def test_a_full_disk_gets_a_clear_error_and_the_next_upload_succeeds(small_disk, tmp_path):
    http, disk = small_disk
    first = Path(send(http, 1000).json()[0])
    assert send(http, 6 * 10**6).json() == {"error": incoming.DISK_FULL}
    disk["taken meanwhile"] = 4 * 10**6
    refused = send(http, 2 * 10**6)
    assert (refused.status_code, refused.json()) == (507, {"error": incoming.DISK_FULL})
    assert list(tmp_path.iterdir()) == [first.parent]
    assert send(http, 1000).status_code == 200


def test_the_oldest_upload_makes_room_on_a_disk_that_is_smaller_than_the_limit(small_disk):
    paths = [Path(send(small_disk[0], 1_500_000).json()[0]) for _ in range(4)]
    assert [path.exists() for path in paths] == [False, False, True, True]


def test_uploads_are_swept_by_age_and_by_size(storage, tmp_path, monkeypatch):
    monkeypatch.setenv("DECODELENS_MAX_STORED_MEGABYTES", "1")
    ages = {"new": 0, "stale": 61, "older": 5, "in use": 61}
    for name, minutes in ages.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.png").write_bytes(bytes(600_000 if minutes < 60 else 1))
        for path in (tmp_path / name / "a.png", tmp_path / name):
            os.utime(path, (time.time() - 60 * minutes,) * 2)
    with uploads.holding(tmp_path / "in use" / "a.png"):
        storage.sweep()
    assert {path.name for path in tmp_path.iterdir()} == {"new", "in use"}


START = """
import os
from app.server.hosting import prepare_platform
prepare_platform()
print(os.environ["GRADIO_TEMP_DIR"], flush=True)
input()
"""


@contextmanager
def started(parent):
    """Yields the upload folder of a process that has made one, as a server does at start-up."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT.parent}
    environment = os.environ | {"GRADIO_TEMP_DIR": str(parent)}
    with subprocess.Popen([sys.executable, "-c", START], env=environment, **options) as process:
        try:
            yield Path(process.stdout.readline().decode().strip())
        finally:
            process.kill()


def test_the_next_server_removes_a_killed_servers_uploads_and_nothing_else(tmp_path):
    (unrelated := tmp_path / "decodelens-checkout").mkdir()
    with started(tmp_path) as running:
        with started(tmp_path) as killed:
            (killed / "photo.png").write_bytes(b"private")
        assert killed.exists()
        with started(tmp_path) as latest:
            assert set(tmp_path.iterdir()) == {unrelated, running, latest}
