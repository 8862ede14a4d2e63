"""A network on PyTorch in float32, with alignment on the CPU: for `paper`, and for Apple's GPUs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from derain.alignment.kit import Array
from derain.models.weights import Weights
from derain.nn.assembly import from_weights
from derain.nn.device import choose_device
from derain.nn.network import Derainer, Features
from derain.runtime import Runtime


class TorchRuntime(Runtime):
    def __init__(self, weights: Weights, device: str) -> None:
        self.weights, self.design, self._device = weights, weights.design, choose_device(device)
        self._network = cast(Derainer, from_weights(weights))
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()

    def encode(self, planes: Array) -> Features:
        with self._turn():
            batch = self._upload(planes)[None]
            return self._run(self._network.encode, batch) if self.design.reach else (batch,)

    def decode(self, own: Features, *neighbours: Features) -> Array:
        with self._turn():
            rain = self._run(self._network.decode, *own, *(features[0] for features in neighbours))
            return self._result(rain[0])

    def _upload(self, picture: Array) -> Tensor:
        if isinstance(picture, np.ndarray):
            picture = torch.from_numpy(np.ascontiguousarray(picture))
        return picture.to(self._device)

    def _run(self, stage: Callable, *tensors: Tensor) -> Any:
        return stage(*tensors)

    def _result(self, rain: Tensor) -> Array:
        return rain.contiguous().numpy(force=True)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One call at a time: each already fills the device, and would only add its memory."""
        try:
            with self._lock, torch.inference_mode():
                yield
        except RuntimeError as error:  # only CUDA has an exception of its own for this
            if "out of memory" in str(error) or "can't allocate memory" in str(error):
                raise MemoryError from error
            raise
