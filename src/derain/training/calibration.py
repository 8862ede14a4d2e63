"""Measure how large a network's features grow, so that a CPU can run it on 8-bit integers."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from derain.nn.network import FrameNetwork
from derain.training.supply.examples import Examples

_FLOOR = 0.125  # of a layer's peak: room for channels that these batches hardly stirred


@torch.no_grad()
def measure_ranges(network: FrameNetwork, batches: Iterable[Examples]) -> dict[str, np.ndarray]:
    """For each kernel that may be rounded, the greatest magnitude of each of its input channels."""
    ranges: dict[str, Tensor] = {}

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        found = inputs[0].abs().amax((0, 2, 3)).float()
        ranges[name] = found.maximum(ranges.get(name, found))

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if isinstance(layer, nn.Conv2d) and _may_round(name):
                hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        for pictures, hint in batches:
            network(pictures[:, :, : network.architecture.planes], hint)
    return {
        f"{name}.weight": found.clamp(min=found.max() * _FLOOR + 1e-6).cpu().numpy()
        for name, found in ranges.items()
    }


def _may_round(name: str) -> bool:
    """Pictures, offsets and the rain itself need more than 8 bits."""
    return not {"embed", "align", "head"} & set(name.split("."))
