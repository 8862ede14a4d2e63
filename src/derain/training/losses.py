"""What training minimises."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.training.recipe import Recipe
from derain.weights.architectures import Architecture

Loss = tuple[Tensor, list[Tensor]]  # its value, and rows of pictures to show


def measure_loss(
    model: Callable[..., Any],
    recipe: Recipe,
    architecture: Architecture | None,
    batch: Tensor,
    hint: Tensor,
    estimate: Tensor,
) -> Loss:
    """`estimate` is the `hint` as a detector gives it. ORL's examples are the second half."""
    if not architecture:
        return end_point_error(model(batch[:, 0, :6]), batch[:, 0, 6:]), [batch[:, 0, :3]]
    planes, rainy, truth = split(batch, architecture)
    if architecture.name == "detector":
        return detection_loss(model(planes)[:, 0], (rainy - truth)[:, 0], hint), [rainy[:, 0]]
    derained = rainy - model(planes, estimate)
    count = len(batch) // 2 if recipe.orl else len(batch)
    loss = picture_loss(derained[:count], truth[:count], recipe)
    if recipe.orl:
        loss = loss + recipe.orl * picture_loss(derained[count:], truth[count:], recipe)
    return loss, [rainy[:, 0], derained[:, 0].detach(), truth[:, 0]]


def split(batch: Tensor, architecture: Architecture) -> tuple[Tensor, Tensor, Tensor]:
    """A batch's planes, and the rainy and true pictures of the frames that get an output."""
    inner = batch[:, architecture.reach : batch.shape[1] - architecture.reach]
    colours = architecture.colours
    return batch[:, :, :-colours], inner[:, :, :colours], inner[:, :, -colours:]


def picture_loss(derained: Tensor, truth: Tensor, recipe: Recipe) -> Tensor:
    """L1, or each frame's squared error in decibels, where drizzle counts like a downpour."""
    if recipe.loss == "l1":
        return F.l1_loss(derained, truth)
    return 10 * ((derained - truth).square().mean((2, 3, 4)) + recipe.error_floor).log10().mean()


def detection_loss(cells: Tensor, layer: Tensor, hint: Tensor) -> Tensor:
    """The detector's: cross-entropy on whether rain shows around each cell, and the hint's error.

    `cells` is (N, 6, H / 16, W / 16), and the true `layer` (N, 1, H, W). In a rainy clip, cells
    with next to no rain around them count for nothing, as no eye could tell either.
    """
    odds, estimate = cells[:, :1].float(), cells[:, 1:].float()
    energy = F.avg_pool2d(F.avg_pool2d(layer.clamp_min(0).square(), 16), 3, 1, 1, False, False)
    rainy = (hint != 0).any(1)[:, None, None, None]
    shows = (energy.sqrt() * 255 - 0.5).clamp(0, 1) * rainy
    dry = layer.abs().amax((1, 2, 3), keepdim=True) < 0.7 / 255  # it differs only by rounding
    counts = shows + 2 * dry
    surprise = F.binary_cross_entropy_with_logits(odds, rainy.float().expand_as(odds), counts)
    # A sure false alarm harms footage, so it costs more than in proportion.
    surprise = surprise + (dry * odds.relu().square()).mean()
    error = (estimate - hint[..., None, None]).square().mean(1, keepdim=True)
    return surprise + (shows * error).mean()


def end_point_error(pyramid: list[Tensor], truth: Tensor) -> Tensor:
    """In full-size pixels, averaged over the levels, so that each learns its own share."""
    errors = []
    for flow in pyramid:
        scale = truth.shape[3] // flow.shape[3]
        miss = flow * scale - F.avg_pool2d(truth[: len(flow)], scale)
        errors.append((miss.square().sum(1) + 1e-6).sqrt().mean())
    return torch.stack(errors).mean()
