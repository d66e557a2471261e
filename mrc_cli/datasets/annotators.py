"""Merging of per-annotator files into records that hold every annotator's answers."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from mrc_cli.datasets.repair import repair_offset
from mrc_cli.errors import MrcError, RecordError
from mrc_cli.records import (
    ErrorRecord,
    Record,
    get_error,
    get_gold_answers,
    get_question,
    get_texts,
    is_labelled,
)

log = logging.getLogger(__name__)


def merge_annotators(files: Mapping[str, Iterable[Record]]) -> Iterator[Record]:
    """Join prepared records by id. An id that repeats within a file is matched in order."""
    merged: dict[tuple[str, int], Record] = {}
    file_counts: Counter[tuple[str, int]] = Counter()
    for annotator, records in files.items():
        id_counts: Counter[str] = Counter()
        for position, record in enumerate(records, 1):
            if get_error(record):
                yield record
                continue
            try:
                content = _normalise_content(record)
            except RecordError as error:  # a record with a prediction may have no question or text
                yield ErrorRecord(record, str(error), position).to_record()
                continue
            key = record["id"], id_counts[record["id"]]
            id_counts[record["id"]] += 1
            file_counts[key] += 1
            merged_record = merged.setdefault(
                key, {k: v for k, v in record.items() if k != "answers"}
            )
            if _normalise_content(merged_record) != content:
                raise MrcError(
                    f"id {record['id']} has another question or text in {annotator}'s file. "
                    "Correct the file, or remove the ids to join on question and text."
                )
            merged_record.update(
                {k: v for k, v in record.items() if k not in merged_record and k != "answers"}
            )
            if is_labelled(record):
                votes = record["answers"] or [{"text": None, "start": None}]
                merged_record.setdefault("answers", []).extend(
                    {**vote, "annotator": annotator} for vote in votes
                )
    if ids := [record_id for (record_id, _), count in file_counts.items() if count < len(files)]:
        log.warning("questions missing from some files: %d (such as %s)", len(ids), ids[0])
    for record in merged.values():
        # The merged text may differ in white space from the text that was annotated.
        for answer in get_gold_answers(record):
            repair_offset(answer, get_texts(record), in_documents=record.get("context") is None)
        yield record


def _normalise_content(record: Record) -> list[list[str]]:
    """Return the tokens of the question and of each text, in NFC."""
    texts = [get_question(record), *get_texts(record)]
    return [unicodedata.normalize("NFC", text).split() for text in texts]
