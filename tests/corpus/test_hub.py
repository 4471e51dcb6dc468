"""Hub datasets, through the real clients and a stand-in on loopback."""

import hashlib
import json
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from robust_mt.corpus.reading import read_corpus
from robust_mt.errors import RobustMTError
from tests.corpus.reading import PAIRS, lines, rows, tsv

CARD = b"""---
configs:
- config_name: de-en
  data_files:
  - {split: train, path: "train-*.jsonl"}
  - {split: test, path: "test.jsonl"}
- config_name: en-fr
  data_files: french.jsonl
---
"""


def shard(pairs, target="de"):
    return lines(json.dumps({"translation": {target: t, "en": s}}) for s, t in pairs)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        if hub.down:
            return
        path = unquote(url.path).removeprefix("/api").removeprefix("/datasets/").split("/")
        files, action = hub.repos.get("/".join(path[:2])), path[2:]
        if files is None:
            return self.answer(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        listing = [{"type": "file", "path": p, "size": len(body), "oid": commit} for p, body in files.items()]
        if action[:1] in ([], ["revision"]):
            return self.answer(200, json.dumps({"id": "/".join(path[:2]), "sha": commit}).encode())
        if action[0] == "paths-info":
            asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            return self.answer(200, json.dumps([f for f in listing if f["path"] in asked]).encode())
        if action[0] == "tree" and len(action) == 2:
            return self.answer(200, json.dumps(listing).encode())
        if (body := files.get(action[-1])) is None:
            return self.answer(404, b"{}", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}
        if span := self.headers["Range"]:
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            body = body[first : last + 1]
        if self.command == "GET" and action[-1] != "README.md":
            hub.sent.append((action[-1], len(body)))
        self.answer(206 if span else 200, body, headers)

    do_HEAD = do_POST = do_GET

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for name, value in dict(headers, **{"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def running_hub(tmp_path_factory):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    home = tmp_path_factory.mktemp("hub")
    settings = {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": home,
        "HF_HUB_CACHE": home / "hub",
        "HF_DATASETS_CACHE": home / "datasets",
        "HF_TOKEN": "dummy",
        "HF_HUB_OFFLINE": 0,
        "HF_HUB_DISABLE_XET": 1,
        "HF_HUB_DISABLE_TELEMETRY": 1,
        "HF_UPDATE_DOWNLOAD_COUNTS": 0,
        "no_proxy": "127.0.0.1",
    }
    # The clients read their settings on import, so they get a process of their own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(name, str(value))
            pool.submit(int).result()
        server.read = lambda *args, **options: pool.submit(read_corpus, *args, **options).result()
        yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def hub(running_hub):
    running_hub.down, running_hub.sent = False, []
    running_hub.repos = {
        "acme/talk": {
            "README.md": CARD,
            "train-0.jsonl": shard(PAIRS[:2]),
            "train-1.jsonl": shard(PAIRS[2:]),
            "test.jsonl": shard([["Yes", "Ja"]]),
            "french.jsonl": shard([["Yes", "Oui"]], "fr"),
        }
    }
    return running_hub


def test_config_and_split_are_named_or_follow_from_the_languages(hub):
    corpus = hub.read("acme/talk", "en", "de")
    assert (corpus.name, rows(corpus)) == ("acme/talk:train", PAIRS)
    assert rows(hub.read("acme/talk:de-en:test", "de", "en")) == [["Ja", "Yes"]]
    assert rows(hub.read("hf://datasets/acme/talk", "en", "fr", split="test")) == [["Yes", "Oui"]]


@pytest.mark.parametrize(
    ("data", "mentions"),
    [
        ("acme/talk", r"several configs \(de-en, en-fr\)"),
        ("acme/talk:de-eng", "Did you mean 'de-en'"),
        ("acme/talk:de-en:tset", "Did you mean 'test'"),
        ("dta/train", "no such file.*dta/train.en.*The Hub has no dataset"),
    ],
)
def test_a_wrong_name_is_explained(hub, data, mentions):
    with pytest.raises(RobustMTError, match=mentions):
        hub.read(data, "en", "ro")


def test_streaming_fetches_only_the_start(hub):
    big = tsv(PAIRS) * 150_000
    hub.repos["acme/big"] = {"train-0.tsv": big, "train-1.tsv": big}
    assert rows(hub.read("acme/big", streaming=True, max_pairs=4)) == [*PAIRS, PAIRS[0]]
    assert {name for name, _ in hub.sent} == {"train-0.tsv"}
    assert sum(size for _, size in hub.sent) < len(big) / 2


def test_the_cache_serves_until_the_dataset_changes_and_when_the_hub_is_down(hub):
    hub.repos["acme/live"] = {"train.tsv": tsv(PAIRS)}
    for _ in range(2):
        assert rows(hub.read("acme/live", streaming=True)) == PAIRS
    assert len(hub.sent) == 1
    hub.repos["acme/live"] = {"train.tsv": tsv(PAIRS[:2])}
    assert rows(hub.read("acme/live")) == PAIRS[:2]
    hub.down = True
    assert rows(hub.read("acme/live")) == PAIRS[:2]
    with pytest.raises(RobustMTError, match=r"no such file.*Hub could not be reached"):
        hub.read("acme/other")
