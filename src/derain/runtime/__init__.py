"""Run a network on a device. A runtime does nothing else: it takes and gives NumPy arrays."""

import logging
import os
import re
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from derain.errors import DerainError, needs_extra
from derain.weights.architectures import ARCHITECTURES, Architecture
from derain.weights.file import Weights, graph_path

log = logging.getLogger(__name__)
Features = Sequence[Any]  # arrays of the runtime's own kind, which stay on its device


class Runtime(Protocol):
    """It is safe to call from several threads, and raises MemoryError if its device is full."""

    name: str  # the library, device and precision, which together decide the exact pixels
    weights: Weights
    architecture: Architecture

    def encode(self, planes: np.ndarray) -> Features:
        """Turn one frame's planes (P, H, W), in bytes or floats, into its features."""

    def decode(
        self, own: Features, *neighbours: Features, hint: np.ndarray | None = None
    ) -> np.ndarray:
        """A frame's rain (C, H, W), from its features and then the past's and the future's."""


def open_runtime(weights: Weights, device: str) -> Runtime:
    """`auto` takes an NVIDIA GPU only after the network has run on it."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise DerainError(f"device must be one of auto, cpu, cuda, cuda:N, mps, not {device!r}")
    if device == "auto":
        if _may_have_cuda():
            try:
                return _proven(open_runtime(weights, "cuda"))
            except Exception as error:  # a GPU fails in many ways, and the CPU answers them all
                reason = str(error).partition("\n")[0] or type(error).__name__
                log.warning("the GPU cannot be used (%s), so the CPU is", reason)
        device = "cpu"
    # A bare training host has no OpenVINO.
    if device == "cpu" and _is_exported(weights.architecture) and find_spec("openvino"):
        from derain.runtime.cpu import CpuRuntime

        return CpuRuntime(weights)
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages; page faults double the time
    with needs_extra("torch"):
        from derain.runtime.pytorch import TorchRuntime
    return TorchRuntime(weights, device)


def _is_exported(architecture: Architecture) -> bool:
    """Only the stem on bytes is built for any radius. The others are part of their graphs."""
    usual = architecture.radius == ARCHITECTURES[architecture.name].radius
    return graph_path(architecture, "decode").exists() and (usual or architecture.takes_bytes)


def _may_have_cuda() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):  # spares a slow import
        return False
    import torch

    return torch.cuda.is_available()


def _proven(runtime: Runtime) -> Runtime:
    """PyTorch also calls a card available when it has no kernels for it."""
    architecture = runtime.architecture
    features = runtime.encode(np.zeros((architecture.planes, 64, 64), np.float32))
    rain = runtime.decode(features, *[features] * (2 * architecture.reach))
    if not np.isfinite(rain).all():
        raise DerainError("it gives values that are not finite")
    return runtime
