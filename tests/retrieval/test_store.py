import json
import os
import stat
import subprocess
import sys
from pathlib import Path
from random import Random
from unittest.mock import Mock

import pytest

from mrc_cli import Collection, MrcError
from mrc_cli.cache import get_cache_directory, list_cache_sections
from mrc_cli.datasets import documents
from mrc_cli.documents import Document
from mrc_cli.retrieval import indexing, store
from mrc_cli.retrieval.indexing import index_file
from mrc_cli.retrieval.passage_index import PassageIndex
from mrc_cli.retrieval.store import compute_environment_digest
from tests.retrieval.faulty_parsers import index_faulty_file


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "compute_environment_digest", lambda: "constant")
    Path("docs").mkdir()


@pytest.fixture
def parsed_names(monkeypatch):
    """The name of each file that is parsed from now on."""
    names = []

    def parse_document(path, encoding):
        names.append(path.name)
        return documents.parse_document(path, encoding)

    monkeypatch.setattr(indexing, "parse_document", parse_document)
    return names


def write_texts(**texts):
    for stem, text in texts.items():
        Path("docs", f"{stem}.txt").write_text(text)


def list_segments():
    return sorted(get_cache_directory("indexes").rglob("*.segment"))


def test_only_changed_files_are_parsed_again(parsed_names):
    write_texts(a="oak", b="elm", c="fir")
    assert Collection.open("docs").index.texts == Collection.open("docs").index.texts
    before = Path("docs/a.txt").stat()
    write_texts(a="ash")
    os.utime("docs/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("docs/b.txt").rename("docs/d.txt")
    assert Collection.open("docs").index.texts == ["ash", "fir", "elm"]
    assert parsed_names == ["a.txt", "b.txt", "c.txt", "a.txt", "d.txt"]


def test_updated_index_equals_a_new_one_and_snapshots_do_not_change(monkeypatch):
    monkeypatch.setattr(store, "_SEGMENT_BYTES", 1500)
    rng, texts, snapshots = Random(0), {}, []
    for _ in range(12):
        for stem in rng.sample("abcdefghijklmnop", 4):
            words = rng.choices(["oak", "elm", "fir", "ash.\n"], k=rng.choice([0, 3, 200]))
            texts[stem] = " ".join(words)
            write_texts(**{stem: texts[stem]})
        Path("docs", f"{(removed := rng.choice(sorted(texts)))}.txt").unlink()
        del texts[removed]
        snapshots.append((Collection.open("docs"), dict(sorted(texts.items()))))
    assert len(list_segments()) > 2
    list_cache_sections(clear=True)
    for collection, expected_texts in snapshots:
        index = collection.index
        expected = PassageIndex.build([*expected_texts.values()], [*expected_texts])
        assert [Path(name).stem for name in collection.names] == [*expected_texts]
        assert index.texts == expected.texts and index.spans.tolist() == expected.spans.tolist()
        assert index.score_passages("oak k") == pytest.approx(expected.score_passages("oak k"))


def test_update_keeps_other_segments_and_erases_deleted_text(monkeypatch):
    monkeypatch.setattr(store, "_SEGMENT_BYTES", 500)
    write_texts(a="oak " * 200, b="secret " * 200, c="fir " * 200)
    Collection.open("docs")
    before = list_segments()
    Path("docs/b.txt").unlink()
    Collection.open("docs")
    assert len(list_segments()) == 2 and set(list_segments()) < set(before)
    assert not any(b"secret" in path.read_bytes() for path in list_segments())
    assert stat.S_IMODE(get_cache_directory("indexes").stat().st_mode) == 0o700


def test_interrupted_update_resumes_from_the_finished_segments(monkeypatch, parsed_names):
    monkeypatch.setattr(store, "_SEGMENT_BYTES", 2000)
    write_texts(a="oak", b="elm")
    Collection.open("docs")
    write_texts(c="fir")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store, "remove_path", Mock(side_effect=KeyboardInterrupt))
        Collection.open("docs")
    assert len(list_segments()) == 2
    assert Collection.open("docs").index.spans.tolist() == [[0, 0, 3], [1, 0, 3], [2, 0, 3]]
    assert (len(list_segments()), len(parsed_names)) == (1, 3)


@pytest.mark.parametrize("keeps_timestamp", [True, False])
@pytest.mark.parametrize("pattern", ["*.segment", "*.seal"])
def test_corrupt_index_is_rebuilt(pattern, keeps_timestamp):
    write_texts(a="oak")
    Collection.open("docs")
    (path,) = get_cache_directory("indexes").rglob(pattern)
    before = path.stat()
    path.write_bytes(bytes(before.st_size if keeps_timestamp else 9))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Collection.open("docs").index.texts == ["oak"] and len(list_segments()) == 1


def test_read_only_cache_is_loaded_and_not_written(monkeypatch, parsed_names, caplog):
    write_texts(a="oak")
    Collection.open("docs")
    segments = list_segments()
    monkeypatch.setattr("filelock.FileLock", Mock(side_effect=OSError(30, "Read-only file system")))
    assert Collection.open("docs").index.texts == ["oak"] and "cannot cache" not in caplog.text
    write_texts(b="elm")
    assert Collection.open("docs").index.texts == ["oak", "elm"] and "cannot cache" in caplog.text
    assert (list_segments(), parsed_names) == (segments, ["a.txt", "b.txt"])


