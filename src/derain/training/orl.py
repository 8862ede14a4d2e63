"""Online re-degraded learning (ASF-Net, section IV-B): training pairs from unlabelled rain."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.alignment.stack import MIN_SIDE
from derain.nn.network import Derainer
from derain.rain.dice import Dice
from derain.rain.particles import streak_layer
from derain.rain.showers import sample_weather
from derain.training.batches import crop
from derain.training.examples import MIN_WINDOWS, clip_length, derain_shot, make_examples
from derain.training.footage import excerpt
from derain.training.recipe import Recipe


def pseudo_batch(
    network: Derainer, real: Sequence[Tensor], recipe: Recipe, count: int, dice: Dice
) -> Tensor:
    """Lines 2 to 7 of Algorithm 1: `count` examples, labelled by the network as it stands."""
    design, picks = network.design, list[Tensor]()
    while len(picks) < count:
        length, side = clip_length(design, recipe.frames), max(recipe.crop, MIN_SIDE)
        rainy = excerpt(dice.choice(real), length, side, dice)
        background = derain_shot(network, rainy)
        degraded = redegrade(background, rainy - background, dice)
        examples = make_examples(degraded, background, design, dice)
        picks += [examples] * (MIN_WINDOWS // recipe.frames or 1)
    return crop(picks[:count], recipe, dice)


def redegrade(background: Tensor, streaks: Tensor, dice: Dice) -> Tensor:
    """Line 7: `background` (T, C, H, W) under its own real streaks and synthetic ones, remixed."""
    size = (background.shape[2], background.shape[3])
    synthetic = streak_layer(sample_weather(dice, kind="additive"), len(background), size)
    return (background + rede(streaks, dice) + rede(synthetic, dice)).clamp(0, 1)


def rede(layer: Tensor, dice: Dice) -> Tensor:
    """Figure 5: two chains of transforms mixed by w, then blended with the layer itself by m."""
    w, m = dice.random(), dice.random()
    return m * layer + (1 - m) * (w * _chain(layer, dice) + (1 - w) * _chain(layer, dice))


def _chain(layer: Tensor, dice: Dice) -> Tensor:
    """One to three operations, the same for every frame, resampled once to keep streaks sharp."""
    matrix = torch.eye(3)
    for _ in range(dice.randint(1, 3)):
        matrix = matrix @ torch.tensor([*_operation(dice), [0, 0, 1.0]])
    grid = F.affine_grid(matrix[:2].expand(len(layer), 2, 3), list(layer.shape), False)
    return F.grid_sample(layer, grid, "bilinear", "reflection", False)


def _operation(dice: Dice) -> list[list[float]]:
    """A rotation, zoom, translation or shear, on coordinates that run from -1 to 1."""
    a, b = dice.uniform(-1, 1), dice.uniform(-1, 1)
    cos, sin, zoom = math.cos(a * math.pi / 6), math.sin(a * math.pi / 6), 1.5**a
    rotation: list[list[float]] = [[cos, -sin, 0], [sin, cos, 0]]
    return dice.choice(
        [
            rotation,
            [[zoom, 0, 0], [0, zoom, 0]],
            [[1, 0, a * 2 / 3], [0, 1, b * 2 / 3]],
            [[1, 0.3 * a, 0], [0.3 * b, 1, 0]],
        ]
    )
