from math import inf

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

from mrc_cli.settings import Settings
from mrc_cli.training.schedule import Schedule
from mrc_cli.training.state import TrainingState


def simulate_schedule(settings, get_step_budget=lambda step: inf):
    """Return each step's `(rate, should_validate)`, and the resolved settings."""
    state = TrainingState(settings=asdict(settings))
    schedule, steps = Schedule(settings, state, steps_per_epoch=20), []
    while (step := len(steps)) < schedule.last_step:
        schedule.update_plan(step, get_step_budget(step))
        steps.append((schedule.compute_rate(step), schedule.should_validate(step + 1)))
    return steps, Settings(**state.sync_settings())


def test_rate_warms_up_stays_constant_and_decays():
    steps, _ = simulate_schedule(Settings(steps=8, warmup_steps=1, decay_share=0.5))
    assert [rate for rate, _ in steps] == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]


def test_validation_runs_after_each_epoch():
    steps, _ = simulate_schedule(Settings(epochs=3))
    assert [step for step, (_, is_due) in enumerate(steps, 1) if is_due] == [20, 40, 60]


@given(st.lists(st.floats(0.2, 3), min_size=60, max_size=60), st.floats(0, 120))
def test_resolved_settings_reproduce_time_limited_schedule(step_times, budget):
    steps, resolved_settings = simulate_schedule(
        Settings(epochs=3, decay_share=0.6),
        lambda step: (budget - sum(step_times[:step])) / step_times[step],
    )
    assert steps[-1][1] and all(0 < rate <= 1 for rate, _ in steps)
    assert sum(step_times[: len(steps) - 1]) <= budget
    assert simulate_schedule(resolved_settings)[0] == steps


def test_warmup_fraction_and_milestones():
    settings = Settings(steps=6, warmup_fraction=0.1, decay_share=0, rate_milestones="4:0.2,2:0.5")
    assert [rate for rate, _ in simulate_schedule(settings)[0]] == [0.5, 1, 0.5, 0.5, 0.2, 0.2]
