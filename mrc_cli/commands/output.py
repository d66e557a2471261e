"""Output to stdout or to a file, with protection against accidental overwrites."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from mrc_cli.commands import table_formats
from mrc_cli.commands.escapes import escape_controls, escape_json_controls
from mrc_cli.commands.options import Format
from mrc_cli.errors import UsageError
from mrc_cli.files import translate_write_errors, write_atomically
from mrc_cli.records import Record, encode_json_line

_INPUT_ONLY_SUFFIXES = (".xlsx", ".parquet", ".tsv", ".gz")
_FORMAT_BY_SUFFIX = {".csv": Format.CSV, ".md": Format.MARKDOWN, ".tex": Format.LATEX}


def choose_format(format: Format | None, out: Path | None = None) -> Format:
    if format is not None:
        return format
    if out is not None:
        return _FORMAT_BY_SUFFIX.get(out.suffix.lower(), Format.JSONL)
    return Format.TABLE if sys.stdout.isatty() else Format.JSONL


def check_output_file(out: Path | None, force: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Raise `UsageError` if `out` must not be written.

    Args:
        out: The output path; None for stdout.
        force: Whether an existing file may be overwritten. Inputs and run files never are.
        inputs: The command's data sources, where `-` is stdin.
    """
    if out is None:
        return
    from mrc_cli.runs import check_not_run_file

    check_not_run_file(out)
    if out.is_dir():
        raise UsageError(f"the output path {out} is a directory. Pass a file path.")
    if out.suffix.lower() in _INPUT_ONLY_SUFFIXES:
        raise UsageError(f"mrc does not write {out.suffix} files. Pass a .jsonl or .csv path.")
    if out.is_file() and any(_is_part_of_source(source, out) for source in inputs):
        raise UsageError(f"{out} is also the input, or part of it. Write to another file.")
    if out.is_file() and not force:
        raise UsageError(f"{out} exists. Pass --force to overwrite it.")


def check_not_indexed(out: Path | None, docs: Path | None) -> None:
    """Raise `UsageError` if the next command would read `out` as a document of `docs`."""
    if out is None or docs is None or out.suffix.lower() in (".json", ".jsonl"):
        return
    path, root = out.resolve(), docs.resolve()
    if root in path.parents and not any(p.startswith(".") for p in path.relative_to(root).parts):
        raise UsageError(
            f"{out} is inside --docs {docs}, and would be indexed as a document. "
            "Write it outside that directory, or as .jsonl."
        )


@contextmanager
def open_output(
    out: Path | None, force: bool = False, *, streaming: bool = False
) -> Iterator[BinaryIO]:
    """Open stdout, or the file `out`, which is written atomically.

    With `streaming`, a new file is written directly, so partial output survives a failure.
    """
    check_output_file(out, force)
    if out is None:
        with translate_write_errors("stdout"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif out.is_file():
        with write_atomically(out) as temporary_path, temporary_path.open("wb") as stream:
            yield stream
    elif out.exists():  # a device or a named pipe
        with translate_write_errors(out), out.open("wb") as stream:
            yield stream
    else:
        destination = nullcontext(out) if streaming else write_atomically(out)
        with _reserve_path(out), destination as path, path.open("wb") as stream:
            yield stream


def write_chunks(
    chunks: Iterable[bytes], out: Path | None, force: bool, flush: bool = False
) -> None:
    """Write chunks of JSON. With `flush`, each chunk is readable immediately."""
    with open_output(out, force, streaming=flush) as stream:
        for chunk in map(escape_json_controls, chunks) if stream.isatty() else chunks:
            stream.write(chunk)
            if flush:
                stream.flush()


def write_rows(
    rows: Iterable[Record],
    format: Format | None = None,
    out: Path | None = None,
    *,
    force: bool = False,
    flush: bool = False,
    group_by: str | None = None,
) -> None:
    """Stream rows as JSONL, or write one table per group of consecutive equal `group_by` values."""
    format = choose_format(format, out)
    if format is Format.JSONL:
        write_chunks(map(encode_json_line, rows), out, force, flush)
        return
    with open_output(out, force) as stream:
        if format is Format.CSV:
            text = table_formats.format_csv(list(rows))
            text = escape_controls(text) if stream.isatty() else text
            # Without the byte-order mark, Excel opens a file in the local code page.
            stream.write(text.encode("utf-8-sig" if out else "utf-8"))
            return
        for _, group in groupby(rows, lambda row: row.get(group_by or "")):
            if format is Format.MARKDOWN:
                text = table_formats.format_markdown(list(group))
            elif format is Format.LATEX:
                text = table_formats.format_latex(list(group))
            else:
                text = table_formats.format_table(list(group), styled=stream.isatty())
            stream.write(text.encode())


@contextmanager
def _reserve_path(out: Path) -> Iterator[None]:
    """Create `out` empty, so that a concurrent command with the same output fails early."""
    path = out.resolve()
    with translate_write_errors(out):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
        try:
            yield
        except BaseException:
            if path.is_file() and not path.stat().st_size:
                path.unlink()
            raise


def _is_part_of_source(source: str | Path, out: Path) -> bool:
    """Return whether `out` is `source` or is inside it. `source` may end in `:SPLIT`."""
    paths = [out, *out.resolve().parents]
    for name in {str(source), str(source).rpartition(":")[0]} - {""}:
        with suppress(OSError):  # a data set name, or a stdin with no file descriptor
            status = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).stat()
            if any(os.path.samestat(status, path.stat()) for path in paths):
                return True
    return False
