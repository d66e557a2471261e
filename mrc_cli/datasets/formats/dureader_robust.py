"""DuReader-robust: SQuAD's layout, identified by its id format and lack of version and titles."""

import re
from collections.abc import Iterator

from mrc_cli.datasets.formats import squad
from mrc_cli.datasets.formats.layout import build_inferred_fields
from mrc_cli.languages.detection import detect_text_language
from mrc_cli.records import ErrorRecord, Record

_ID = re.compile(r"[0-9a-f]{32}")
_LANGUAGE_SAMPLE_SIZE = 20


def matches_item(item: Record) -> bool:
    return item.keys() == {"data"} and squad.matches_item(item)


def convert_item(item: Record) -> Iterator[Record | ErrorRecord]:
    entries = list(squad.convert_item(item))
    records = [entry for entry in entries if isinstance(entry, dict)]
    questions = " ".join(str(record.get("question")) for record in records[:_LANGUAGE_SAMPLE_SIZE])
    is_chinese = len(records) == len(entries) and detect_text_language(questions) == "zh"
    if is_chinese and all(
        record.keys() <= {"id", "question", "context", "answers"}
        and _ID.fullmatch(str(record.get("id")))
        for record in records
    ):
        for record in records:
            record.update(build_inferred_fields("dureader-robust"))
    return iter(entries)
