"""The mutable state of a training run."""

from dataclasses import dataclass, field
from typing import Any

from mrc_cli.records import Record


@dataclass
class TrainingState:
    """Training progress, and the schedule values that training resolves as it runs.

    The dataclass fields are the metadata of a checkpoint. The schedule values are stored inside
    `settings`, so that passing those settings to a new run reproduces this one. Each is None until
    the user sets it or training resolves it.
    """

    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last validation
    log: list[Record] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # as of the last `sync_settings` call

    def __post_init__(self) -> None:
        self.total_steps: int | None = self.settings.get("steps")
        self.warmup_steps: int | None = self.settings.get("warmup_steps")
        self.decay_start: int | None = self.settings.get("decay_from")
        self.stop_step: int | None = self.settings.get("stop_at")
        self.validation_interval: int | None = self.settings.get("score_every")
        self.held_out_sample: int | None = self.settings.get("held_out_sample")
        self.dev_sample: int | None = self.settings.get("dev_sample")
        self.threshold_sample: int | None = self.settings.get("threshold_sample")

    def sync_settings(self) -> dict[str, Any]:
        """Copy the schedule values into `settings`, and return it."""
        self.settings = self.settings | {
            "steps": self.total_steps,
            "warmup_steps": self.warmup_steps,
            "decay_from": self.decay_start,
            "stop_at": self.stop_step,
            "score_every": self.validation_interval,
            "held_out_sample": self.held_out_sample,
            "dev_sample": self.dev_sample,
            "threshold_sample": self.threshold_sample,
        }
        return self.settings

    @property
    def needs_threshold_refit(self) -> bool:
        """Whether the threshold is fitted on more questions than validation uses."""
        return (self.threshold_sample or 0) > (self.held_out_sample or 0)
