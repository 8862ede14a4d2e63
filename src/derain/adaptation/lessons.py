"""What adapting learns from: the user's frames with better labels, and rendered rain."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from derain.rain.dice import Dice
from derain.training.footage import excerpt, fingerprint
from derain.training.orl import redegrade
from derain.training.sources import Rendered


@dataclass
class Lessons:
    pairs: Sequence[Tensor]  # uint8 (T, 2, H, W): rainy luma, then its label
    rendered: Rendered  # keeps the model from forgetting what to leave alone

    def sample(self, frames: int, side: int, dice: Dice) -> tuple[Tensor, Tensor]:
        if dice.chance(0.5):
            return self.rendered.sample(frames, side, dice)
        rainy, label = excerpt(dice.choice(self.pairs), frames, side, dice).split(1, 1)
        return redegrade(label, rainy - label, dice) if dice.chance(0.15) else rainy, label

    def fingerprint(self) -> str:
        return fingerprint([pair.shape for pair in self.pairs])


def dead_leaves(dice: Dice, side: int = 384) -> Tensor:
    """A photograph (1, 1, side, side) of heaped shapes, with the edges of real scenes."""
    canvas = np.full((2 * side, 2 * side), 128, np.uint8)
    smallest, contrast = dice.log_uniform(2, 12), dice.log_uniform(20, 70)
    for _ in range(round(30_000 / smallest**1.5)):
        radius = smallest / dice.uniform(1e-4, 1) ** 0.6
        axes = (round(min(radius, side)), round(min(radius * dice.log_uniform(0.15, 1), side)))
        centre = (dice.randrange(2 * side), dice.randrange(2 * side))
        cv2.ellipse(
            canvas, centre, axes, dice.uniform(0, 180), 0, 360, (dice.gauss(115, contrast),), -1
        )
    return torch.from_numpy(cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA))[
        None, None
    ]
