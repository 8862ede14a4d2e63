"""What adapting learns from: the user's frames with better labels, and rendered rain."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from derain.alignment.stack import flows_along
from derain.alignment.warp import CELL, enlarge
from derain.data.streaks import SPAN, lay_streaks, lift_streaks
from derain.rain.rng import Rng
from derain.rain.scenes.scene import sample_scene
from derain.training.orl import redegrade
from derain.training.supply.footage import excerpt, fingerprint
from derain.training.supply.sources import Rendered


@dataclass
class AdaptationSource:
    pairs: Sequence[Tensor]  # uint8 (T, 2, H, W): rainy luma, then its label
    streaks: Sequence[Tensor]  # uint8 (T, 1, H, W): the opacity of a fixed camera's real streaks
    rendered: Rendered  # keeps the model from forgetting what to leave alone

    def sample(self, frames: int, side: int, rng: Rng) -> tuple[Tensor, Tensor]:
        if rng.chance(0.5):
            return self.rendered.sample(frames, side, rng)
        if self.streaks and rng.chance(0.4):  # real rain with an exact truth, over things that move
            scene = sample_scene(self.rendered.footage, frames, (side, side), rng)
            opacity = excerpt(rng.choice(self.streaks), frames, side, rng)
            return torch.from_numpy(lay_streaks(opacity.numpy(), scene.numpy())), scene
        rainy, label = excerpt(rng.choice(self.pairs), frames, side, rng).split(1, 1)
        return redegrade(label, rainy - label, rng) if rng.chance(0.15) else rainy, label

    def fingerprint(self) -> str:
        return fingerprint([pair.shape for pair in self.pairs])


def lifted_streaks(shot: np.ndarray) -> Tensor | None:
    """The streaks of luma (T, H, W), where its scene stands still. None if the camera moves."""
    shot = shot[:SPAN]
    moving = np.array([flow.any(2) for flow in flows_along(shot, "sparse")]).mean(axis=0)
    if (moving < 0.5).mean() < 0.4:
        return None
    opacity = lift_streaks(shot) * enlarge((moving < 0.5).astype(np.float32), CELL)
    return torch.from_numpy(np.rint(opacity * 255).astype(np.uint8))[:, None]


def dead_leaves(rng: Rng, side: int = 384) -> Tensor:
    """A photograph (1, 1, side, side) of heaped shapes, with the edges of real scenes."""
    canvas = np.full((2 * side, 2 * side), 128, np.uint8)
    smallest, contrast = rng.log_uniform(2, 12), rng.log_uniform(20, 70)
    for _ in range(round(30_000 / smallest**1.5)):
        radius = smallest / rng.uniform(1e-4, 1) ** 0.6
        axes = (round(min(radius, side)), round(min(radius * rng.log_uniform(0.15, 1), side)))
        centre = (rng.randrange(2 * side), rng.randrange(2 * side))
        cv2.ellipse(
            canvas, centre, axes, rng.uniform(0, 180), 0, 360, (rng.gauss(115, contrast),), -1
        )
    return torch.from_numpy(cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA))[
        None, None
    ]
