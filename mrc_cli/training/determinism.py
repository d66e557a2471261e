"""Deterministic CUDA kernels, so that a resumed run reproduces an uninterrupted one."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.utils.deterministic
from torch.backends import cudnn


@contextmanager
def use_deterministic_kernels(device: torch.device) -> Iterator[None]:
    """Enable deterministic algorithms on a CUDA device, then restore the caller's settings.

    A caller's `warn_only=True` is preserved, for plug-in readers whose operators have no
    deterministic implementation. CUBLAS_WORKSPACE_CONFIG is not set: torch allocates a cuBLAS
    workspace per stream, and some versions parse that variable on every matrix product.
    """
    if device.type != "cuda":
        yield
        return
    flags = torch.utils.deterministic
    previous_mode = torch.get_deterministic_debug_mode()
    previous_flags = cudnn.benchmark, flags.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode(previous_mode or "error")
    # Benchmarking selects convolution kernels by timing; filling adds a kernel per allocation.
    cudnn.benchmark = flags.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(previous_mode)
        cudnn.benchmark, flags.fill_uninitialized_memory = previous_flags  # type: ignore[attr-defined]
