"""Discovery and parsing of the files that `--docs` names, including JSONL collections."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from pathlib import Path

import msgspec

from mrc_cli import limits
from mrc_cli.datasets.formats.layout import HeaderSpec
from mrc_cli.datasets.formats.row import Row
from mrc_cli.datasets.items import read_items, unwrap_item
from mrc_cli.datasets.json_text import get_encoding_error
from mrc_cli.documents import DOCUMENT_PARSERS, Document, find_parser
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.languages import fold_text
from mrc_cli.records import get_error

UNSUPPORTED_MESSAGE = "unsupported file type"
_HEADER = HeaderSpec(lambda cells: "text" in map(fold_text, cells), "a 'text' column")
_IGNORED_PREFIXES = (".", "~$")  # hidden files, and the lock files of Word
_MISSING_TEXT_MESSAGE = "no 'text' field"
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
_DETECTION_ITEM_COUNT = 3
_COLLECTION_COLUMNS = frozenset({"id", "title", "text", "url"})  # others make it a data table


class DocumentFile(msgspec.Struct, gc=False):
    """A regular file. If `is_direct`, it was named itself and may be a collection."""

    path: str
    size: int
    is_direct: bool = False


@dataclass
class FileListing:
    """The files under some paths.

    Attributes:
        files: The regular files in path order, by a key that changes when the file does.
        unreadable: Entries that may hold documents but cannot be read, as `path (reason)`.
        unsupported: The other entries that are not regular files, in the same format.
    """

    files: dict[str, DocumentFile] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)


class ParsedFile(msgspec.Struct):
    """The documents in one file, and an error message for each part that failed to parse.

    If `is_transient`, the failure may not recur: for example, the file was locked.
    """

    documents: list[Document] = []
    errors: list[str] = []
    is_transient: bool = False


def list_files(roots: Iterable[Path]) -> FileListing:
    """List the distinct files in `roots`, which are files or directories, without reading any."""
    listing = FileListing()
    for root in roots:
        if root.is_dir():
            _scan_tree(root, listing)
        elif root.is_file():
            status = root.stat()
            key = _format_key(str(root.parent.resolve() / root.name), status)
            listing.files.setdefault(key, DocumentFile(str(root), status.st_size, is_direct=True))
        else:
            raise UsageError(f"{root}: no such file or directory")
    return listing


def find_document_files(path: Path) -> tuple[list[Path], list[str], list[str]]:
    """List the document files in a directory tree, or the single file `path`.

    Returns:
        The supported files, the unreadable entries and the unsupported entries, each sorted.
        An entry is formatted as `path (reason)`.
    """
    listing, paths = list_files([path]), []
    for file in listing.files.values():
        try:
            if file.is_direct or find_parser(Path(file.path)):
                paths.append(Path(file.path))
            else:
                listing.unsupported.append(f"{file.path} ({UNSUPPORTED_MESSAGE})")
        except OSError as error:
            listing.unreadable.append(f"{file.path} ({error.strerror})")
    return paths, sorted(listing.unreadable), sorted(listing.unsupported)


def parse_file(path: Path, encoding: str) -> ParsedFile:
    """Parse a file that was named directly: a collection such as JSONL, or one document."""
    parse = parse_collection if is_collection_file(path, encoding) else parse_document
    return parse(path, encoding)


def parse_document(path: Path, encoding: str) -> ParsedFile:
    """Parse a file as one document. The document is omitted if it has errors and no text."""
    return _capture_errors(_parse_document, path, encoding)


def parse_collection(path: Path, encoding: str) -> ParsedFile:
    """Parse a file that has a document in each JSON object or table row."""
    return _capture_errors(_parse_collection, path, encoding)


def is_collection_file(path: Path, encoding: str) -> bool:
    """Return whether `path` has JSON objects or a table with `text`, or has no other parser."""
    suffix = path.suffix.lower()
    if suffix in DOCUMENT_PARSERS and suffix not in TABLE_SUFFIXES:
        return False
    try:
        if find_parser(path) is None:
            return True
        with closing(read_items(path, encoding, _HEADER)) as items:
            for _, value in islice(items, _DETECTION_ITEM_COUNT):
                if isinstance(value, Row) and suffix in TABLE_SUFFIXES:
                    return _COLLECTION_COLUMNS.issuperset(map(fold_text, value.record))
                if isinstance(value, Row):  # prose may have a line that is just "Text"
                    return len(value.record) > 1
                objects = value[:1] if isinstance(value, list) else [value]
                if any(isinstance(o, dict) and "text" in map(fold_text, o) for o in objects):
                    return True
    except (MrcError, OSError):  # the document parser reports a file that it cannot read either
        return False
    return False


def _scan_tree(root: Path, listing: FileListing) -> None:
    # Files are joined as strings: `Path` objects would take most of the time for a large tree.
    stack = [_scan_directory(root, root.resolve(), listing)]
    while stack:
        directory, resolved, entries = stack[-1]
        prefix, resolved_prefix = (str(path / "_")[:-1] for path in (directory, resolved))
        for entry in entries:
            name = entry.name
            if entry.is_dir(follow_symlinks=False):
                stack.append(_scan_directory(directory / name, resolved / name, listing))
                break
            try:
                status = entry.stat()
            except OSError as error:  # a broken symlink, or a file that was just deleted
                _add_skipped_entry(prefix + name, error.strerror, listing)
                continue
            if stat.S_ISREG(status.st_mode):
                key = _format_key(resolved_prefix + name, status)
                listing.files.setdefault(key, DocumentFile(prefix + name, status.st_size))
            else:
                _add_skipped_entry(prefix + name, "not a regular file", listing)
        else:
            stack.pop()


def _scan_directory(
    directory: Path, resolved: Path, listing: FileListing
) -> tuple[Path, Path, Iterator[os.DirEntry[str]]]:
    try:
        with os.scandir(directory) as entries:
            visible = [entry for entry in entries if not entry.name.startswith(_IGNORED_PREFIXES)]
    except OSError as error:
        listing.unreadable.append(f"{directory} ({error.strerror})")
        visible = []
    return directory, resolved, iter(sorted(visible, key=attrgetter("name")))


def _add_skipped_entry(path: str, reason: str | None, listing: FileListing) -> None:
    is_supported = Path(path).suffix.lower() in DOCUMENT_PARSERS
    (listing.unreadable if is_supported else listing.unsupported).append(f"{path} ({reason})")


def _format_key(resolved_path: str, status: os.stat_result) -> str:
    # The ctime changes on every write, even one that preserves the size and mtime. A hash of
    # integers is the same in every process, and faster to format than they are.
    return f"{resolved_path} {hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))}"


def _capture_errors(
    parse: Callable[[Path, str], ParsedFile], path: Path, encoding: str
) -> ParsedFile:
    try:
        return parse(path, encoding)
    except OSError as error:
        return ParsedFile(errors=[error.strerror or str(error)], is_transient=bool(error.errno))
    except MemoryError:
        return ParsedFile(errors=["out of memory"], is_transient=True)
    except Exception as error:  # the libraries raise many exception types for a corrupt file
        return ParsedFile(
            errors=[str(error) if isinstance(error, MrcError) else f"damaged: {error}"]
        )


def _parse_document(path: Path, encoding: str) -> ParsedFile:
    if (parser := find_parser(path)) is None:
        raise MrcError(UNSUPPORTED_MESSAGE)
    if path.stat().st_size > limits.MAX_FILE_BYTES:
        raise MrcError(limits.DOCUMENT_TOO_LARGE)
    document = parser(path, encoding)
    is_unreadable = document.errors and not document.text.strip()
    return ParsedFile([] if is_unreadable else [document], list(document.errors))


def _parse_collection(path: Path, encoding: str) -> ParsedFile:
    parsed = ParsedFile()
    for line, value in read_items(path, encoding, _HEADER):
        items = enumerate(value, 1) if isinstance(value, list) else [(line, unwrap_item(value))]
        for position, item in items:
            fields = {fold_text(k): v for k, v in item.items()} if isinstance(item, dict) else {}
            title, text = fields.get("title"), fields.get("text")
            error = get_error(fields) or get_encoding_error([title, text])
            if isinstance(text, str) and not error:
                title = "" if title is None else str(title)
                parsed.documents.append(Document(title, text, line=position))
            else:
                parsed.errors.append(f"line {position}: {error or _MISSING_TEXT_MESSAGE}")
    return parsed
