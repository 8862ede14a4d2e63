"""Batches that depend on the seed and the step alone, so that a run resumes exactly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from derain.models.designs import DESIGNS
from derain.rain.dice import Dice
from derain.training.examples import clip_length, make_examples, make_flow_example
from derain.training.recipe import Recipe
from derain.training.sources import Rendered, Source


@dataclass
class Clips(Dataset[Tensor]):
    """The endless supply of one device."""

    source: Source
    recipe: Recipe
    rank: int

    def __getitem__(self, index: int) -> Tensor:
        recipe, dice = self.recipe, Dice(f"clip {self.recipe.seed} {self.rank} {index}")
        if design := DESIGNS.get(recipe.network):
            clips = self.source.sample(clip_length(design, recipe.frames), recipe.side, dice)
            return make_examples(*clips, design, dice)
        assert isinstance(self.source, Rendered)
        return make_flow_example(self.source, recipe.side, dice)


def batches(
    clips: Clips, devices: int, first_step: int, workers: int, device: torch.device
) -> Iterator[Tensor]:
    """This device's share of each batch from `first_step` on: (N, frames, P + C, crop, crop).

    Rendering a clip can cost more than learning from it, so crops come from a pool of recent
    clips, in which the oldest make way for fresh ones.
    """
    recipe = clips.recipe
    size, rate = math.ceil(recipe.pool / devices), recipe.fresh / devices
    made = int(first_step * rate)
    supply = iter(DataLoader(clips, None, sampler=count(made), num_workers=workers))
    pool: dict[int, Tensor] = {}
    for step in count(first_step):
        while made < size + int(step * rate):
            pool[made % size] = next(supply).to(device, copy=True)
            made += 1
        dice = Dice(f"batch {recipe.seed} {clips.rank} {step}")
        picks = (pool[dice.randrange(size)] for _ in range(math.ceil(recipe.batch / devices)))
        yield torch.stack([crop(examples, recipe, dice) for examples in picks]).float()


def crop(examples: Tensor, recipe: Recipe, dice: Dice) -> Tensor:
    start = dice.randint(0, len(examples) - recipe.frames)
    top, left = (dice.randint(0, side - recipe.crop) for side in examples.shape[2:])
    piece = examples[start : start + recipe.frames, :, top:, left:][
        ..., : recipe.crop, : recipe.crop
    ]
    design = DESIGNS.get(recipe.network)
    if not design or design.motion:  # planes of flow would need their signs changed
        return piece
    return piece.flip([axis for axis in (2, 3) if dice.chance(0.5)])
