"""The SQuAD 2.0 scorer (Rajpurkar, Jia and Liang 2018)."""

from mrc_cli.metrics.squad import Squad


class Squad2(Squad):
    name = "squad2"

    def compare(self, predicted: str, golds: set[str]) -> tuple[float, float]:
        # A predicted or gold answer that normalises to an empty string means "no answer".
        if not predicted:
            score = float(not any(golds))
            return score, score
        return super().compare(predicted, golds)
