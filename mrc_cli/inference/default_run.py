"""Selection of the default run, for predictions without `--model`."""

import logging
import re
from random import Random

import msgspec

from mrc_cli import runs
from mrc_cli.errors import MrcError
from mrc_cli.records import Record, get_texts

_SCORE_TOLERANCE = 1e-4  # stored scores are rounded
# Random spans score far below this, so a run above it is accepted without reading its predictions.
_MAX_RANDOM_SCORE = 40.0
_MAX_SAMPLE_SIZE = 200
_RANDOM_TRIAL_COUNT = 19  # exceeding all of them is a randomisation test at p = 0.05
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")

log = logging.getLogger(__name__)


def select_default_run(lang: str, task: str) -> runs.Run | None:
    """Select the newest finished run whose dev scores do not show that it failed to learn."""
    for run in runs.list_finished_runs(lang, task):
        reason = find_baseline_failure(run)
        if reason is None:
            return run
        log.warning("%s: skipping %s: %s. To use it, pass it as --model.", lang, run.path, reason)
    return None


def find_baseline_failure(run: runs.Run) -> str | None:
    """Describe the baseline that `run` does not beat on its dev set: abstaining or guessing.

    Returns:
        None if it beats both, or if it stores no dev scores.
    """
    rows = [
        (row, score)
        for row in run.manifest.scores
        if row.get("count") and (score := row.get("f1", row.get("rouge_l"))) is not None
    ]
    if not rows:
        return None
    question_count = sum(row["count"] for row, _ in rows)
    dev_score = sum(score * row["count"] for row, score in rows) / question_count
    abstention_score = 100 * sum(row.get("unanswerable", 0) for row, _ in rows) / question_count
    summary = f"its dev score, {dev_score:.1f}, is no better than"
    if dev_score <= abstention_score + _SCORE_TOLERANCE:
        return f"{summary} always abstaining ({abstention_score:.1f})"
    if all(row.get("answerable_f1", score) > _MAX_RANDOM_SCORE for row, score in rows):
        return None
    try:
        records = _sample_answered_records(run)
        return f"{summary} guessing" if records and not _beats_random_spans(records) else None
    except (OSError, msgspec.DecodeError, MrcError) as error:
        log.warning("cannot compare %s with guessing: %s", run.dev_predictions_path, error)
        return None


def _sample_answered_records(run: runs.Run) -> list[Record]:
    """Sample the dev predictions that are not abstentions, decoding no more lines than needed."""
    path = run.dev_predictions_path
    lines = path.read_bytes().splitlines() if path.is_file() else []
    Random(0).shuffle(lines)
    records: list[Record] = []
    for line in lines:
        record = msgspec.json.decode(line, type=dict)
        if isinstance(prediction := record.get("prediction"), dict) and prediction.get("text"):
            records.append(record)
        if len(records) == _MAX_SAMPLE_SIZE:
            break
    return records


def _beats_random_spans(records: list[Record]) -> bool:
    """Compare the predicted spans with spans of as many words at random offsets in the text."""
    from mrc_cli.evaluation.scoring import choose_metric

    random = Random(0)
    totals = [0.0] * (1 + _RANDOM_TRIAL_COUNT)
    for record in records:
        metric = choose_metric(record)
        for index, prediction in enumerate([record["prediction"], *_draw_spans(record, random)]):
            statistics = metric.statistics({**record, "prediction": prediction})
            totals[index] += metric.scores(statistics, 1)[metric.headline]
    return totals[0] > max(totals[1:])


def _draw_spans(record: Record, random: Random) -> list[Record]:
    """Draw one random prediction for each trial."""
    text = "\n".join(get_texts(record))
    words = [match.span() for match in _WORD.finditer(text)] or [(0, len(text))]
    word_count = min(len(_WORD.findall(record["prediction"]["text"])) or 1, len(words))
    first_words = random.choices(range(len(words) - word_count + 1), k=_RANDOM_TRIAL_COUNT)
    spans = [(words[index][0], words[index + word_count - 1][1]) for index in first_words]
    return [{"text": text[start:end], "start": start} for start, end in spans]
