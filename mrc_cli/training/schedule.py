"""The step count and the learning-rate schedule.

The rate warms up, stays constant, then decays linearly to zero. The step count adapts to the time
budget until the decay starts and is fixed from then on, so the stored values reproduce the run
without a time budget.
"""

from math import ceil

from mrc_cli.settings import Settings, parse_rate_milestones
from mrc_cli.training.state import TrainingState

_MAX_EPOCHS, _MIN_STEPS = 20, 60


def resolve_epochs(settings: Settings, steps_per_epoch: int) -> float:
    """Return `epochs`, or a default that is raised for a data set with few steps per epoch."""
    min_epochs = ceil(_MIN_STEPS / steps_per_epoch)
    return settings.epochs or min(_MAX_EPOCHS, max(settings.default_epochs, min_epochs))


class Schedule:
    """Resolves the schedule values in a `TrainingState`."""

    def __init__(self, settings: Settings, state: TrainingState, steps_per_epoch: int) -> None:
        self._state, self._steps_per_epoch = state, steps_per_epoch
        self._warmup_fraction, self._decay_fraction = settings.warmup_fraction, settings.decay_share
        self._milestones = parse_rate_milestones(settings.rate_milestones)
        epochs = resolve_epochs(settings, steps_per_epoch)
        self._requested_steps = state.total_steps or ceil(epochs * steps_per_epoch)
        self.planned_steps = self._requested_steps

    def fix_total_steps(self) -> None:
        """Stop adapting `planned_steps` to the time budget."""
        self._state.total_steps = self.planned_steps

    def update_plan(self, step: int, step_budget: float) -> None:
        """Update the schedule before `step`, given time for `step_budget` more steps."""
        state = self._state
        if state.total_steps is None:
            self.planned_steps = max(step + 1, int(min(self._requested_steps, step + step_budget)))
        if state.warmup_steps is None:
            state.warmup_steps = ceil(self._warmup_fraction * self.planned_steps)
        if state.validation_interval is None:
            midpoint = ceil(self.planned_steps / 2)
            is_short = self.planned_steps < 1.5 * self._steps_per_epoch
            state.validation_interval = midpoint if is_short else self._steps_per_epoch
        planned_decay_start = int((1 - self._decay_fraction) * self.planned_steps)
        if state.decay_start is None and step >= planned_decay_start:
            state.decay_start = step
        if state.decay_start is not None and step >= state.decay_start:
            self.fix_total_steps()
        if step_budget < 2 and step + 1 < self.last_step:
            self.fix_total_steps()
            state.stop_step = step + 1

    @property
    def last_step(self) -> int:
        return min(self.planned_steps, self._state.stop_step or self.planned_steps)

    def compute_rate(self, step: int) -> float:
        """Return the learning-rate multiplier, in (0, 1]."""
        decay_start, total_steps = self._state.decay_start, self.planned_steps
        warmup_rate = (step + 1) / ((self._state.warmup_steps or 0) + 1)
        factors = [1.0, *(factor for start, factor in self._milestones if step >= start)]
        if decay_start is None or step < decay_start:
            return factors[-1] * min(warmup_rate, 1.0)
        return factors[-1] * min(warmup_rate, (total_steps - step) / (total_steps - decay_start))

    def should_validate(self, completed_steps: int) -> bool:
        """Validate after the last step, and at each interval that is not just before it."""
        interval = self._state.validation_interval or self.planned_steps
        is_fixed = self._state.total_steps is not None
        is_near_end = is_fixed and self.planned_steps - completed_steps < interval / 2
        is_on_interval = completed_steps % interval == 0
        return completed_steps == self.last_step or (is_on_interval and not is_near_end)
