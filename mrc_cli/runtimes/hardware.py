"""Detection of cores and devices, which imports torch only if there may be a GPU."""

import ctypes
import os
import platform
import sys
from importlib.util import find_spec
from math import ceil
from pathlib import Path

from mrc_cli.errors import UsageError, create_unknown_name_error

_DEVICES = ("auto", "cpu", "cuda", "mps")


def count_usable_cores() -> int:
    """Count the cores in the process's affinity mask, limited by its cgroup quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota_path = Path("/sys/fs/cgroup/cpu.max")
    quota, period = quota_path.read_text().split() if quota_path.is_file() else ("max", "1")
    return min(cores or 1, sys.maxsize if quota == "max" else ceil(int(quota) / int(period)))


def is_main_process() -> bool:
    """Return whether this is the only process of a job, or rank 0 under torchrun."""
    return "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"


def choose_device() -> str:
    """Return `MRC_DEVICE` or, by default, the first available of `cuda`, `mps` and `cpu`."""
    device = os.environ.get("MRC_DEVICE") or "auto"
    if device not in _DEVICES:
        raise create_unknown_name_error("MRC_DEVICE", device, _DEVICES)
    is_apple = (sys.platform, platform.machine()) == ("darwin", "arm64")
    if device == "cpu" or (device == "auto" and not is_apple and not _may_have_cuda()):
        return "cpu"
    import torch

    is_available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device == "auto":
        return next(filter(is_available.get, is_available), "cpu")
    if not is_available[device]:
        raise UsageError(
            f"MRC_DEVICE is {device}, but torch finds no such device. Unset it, or use cpu."
        )
    return device


def _may_have_cuda() -> bool:
    """Return whether torch was built for CUDA and the driver finds a GPU."""
    spec = find_spec("torch")
    if not (spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda*"))):
        return False
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:  # no driver is installed
        return False
    return bool(driver.cuInit(0) == 0)
