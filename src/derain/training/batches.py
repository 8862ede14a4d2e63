"""Batches that depend on the seed and the step alone, so that a run resumes exactly."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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
    loader = DataLoader(clips, None, sampler=count(made), num_workers=workers)
    supply = iter(loader) if workers else _in_bursts(clips, made)
    pool: dict[int, Tensor] = {}
    for step in count(first_step):
        while made < size + int(step * rate):
            pool[made % size] = next(supply).to(device, copy=True)
            made += 1
        dice = Dice(f"batch {recipe.seed} {clips.rank} {step}")
        picks = (pool[dice.randrange(size)] for _ in range(math.ceil(recipe.batch / devices)))
        yield torch.stack([crop(examples, recipe, dice) for examples in picks]).float()


def _in_bursts(clips: Clips, first: int) -> Iterator[Tensor]:
    """Render several clips at once between steps: one clip is too small to share among cores,
    and rendering during a step holds up all of the network's threads."""
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads) as pool:
        for start in count(first, 4 * threads):
            yield from list(pool.map(clips.__getitem__, range(start, start + 4 * threads)))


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
