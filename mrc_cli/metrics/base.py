"""The `Metric` base class, and accessors for the predicted and gold answers of a record."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import itemgetter

from mrc_cli.errors import RecordError
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import Record, get_error, get_gold_answers

Statistics = tuple[float, ...]

_get_text = itemgetter("text")


class Metric(ABC):
    """Base class of scorers.

    Per-question statistics are additive, so any group or bootstrap resample can be scored.

    Attributes:
        name: The name that `--metric` selects.
        score_names: The keys that `scores` returns.
        headline: The key in `score_names` that ranks readers.
        scores_free_text: Whether gold answers are free text, which need not be spans.
    """

    name: str
    score_names: tuple[str, ...]
    headline: str
    scores_free_text = False

    @abstractmethod
    def statistics(self, record: Record) -> Statistics:
        """Compute the additive statistics of one question.

        Args:
            record: A record with gold `answers` and a `prediction`. A missing or failed
                prediction must be scored as incorrect.

        Returns:
            A tuple of the same length for every record.
        """

    @abstractmethod
    def scores(self, totals: Sequence[float], count: int) -> dict[str, float]:
        """Compute the scores of a group of questions.

        Args:
            totals: The element-wise sum of the questions' `statistics`.
            count: The number of questions.

        Returns:
            A score from 0 to 100 for each of `score_names`.
        """

    @abstractmethod
    def is_right(self, statistics: Statistics) -> bool:
        """Decide whether one prediction is correct. A confidence is the probability of this.

        Args:
            statistics: The result of `statistics` for the question.

        Returns:
            True if the prediction counts as correct.
        """

    def score_rows(self, rows: Sequence[Statistics]) -> dict[str, float]:
        """Sum per-question statistics and score the totals.

        Args:
            rows: One result of `statistics` per question. Must not be empty.

        Returns:
            The result of `scores`.
        """
        return self.scores(sum_statistics(rows), len(rows))

    def details(self, totals: Sequence[float], count: int) -> dict[str, float]:
        """Compute supplementary values that are reported with the scores.

        Args:
            totals: The element-wise sum of the questions' `statistics`.
            count: The number of questions.

        Returns:
            Values by output field name. Empty by default.
        """
        return {}

    def covers(self, record: Record) -> bool:
        """Decide whether a record is included in the scores.

        Args:
            record: A labelled record.

        Returns:
            False to count the record as unlabelled. True by default.
        """
        return True


def sum_statistics(rows: Sequence[Statistics]) -> Statistics:
    return tuple(map(sum, zip(*rows, strict=True)))


def get_predicted_text(record: Record) -> str | None:
    """Return the predicted text: "" for an abstention, None when it is missing or failed."""
    prediction = record.get("prediction")
    if isinstance(prediction, dict):
        if len(prediction) == 1 and type(text := prediction.get("text")) is str:
            return "" if text.isspace() else text  # fast path for official prediction files
        if "text" not in prediction or prediction.get("error"):
            return None
        prediction = "" if prediction["text"] is None else prediction["text"]
    if isinstance(prediction, str):
        return prediction if prediction.strip() else ""
    return str(prediction) if isinstance(prediction, int | float) else None


def has_canonical_answers(record: Record) -> bool:
    """Return whether `answers` is a list in the canonical form that `prepare` writes."""
    answers = record.get("answers")
    if type(answers) is not list:
        return False
    for answer in answers:
        text = answer.get("text", "") if type(answer) is dict else ""
        if text is not None and (type(text) is not str or not text):
            return False
    return True


def drop_invalid_answers(record: Record) -> Record:
    """Remove malformed `answers` from an error record, in place: they may have caused the error."""
    if (
        "prediction" in record
        and get_error(record) is not None
        and not has_canonical_answers(record)
    ):
        record.pop("answers", None)
    return record


def has_metric_hint(record: Record) -> bool:
    """Return whether a field determines the metric. Other records must not add a score row."""
    return any(record.get(name) for name in ("dataset", "lang", "context"))


def get_gold_texts(record: Record) -> tuple[set[str], bool]:
    """Return the distinct gold texts, and whether abstaining is also correct."""
    answers = record.get("answers")
    if answers is None:
        return set(), False
    texts = set(map(_get_text, answers))
    may_abstain = not texts or None in texts
    texts.discard(None)
    return texts, may_abstain


def detect_scoring_language(record: Record) -> str:
    """Detect the record's language, from its gold answers if it has no valid context."""
    try:
        return detect_language(record)
    except RecordError:
        answers = " ".join(answer["text"] for answer in get_gold_answers(record))
        return detect_language({"question": record.get("question") or "", "context": answers})
