"""Labelled records for training and calibration."""

import logging
from collections import Counter
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from mrc_cli.datasets.loading import load
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import Record, encode_json_line, get_error, is_labelled
from mrc_cli.tasks import Task, get_task

_MIN_LANGUAGE_FRACTION = 0.05  # a rarer language is treated as noise

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledData:
    """The training and dev records of a data source."""

    train: list[Record]
    dev: list[Record]  # empty when the source has none

    @property
    def digest(self) -> str:
        digest = blake2b(digest_size=8)
        for record in (*self.train, *self.dev):
            digest.update(encode_json_line(record))
        return digest.hexdigest()


def find_main_languages(records: list[Record]) -> list[str]:
    """Return the languages of at least 5% of `records`, and always the most frequent one."""
    counts = Counter(map(detect_language, records)).most_common()
    min_count = min(_MIN_LANGUAGE_FRACTION * len(records), counts[0][1])
    return [lang for lang, count in counts if count >= min_count]


def load_labelled_records(
    source: str | Path,
    split: str,
    task: Task,
    lang: str | None,
    encoding: str,
    allow_unlabelled: bool = False,
) -> list[Record]:
    """Load the valid, labelled records of `task` from one split.

    Args:
        allow_unlabelled: Also keep unlabelled records, for a teacher to label.

    Raises:
        UsageError: The source has only records of other tasks.
        MrcError: The source has no valid labelled record.
    """
    records = list(load(source, splits=[split], lang=lang, encoding=encoding))
    valid_records = (record for record in records if not get_error(record) and _has_text(record))
    selected = [record for record in valid_records if allow_unlabelled or is_labelled(record)]
    if selected and not (selected := [record for record in selected if get_task(record) == task]):
        hint = task.missing_data_hint.format(source=source)
        raise UsageError(f"{source} has no {task.name} records. {hint}")
    if not selected:
        raise MrcError(f"{source} has no usable question with gold 'answers' for {split}")
    if skipped_count := len(records) - len(selected):
        log.warning("%s: %s unlabelled or invalid records skipped", split, f"{skipped_count:,}")
    return selected


def _has_text(record: Record) -> bool:
    """Return whether the record has a query and a text. One with a prediction may have neither."""
    return get_task(record).query_field in record and bool(record.keys() & {"context", "documents"})
