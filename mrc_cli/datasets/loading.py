"""Loading of prepared records: ids assigned, answers normalised and offsets verified."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from mrc_cli.datasets.answers import format_id, normalise_answers
from mrc_cli.datasets.catalogue import get_dataset
from mrc_cli.datasets.formats import row
from mrc_cli.datasets.hidden_labels import drop_hidden_labels
from mrc_cli.datasets.reading import ParsedRecord, check_serialisable, read_records
from mrc_cli.datasets.repair import repair_offset
from mrc_cli.datasets.report import Finding, Report
from mrc_cli.datasets.resolution import SourceFile, log_unverified_splits, resolve_source
from mrc_cli.datasets.text import check_encoding
from mrc_cli.errors import RecordError
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import (
    ErrorRecord,
    Record,
    SourceRecord,
    check_record_iterable,
    get_error,
    get_texts,
)
from mrc_cli.tasks import expand_queries, get_record_id, validate_query

log = logging.getLogger(__name__)

_Entry = SourceRecord | ErrorRecord


def load(
    source: str | Path,
    *,
    splits: Sequence[str] | None = ("dev",),
    lang: str | None = None,
    encoding: str = "utf-8",
    strict: bool = False,
    report: Report | None = None,
) -> Iterator[Record]:
    """Load records, assigning ids, normalising answers and repairing offsets.

    Args:
        source: A data set name or a directory (either with an optional `:split`), a file, or `-`
            for stdin.
        splits: The splits to read if `source` does not name one. None selects every split.
        lang: The language of records that have none. By default it is detected.
        encoding: The encoding of text files that are not UTF-8.
        strict: Raise an error at the first defect in the data instead of repairing it.
        report: Receives each finding as it occurs. If passed, it overrides `strict`.

    Returns:
        A lazy iterator of records in source order. An invalid record is included, with `error`
        and `line` in its `prediction`.

    Raises:
        MrcError: The source or encoding is unknown, or a download fails. During iteration, also if
            a file cannot be parsed, or has a defect and `strict` is set.
    """
    check_encoding(encoding)
    files = resolve_source(source, [splits] if isinstance(splits, str) else splits)
    log_unverified_splits(files)
    return map(_convert_to_record, _load_files(files, lang, encoding, report or Report(strict)))


def read_source(
    source: str | Path, *, lang: str | None = None, encoding: str = "utf-8", needs_text: bool = True
) -> Iterator[SourceRecord | ErrorRecord]:
    """Read records for prediction, each with its line, without lookahead.

    Unlike `load`, this only validates records in the native layout, and does not modify them.
    If `needs_text` is False, a record needs no context or documents.
    """
    check_encoding(encoding)
    files = resolve_source(source, ("dev",))
    log_unverified_splits(files)
    return _load_files(files, lang, encoding, Report(), is_verbatim=True, needs_text=needs_text)


def prepare_records(records: Iterable[Record]) -> Iterator[Record]:
    """Yield copies of in-memory records, normalised as `load` does."""
    check_record_iterable(records)
    report = Report()
    for position, record in enumerate(records, 1):
        if isinstance(record, dict):
            yield _convert_to_record(_prepare_entry(SourceRecord(dict(record), position), report))
        else:
            yield ErrorRecord({}, "a record must be a dict", position).to_record()


def _convert_to_record(entry: _Entry) -> Record:
    return entry.to_record() if isinstance(entry, ErrorRecord) else entry.record


def _load_files(
    files: list[SourceFile],
    lang: str | None,
    encoding: str,
    report: Report,
    is_verbatim: bool = False,
    needs_text: bool = True,
) -> Iterator[_Entry]:
    for file in files:
        fields = {**file.fields, "lang": lang} if lang else file.fields
        is_benchmark = "dataset" in fields
        count = 0
        header = row.RECORD_HEADER if needs_text else row.QUESTION_HEADER
        header = header._replace(on_skipped_sheets=partial(report.report_skipped_sheets, file.name))
        entries = _expand_entries(read_records(file.path, encoding, header, is_verbatim))
        # `drop_hidden_labels` looks ahead, but `predict` must respond to each line immediately.
        for entry, is_native in entries if is_verbatim else drop_hidden_labels(entries):
            count += 1
            if is_verbatim and is_native and not is_benchmark:
                yield _validate_entry(entry, needs_text)
                continue
            record = entry.record
            if is_benchmark:  # a name or checksum overrides the data set inferred from the layout
                if not is_native:
                    record.pop("official_data", None)
                record.update(fields)
            elif fields:
                record.update({k: v for k, v in fields.items() if not record.get(k)})
            if is_verbatim:
                entry = _validate_entry(entry, needs_text)
            entry = _prepare_entry(entry, report, needs_text, is_validated=is_verbatim)
            entry = check_serialisable(entry)  # normalisation can nest an answer's fields deeper
            if isinstance(entry, ErrorRecord) and not is_verbatim:
                report.add_finding(
                    Finding.INVALID_RECORD, f"{file.name}:{entry.line}: {entry.message}"
                )
            elif not is_verbatim and type(record.get("id")) is str:
                report.add_id(record["id"])
            yield entry
        log.info("read %s: %s question%s", file.name, f"{count:,}", "" if count == 1 else "s")
    report.log_summary()


def _expand_entries(entries: Iterable[ParsedRecord]) -> Iterator[ParsedRecord]:
    """Yield one entry per query."""
    for entry, is_native in entries:
        if isinstance(entry, ErrorRecord):
            yield entry, is_native
            continue
        try:
            for record in expand_queries(entry.record):
                yield SourceRecord(record, entry.line), is_native
        except RecordError as error:
            yield ErrorRecord(entry.record, str(error), entry.line), is_native


def _validate_entry(entry: _Entry, needs_text: bool) -> _Entry:
    if isinstance(entry, SourceRecord):
        try:
            validate_query(entry.record)
            if needs_text:
                get_texts(entry.record)
        except RecordError as error:
            return ErrorRecord(entry.record, str(error), entry.line)
    return entry


def _prepare_entry(
    entry: _Entry, report: Report, needs_text: bool = True, is_validated: bool = False
) -> _Entry:
    """Normalise `entry.record` in place. Return `entry`, or an `ErrorRecord` if that fails."""
    record = entry.record
    if isinstance(entry, ErrorRecord) or get_error(record):
        # Analysis groups a failed record by its gold answers. Only its first error is reported.
        with suppress(RecordError):
            normalise_answers(record)
        with suppress(RecordError):
            _assign_id(record)
        return entry
    try:
        normalise_answers(record)
        # A prediction can be scored, or joined to gold by id, without its question and text.
        has_prediction = "prediction" in record
        if not (has_prediction or is_validated):
            validate_query(record)
        is_text_required = needs_text and not has_prediction
        has_text = is_text_required or "context" in record or "documents" in record
        texts = get_texts(record) if has_text else []
        _assign_id(record)
    except RecordError as error:
        return ErrorRecord(record, str(error), entry.line)
    if not has_text:
        return entry
    if not record.get("lang"):
        dataset = get_dataset(record)
        record["lang"] = dataset.lang if dataset else detect_language(record)
    answers, context = record.get("answers"), record.get("context")
    if answers is None and not has_prediction:
        report.add_finding(Finding.UNLABELLED, record["id"])
    for answer in answers or ():
        text, start = answer["text"], answer["start"]
        if text is None or (start is not None and context and context.startswith(text, start)):
            continue
        if finding := repair_offset(answer, texts, in_documents=context is None):
            report.add_finding(finding, record["id"])
    return entry


def _assign_id(record: Record) -> None:
    record_id = record.get("id")
    if record_id is None or record_id == "":
        record.pop("id", None)
        if record.keys() & {"question", "context", "documents"}:
            record["id"] = get_record_id(record)
    elif type(record_id) is not str:
        record["id"] = format_id(record_id)
