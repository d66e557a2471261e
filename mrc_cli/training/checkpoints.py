"""Save and restore training checkpoints, as safetensors files that are replaced atomically."""

from dataclasses import asdict
from pathlib import Path

import torch

from mrc_cli.models.network import Network
from mrc_cli.models.weights import load_tensors, save_tensors, translate_read_errors
from mrc_cli.runtimes.torch_runtime import report_model_out_of_memory
from mrc_cli.training.state import TrainingState


def save_checkpoint(
    network: Network, optimiser: torch.optim.Optimizer, state: TrainingState, path: Path
) -> None:
    tensors: dict[str, torch.Tensor] = {
        f"network/{name}": parameter for name, parameter in network.named_parameters()
    }
    for index, optimiser_state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in optimiser_state.items()}
    save_tensors(tensors, asdict(state), path)


def restore_checkpoint(network: Network, optimiser: torch.optim.Optimizer, path: Path) -> None:
    tensors = load_tensors(path, network, prefix="network/")
    with translate_read_errors(path), torch.no_grad():
        for name, parameter in network.named_parameters():
            parameter.copy_(tensors.pop(f"network/{name}"))
    optimiser_state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        _, index, name = key.split("/")
        optimiser_state.setdefault(int(index), {})[name] = tensor.clone()
    with report_model_out_of_memory("the optimiser's state"):
        optimiser.load_state_dict({**optimiser.state_dict(), "state": optimiser_state})
