"""Data-parallel training under torchrun.

The main process tracks the time budget, validates and writes the run directory. A batch is a
function of the step, so it broadcasts only the step index and the learning-rate multiplier.
"""

import os
from datetime import timedelta
from typing import Any

import torch

from mrc_cli.runtimes.hardware import choose_device, count_usable_cores

_PROCESS_GROUP_TIMEOUT = timedelta(hours=6)  # workers block while the main process validates


class ProcessGroup:
    """Collective operations, which are no-ops in a single process."""

    def __init__(self) -> None:
        self.device, self.size, self.rank = torch.device(choose_device()), 1, 0
        # accelerate fixes one device for the whole process, so only torchrun's processes use it.
        if "LOCAL_RANK" in os.environ:
            from accelerate import Accelerator, InitProcessGroupKwargs

            self._accelerator = accelerator = Accelerator(
                cpu=self.device.type == "cpu",
                kwargs_handlers=[InitProcessGroupKwargs(timeout=_PROCESS_GROUP_TIMEOUT)],
            )
            self.device, self.size = accelerator.device, accelerator.num_processes
            self.rank = accelerator.process_index
        cores = max(1, count_usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        # torchrun defaults to one thread per process, regardless of the core count.
        torch.set_num_threads(cores if self.size > 1 else min(cores, torch.get_num_threads()))

    def broadcast_object(self, message: Any = None) -> Any:
        """Return the main process's `message` in every process."""
        if self.size == 1:
            return message
        from accelerate.utils import broadcast_object_list

        return broadcast_object_list([message])[0]

    def broadcast_weights(self, network: torch.nn.Module) -> None:
        if self.size > 1:
            from accelerate.utils import broadcast

            broadcast([parameter.data for parameter in network.parameters()])

    def all_reduce(self, network: torch.nn.Module, loss: torch.Tensor) -> torch.Tensor:
        """Sum the gradients of `network` across processes, and return the summed `loss`.

        DistributedDataParallel is unsuitable: it requires a backward pass through `forward` in
        every process, but a shard can be empty, and distillation calls `score` directly.
        """
        if self.size == 1:
            return loss
        for parameter in network.parameters():
            if parameter.requires_grad:
                # `grad` is None if the shard is empty or does not use the parameter.
                gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
                parameter.grad = self._accelerator.reduce(gradient, "sum")
        total_loss: torch.Tensor = self._accelerator.reduce(loss, "sum")
        return total_loss
