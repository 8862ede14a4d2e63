"""The rain hint: five numbers that describe a shot's rain. The detector learns to estimate them."""

import torch
from torch import Tensor

from derain.weights.architectures import HINTS

_FAINTEST = 0.3 / 255  # a layer whose root mean square is lower is no rain


def describe(layer: Tensor) -> Tensor:
    """The hint of a rain layer (T, C, H, W), or zeros for no rain. Each number is near -1..1.

    The first two are the streaks' direction, as the cosine and sine of twice their angle, and
    shrink to zero for round drops. The others are their strength, width and density.
    """
    layer = layer.float().mean(1).clamp_min(0)
    power = layer.square().mean()
    if power.sqrt() < _FAINTEST:
        return torch.zeros(HINTS)
    dx = (layer[:, 1:, 1:] + layer[:, :-1, 1:] - layer[:, 1:, :-1] - layer[:, :-1, :-1]) / 2
    dy = (layer[:, 1:, 1:] - layer[:, :-1, 1:] + layer[:, 1:, :-1] - layer[:, :-1, :-1]) / 2
    xx, xy, yy = (dx * dx).mean(), (dx * dy).mean(), (dy * dy).mean()
    edges = xx + yy + 1e-3 * power
    strength = (power.sqrt() / 0.02).log() * 0.7
    width = (power / edges / 2).log() * 0.7
    density = (layer.mean().square() / power / 0.15).log() * 0.7
    return torch.stack([(xx - yy) / edges, 2 * xy / edges, strength, width, density])


def mirrored(hints: Tensor) -> Tensor:
    """The hints (..., 5) of pictures that were flipped along one axis."""
    return torch.cat([hints[..., :1], -hints[..., 1:2], hints[..., 2:]], -1)
