"""The validated records of one source, with lazy, cached word segmentation."""

import logging
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mrc_cli.analysis.lengths import Unit, measure_length
from mrc_cli.errors import MrcError, RecordError
from mrc_cli.languages import fold_text, is_word, segment_words
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import Record, get_error, get_gold_answers, get_question, get_texts
from mrc_cli.tasks import get_record_id

log = logging.getLogger(__name__)

ALL_SPLITS = "all"  # the name of the union of all splits
TEXT_PARTS = ("question", "answer", "context")

SectionRows = Iterator[tuple[str, Record]]  # (table name, row fields) pairs


class InapplicableSectionError(MrcError):
    """The corpus lacks the data that a section requires."""


@dataclass(frozen=True, slots=True)
class RepairedRecord:
    """A record whose answers were repaired on loading, with the reason for each repair."""

    record: Record
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Options:
    """Options of `statistics`.

    Attributes:
        unit: The unit of lengths: `word` or `char`.
        top: The number of words in each list of the `vocabulary` section.
        labels: The field with one label per annotator, for the `agreement` section.
    """

    unit: str = Unit.WORD
    top: int = 10
    labels: str | None = None


class LanguageText(NamedTuple):
    text: str
    lang: str


class Segmentation(NamedTuple):
    words: tuple[str, ...]  # case-folded, without punctuation
    boundaries: Sequence[int]  # alternating start and end offsets of the words


@dataclass(frozen=True, slots=True)
class CorpusEntry:
    """A valid record and its parsed fields."""

    record: Record
    id: str
    split: str
    lang: str
    question: str
    passages: tuple[str, ...]
    answers: list[Record]  # excluding votes for no answer
    repair_reasons: tuple[str, ...]


class Corpus:
    """The records of one source, partitioned into valid entries and invalid records."""

    def __init__(self, name: str, records: Iterable[Record | RepairedRecord]) -> None:
        """Validate and store `records`.

        Args:
            name: The value of `source` in the output.
            records: Prepared records, as `mrc_cli.load` yields them.

        Raises:
            MrcError: `records` is empty.
        """
        self.name = name
        self.records: list[Record] = []
        self.invalid_records: list[tuple[Record, str]] = []  # with their error messages
        self.valid_entries: list[CorpusEntry] = []
        self._segmentations: dict[LanguageText, Segmentation] = {}
        for record in records:
            if isinstance(record, RepairedRecord):
                self._add_record(record.record, record.reasons)
            else:
                self._add_record(record)
        if not self.records:
            raise MrcError(f"{name} is empty: it has no records")

    def _add_record(self, record: Record, repair_reasons: tuple[str, ...] = ()) -> None:
        try:
            entry = _build_entry(record, repair_reasons)
        except RecordError as error:
            self.invalid_records.append((record, str(error)))
            self.records.append(record)
        else:
            self.valid_entries.append(entry)
            self.records.append(entry.record)

    def log_invalid_records(self, exempt_field: str | None = None) -> int:
        """Log and return the number of invalid records that do not have `exempt_field`."""
        errors = [error for record, error in self.invalid_records if exempt_field not in record]
        if errors:
            message = "%s: invalid records skipped: %d (first error: %s)"
            log.warning(message, self.name, len(errors), errors[0])
        return len(errors)

    @property
    def entries(self) -> list[CorpusEntry]:
        """The valid entries. Raises `MrcError` if there are none."""
        if not self.valid_entries:
            _, error = self.invalid_records[0]
            raise MrcError(f"{self.name} has no valid record (first error: {error})")
        return self.valid_entries

    @cached_property
    def splits(self) -> dict[str, list[CorpusEntry]]:
        """The entries of each split, followed by their union if there are several splits."""
        splits = defaultdict(list)
        for entry in self.entries:
            splits[entry.split].append(entry)
        if len(splits) > 1:
            if ALL_SPLITS in splits:
                splits["unnamed"] = splits.pop(ALL_SPLITS)
            splits[ALL_SPLITS] = self.entries
        return dict(splits)

    def segment_text(self, text: LanguageText) -> Segmentation:
        if text not in self._segmentations:
            spans = [span for span in segment_words(*text) if is_word(text.text[span[0] : span[1]])]
            self._segmentations[text] = Segmentation(
                tuple(sys.intern(fold_text(text.text[start:end])) for start, end in spans),
                array("I", [offset for span in spans for offset in span]),
            )
        return self._segmentations[text]

    def measure_length(self, text: LanguageText, unit: str) -> int:
        if unit == Unit.WORD:
            return len(self.segment_text(text).words)
        return measure_length(*text, unit)


def _build_entry(record: Record, repair_reasons: tuple[str, ...]) -> CorpusEntry:
    if error := get_error(record):
        raise RecordError(f"line {record['prediction'].get('line')}: {error}")
    question = get_question(record)
    # Every record has a separate copy of its passage; interning keeps one in memory.
    passages = tuple(map(sys.intern, get_texts(record)))
    if record.get("context") is not None:
        record = {**record, "context": passages[0]}
    split = str(record.get("split") or ALL_SPLITS)
    lang, answers = detect_language(record), get_gold_answers(record)
    record_id = get_record_id(record)
    return CorpusEntry(record, record_id, split, lang, question, passages, answers, repair_reasons)


def collect_texts(entries: Iterable[CorpusEntry], part: str) -> list[LanguageText]:
    """Return the questions, the first answers or the distinct passages, according to `part`."""
    if part == "question":
        return [LanguageText(entry.question, entry.lang) for entry in entries]
    if part == "answer":
        answered = (entry for entry in entries if entry.answers)
        return [LanguageText(entry.answers[0]["text"], entry.lang) for entry in answered]
    langs_by_passage = {passage: entry.lang for entry in entries for passage in entry.passages}
    return [LanguageText(passage, lang) for passage, lang in langs_by_passage.items()]


def compute_percent(count: int, total: int) -> float | None:
    return round(100 * count / total, 2) if total else None
