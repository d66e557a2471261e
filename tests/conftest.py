import hashlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# The hub's client reads this once, when it is imported. No test may reach a network.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("MRC_DEVICE", "cpu")
if "PYTEST_XDIST_WORKER" in os.environ:  # torch's spinning threads would starve the other workers
    os.environ["OMP_NUM_THREADS"] = "1"

PUBLIC_DATA = Path(os.environ["MRC_DATA_DIR"]).resolve() if os.getenv("MRC_DATA_DIR") else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("requires a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Isolate the tests from the user's cache, data directory and default model."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MRC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.delenv("MRC_DATA_DIR", raising=False)
        patch.delenv("MRC_MODEL", raising=False)
        yield


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def public_data():
    if PUBLIC_DATA is None:
        pytest.skip("set MRC_DATA_DIR to a directory with the public data sets")
    return PUBLIC_DATA


@dataclass
class CommandResult:
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]


@pytest.fixture(scope="session")
def mrc():
    """Run the command as a user would. `stdin` is bytes, text or a list of records."""

    def run_command(*arguments, stdin=b"", env=None):
        if isinstance(stdin, list):
            stdin = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in stdin)
        process = subprocess.run(
            [sys.executable, "-m", "mrc_cli", *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            timeout=300,
        )
        return CommandResult(process.returncode, process.stdout.decode(), process.stderr.decode())

    return run_command


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A tiny pre-trained encoder, with no answer head."""
    from tests.toys import save_checkpoint

    directory = tmp_path_factory.mktemp("encoder")
    save_checkpoint(directory, "BertForMaskedLM")
    return directory


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A tiny QA checkpoint with a cached export, just large enough to be quantised."""
    from mrc_cli import Reader
    from tests.toys import save_checkpoint

    directory = tmp_path_factory.mktemp("checkpoint")
    save_checkpoint(directory, width=256, vocab_size=2100)
    Reader.load(directory)
    return directory


@pytest.fixture(scope="session")
def run(tmp_path_factory, encoder):
    """A finished run of at-crf on sample-zh."""
    from mrc_cli import train

    out = tmp_path_factory.mktemp("runs") / "at-crf"
    return train("at-crf", "sample-zh", encoder=encoder, out=out, epochs=2, width=16)


class DatasetRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Return a function that registers a data set named `toy`, served on loopback."""
    from mrc_cli.datasets import CATALOGUE, Dataset

    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), DatasetRequestHandler)
    server.requests, server.status, server.withheld = 0, 200, 0
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def serve_dataset(body, archive=None, digest=hashlib.sha256):
        server.body = body
        dataset = Dataset(
            *("toy", "en", "squad", "A toy"),
            files={"dev": ("dev.json",)},
            checksums={archive or "dev.json": digest(body).hexdigest()} if digest else {},
            address=f"http://127.0.0.1:{server.server_port}",
            archive=archive,
        )
        monkeypatch.setitem(CATALOGUE._entries, "toy", dataset)
        return server

    yield serve_dataset
    server.shutdown()
    server.server_close()
