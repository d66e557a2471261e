"""One optimisation step: forward and backward passes, gradient reduction and the update."""

from math import isfinite
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch.nn import Parameter
from torch.nn.utils import clip_grad_norm_

from mrc_cli.errors import MrcError
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Network, collate_windows, copy_to_device, group_by_length
from mrc_cli.runtimes.torch_runtime import report_model_out_of_memory, translate_out_of_memory
from mrc_cli.settings import EncoderSettings, QuestionSettings, Settings
from mrc_cli.training.determinism import use_deterministic_kernels
from mrc_cli.training.distillation import Teacher
from mrc_cli.training.process_group import ProcessGroup
from mrc_cli.training.samplers import TrainingWindow

_MAX_TIMED_TOKENS = 2048


class DivergenceError(MrcError):
    """The loss or the gradient norm is not finite."""


class TrainStep:
    """A network and its optimiser.

    Attributes:
        is_warm_start: Whether there is no teacher and no randomly initialised trainable parameter.
    """

    def __init__(
        self,
        network: Network,
        initial_weights: dict[str, torch.Tensor],
        settings: Settings,
        process_group: ProcessGroup,
        teacher: Teacher | None,
    ) -> None:
        """Load each tensor of `initial_weights` whose name and shape match a parameter."""
        encoder = network.find_module(PretrainedEncoder)
        pretrained_parameters: set[Parameter] = set()
        if encoder and process_group.device.type == "cpu":
            encoder.use_eager_attention()  # in bf16, torch's fused kernel is slower on a CPU
        if encoder and isinstance(settings, EncoderSettings):
            encoder.freeze_layers(settings.frozen_share)
            encoder.set_dropout(settings.dropout)
            pretrained_parameters = set(encoder.list_pretrained_parameters())
        self.is_warm_start = teacher is None
        for name, parameter in network.named_parameters():
            if name in initial_weights and initial_weights[name].shape == parameter.shape:
                parameter.data = initial_weights[name].data
            elif parameter.requires_grad and parameter not in pretrained_parameters:
                self.is_warm_start = False
        with report_model_out_of_memory("the model's weights"):
            self.network = network.to(process_group.device)
        self.bf16 = settings.precision == "bf16"
        self._settings, self._process_group, self._teacher = settings, process_group, teacher
        parameter_groups = _build_parameter_groups(network, pretrained_parameters, settings)
        self.optimiser = torch.optim.AdamW(parameter_groups, fused=True)
        self._base_rates = [group["lr"] for group in self.optimiser.param_groups]

    def step(self, batch: list[TrainingWindow], step: int, rate: float) -> float:
        """Update the weights, with each process computing the gradients of one shard of `batch`.

        Args:
            batch: The complete batch, identical in every process.
            step: The zero-based step index. It seeds dropout, so a resumed run is reproducible.
            rate: The learning-rate multiplier.

        Returns:
            The mean loss of the batch.
        """
        rank, world_size = self._process_group.rank, self._process_group.size
        torch.manual_seed((self._settings.seed * 2**31 + step * world_size + rank) % 2**64)
        shard_loss = self._accumulate_gradients(batch[rank::world_size], len(batch))
        with report_model_out_of_memory("the gradients and the optimiser's state"):
            total_loss = self._process_group.all_reduce(self.network, shard_loss)
            norm = clip_grad_norm_(self.network.parameters(), self._settings.max_gradient_norm)
            loss = total_loss.item()
            if not isfinite(loss + float(norm)):
                raise DivergenceError(f"the loss is not finite at step {step + 1}")
            for group, base_rate in zip(self.optimiser.param_groups, self._base_rates, strict=True):
                group["lr"] = rate * base_rate
            self.optimiser.step()
        self.optimiser.zero_grad()
        return loss

    def measure_token_seconds(self, batch: list[TrainingWindow]) -> float:
        """Time a forward and backward pass per token, after a warm-up. Discard the gradients."""
        lengths = [window.token_count for window in batch]
        max_tokens = min(_MAX_TIMED_TOKENS, self._settings.tokens_per_pass or 1)
        windows = [batch[index] for index in group_by_length(lengths, max_tokens)[0]]
        for _ in range(2):
            start_time = perf_counter()
            self._accumulate_gradients(windows, len(windows)).item()  # synchronises the device
        seconds = perf_counter() - start_time
        self.optimiser.zero_grad()
        return seconds / sum(window.token_count for window in windows)

    def _accumulate_gradients(self, shard: list[TrainingWindow], batch_size: int) -> torch.Tensor:
        """Backpropagate in micro-batches of `tokens_per_pass`; return the shard's loss term."""
        self.network.train()
        device, tokens_per_pass = self._process_group.device, self._settings.tokens_per_pass
        total_loss = torch.zeros((), device=device)
        lengths = [window.token_count for window in shard]
        for indexes in group_by_length(lengths, tokens_per_pass or 1):
            windows = [shard[index] for index in indexes]
            with (
                use_deterministic_kernels(device),
                translate_out_of_memory(f"--set tokens_per_pass={tokens_per_pass}"),
            ):
                with torch.autocast(device.type, torch.bfloat16, self.bf16):
                    loss = self._compute_loss(windows) * len(windows) / batch_size
                torch.autograd.backward(loss)
            total_loss += loss.detach()
        return total_loss

    def _compute_loss(self, windows: list[TrainingWindow]) -> torch.Tensor:
        device = self._process_group.device
        batch = collate_windows([window.inputs for window in windows], device)
        if self._teacher and isinstance(self._settings, QuestionSettings):
            return self._teacher.compute_loss(self.network, windows, batch, self._settings)
        spans = np.array([(window.first, window.last) for window in windows], np.int64)
        labels = copy_to_device(spans, device)
        loss: torch.Tensor = self.network(batch, *labels.T)
        return loss


def _build_parameter_groups(
    network: Network, pretrained_parameters: set[Parameter], settings: Settings
) -> list[dict[str, Any]]:
    """Give new layers `head_learning_rate`, and exempt biases and norms from weight decay."""
    base_rate = settings.learning_rate
    head_rate = settings.head_learning_rate if isinstance(settings, EncoderSettings) else base_rate
    groups: dict[tuple[float, float], list[Parameter]] = {}
    for parameter in network.parameters():
        if parameter.requires_grad:
            rate = base_rate if parameter in pretrained_parameters else head_rate
            decay = settings.weight_decay if parameter.dim() > 1 else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
    return [
        {"params": parameters, "lr": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
