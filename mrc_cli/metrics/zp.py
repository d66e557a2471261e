"""Zero-pronoun resolution: a hit is the exact span of any earlier mention."""

from collections.abc import Sequence

from mrc_cli.metrics.base import Metric, Statistics, get_gold_texts, get_predicted_text
from mrc_cli.records import Record, get_gold_answers, is_labelled


def is_hit(record: Record, text: str, start: int | None) -> bool:
    """Return whether the span is a gold antecedent. If either offset is None, compare only text."""
    return any(
        gold["text"] == text and (start is None or gold.get("start") in (None, start))
        for gold in get_gold_answers(record)
    )


class Zp(Metric):
    name = "zp"
    score_names = ("precision", "recall", "f1")
    headline = "f1"

    def statistics(self, record: Record) -> Statistics:
        """Return `(hit, is_resolved, is_anaphoric)`. A failed prediction counts as incorrect."""
        text, prediction = get_predicted_text(record), record.get("prediction")
        start = prediction.get("start") if isinstance(prediction, dict) else None
        hit = bool(text) and is_hit(record, text or "", start)
        golds, may_abstain = get_gold_texts(record)
        is_anaphoric = hit or not is_labelled(record) or (bool(golds) and not may_abstain)
        is_resolved = bool(text) or (text is None and not is_anaphoric)
        return float(hit), float(is_resolved), float(is_anaphoric)

    def scores(self, totals: Sequence[float], count: int) -> dict[str, float]:
        hit_count, resolved_count, anaphoric_count = totals
        if not resolved_count + anaphoric_count:  # no gold and no predicted antecedents
            return dict.fromkeys(self.score_names, 100.0)
        return {
            "precision": 100 * hit_count / (resolved_count or 1),
            "recall": 100 * hit_count / (anaphoric_count or 1),
            "f1": 200 * hit_count / (resolved_count + anaphoric_count),
        }

    def is_right(self, statistics: Statistics) -> bool:
        return bool(statistics[0]) or not any(statistics)
