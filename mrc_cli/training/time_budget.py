"""The --max-minutes budget, and estimates of the time that each phase of training takes."""

from collections import deque
from dataclasses import dataclass, field
from math import inf
from statistics import median
from time import monotonic

from mrc_cli.errors import UsageError
from mrc_cli.training.state import TrainingState

_SAFETY_MARGIN_SECONDS = 5
_VALIDATION_FRACTION, _DEV_SCORING_FRACTION, _MAX_THRESHOLD_FRACTION = 0.07, 0.04, 0.2  # of budget
_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 20, 500
_THRESHOLD_SAMPLE_SIZE = 100  # fewer questions cannot resolve an abstention rate of 1%
_MIN_TIMING_COUNT, _MAX_TIMING_COUNT = 3, 101


class TimeBudget:
    """A wall-clock limit. All values are in seconds."""

    def __init__(self, max_minutes: float | None) -> None:
        if max_minutes is not None and not max_minutes > 0:
            raise UsageError(f"--max-minutes is {max_minutes}; it must be more than 0")
        self._start_time = monotonic()
        self.limit = inf if max_minutes is None else 60 * max_minutes

    def add_elapsed(self, seconds: float) -> None:
        """Count the time that a run used before it was resumed."""
        self._start_time -= seconds

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start_time

    @property
    def remaining(self) -> float:
        return self.limit - _SAFETY_MARGIN_SECONDS - self.elapsed


@dataclass
class CostEstimates:
    """Estimated durations. Measurements replace the initial estimates as training runs."""

    tokens_per_step: float
    step_seconds: float
    question_seconds: float  # per question, in validation
    exact_question_seconds: float  # per question, with float weights
    export_seconds: float
    step_timings: deque[tuple[float, int]] = field(  # (seconds, token count)
        default_factory=lambda: deque(maxlen=_MAX_TIMING_COUNT)
    )

    def record_step(self, seconds: float, token_count: int) -> None:
        """Update `step_seconds` from the time per token, since batches vary threefold in size."""
        self.step_timings.append((seconds, token_count))
        if len(self.step_timings) >= _MIN_TIMING_COUNT:
            total_seconds, total_tokens = map(sum, zip(*self.step_timings, strict=True))
            self.step_seconds = total_seconds / total_tokens * self.tokens_per_step

    def compute_median_step_seconds(self) -> float | None:
        """Return the step time for the log. Unlike the mean, it is robust to a machine stall."""
        token_seconds = [seconds / token_count for seconds, token_count in self.step_timings]
        return round(median(token_seconds) * self.tokens_per_step, 4) if token_seconds else None

    def choose_sample_sizes(
        self,
        state: TrainingState,
        budget: TimeBudget,
        epoch_count: float,
        held_out_count: int,
        dev_count: int,
    ) -> None:
        """Set the sample sizes that are None in `state`, at 3 held-out questions per dev one."""
        validation_count = max(2, round(epoch_count))
        capacity = _VALIDATION_FRACTION * budget.limit / validation_count / self.question_seconds

        def clamp_size(size: float, available_count: int) -> int:
            return int(min(max(size, _MIN_SAMPLE_SIZE), _MAX_SAMPLE_SIZE, available_count))

        state.held_out_sample = state.held_out_sample or clamp_size(0.75 * capacity, held_out_count)
        state.dev_sample = state.dev_sample or clamp_size(0.25 * capacity, dev_count)

        threshold_size = min(_THRESHOLD_SAMPLE_SIZE, held_out_count)
        if threshold_size * self.question_seconds > _MAX_THRESHOLD_FRACTION * budget.limit:
            threshold_size = 0
        state.threshold_sample = state.threshold_sample or max(
            state.held_out_sample, threshold_size
        )

    def estimate_validation_seconds(self, state: TrainingState) -> float:
        return self.question_seconds * ((state.held_out_sample or 0) + (state.dev_sample or 0))

    def estimate_finalisation_seconds(
        self, state: TrainingState, budget: TimeBudget, dev_count: int
    ) -> float:
        """Estimate the last validation, the threshold refit, the export and the dev scoring."""
        dev_seconds = min(
            dev_count * self.exact_question_seconds, _DEV_SCORING_FRACTION * budget.limit
        )
        refit_count = (state.threshold_sample or 0) if state.needs_threshold_refit else 0
        scoring_seconds = dev_seconds + refit_count * self.question_seconds
        return self.estimate_validation_seconds(state) + scoring_seconds + self.export_seconds
