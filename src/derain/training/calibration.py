"""Measure how large a network's features grow, so that a CPU can run it on 8-bit integers."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from derain.nn.network import Derainer

_FLOOR = 0.125  # of a layer's peak: room for channels that these batches hardly stirred


@torch.no_grad()
def measure_ranges(network: Derainer, batches: Iterable[Tensor]) -> dict[str, np.ndarray]:
    """For each kernel that may be rounded, the greatest magnitude of each of its input channels."""
    ranges: dict[str, Tensor] = {}

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        found = inputs[0].abs().amax((0, 2, 3)).float()
        ranges[name] = found.maximum(ranges.get(name, found))

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if isinstance(layer, nn.Conv2d) and _may_round(name, layer):
                hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        for batch in batches:
            network(batch[:, :, : network.architecture.planes])
    return {
        f"{name}.weight": found.clamp(min=found.max() * _FLOOR + 1e-6).cpu().numpy()
        for name, found in ranges.items()
    }


def _may_round(name: str, layer: nn.Conv2d) -> bool:
    """Pictures and offsets need more than 8 bits, and 1x1 kernels gain too little."""
    exact = {"embed", "head", "align"} & set(name.split("."))
    return not exact and layer.kernel_size != (1, 1)
