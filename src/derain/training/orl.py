"""Online re-degraded learning (ASF-Net, section IV-B): training pairs from unlabelled rain."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import default_collate

from derain.alignment.stack import MIN_SIDE
from derain.nn.network import FrameNetwork
from derain.rain.particles import streak_layer
from derain.rain.rng import Rng
from derain.rain.showers import sample_weather
from derain.training.recipe import Recipe
from derain.training.supply.batches import crop
from derain.training.supply.examples import (
    MIN_WINDOWS,
    Examples,
    clip_length,
    derain_shot,
    make_examples,
)
from derain.training.supply.footage import excerpt


def pseudo_batch(
    network: FrameNetwork, real: Sequence[Tensor], recipe: Recipe, count: int, rng: Rng
) -> Examples:
    """Lines 2 to 7 of Algorithm 1: `count` examples, labelled by the network as it stands."""
    architecture, picks = network.architecture, list[Examples]()
    while len(picks) < count:
        length, side = clip_length(architecture, recipe.frames), max(recipe.crop, MIN_SIDE)
        rainy = excerpt(rng.choice(real), length, side, rng)
        background = derain_shot(network, rainy)
        degraded = redegrade(background, rainy - background, rng, recipe.rede)
        examples = make_examples(degraded, background, architecture, rng)
        picks += [examples] * (MIN_WINDOWS // recipe.frames or 1)
    return crop(default_collate(picks), range(count), recipe, architecture, rng)


def redegrade(background: Tensor, streaks: Tensor, rng: Rng, remix: bool = True) -> Tensor:
    """Line 7: `background` (T, C, H, W) under its own real streaks and synthetic ones, remixed."""
    size = (background.shape[2], background.shape[3])
    synthetic = streak_layer(sample_weather(rng, kind="additive"), len(background), size)
    if remix:
        streaks, synthetic = rede(streaks, rng), rede(synthetic, rng)
    return (background + streaks + synthetic).clamp(0, 1)


def rede(layer: Tensor, rng: Rng) -> Tensor:
    """Figure 5: two chains of transforms mixed by w, then blended with the layer itself by m."""
    w, m = rng.random(), rng.random()
    return m * layer + (1 - m) * (w * _chain(layer, rng) + (1 - w) * _chain(layer, rng))


def _chain(layer: Tensor, rng: Rng) -> Tensor:
    """One to three operations, the same for every frame, resampled once to keep streaks sharp."""
    matrix = torch.eye(3)
    for _ in range(rng.randint(1, 3)):
        matrix = matrix @ torch.tensor([*_operation(rng), [0, 0, 1.0]])
    grid = F.affine_grid(matrix[:2].expand(len(layer), 2, 3), list(layer.shape), False)
    return F.grid_sample(layer, grid, "bilinear", "reflection", False)


def _operation(rng: Rng) -> list[list[float]]:
    """A rotation, zoom, translation or shear, on coordinates that run from -1 to 1."""
    a, b = rng.uniform(-1, 1), rng.uniform(-1, 1)
    cos, sin, zoom = math.cos(a * math.pi / 6), math.sin(a * math.pi / 6), 1.5**a
    rotation: list[list[float]] = [[cos, -sin, 0], [sin, cos, 0]]
    return rng.choice(
        [
            rotation,
            [[zoom, 0, 0], [0, zoom, 0]],
            [[1, 0, a * 2 / 3], [0, 1, b * 2 / 3]],
            [[1, 0.3 * a, 0], [0.3 * b, 1, 0]],
        ]
    )
