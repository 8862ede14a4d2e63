"""SPyNet (Ranjan and Black, 2017) with four levels: the optical flow of the `paper` network."""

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

    def pyramid(self, first: Tensor, second: Tensor) -> list[Tensor]:
        """Where each pixel of `first` lies in `second`, both normalised: (x, y) at each level."""
        flows: list[Tensor] = []
        for level, layers in enumerate(self.levels):
            here, there = (F.avg_pool2d(f, 2 ** (LEVELS - 1 - level)) for f in (first, second))
            flow = torch.zeros_like(here[:, :2], dtype=torch.float32)
            if flows:
                flow = 2 * F.interpolate(flows[-1], None, 2.0, "bilinear", align_corners=True)
            hidden = torch.cat([here, warp(there, flow, "border"), flow], 1)
            for i, layer in enumerate(layers.children()):
                hidden = layer(F.relu(hidden) if i else hidden)
            flows.append(flow + hidden)
        return flows

    def forward(self, pair: Tensor) -> list[Tensor]:
        """The pyramid of two RGB frames (N, 6, H, W) in 0..1."""
        return self.pyramid(normalise(pair[:, :3]), normalise(pair[:, 3:]))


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
