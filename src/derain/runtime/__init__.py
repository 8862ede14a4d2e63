"""Run the network on a device."""

import math
import os
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Protocol, TypeVar

from derain.alignment.kit import Array
from derain.errors import DerainError, needs_extra
from derain.models.designs import Design
from derain.models.weights import Weights, graph_path

T = TypeVar("T")
DEVICES = ("auto", "cpu", "cuda", "mps")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = CORES // math.ceil(CORES / 6)  # frames in flight; further cores share each one's work


class Runtime(Protocol):
    """Arrays are float32. Safe from several threads; raises MemoryError if the device is full."""

    weights: Weights
    design: Design
    resident: bool = False  # whether frames are aligned on its device, as tensors

    def place(self, picture: Array) -> Array:
        """Move a picture to where frames are aligned."""
        return picture

    def hand_back(self, picture: Array, like: Array) -> Array:
        """Move a picture from there to where `like` lies."""
        return picture

    def align(self, step: Callable[..., T], *arguments: Any) -> T:
        """Take one step of alignment, on pictures that were placed."""
        return step(*arguments)

    def encode(self, planes: Array) -> Any:
        """One frame's planes (P, H, W) to its features, in a form of the runtime's own."""

    def decode(self, own: Any, *neighbours: Any) -> Array:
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
        from derain.runtime.gpu import GpuRuntime
        from derain.runtime.pytorch import TorchRuntime
    return (GpuRuntime if device == "cuda" else TorchRuntime)(weights, device)


def _has_cuda() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):  # spares a slow import
        return False
    import torch

    return torch.cuda.is_available()
