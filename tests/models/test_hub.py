"""Checkpoint downloads, from a mock hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

COMMIT = "1" * 40
QUESTION = ["--question", "What drives the wheel?", "--context", "The water drives the wheel."]


@pytest.fixture
def traffic():
    """The mock hub's request paths and user agents, and the files for which it returns 404."""
    return SimpleNamespace(paths=[], agents=[], missing_files=set(), is_gated=False)


@pytest.fixture
def hub(checkpoint, tmp_path, traffic, monkeypatch):
    """Serve one model, `acme/reader`, and yield the environment that selects the mock hub."""
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))  # a cached export needs no hub
    files = {path.name: path.read_bytes() for path in checkpoint.iterdir()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            traffic.paths.append(path)
            traffic.agents.append(self.headers["User-Agent"])
            if "acme/reader" not in path or path.rpartition("/")[2] in traffic.missing_files:
                body = None
            elif "/tree/" in path:
                tree = [
                    {"type": "file", "path": name, "size": len(data), "oid": compute_sha1(data)}
                    for name, data in files.items()
                ]
                body = json.dumps(tree).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps(
                    {"id": "acme/reader", "sha": COMMIT, "siblings": siblings}
                ).encode()
            else:
                body = files.get(path.rpartition("/")[2])
            if traffic.is_gated and "/resolve/" in path:  # metadata stays public
                body = None
                self.send_response(401)
                self.send_header("X-Error-Code", "GatedRepo")
            else:
                self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("ETag", compute_sha1(body or b""))
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body or b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "10",  # an inherited value may overflow the socket timeout
            "HF_HOME": tmp_path / "hub",
            "HF_HUB_DISABLE_TELEMETRY": "",
        }
        server.shutdown()


def compute_sha1(data):
    return hashlib.sha1(data).hexdigest()


def test_checkpoint_is_used_only_when_complete_and_then_works_offline(mrc, hub, traffic):
    traffic.missing_files = {"vocab.txt"}
    for env in (hub, hub | {"HF_HUB_OFFLINE": "1"}):
        incomplete = mrc("predict", "--model", "acme/reader", *QUESTION, env=env)
        assert incomplete.status == 1 and "could not be downloaded" in incomplete.stderr
    assert list(hub["HF_HOME"].rglob("model.safetensors"))

    traffic.missing_files = set()
    huge_timeout = {"HF_HUB_ETAG_TIMEOUT": 10**10}  # more than the HTTP client can represent
    online = mrc("predict", "--model", "acme/reader", *QUESTION, env=hub | huge_timeout)
    assert online.status == 0, online.stderr
    assert online.lines[0]["prediction"]["model"] == "acme/reader"
    offline = mrc("predict", "--model", "acme/reader", *QUESTION)
    assert (offline.status, offline.stdout, offline.stderr) == (0, online.stdout, "")
    # With its telemetry on, the hub's client reports the version of torch.
    assert all("acme/reader" in path for path in traffic.paths)
    assert not any("torch" in agent for agent in traffic.agents)


def test_a_missing_checkpoint_gives_one_message_with_the_nearest_name(mrc, hub):
    result = mrc("predict", "--model", "deepset/roberta-base-sqad2", *QUESTION, env=hub)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "no public model" in result.stderr and "'deepset/roberta-base-squad2'" in result.stderr


def test_gated_checkpoint_error_has_login_instructions(mrc, hub, traffic):
    traffic.is_gated = True
    result = mrc("predict", "--model", "acme/reader", *QUESTION, env=hub)
    assert (result.status, result.stdout, result.stderr.count("error:")) == (1, "", 1)
    assert "hf auth login" in result.stderr and "no public model" not in result.stderr


def test_a_missing_stock_checkpoint_has_no_fallback(mrc, hub):
    result = mrc("predict", stdin=[{"question": "谁？", "context": "小船停在石桥下面"}], env=hub)
    assert (result.status, result.stdout) == (1, "")
    assert "hfl/chinese-pert-base-mrc" in result.stderr and "mrc train --model" in result.stderr


def test_one_message_names_both_missing_data_and_a_missing_encoder(mrc, hub):
    result = mrc("train", "--model", "bert", "--data", "viquad", env=hub)
    assert (result.status, result.stderr.count("error:")) == (1, 1)
    assert "signed agreement" in result.stderr and "xlm-roberta-base could not" in result.stderr
