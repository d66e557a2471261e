import subprocess
import sys
from pathlib import Path

import pytest

from mrc_cli.commands.app import COMMANDS
from mrc_cli.commands.table_view import Column, render_table


def test_list_includes_every_entry_type(mrc):
    rows = {(row["kind"], row["name"]): row for row in mrc("list").lines}
    assert {("model", "at-crf"), ("metric", "squad2"), ("facet", "answer-length")} < rows.keys()
    cmrc = rows["dataset", "cmrc2018"]
    assert (cmrc["lang"], cmrc["metric"], cmrc["terms"]) == ("zh", "cmrc", "CC BY-SA 4.0")
    assert {row["kind"] for row in mrc("list", "models").lines} == {"model"}


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["prepare", "sample-zh"]])
def test_lightweight_commands_skip_heavy_imports(mrc, arguments):
    result = mrc(*arguments, env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.split("\n")}
    assert result.status == 0 and "typer" in imported
    assert not imported & {"torch", "transformers", "numpy", "jieba"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(mrc, command):
    assert "Example" in mrc(command, "--help").stdout


def test_traceback_requires_debug(mrc):
    assert "Traceback" not in mrc("prepare", "gone.json").stderr
    assert "Traceback" in mrc("prepare", "gone.json", "--debug").stderr


def run_in_shell(arguments):
    command = ["sh", "-c", f'"$0" -m mrc_cli {arguments}', sys.executable]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("arguments", ["--version", "list", "prepare sample-en --format csv"])
def test_closed_stdout_reports_one_error(arguments):
    result = run_in_shell(f"{arguments} >&-")
    assert (result.returncode, result.stderr.count("error:")) == (1, 1)
    assert result.stderr.endswith("could not write stdout: Bad file descriptor\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_file_output_works_with_closed_standard_streams(mrc):
    assert run_in_shell("prepare sample-en --out out.jsonl <&- >&- 2>&-").returncode == 0
    assert Path("out.jsonl").read_text(encoding="utf-8") == mrc("prepare", "sample-en").stdout


def test_cache_clear_preserves_unrelated_files(mrc):
    for directory in ("cache/mrc/exports", "cache/checkpoints"):
        Path(directory).mkdir(parents=True)
        Path(directory, "big").write_bytes(bytes(300_000))
    env = {"MRC_CACHE_DIR": "cache"}
    assert {row["part"]: row["megabytes"] for row in mrc("cache", env=env).lines}["exports"] == 0.3
    mrc("cache", "--clear", env=env)
    assert list(Path("cache").rglob("big")) == [Path("cache/checkpoints/big")]


def test_wide_table_does_not_split_words():
    row = {"question": "q", "context": "c"} | {f"unanswerable_{n}": 10**9 + n for n in range(20)}
    columns = [Column(name, [str(value)], False) for name, value in row.items()]
    assert set(render_table(columns, styled=False).split()) >= {*row, *map(str, row.values())}


def test_overwrite_preserves_mode_and_symlinks(mrc):
    Path("private.jsonl").touch(0o600)
    Path("link.jsonl").symlink_to("private.jsonl")
    assert mrc("prepare", "sample-en", "--out", "link.jsonl", "--force").status == 0
    status = Path("private.jsonl").stat()
    assert status.st_size and status.st_mode & 0o777 == 0o600


def test_spawn_start_method_leaks_no_semaphore(tmp_path):
    """As on macOS and from Python 3.14, where a progress bar holds a named semaphore until exit."""
    (tmp_path / "document.txt").write_text("The key is in the drawer.")
    program = (
        "import multiprocessing; from mrc_cli.commands.app import main; "
        "multiprocessing.set_start_method('spawn'); main()"
    )
    arguments = [
        "predict",
        "--model",
        "sliding-window",
        "--docs",
        "document.txt",
        "--question",
        "Key?",
    ]
    result = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0 and "leaked" not in result.stderr
