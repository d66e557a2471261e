"""Reading of the passages of any source, with or without questions."""

import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from mrc_cli.datasets import documents
from mrc_cli.datasets.formats.layout import HeaderSpec
from mrc_cli.datasets.reading import read_records
from mrc_cli.datasets.resolution import list_splits, log_unverified_splits, resolve_source
from mrc_cli.documents import DOCUMENT_PARSERS
from mrc_cli.documents.text import read_text
from mrc_cli.errors import RecordError, UsageError
from mrc_cli.languages import fold_text
from mrc_cli.records import ErrorRecord, Record, SourceRecord, get_texts
from mrc_cli.tasks import get_task

_HEADER = HeaderSpec(
    lambda cells: bool({"context", "text"} & set(map(fold_text, cells))),
    "a 'context' or 'text' column",
)


def read_passages(source: str | Path, encoding: str) -> Iterator[Record | ErrorRecord]:
    """Yield a record with a `context` for each text of a data set, of documents or of stdin."""
    path = Path(source)
    stdin: Any = sys.stdin.buffer if str(source) == "-" else None
    if stdin and not stdin.peek().lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b"[")):
        yield {"context": read_text(BytesIO(stdin.read()), encoding)}
    elif _is_document_source(path):
        for file in documents.find_document_files(path)[0]:
            parse = documents.parse_file if file == path else documents.parse_document
            parsed = parse(file, encoding)
            for document in parsed.documents:
                yield {"context": document.text, "title": file.name}
            yield from (ErrorRecord({}, f"{file}: {error}", 1) for error in parsed.errors)
    else:
        source_files = resolve_source(source, ("dev",))
        log_unverified_splits(source_files)
        for source_file in source_files:
            for entry, _ in read_records(source_file.path, encoding, _HEADER):
                yield from _extract_passages(entry, source_file.fields)


def _is_document_source(path: Path) -> bool:
    if path.is_dir():
        return not list_splits(path)
    suffix = path.suffix.lower()
    return suffix in DOCUMENT_PARSERS and suffix not in documents.TABLE_SUFFIXES


def _extract_passages(
    entry: SourceRecord | ErrorRecord, source_fields: Record
) -> Iterator[Record | ErrorRecord]:
    if isinstance(entry, ErrorRecord):
        yield entry
        return
    if not get_task(entry.record).has_question:
        raise UsageError("cannot generate records: the source has gaps already. Omit --task.")
    fields = {fold_text(name): value for name, value in (source_fields | entry.record).items()}
    try:
        texts = get_texts({"context": fields.get("text")} | fields)
    except RecordError as error:
        yield ErrorRecord(entry.record, str(error), entry.line)
    else:
        yield from (fields | {"context": text} for text in texts)
