"""Classification of a prediction by its relation to the gold answer."""

from mrc_cli.analysis.spans import compute_iou, find_closest_spans
from mrc_cli.errors import RecordError
from mrc_cli.languages import fold_text
from mrc_cli.metrics.base import Metric, get_predicted_text
from mrc_cli.records import Record, get_gold_answers, get_texts

ERROR_TYPES = (
    "correct",
    "too long",
    "too short",
    "shifted",
    "elsewhere",
    "missed answer",
    "false answer",
)
_MIN_SHIFTED_SCORE = 50


def classify_error(record: Record, metric: Metric) -> str:
    """Return the member of `ERROR_TYPES` that describes the record's prediction."""
    statistics = metric.statistics(record)
    if metric.is_right(statistics):
        return "correct"
    predicted_text = get_predicted_text(record)
    if not predicted_text:
        return "missed answer"
    if not get_gold_answers(record):
        return "false answer"
    gold, predicted = find_closest_spans(record, get_available_texts(record))
    if gold is None or predicted is None:
        score = metric.scores(statistics, 1)[metric.headline]
        return _classify_by_text(record, predicted_text, score)
    if not compute_iou(gold, predicted):
        return "elsewhere"
    if predicted != gold and predicted.start <= gold.start and gold.end <= predicted.end:
        return "too long"
    if predicted != gold and gold.start <= predicted.start and predicted.end <= gold.end:
        return "too short"
    return "shifted"


def get_available_texts(record: Record) -> list[str]:
    """Return the record's texts, or an empty list: scoring does not require a context."""
    try:
        return get_texts(record)
    except RecordError:
        return []


def _classify_by_text(record: Record, predicted_text: str, score: float) -> str:
    """Classify by substring tests, for answers that do not occur in the context."""
    predicted = fold_text(predicted_text)
    gold_texts = [fold_text(answer["text"]) for answer in get_gold_answers(record)]
    if any(gold and gold in predicted for gold in gold_texts):
        return "too long"
    if any(predicted in gold for gold in gold_texts):
        return "too short"
    return "shifted" if score >= _MIN_SHIFTED_SCORE else "elsewhere"
