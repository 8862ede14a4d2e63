"""SPyNet (Ranjan and Black, 2017) with four levels: the optical flow of the `paper` network."""

import math
import pickle
import re
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from derain.errors import DerainError
from derain.nn.blocks import conv
from derain.nn.network import Network
from derain.nn.sampling import warp
from derain.weights.file import Weights

LEVELS = 4
_SMOOTHING = 0.6  # pixels


def normalise(rgb: Tensor) -> Tensor:
    """RGB (..., 3, H, W) in 0..1 to ImageNet's mean and spread."""
    return (rgb - rgb.new_tensor([0.485, 0.456, 0.406])[:, None, None]) / spread(rgb)


def spread(like: Tensor) -> Tensor:
    return like.new_tensor([0.229, 0.224, 0.225])[:, None, None]


class SPyNet(Network):
    """Sides are multiples of 8. The published width is 32."""

    name = "spynet"

    def __init__(self, channels: tuple[int, ...] = (32,)) -> None:
        super().__init__()
        self.channels = channels
        (width,) = channels
        widths = (8, width, 2 * width, width, max(width // 2, 1), 2)
        self.levels = nn.ModuleList(  # coarsest first
            nn.ModuleList(conv(*pair, 7) for pair in pairwise(widths)) for _ in range(LEVELS)
        )
        for first, *_, last in (level.children() for level in self.levels):
            first.state_dict()["weight"].copy_(_gradient_filters(width))
            first.state_dict()["bias"].zero_()
            for tensor in last.state_dict().values():
                tensor *= 0.1

    def tie_levels(self) -> None:
        """Let all levels share one set of weights, which then learns several times as fast."""
        self.levels = nn.ModuleList([self.levels[0]] * LEVELS)

    def _refine(self, level: int, first: Tensor, second: Tensor, coarser: Tensor | None) -> Tensor:
        here, there = (F.avg_pool2d(f, 2 ** (LEVELS - 1 - level)) for f in (first, second))
        flow = torch.zeros_like(here[:, :2], dtype=torch.float32)
        if coarser is not None:
            flow = 2 * F.interpolate(coarser, None, 2.0, "bilinear", align_corners=True)
        hidden = torch.cat([here, warp(there, flow, "border"), flow], 1)
        hidden = hidden.contiguous(memory_format=torch.channels_last)
        for i, layer in enumerate(self.levels[level].children()):
            hidden = layer(F.relu(hidden) if i else hidden)
        return flow + hidden

    def flow(self, first: Tensor, second: Tensor) -> Tensor:
        """Where each pixel of `first` lies in `second`, both normalised, as (x, y) in pixels."""
        flow = self._refine(0, first, second, None)
        for level in range(1, LEVELS):
            flow = self._refine(level, first, second, flow)
        return flow

    def forward(self, pairs: Tensor) -> list[Tensor]:
        """For training: each level's flow between two RGB frames (N, 6, H, W) in 0..1.

        A level has four times the pixels of the one before, so it takes only the first half of
        that one's pairs. The coarse levels, which decide most of the error, then learn from many
        pairs at little cost.
        """
        first, second = normalise(pairs[:, :3]), normalise(pairs[:, 3:])
        flows = [self._refine(0, first, second, None)]
        for level in range(1, LEVELS):
            kept = math.ceil(len(flows[-1]) / 2)
            flows.append(
                self._refine(level, first[:kept], second[:kept], flows[-1][:kept].detach())
            )
        return flows


def _gradient_filters(count: int) -> Tensor:
    """A first layer that takes the change in time plus or minus the slope in some direction.

    The sizes of four such sums give the product of change and slope, from which Lucas-Kanade finds
    flow. From random filters, a short run never gets beyond predicting no motion.
    """
    x = torch.arange(-3.0, 4.0)
    y = x[:, None]
    smooth = torch.exp(-(x**2 + y**2) / (2 * _SMOOTHING**2))
    smooth /= smooth.sum()
    filters = torch.zeros(count, 8, 7, 7)
    for i, kernel in enumerate(filters):
        angle = math.pi * (i // 4) / math.ceil(count / 4)
        slope = smooth * (x * math.cos(angle) + y * math.sin(angle)) / _SMOOTHING**2
        change, slope = 2 * smooth * (-1) ** i, slope / 2 * (-1) ** (i // 2)
        kernel[:3], kernel[3:6] = slope + change, slope - change
    return filters


def read_spynet(path: Path) -> Weights:
    """From `derain train`, or the four coarsest levels of sniklaus's, BasicSR's or MMagic's."""
    if path.suffix == ".safetensors":
        return Weights.load(path)
    try:
        state = torch.load(path, "cpu", weights_only=True)  # tensors alone: it runs no code
        state = state.get("params", state.get("state_dict", state))
        places = {
            (int(found[1]), int(found[2]), found[3]): tensor.float().numpy()
            for key, tensor in state.items()
            if (found := re.search(r"\.(\d)\.\w+\.(\d)\.(?:conv\.)?(weight|bias)$", key))
        }
    except (pickle.UnpicklingError, AttributeError, EOFError, LookupError, RuntimeError) as error:
        raise DerainError(f"{path}: not a PyTorch checkpoint of SPyNet") from error
    layers = sorted({layer for _, layer, _ in places})  # some count the activations too
    tensors = {
        f"levels.{level}.{layers.index(layer)}.{kind}": tensor
        for (level, layer, kind), tensor in places.items()
        if level < LEVELS
    }
    return Weights(SPyNet.name, (32,), tensors)
