"""A network on PyTorch: for GPUs, and for `paper`. Alignment stays on the CPU."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import torch

from derain.models.weights import Weights
from derain.nn.assembly import from_weights
from derain.nn.device import choose_device
from derain.nn.network import Derainer, Features


class TorchRuntime:
    def __init__(self, weights: Weights, device: str) -> None:
        self.weights, self.design, self._device = weights, weights.design, choose_device(device)
        self._network = cast(Derainer, from_weights(weights))
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()

    def encode(self, planes: np.ndarray) -> Features:
        with self._turn():
            return self._network.encode(torch.from_numpy(planes)[None].to(self._device))

    def decode(self, own: Features, *neighbours: Features) -> np.ndarray:
        with self._turn():
            rain = self._network.decode(*own, *(features[0] for features in neighbours))
            return rain[0].contiguous().cpu().numpy()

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
