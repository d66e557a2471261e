"""Parallel parsing of files, and counting of their terms."""

import os
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import batched
from math import nan
from pathlib import Path

import msgspec

from mrc_cli.datasets.documents import (
    DocumentFile,
    ParsedFile,
    is_collection_file,
    parse_collection,
    parse_document,
)
from mrc_cli.documents import Document, find_parser
from mrc_cli.documents.text import parse_text
from mrc_cli.errors import UsageError
from mrc_cli.retrieval.postings import count_terms
from mrc_cli.retrieval.segments import FileNotes, IndexedDocument, IndexedFile
from mrc_cli.retrieval.workers import WorkerError, WorkerPool, WorkerTimeoutError
from mrc_cli.runtimes.hardware import count_usable_cores

TIMEOUT_VARIABLE = "MRC_PARSE_TIMEOUT"
_BASE_TIMEOUT_SECONDS = 60
_TIMEOUT_SECONDS_PER_MIB = 240  # a scan has up to 30 pages in a MiB
_MAX_TIMEOUT_SECONDS = 10**6
_MAX_WORKERS = 16
_PENDING_FILES_PER_WORKER = 32
_MAX_INLINE_BYTES = 2 * 2**20  # less plain text than this is indexed before workers would help
_DOCUMENTS_PER_CALL = 256  # of a collection file


def index_files(
    files: Mapping[str, DocumentFile], encoding: str
) -> Generator[IndexedFile, None, None]:
    """Yield the result for each of `files`, which are by key, in order."""
    if not files:
        return
    from tqdm import tqdm

    worker_count = min(count_usable_cores(), _MAX_WORKERS)
    is_small = sum(file.size for file in files.values()) <= _MAX_INLINE_BYTES
    pending: deque[Callable[[], IndexedFile]] = deque()
    progress = tqdm(desc="index", total=len(files), unit="file", leave=False, disable=None, delay=2)
    with closing(WorkerPool(worker_count)) as pool, progress:
        for index, (key, file) in enumerate(files.items(), 1):
            pending.append(_submit_file(key, file, encoding, pool, is_small))
            max_pending = _PENDING_FILES_PER_WORKER * worker_count if index < len(files) else 0
            while len(pending) > max_pending:
                yield pending.popleft()()
                progress.update()


def index_file(key: str, path: Path, encoding: str) -> IndexedFile:
    parsed = parse_document(path, encoding)
    return _build_indexed_file(key, parsed, _index_documents(parsed.documents, path.stem))


def escape_surrogates(text: str) -> str:
    """Make `text` encodable. A file name may be invalid Unicode."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _submit_file(
    key: str, file: DocumentFile, encoding: str, pool: WorkerPool, is_small: bool
) -> Callable[[], IndexedFile]:
    """Start indexing `file` if it needs a worker, and return a function that gets the result."""
    path = Path(file.path)
    if file.is_direct and is_collection_file(path, encoding):
        return partial(_index_collection, key, path, encoding, None if is_small else pool)
    try:
        parser = find_parser(path)
    except OSError as error:
        return partial(_build_failure, key, error.strerror or str(error))
    if parser is None:
        return partial(IndexedFile, key, notes=FileNotes(is_supported=False))
    call = partial(index_file, key, path, encoding)
    if is_small and parser is parse_text:
        return call
    future = pool.submit(call, _compute_timeout(file.size))

    def get_result() -> IndexedFile:
        try:
            return future.result()
        except WorkerTimeoutError as error:
            message = f"parsing {error}. Set {TIMEOUT_VARIABLE} to more seconds"
            return IndexedFile(key, notes=FileNotes([message]))
        except (WorkerError, OSError) as error:
            return _build_failure(key, f"the parser crashed: {error}")

    return get_result


def _index_collection(key: str, path: Path, encoding: str, pool: WorkerPool | None) -> IndexedFile:
    parsed = parse_collection(path, encoding)
    calls = [
        partial(_index_documents, batch) for batch in batched(parsed.documents, _DOCUMENTS_PER_CALL)
    ]
    if pool:
        futures = [pool.submit(call, _MAX_TIMEOUT_SECONDS) for call in calls]
        results = [future.result() for future in futures]
    else:
        results = [call() for call in calls]
    return _build_indexed_file(key, parsed, [document for batch in results for document in batch])


def _index_documents(documents: Sequence[Document], file_stem: str = "") -> list[IndexedDocument]:
    return [
        IndexedDocument(
            msgspec.msgpack.encode(document),
            count_terms(document, f"{document.title}\n{escape_surrogates(file_stem)}".strip()),
        )
        for document in documents
    ]


def _build_indexed_file(
    key: str, parsed: ParsedFile, documents: list[IndexedDocument]
) -> IndexedFile:
    titles = [(document.title, document.line) for document in parsed.documents if document.line]
    notes = FileNotes(list(map(escape_surrogates, parsed.errors)), titles)
    return IndexedFile(key, documents, notes, parsed.is_transient)


def _build_failure(key: str, message: str) -> IndexedFile:
    return _build_indexed_file(key, ParsedFile(errors=[message], is_transient=True), [])


def _compute_timeout(file_size: int) -> float:
    if not (value := os.environ.get(TIMEOUT_VARIABLE)):
        return _BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_MIB * min(file_size / 2**20, 2**10)
    try:
        seconds = float(value)
    except ValueError:
        seconds = nan
    if not seconds > 0:
        raise UsageError(f"{TIMEOUT_VARIABLE} cannot be '{value}'. Set it to a number of seconds.")
    return min(seconds, _MAX_TIMEOUT_SECONDS)
