"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.training.recipe import Recipe
from derain.weights.architectures import Architecture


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


def end_point_error(pyramid: list[Tensor], truth: Tensor) -> Tensor:
    """In full-size pixels, averaged over the levels, so that each learns its own share."""
    errors = []
    for flow in pyramid:
        scale = truth.shape[3] // flow.shape[3]
        miss = flow * scale - F.avg_pool2d(truth, scale)
        errors.append((miss.square().sum(1) + 1e-6).sqrt().mean())
    return torch.stack(errors).mean()
