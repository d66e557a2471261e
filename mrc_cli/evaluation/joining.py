"""Joining predictions to gold records by id."""

import logging
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from mrc_cli.datasets.submission import SUBMISSION_NO_ANSWER
from mrc_cli.errors import MrcError
from mrc_cli.records import Record, get_error, get_gold_answers
from mrc_cli.tasks import get_record_id

# Gold records supply these fields, so the index does not keep the predictions' copies.
_GOLD_FIELDS = frozenset(
    {"question", "context", "documents", "answers", "dataset", "split", "official_data"}
)

log = logging.getLogger(__name__)


class PredictionIndex(ABC):
    """Predictions that gold records look up by id."""

    name: str

    @abstractmethod
    def attach_prediction(self, gold: Record) -> Record | None:
        """Return the gold record with its prediction, or None if it has no prediction."""

    @abstractmethod
    def validate_join(self, gold_name: str) -> None:
        """Warn about unknown and repeated ids. Call this after the last gold record.

        Raises:
            MrcError: The predictions and the gold records are from different data sets.
        """

    def _report_ids(
        self, gold_name: str, has_match: bool, unknown_ids: list[str], repeated_ids: list[str]
    ) -> None:
        if not has_match:
            example = f" (such as {unknown_ids[0]})" if unknown_ids else ""
            raise MrcError(f"none of the ids in {self.name}{example} is in {gold_name}")
        for ids, category in (
            (unknown_ids, f"predictions whose id is not in {gold_name}, left out"),
            (repeated_ids, "repeated ids, matched in order"),
        ):
            if ids:
                log.warning("%s: %s: %s (such as %s)", self.name, category, f"{len(ids):,}", ids[0])


class SubmissionIndex(PredictionIndex):
    """Predictions from an official `{id: answer}` file."""

    def __init__(self, answers: Mapping[str, str | None], name: str) -> None:
        self.name = name
        self._answers = answers
        self._matched_ids: list[str] = []

    def attach_prediction(self, gold: Record) -> Record | None:
        key = get_record_id(gold)
        if key not in self._answers:
            return None
        self._matched_ids.append(key)
        text = self._answers[key]
        if text and text.strip().lower() == SUBMISSION_NO_ANSWER:
            is_gold = any(
                SUBMISSION_NO_ANSWER in answer["text"].lower() for answer in get_gold_answers(gold)
            )
            text = text if is_gold else None
        return {**gold, "prediction": {"text": text if text and not text.isspace() else None}}

    def validate_join(self, gold_name: str) -> None:
        if len(self._matched_ids) == len(set(self._matched_ids)) == len(self._answers) > 0:
            return
        match_counts = Counter(self._matched_ids)
        unknown_ids = [key for key in self._answers if key not in match_counts]
        repeated_ids = [key for key, count in match_counts.items() for _ in range(count - 1)]
        self._report_ids(gold_name, bool(match_counts), unknown_ids, repeated_ids)


class RecordIndex(PredictionIndex):
    """Prediction records. Those with the same id are matched by question, then by order."""

    def __init__(self, predictions: Iterable[Record], name: str) -> None:
        self.name = name
        self._fields: dict[tuple[str, str], list[Record]] = defaultdict(list)
        self._match_counts: Counter[tuple[str, str]] = Counter()
        self._unmatched_questions: dict[str, str] = {}  # gold questions with no prediction, by id
        self._error_count = 0
        for record in predictions:
            if get_error(record) is not None and record.get("id") is None:
                self._error_count += 1
                continue
            fields = {key: value for key, value in record.items() if key not in _GOLD_FIELDS}
            self._fields[get_record_id(record), _normalise_question(record)].append(fields)

    def attach_prediction(self, gold: Record) -> Record | None:
        record_id, question = get_record_id(gold), _normalise_question(gold)
        key = (record_id, question) if (record_id, question) in self._fields else (record_id, "")
        if key not in self._fields:
            self._unmatched_questions[record_id] = question
            return None
        # The nth gold record with this key gets the nth prediction, or the last if there are fewer.
        candidates = self._fields[key]
        fields = candidates[min(self._match_counts[key], len(candidates) - 1)]
        self._match_counts[key] += 1
        return {**fields, **gold, "prediction": fields.get("prediction")}

    def validate_join(self, gold_name: str) -> None:
        unknown_ids, repeated_ids = [], []
        for (record_id, question), candidates in self._fields.items():
            if match_count := self._match_counts[record_id, question]:
                repeated_ids += [record_id] * (max(match_count, len(candidates)) - 1)
            elif record_id in self._unmatched_questions:
                raise MrcError(
                    f"id {record_id} is '{question[:80]}' in {self.name} but "
                    f"'{self._unmatched_questions[record_id][:80]}' in {gold_name}. "
                    "Are they the same data set, in the same language?"
                )
            else:
                unknown_ids += [record_id] * len(candidates)
        if self._error_count:
            log.warning("%s: error lines with no id: %s", self.name, f"{self._error_count:,}")
        self._report_ids(gold_name, bool(self._match_counts), unknown_ids, repeated_ids)


def _normalise_question(record: Record) -> str:
    """Return the question in NFC with collapsed white space, or "" if there is none."""
    question = record.get("question")
    if not isinstance(question, str):
        return ""
    return " ".join(unicodedata.normalize("NFC", question).split())


def join_predictions(
    index: PredictionIndex, gold: Iterable[Record], gold_name: str
) -> Iterator[Record]:
    """Yield every gold record in order, with its prediction if it has one."""
    for record in gold:
        if "answers" not in record and get_error(record) is not None:
            yield record
        elif joined_record := index.attach_prediction(record):
            yield joined_record
        else:
            yield {name: value for name, value in record.items() if name != "prediction"}
    index.validate_join(gold_name)
