"""A network on PyTorch: any network on a GPU, and `paper` on a CPU too."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import cast

import numpy as np
import torch

from derain.nn.assembly import from_weights
from derain.nn.device import choose_device, has_bfloat16
from derain.nn.network import FrameNetwork
from derain.runtime import Features
from derain.weights.file import Weights


def _usual_precision(device: torch.device, weights: Weights) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    # The other networks take differences between frames, for which bfloat16 is too coarse.
    return torch.bfloat16 if weights.network == "paper" and has_bfloat16(device) else torch.float32


class TorchRuntime:
    def __init__(self, weights: Weights, device: str, precision: torch.dtype | None = None) -> None:
        self.weights, self.architecture = weights, weights.architecture
        self._device = choose_device(device)
        self._precision = precision or _usual_precision(self._device, weights)
        self.name = f"pytorch {self._device.type} {str(self._precision).removeprefix('torch.')}"
        self._network = cast(FrameNetwork, from_weights(weights))
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()

    def encode(self, planes: np.ndarray) -> Features:
        with self._turn():
            batch = torch.from_numpy(planes).to(self._device).contiguous()[None]
            return self._network.encode(batch / 255 if planes.dtype == np.uint8 else batch)

    def decode(
        self, own: Features, *neighbours: Features, hint: np.ndarray | None = None
    ) -> np.ndarray:
        with self._turn():
            hints = None if hint is None else torch.tensor(hint[None], device=self._device)
            rain = self._network.decode(*own, *(frame[0] for frame in neighbours), hint=hints)
            return rain[0].float().contiguous().numpy(force=True)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One call at a time: each already fills the device, and would only add its memory."""
        kind = self._device.type
        current = torch.cuda.device(self._device) if kind == "cuda" else nullcontext()  # per thread
        exact = self._precision == torch.float32
        precision = nullcontext() if exact else torch.autocast(kind, self._precision)
        try:
            with self._lock, current, precision, torch.inference_mode():
                yield
        except RuntimeError as error:  # only CUDA has an exception of its own for this
            if "out of memory" in str(error) or "can't allocate memory" in str(error):
                raise MemoryError from error
            raise
