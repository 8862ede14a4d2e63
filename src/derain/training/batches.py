"""Batches that depend on the seed and the step alone, so that a run resumes exactly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from derain.rain.dice import Dice
from derain.training.examples import make_examples
from derain.training.recipe import Recipe


@dataclass
class Clips(Dataset[Tensor]):
    """The endless supply of one device."""

    footage: Sequence[Tensor]
    recipe: Recipe
    rank: int

    def __getitem__(self, index: int) -> Tensor:
        dice = Dice(f"clip {self.recipe.seed} {self.rank} {index}")
        return make_examples(self.footage, self.recipe.side, self.recipe.dry, dice)


def batches(
    clips: Clips, devices: int, first_step: int, workers: int, device: torch.device
) -> Iterator[Tensor]:
    """This device's share of each batch from `first_step` on, as float32 (N, 6, crop, crop).

    Rendering a clip costs more than learning from it, so crops come from a pool of recent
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
        yield torch.stack([_crop(clip, recipe.crop, dice) for clip in picks]).float()


def _crop(clip: Tensor, crop: int, dice: Dice) -> Tensor:
    top, left = (dice.randint(0, side - crop) for side in clip.shape[2:])
    example = clip[dice.randrange(len(clip)), :, top : top + crop, left : left + crop]
    return example.flip([axis for axis in (1, 2) if dice.chance(0.5)])
