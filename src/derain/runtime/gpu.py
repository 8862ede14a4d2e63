"""Alignment and the network together on an NVIDIA GPU, the network in float16."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derain.alignment.kit import Array
from derain.errors import DerainError
from derain.models.weights import Weights
from derain.runtime.pytorch import TorchRuntime
from derain.runtime.replay import Replayer


class GpuRuntime(TorchRuntime):
    """It also runs on the device "cpu", without CUDA graphs, which is how it is tested."""

    resident = True

    def __init__(self, weights: Weights, device: str, half: bool = True) -> None:
        super().__init__(weights, device)
        self._half = half
        self._replay = Replayer() if device == "cuda" else None

    def place(self, picture: Array) -> Tensor:
        return self._upload(picture)

    def hand_back(self, picture: Tensor, like: Array) -> Array:
        return super()._result(picture) if isinstance(like, np.ndarray) else picture

    def align(self, step: Callable, *arguments: Any) -> Any:
        try:
            with self._turn(), torch.autocast(self._device.type, enabled=False):
                return (self._replay or operator.call)(step, *arguments)
        except MemoryError as error:
            raise DerainError("the GPU is too full to align frames; try --device cpu") from error

    def _run(self, stage: Callable, *tensors: Tensor) -> Any:
        replay = self._replay if self.design.radius else None  # `paper` copies constants over
        try:
            with torch.autocast(self._device.type, torch.float16, self._half, cache_enabled=False):
                return (replay or operator.call)(stage, *tensors)
        except torch.OutOfMemoryError:
            if self._replay:
                self._replay.forget()
            raise

    def _result(self, rain: Tensor) -> Tensor:
        return rain.float()
