"""The CUDA-specific logic that can be tested without a device."""

from types import SimpleNamespace

import pytest
import torch

import mrc_cli
from mrc_cli import MrcError
from mrc_cli.models.network import Network
from mrc_cli.settings import Settings
from mrc_cli.training.derived_settings import resolve_hardware_settings
from mrc_cli.training.determinism import use_deterministic_kernels

CUDA = torch.device("cuda")


def get_determinism_flags():
    return (
        torch.get_deterministic_debug_mode(),
        torch.backends.cudnn.benchmark,
        torch.utils.deterministic.fill_uninitialized_memory,
    )


@pytest.mark.parametrize(("caller_mode", "expected_mode"), [(0, 2), (1, 1), (2, 2)])
def test_determinism_flags_are_set_then_restored(caller_mode, expected_mode, monkeypatch, request):
    request.addfinalizer(lambda: torch.set_deterministic_debug_mode(0))
    torch.set_deterministic_debug_mode(caller_mode)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with pytest.raises(KeyboardInterrupt), use_deterministic_kernels(CUDA):
        assert get_determinism_flags() == (expected_mode, False, False)
        raise KeyboardInterrupt
    assert get_determinism_flags() == (caller_mode, True, True)


@pytest.mark.parametrize(("gigabytes", "expected"), [(24, 8192), (80, 16_384)])
def test_default_tokens_per_pass_follows_gpu_memory(gigabytes, expected, monkeypatch):
    properties = SimpleNamespace(total_memory=gigabytes * 10**9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
    assert resolve_hardware_settings(Settings(precision="bf16"), CUDA).tokens_per_pass == expected


@pytest.mark.parametrize(
    ("owner", "method", "message"),
    [(Network, "to", "the model's weights"), (torch.optim.AdamW, "step", "the optimiser's state")],
)
def test_out_of_memory_outside_a_pass_is_reported(owner, method, message, monkeypatch):
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(owner, method, raise_out_of_memory)
    with pytest.raises(MrcError, match=f"out of memory for .*{message}"):
        mrc_cli.train("bidaf", "sample-en", vectors="random", width=8, steps=1)
