"""The training plan: resolved settings, sampler, network, schedule and time estimates."""

import dataclasses
import logging
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from math import ceil, inf
from statistics import fmean
from typing import Protocol

import torch
from msgspec.structs import asdict, replace

from mrc_cli.features.windows import Featuriser
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.loading import ModelComponents
from mrc_cli.records import Record
from mrc_cli.settings import EncoderSettings, Settings
from mrc_cli.training.derived_settings import resolve_hardware_settings
from mrc_cli.training.distillation import Teacher
from mrc_cli.training.process_group import ProcessGroup
from mrc_cli.training.samplers import BatchSampler
from mrc_cli.training.schedule import Schedule, resolve_epochs
from mrc_cli.training.splits import DataSplits
from mrc_cli.training.state import TrainingState
from mrc_cli.training.time_budget import CostEstimates, TimeBudget
from mrc_cli.training.train_step import TrainStep

_OPTIMISER_OVERHEAD = 1.1  # step time divided by gradient time
_EXPORT_SECONDS_PER_PARAMETER = 2e-7
_ESTIMATE_QUESTION_COUNT = 100
_EXPECTED_WINDOW_COUNT = 6  # read from a long text before the search stops early

log = logging.getLogger(__name__)


class TrainingDataset(Protocol):
    """A task's tokenised training records."""

    def adapt_fast_recipe(self, settings: Settings, overrides: Collection[str]) -> Settings:
        """Return the `fast` recipe's settings, adapted to this data except for `overrides`."""

    def create_sampler(self, settings: Settings) -> tuple[Settings, Featuriser, BatchSampler]:
        """Return the settings with their lengths resolved, the featuriser and the sampler."""


@dataclass(frozen=True)
class TrainingInputs:
    """The inputs that do not depend on the recipe."""

    model: str
    components: ModelComponents
    splits: DataSplits
    dataset: TrainingDataset
    process_group: ProcessGroup
    teacher: Teacher | None


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    """Everything that `Trainer` needs. Use `create_plan` to build one."""

    settings: Settings
    state: TrainingState
    splits: DataSplits
    featuriser: Featuriser
    sampler: BatchSampler
    train_step: TrainStep
    process_group: ProcessGroup
    schedule: Schedule
    budget: TimeBudget
    costs: CostEstimates

    def estimate_remaining_seconds(self) -> float:
        remaining_steps = self.schedule.last_step - self.state.step
        return remaining_steps * self.costs.step_seconds + self._estimate_overhead_seconds()

    def update_schedule(self) -> None:
        """Adapt the schedule to the remaining time budget."""
        available_seconds = self.budget.remaining - self._estimate_overhead_seconds()
        step_budget = (
            inf if available_seconds == inf else available_seconds / self.costs.step_seconds
        )
        self.schedule.update_plan(self.state.step, step_budget)

    def _estimate_overhead_seconds(self) -> float:
        """Estimate the remaining validations and the finalisation."""
        state, costs = self.state, self.costs
        interval = state.validation_interval or self.sampler.steps_per_epoch
        reachable_step = state.step + self.budget.remaining / costs.step_seconds
        last_step = min(self.schedule.last_step, reachable_step)
        validation_count = max(0, ceil(last_step / interval - 0.5) - 1 - state.step // interval)
        finalisation = costs.estimate_finalisation_seconds(state, self.budget, len(self.splits.dev))
        return validation_count * costs.estimate_validation_seconds(state) + finalisation

    def log_summary(self, recipe: str) -> None:
        settings, frozen_summary = self.settings, ""
        encoder = self.train_step.network.find_module(PretrainedEncoder)
        if encoder and _get_frozen_fraction(settings):
            layers = f"{encoder.frozen_layer_count} of {encoder.layer_count} layers"
            frozen_summary = f"the embeddings and {layers} frozen, "
        log.info(
            "recipe %s on %s: %sbatch %s, learning rate %g, %s; %s",
            *(recipe, self.process_group.device.type, frozen_summary, settings.batch_size),
            *(settings.learning_rate, settings.precision, self.sampler.format_summary()),
        )
        step_count = self.schedule.last_step
        seconds = min(self.budget.elapsed + self.estimate_remaining_seconds(), self.budget.limit)
        log.info(
            "%s training and %s held-out questions; about %s steps (%.2g epochs), and "
            "about %.1f minutes in all",
            *(f"{len(self.splits.train):,}", len(self.splits.held_out), f"{step_count:,}"),
            *(step_count / self.sampler.steps_per_epoch, seconds / 60),
        )


def create_plan(
    inputs: TrainingInputs,
    settings: Settings,
    budget: TimeBudget,
    resumed_state: TrainingState | None = None,
) -> TrainingPlan:
    """Resolve the derived settings, build the network, and time it to estimate costs."""
    process_group, components, splits = inputs.process_group, inputs.components, inputs.splits
    settings = resolve_hardware_settings(settings, process_group.device)
    settings, featuriser, sampler = inputs.dataset.create_sampler(settings)
    settings = replace(settings, epochs=resolve_epochs(settings, sampler.steps_per_epoch))
    state = dataclasses.replace(resumed_state or TrainingState(), settings=asdict(settings))
    schedule = Schedule(settings, state, sampler.steps_per_epoch)

    torch.manual_seed(settings.seed)
    network = components.build_network(inputs.model, settings)
    learner = TrainStep(
        network, components.initial_weights, settings, process_group, inputs.teacher
    )

    costs = _estimate_costs(inputs, settings, featuriser, sampler, learner)
    step_count = min(schedule.planned_steps, budget.limit / costs.step_seconds)
    epoch_count = step_count / sampler.steps_per_epoch
    costs.choose_sample_sizes(state, budget, epoch_count, len(splits.held_out), len(splits.dev))
    return TrainingPlan(
        settings=settings,
        state=state,
        splits=splits,
        featuriser=featuriser,
        sampler=sampler,
        train_step=learner,
        process_group=process_group,
        schedule=schedule,
        budget=budget,
        costs=costs,
    )


def _get_frozen_fraction(settings: Settings) -> float:
    return settings.frozen_share if isinstance(settings, EncoderSettings) else 0


def _estimate_costs(
    inputs: TrainingInputs,
    settings: Settings,
    featuriser: Featuriser,
    sampler: BatchSampler,
    learner: TrainStep,
) -> CostEstimates:
    def count_tokens(record: Record) -> int:
        windows = islice(featuriser.iter_record_windows(record), _EXPECTED_WINDOW_COUNT)
        return sum(len(window.inputs["ids"]) for window in windows)

    tokens_per_step = sampler.compute_tokens_per_step()
    token_seconds = learner.measure_token_seconds(sampler[0])
    # In trainable layers, a backward pass costs twice a forward pass.
    forward_seconds = token_seconds / (3 - 2 * _get_frozen_fraction(settings))
    records = inputs.splits.held_out[:_ESTIMATE_QUESTION_COUNT]
    question_seconds = forward_seconds * fmean(map(count_tokens, records))
    parameter_count = sum(parameter.numel() for parameter in learner.network.parameters())
    gradient_seconds = token_seconds * tokens_per_step / inputs.process_group.size
    return CostEstimates(
        tokens_per_step=tokens_per_step,
        step_seconds=gradient_seconds * _OPTIMISER_OVERHEAD,
        question_seconds=1.2 * question_seconds,
        exact_question_seconds=question_seconds * (2 if learner.bf16 else 1),
        export_seconds=3 + parameter_count * _EXPORT_SECONDS_PER_PARAMETER,
    )