def test_locked_file_is_parsed_again_on_the_next_open(monkeypatch):
    write_texts(a="oak")
    Collection.open("docs")
    write_texts(b="elm")
    with monkeypatch.context() as patch:
        parser = Mock(side_effect=PermissionError(13, "In use"))
        patch.setattr(documents, "find_parser", lambda _: parser)
        assert Collection.open("docs").unreadable == (f"{Path('docs/b.txt')} (In use)",)
    assert Collection.open("docs").index.texts == ["oak", "elm"]


def test_partly_read_file_is_used_reported_and_retried_after_an_installation(monkeypatch):
    write_texts(a="")
    parser = Mock(return_value=Document("", "oak", errors=["page 2 needs OCR"]))
    monkeypatch.setattr(documents, "find_parser", lambda _: parser)
    for _ in ("cold cache", "warm cache"):
        collection = Collection.open("docs")
        assert collection.index.texts == ["oak"] and "page 2" in collection.unreadable[0]
        with pytest.raises(MrcError, match="could not read 1 "):
            collection.check_complete()
    assert parser.call_count == 1
    parser.return_value = Document("", "oak elm")
    monkeypatch.setattr(store, "compute_environment_digest", lambda: "with OCR")
    collection = Collection.open("docs")
    assert (collection.index.texts, collection.unreadable) == (["oak elm"], ())


def test_new_program_changes_the_environment_digest(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    os.utime(tmp_path, (0, 0))
    before = compute_environment_digest()
    (tmp_path / "program").touch()
    assert compute_environment_digest() != before


def test_crash_or_timeout_costs_only_its_file(monkeypatch):
    write_texts(a="oak", crash="x", d="elm", hang="x", z="fir", **{"raise": "x"})
    monkeypatch.setenv("MRC_PARSE_TIMEOUT", "2")
    monkeypatch.setattr(indexing, "_MAX_INLINE_BYTES", 0)
    monkeypatch.setattr(indexing, "_MAX_WORKERS", 1)
    monkeypatch.setattr(indexing, "index_file", index_faulty_file)
    collection = Collection.open("docs")
    assert collection.index.texts == ["oak", "elm", "fir"]
    crashed, timed_out, raised = collection.unreadable
    assert "crash.txt (the parser crashed: Killed" in crashed
    assert "hang.txt (parsing timed out after 2 s" in timed_out
    assert "ValueError: bad state" in raised

    monkeypatch.setattr(indexing, "_MAX_INLINE_BYTES", 100)
    monkeypatch.setattr(indexing, "index_file", index_file)
    assert Collection.open("docs").unreadable == (timed_out,)


def test_invalid_timeout_is_rejected(monkeypatch):
    Path("docs/a.pdf").touch()
    monkeypatch.setenv("MRC_PARSE_TIMEOUT", "soon")
    with pytest.raises(MrcError, match="MRC_PARSE_TIMEOUT cannot be 'soon'"):
        Collection.open("docs")


def test_workers_do_not_rerun_a_script_with_threads_and_no_main_guard():
    Path("docs/a.pdf").touch()
    write_texts(b="oak")
    Path("script.py").write_text(
        "import threading, time, mrc_cli\n"
        "open('runs.txt', 'a').write('run')\n"
        "threading.Thread(target=time.sleep, args=(600,), daemon=True).start()\n"
        "print(mrc_cli.Collection.open('docs').unreadable)\n"
    )
    output = subprocess.check_output([sys.executable, "script.py"], text=True, timeout=120)
    assert "a.pdf" in output and "crashed" not in output
    assert Path("runs.txt").read_text() == "run"


def test_large_collection_file_is_divided_between_workers(monkeypatch):
    texts = [f"note {index}" for index in range(7)]
    Path("docs.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    monkeypatch.setattr(indexing, "_MAX_INLINE_BYTES", 0)
    monkeypatch.setattr(indexing, "_DOCUMENTS_PER_CALL", 2)
    collection = Collection.open("docs.jsonl")
    assert collection.index.texts == texts and collection.names[6] == "docs.jsonl:7"


@pytest.mark.parametrize(
    ("name", "content", "is_collection"),
    [
        ("a.csv", "title,text\nTrees,oak\n", True),
        ("a.tsv", "Text\noak\n", True),
        ("a.jsonl", '{"text": "oak"}\n', True),
        ("export", '{"text": "oak"}\n', True),
        ("a.json", '[{"text": "oak"}]', True),
        ("a.csv", "tree,height\noak,30\n", False),
        ("NOTES", "Text\noak\n", False),
    ],
)
def test_direct_file_is_a_collection_or_one_document(name, content, is_collection):
    Path(name).write_text(content)
    (text,) = Collection.open(name).index.texts
    assert "oak" in text and (text == "oak") == is_collection


def test_headings_start_with_the_title_or_file_stem():
    write_texts(pumps="oak")
    Path("docs.jsonl").write_text('{"title": "Trees", "text": "oak"}\n{"text": "oak"}\n')
    index = Collection.open(["docs", "docs.jsonl"]).index
    ranking = index.rank_passages(index.score_passages("oak"), None)
    assert [ranking.get_headings(n, 0) for n in range(3)] == [("pumps",), ("Trees",), ()]
