"""Run the network on a device."""

import math
import os
import shutil
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from derain.errors import DerainError, needs_extra
from derain.models.weights import Weights

DEVICES = ("auto", "cpu", "cuda", "mps")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = CORES // math.ceil(CORES / 6)  # frames in flight; further cores share each one's work


class Runtime(Protocol):
    def __call__(self, stack: np.ndarray) -> np.ndarray:
        """An aligned stack (5, H, W) to its rain (H, W), in float32. Safe from several threads."""


def open_runtime(weights: Weights, device: str) -> Runtime:
    if device not in DEVICES:
        raise DerainError(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
    if device == "auto":
        device = "cuda" if _has_cuda() else "cpu"
    if device == "cpu":
        from derain.runtime.cpu import CpuRuntime

        return CpuRuntime(weights)
    with needs_extra("torch"):
        from derain.runtime.pytorch import TorchRuntime
    return TorchRuntime(weights, device)


def _has_cuda() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):  # spares a slow import
        return False
    import torch

    return torch.cuda.is_available()
