"""Run the network on a device."""

import math
import os
import shutil
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from derain.errors import DerainError, needs_extra
from derain.models.designs import Design
from derain.models.weights import Weights, graph_path

DEVICES = ("auto", "cpu", "cuda", "mps")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = CORES // math.ceil(CORES / 6)  # frames in flight; further cores share each one's work


class Runtime(Protocol):
    """Arrays are float32. Safe from several threads; raises MemoryError if the device is full."""

    weights: Weights
    design: Design

    def encode(self, planes: np.ndarray) -> Any:
        """One frame's planes (P, H, W) to its features, in a form of the runtime's own."""

    def decode(self, own: Any, *neighbours: Any) -> np.ndarray:
        """A frame's rain (C, H, W), from its features and then the past's and the future's."""


def open_runtime(weights: Weights, device: str) -> Runtime:
    if device not in DEVICES:
        raise DerainError(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
    if device == "auto":
        device = "cuda" if _has_cuda() else "cpu"
    exported = graph_path(weights.design, "decode").exists()
    if device == "cpu" and exported and find_spec("openvino"):  # a bare training host has none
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
