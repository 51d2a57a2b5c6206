"""Reads splits from a folder or a Hub id. The real Hub client talks to a mock Hub on loopback."""

import hashlib
import json
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
import yaml
from huggingface_hub import HfApi, constants

from decodelens import InputError
from decodelens.evaluation.readers import shards
from decodelens.evaluation.readers.dataset import read_dataset
from tests.support.tables import colours, picture, write

COMMIT = "a" * 40
# The card's names differ from the files', so only the card can give the right rows.
CARD = {
    "configs": [
        {
            "config_name": "english (4 options)",
            "default": True,
            "data_files": [
                {"split": "mini", "path": "en/dev-*"},
                {"split": "test", "path": ["en/test-*"]},
            ],
        },
        {"config_name": "chinese", "data_dir": "cn"},
    ]
}


@pytest.fixture
def repository(tmp_path):
    for name, index, colour in (
        ("en/dev-00000-of-00002.parquet", 1, "red"),
        ("en/dev-00001-of-00002.parquet", 2, "blue"),
        ("en/test-00000-of-00001-6a611c71596db30f.parquet", 3, "black"),
        ("cn/dev/0000.parquet", 4, "black"),
    ):
        row = {"index": index, "question": "Which?", "answer": colour, "image": picture(colour)}
        write(tmp_path / "Bench" / name, row)
    return tmp_path / "Bench"


@pytest.fixture
def with_card(repository):
    (repository / "README.md").write_text(f"---\n{yaml.safe_dump(CARD)}---\n# Bench\n")
    return repository


def ids(data, **options):
    return [item.id for item in read_dataset("vqa", data, **options).items]


def test_a_folder_with_several_splits_or_configs_needs_an_explicit_choice(repository):
    for options, expected in (({}, "--config .*: cn, en"), ({"config": "en"}, ": dev, test")):
        with pytest.raises(InputError, match=expected):
            read_dataset("vqa", repository, **options)
    data = read_dataset("vqa", repository, config="en", split="dev")
    assert (data.title, [*map(colours, data.items)]) == ("Bench, en, dev", [["red"], ["blue"]])
    both = read_dataset("vqa", repository, config="all", split="dev")
    assert [item.subtask for item in both.items] == ["cn", "en", "en"]
    (repository / "en/dev-00001-of-00002.parquet").unlink()
    notes = read_dataset("vqa", repository / "en", split="dev").notes
    assert notes == ("Only 1 of the 2 files of dev are here.",)


def test_a_dataset_card_selects_the_same_rows_as_the_datasets_library(with_card, tmp_path):
    import datasets

    for config, split in ((None, "mini"), (None, "test"), ("chinese", "validation")):
        builder = datasets.load_dataset_builder(str(with_card), config, cache_dir=tmp_path / "c")
        rows = builder.as_streaming_dataset(split)
        assert ids(with_card, config=config, split=split) == [str(row["index"]) for row in rows]
    assert ids(with_card, split="mini") == ["1", "2"]
    with pytest.raises(InputError, match=r"--split .*: mini, test"):
        ids(with_card, split="dev")


def test_only_a_dataset_card_needs_the_datasets_extra(with_card, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets.utils.metadata", None)
    with pytest.raises(InputError, match=r"decodelens\[datasets\]"):
        ids(with_card, split="mini")
    (with_card / "README.md").write_text("My own notes.")
    assert ids(with_card, config="en", split="dev") == ["1", "2"]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(self.path.partition("?")[0])
        if server.state == "offline":
            return self.connection.close()
        files = {
            file.relative_to(server.folder).as_posix(): file.read_bytes()
            for file in server.folder.rglob("*.*")
        }
        if server.state == "converted" and "/revision/" not in path and COMMIT not in path:
            files = {"questions.json": b"[]"}
        listed = [
            {"type": "file", "path": name, "rfilename": name, "size": len(data), "oid": COMMIT}
            for name, data in files.items()
        ]
        info = {"id": "own/Bench", "sha": COMMIT, "siblings": listed, "cardData": CARD}
        content = files.get(path.partition(f"/resolve/{COMMIT}/")[2])
        body = content or json.dumps(listed if "/tree/" in path else info).encode()
        refusal = {"missing": "RepoNotFound", "gated": content and "GatedRepo"}.get(server.state)
        self.send_response({"RepoNotFound": 404, "GatedRepo": 403}.get(refusal, 200))
        self.send_header("X-Error-Code", refusal or "")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(with_card, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.state, server.folder = "well", with_card
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    client = HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
    snapshot = partial(client.snapshot_download, repo_type="dataset", cache_dir=tmp_path / "cache")
    monkeypatch.setattr(shards, "dataset_info", client.dataset_info)
    monkeypatch.setattr(shards, "_snapshot", snapshot)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # The client waits between retries.
    yield server
    server.shutdown()


def test_a_hub_id_downloads_only_its_split_and_then_works_offline(hub, tmp_path):
    for hub.state, expected in (
        ("offline", "check the connection"),
        ("missing", "The data set own/Bench was not found"),
        ("gated", "is gated"),
    ):
        with pytest.raises(InputError, match=expected):
            ids("own/Bench", split="mini")
    for hub.state in ("well", "offline"):
        data = read_dataset("vqa", "own/Bench", split="mini")
        assert data.title == "own/Bench, english (4 options), mini"
        assert [*map(colours, data.items)] == [["red"], ["blue"]]
    assert len(list((tmp_path / "cache").rglob("*.parquet"))) == 2
    with pytest.raises(InputError, match="check the connection"):
        ids("own/Bench", split="test")


def test_a_set_without_parquet_files_is_read_from_the_hubs_conversion(hub):
    for hub.state in ("converted", "offline"):
        assert ids("own/Bench", config="cn", split="dev") == ["4"]


def test_a_mistyped_path_is_not_sent_to_the_hub(hub, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("data/set.csv", "Bench/fr", "nothing", "a/b/c"):
        with pytest.raises(InputError, match="no file or folder"):
            read_dataset("vqa", name)
