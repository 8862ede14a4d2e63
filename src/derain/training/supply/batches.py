"""Batches that depend on the seed and the step alone, so that a run resumes exactly."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from derain.rain.rng import Rng
from derain.training.recipe import Recipe
from derain.training.supply.examples import clip_length, make_examples, make_flow_example
from derain.training.supply.sources import Rendered, Source
from derain.weights.architectures import ARCHITECTURES

_BURST = 24  # clips; with fewer, cores wait for the last one


@dataclass
class Clips(Dataset[Tensor]):
    """The endless supply of one device."""

    source: Source
    recipe: Recipe
    rank: int

    def __getitem__(self, index: int) -> Tensor:
        recipe, rng = self.recipe, Rng(f"clip {self.recipe.seed} {self.rank} {index}")
        if architecture := ARCHITECTURES.get(recipe.network):
            clips = self.source.sample(clip_length(architecture, recipe.frames), recipe.side, rng)
            return make_examples(*clips, architecture, rng)
        assert isinstance(self.source, Rendered)
        return make_flow_example(self.source, recipe.side, rng)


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
        rng = Rng(f"batch {recipe.seed} {clips.rank} {step}")
        picks = (pool[rng.randrange(size)] for _ in range(math.ceil(recipe.batch / devices)))
        yield crop(picks, recipe, rng)


def _in_bursts(clips: Clips, first: int) -> Iterator[Tensor]:
    """Render several clips at once between steps: one clip is too small to share among cores,
    and rendering during a step holds up all of the network's threads."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in count(first, _BURST):
            yield from list(pool.map(clips.__getitem__, range(start, start + _BURST)))


def crop(picks: Iterable[Tensor], recipe: Recipe, rng: Rng) -> Tensor:
    """A batch of one random piece from each, mirrored at random."""

    def piece(examples: Tensor) -> Tensor:
        start = rng.randint(0, len(examples) - recipe.frames)
        y, x = (rng.randint(0, side - recipe.crop) for side in examples.shape[2:])
        return examples[start : start + recipe.frames, :, y : y + recipe.crop, x : x + recipe.crop]

    batch = torch.stack([piece(examples) for examples in picks])
    architecture = ARCHITECTURES.get(recipe.network)
    if architecture and not architecture.motion:  # planes of flow would need their signs changed
        batch = batch.flip([axis for axis in (3, 4) if rng.chance(0.5)])
    return batch.float()
