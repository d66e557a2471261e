import errno
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from mrc_cli import Reader, cache, load
from tests.faults.processes import (
    KILLED,
    ForkedCommand,
    limit_file_size,
    list_hidden_files,
    run_forked,
    signal_before_rename,
)
from tests.toys import FIXTURE_RUN

QUESTION_AND_CONTEXT = ("多高", "桥桥 红 三米 的书")
PREDICT = (
    "predict",
    "--model",
    FIXTURE_RUN,
    "--exact",
    "--question",
    QUESTION_AND_CONTEXT[0],
    "--context",
    QUESTION_AND_CONTEXT[1],
)
RECORD = {"question": "q", "context": "c" * 5000}

pytestmark = pytest.mark.usefixtures("cold_cache")


def get_answer_text(result):
    assert result.status == 0, result.stderr
    return result.lines[0]["prediction"]["text"]


def zero_second_half(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))


def test_interrupted_export_is_never_used(cold_cache):
    disk_full_result = run_forked(*PREDICT, fault=limit_file_size(5_000))
    assert get_answer_text(disk_full_result) == "三米" and disk_full_result.stderr.splitlines()[
        -1
    ].endswith(
        "File too large. Run `mrc cache --clear` to free space, "
        "or set MRC_CACHE_DIR to move the cache."
    )
    assert run_forked(*PREDICT, fault=limit_file_size(5_000, fatal=True)).status == -signal.SIGXFSZ
    assert run_forked(*PREDICT, fault=signal_before_rename("-float")).status == KILLED
    assert list_hidden_files(cold_cache)
    result = run_forked(*PREDICT)
    assert (
        get_answer_text(result),
        "exporting" in result.stderr,
        list_hidden_files(cold_cache),
    ) == (
        "三米",
        True,
        [],
    )

    sizes = {row["part"]: row["megabytes"] for row in run_forked("cache", "--clear").lines}
    assert sizes["exports"] > 0 and not [path for path in cold_cache.rglob("*") if path.is_file()]


def test_concurrent_commands_build_one_export_and_one_index():
    Path("docs").mkdir()
    Path("docs/a.txt").write_text(QUESTION_AND_CONTEXT[1], encoding="utf-8")
    arguments = (
        "predict",
        "--model",
        FIXTURE_RUN,
        "--question",
        QUESTION_AND_CONTEXT[0],
        "--docs",
        "docs",
    )
    results = [command.wait() for command in [ForkedCommand(*arguments) for _ in range(3)]]
    assert list(map(get_answer_text, results)) == ["三米"] * 3
    assert sum("exporting" in result.stderr for result in results) == 1


def test_corrupt_export_of_unchanged_size_is_rebuilt(cold_cache):
    before = Reader.load(FIXTURE_RUN, exact=True).answer(*QUESTION_AND_CONTEXT, top_k=3)
    (weights,) = cold_cache.rglob("weights.data")
    zero_second_half(weights)
    assert Reader.load(FIXTURE_RUN, exact=True).answer(*QUESTION_AND_CONTEXT, top_k=3) == before


def test_corrupt_index_of_unchanged_size_is_rebuilt(cold_cache):
    Path("a.txt").write_text("Ann rowed the boat.")
    reader = Reader.load("sliding-window")
    before = reader.answer("Who rowed the boat?", docs="a.txt")
    (cached_path,) = cold_cache.rglob("*.segment")
    cached_path.write_bytes(cached_path.read_bytes().replace(b"Ann", b"Bob"))
    assert reader.answer("Who rowed the boat?", docs="a.txt") == before


def test_changed_weights_with_same_size_and_mtime_are_exported_again():
    weights = Path(shutil.copytree(FIXTURE_RUN, "run"), "weights.safetensors")
    assert Reader.load("run", exact=True).answer(*QUESTION_AND_CONTEXT)["text"] == "三米"
    original_stat = weights.stat()
    zero_second_half(weights)
    os.utime(weights, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert weights.stat().st_size == original_stat.st_size
    assert Reader.load("run", exact=True).answer(*QUESTION_AND_CONTEXT)["text"] != "三米"


def test_entry_is_checksummed_only_when_mtime_changes(cold_cache, monkeypatch):
    entry = cache.get_or_build_entry(cold_cache / "entry", lambda path: path.write_text("valid"))
    with monkeypatch.context() as patch:
        patch.delattr(cache, "_compute_checksum")
        assert cache.is_intact(entry)
    os.utime(entry, (0, 0))  # as when the cache is copied to another machine
    assert cache.is_intact(entry)
    entry.write_text("va1id")
    assert not cache.is_intact(entry)


@pytest.mark.parametrize("manifest", ["", "[]", "{}", '{"entry": 1}', '{"entry": [5]}'])
def test_corrupt_manifest_triggers_rebuild(cold_cache, manifest):
    cache.get_or_build_entry(cold_cache / "entry", lambda path: path.write_text("first"))
    (cold_cache / "entry.seal").write_text(manifest)
    entry = cache.get_or_build_entry(cold_cache / "entry", lambda path: path.write_text("again"))
    assert entry.read_text() == "again"


def test_interrupted_or_corrupt_download_is_never_used(publish, cold_cache):
    server = publish(json.dumps(RECORD).encode())
    assert (
        run_forked("prepare", "toy", fault=limit_file_size(1000, fatal=True)).status
        == -signal.SIGXFSZ
    )
    disk_full_result = run_forked("prepare", "toy", fault=limit_file_size(1000))
    assert (
        disk_full_result.status == 1
        and "could not write the download of dev.json" in disk_full_result.stderr
    )
    results = [command.wait() for command in [ForkedCommand("prepare", "toy") for _ in range(2)]]
    assert [result.lines[0]["context"] for result in results] == [RECORD["context"]] * 2
    assert (server.requests, list_hidden_files(cold_cache)) == (3, [])

    (cached_path,) = cold_cache.rglob("dev.json")
    cached_path.write_bytes(cached_path.read_bytes().replace(b"ccc", b"abc"))
    assert next(iter(load("toy")))["context"] == RECORD["context"]


def test_unwritable_cache_falls_back_to_torch_with_a_hint():
    Path("cache").touch()
    result = run_forked(*PREDICT)
    assert get_answer_text(result) == "三米"
    assert result.stderr.count("\n") == 1 and "MRC_CACHE_DIR" in result.stderr


def test_chmod_on_a_run_keeps_its_export_in_a_read_only_cache(cold_cache):
    run_directory = Path(shutil.copytree(FIXTURE_RUN, "run"))
    arguments = [run_directory if argument == FIXTURE_RUN else argument for argument in PREDICT]
    expected = run_forked(*arguments).stdout
    for path in run_directory.iterdir():
        path.chmod(0o444)

    def deny_cache_writes(event, event_arguments):  # permission bits do not stop root
        is_write = event == "open" and event_arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write and str(event_arguments[0]).startswith(str(cold_cache)):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(event_arguments[0]))

    result = run_forked(*arguments, fault=lambda: sys.addaudithook(deny_cache_writes))
    assert (result.status, result.stdout, result.stderr) == (0, expected, "")


def test_cached_export_is_opened_without_reading_the_weights():
    assert get_answer_text(run_forked(*PREDICT)) == "三米"

    def deny_weights(event, event_arguments):
        assert event != "open" or not str(event_arguments[0]).endswith(".safetensors")

    result = run_forked(*PREDICT, fault=lambda: sys.addaudithook(deny_weights))
    assert (get_answer_text(result), result.stderr) == ("三米", "")
