"""The network on PyTorch, for GPUs. Alignment stays on the CPU."""

import numpy as np
import torch

from derain.models.weights import Weights
from derain.nn.device import choose_device
from derain.nn.fast import Fast


class TorchRuntime:
    def __init__(self, weights: Weights, device: str) -> None:
        self._device = choose_device(device)
        self._network = Fast.from_weights(weights).to(self._device)

    @torch.inference_mode()
    def __call__(self, stack: np.ndarray) -> np.ndarray:
        return self._network(torch.from_numpy(stack)[None].to(self._device))[0, 0].cpu().numpy()
