import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest

from mrc_cli import limits
from mrc_cli.datasets import load
from mrc_cli.errors import MrcError

DATA = json.dumps({"id": "a", "question": "q", "context": "c"}).encode()
EXPECTED = [json.loads(DATA) | {"lang": "en", "dataset": "toy", "split": "dev"}]


def list_written_files():
    data = (path for path in Path().rglob("*") if path.suffix not in (".lock", ".seal"))
    return sorted(path.as_posix() for path in data if path.is_file())


def build_zip(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("set/readme.txt", "not extracted")
        archive.writestr(name, DATA)
    return stream.getvalue()


def build_tar(name):
    stream = io.BytesIO()
    link, member = tarfile.TarInfo("link/dev.json"), tarfile.TarInfo(name)
    link.type, link.linkname, member.size = tarfile.SYMTYPE, "../elsewhere", len(DATA)
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        archive.addfile(link)
        archive.addfile(member, io.BytesIO(DATA))
    return stream.getvalue()


def test_dataset_is_downloaded_once(publish):
    server = publish(DATA)
    assert list(load("toy")) == list(load("toy:dev")) == EXPECTED
    assert server.requests == 1


def test_progress_bar_is_shown_on_a_terminal(publish, capsys, monkeypatch):
    publish(DATA)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    load("toy")
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("server_state", "message"),
    [
        ({"body": b"other"}, "checksum"),
        ({"status": 404}, "HTTP 404"),
        ({"withheld": 9}, "could not"),
    ],
)
def test_failed_download_leaves_no_file_and_reports_the_fix(publish, server_state, message):
    vars(publish(DATA)).update(server_state)
    with pytest.raises(MrcError, match=f"{message}.*MRC_DATA_DIR"):
        load("toy")
    assert list_written_files() == []


@pytest.mark.parametrize("build_archive", [build_zip, build_tar])
def test_only_the_requested_member_is_extracted_into_the_cache(publish, build_archive):
    publish(build_archive("../../dev.json"), "toy.archive", hashlib.md5)
    assert list(load("toy")) == EXPECTED
    assert list_written_files() == [
        "cache/mrc/datasets/toy/dev.json",
        "cache/mrc/datasets/toy/toy.archive",
    ]


def test_archive_over_the_size_limit_is_not_extracted(publish, monkeypatch):
    publish(build_zip("dev.json"), "toy.zip")
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 20)
    with pytest.raises(MrcError, match="unpacks to more than the limit"):
        load("toy")
    assert list_written_files() == ["cache/mrc/datasets/toy/toy.zip"]


@pytest.mark.parametrize("archive", [None, "toy.zip"])
def test_verified_local_copy_skips_the_download(publish, write_file, monkeypatch, archive):
    body = build_zip("set/dev.json") if archive else DATA
    server = publish(body, archive)
    write_file(body, f"local/toy/{archive or 'dev.json'}")
    monkeypatch.setenv("MRC_DATA_DIR", "local")
    assert (list(load("toy")), server.requests) == (EXPECTED, 0)


def test_html_response_is_not_cached_without_a_checksum(publish):
    server = publish(b"\n<!DOCTYPE html><p>Please log in", digest=None)
    with pytest.raises(MrcError, match="returned HTML"):
        load("toy")
    server.body = DATA
    assert list(load("toy")) == EXPECTED
