"""Calibration metrics: how closely confidences match accuracy."""

from mrc_cli.records import Record

_BIN_COUNT = 10


class CalibrationError:
    """Expected calibration error, over bins of equal width, and the Brier score."""

    def __init__(self) -> None:
        self._bin_errors = [0.0] * _BIN_COUNT  # sums of confidence minus correctness
        self._squared_error = 0.0
        self._count = 0

    def add_prediction(self, confidence: float, is_correct: bool) -> None:
        error = confidence - is_correct
        self._bin_errors[min(int(confidence * _BIN_COUNT), _BIN_COUNT - 1)] += error
        self._squared_error += error * error
        self._count += 1

    def compute_scores(self) -> dict[str, float]:
        if not self._count:
            return {}
        ece = sum(map(abs, self._bin_errors)) / self._count
        return {"ece": ece, "brier": self._squared_error / self._count}


def get_confidence(record: Record) -> float | None:
    prediction = record.get("prediction")
    if type(prediction) is not dict or (value := prediction.get("confidence")) is None:
        return None
    return value if isinstance(value, int | float) and 0 <= value <= 1 else None
