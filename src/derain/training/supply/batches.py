"""Batches that depend on the seed and the step alone, so that a run resumes exactly."""

import math
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, count

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from derain.rain.hints import mirrored
from derain.rain.rng import Rng
from derain.training.recipe import Recipe
from derain.training.supply.examples import Examples, clip_length, make_examples, make_flow_example
from derain.training.supply.sources import Paired, Rendered, Source
from derain.weights.architectures import Architecture

_BURST = 24  # clips; with fewer, cores wait for the last one
_AHEAD = 8  # clips that a worker renders in advance, as some take far longer than others
# A forked worker shares the footage. Any other needs it sent through shared memory, of which a
# container has little.
_START_METHOD = "fork" if sys.platform == "linux" else None


@dataclass
class Clips(Dataset[Examples]):
    """The endless supply of one device."""

    source: Source
    recipe: Recipe
    architecture: Architecture | None  # SPyNet has none
    rank: int

    def __getitem__(self, index: int) -> Examples:
        recipe, rng = self.recipe, Rng(f"clip {self.recipe.seed} {self.rank} {index}")
        if architecture := self.architecture:
            clips = self.source.sample(clip_length(architecture, recipe.frames), recipe.side, rng)
            return make_examples(*clips, architecture, rng)
        assert isinstance(self.source, Rendered)
        return make_flow_example(self.source, recipe.side, rng)


def batches(
    clips: Clips, devices: int, first_step: int, workers: int, device: torch.device
) -> Iterator[Examples]:
    """This device's share of each batch from `first_step` on.

    Rendering a clip can cost more than learning from it, so crops come from a pool of recent
    clips, in which the oldest make way for fresh ones.
    """
    recipe = clips.recipe
    size, rate = math.ceil(recipe.pool / devices), recipe.fresh / devices
    made = int(first_step * rate)
    supply = _in_bursts(clips, made)
    if workers:
        loader = DataLoader(
            clips,
            batch_size=None,
            sampler=count(made),
            num_workers=workers,
            pin_memory=device.type == "cuda",
            prefetch_factor=_AHEAD,
            multiprocessing_context=_START_METHOD,
        )
        supply = iter(loader)
    supply = chain([first := next(supply)], supply)
    pool = Examples(*(part.new_empty(size, *part.shape, device=device) for part in first))
    for step in count(first_step):
        while made < size + int(step * rate):
            for shelf, part in zip(pool, next(supply), strict=True):
                shelf[made % size].copy_(part, non_blocking=True)
            made += 1
        rng = Rng(f"batch {recipe.seed} {clips.rank} {step}")
        picks = [rng.randrange(size) for _ in range(math.ceil(recipe.batch / devices))]
        yield crop(pool, picks, recipe, clips.architecture, rng)


def validation_batch(clips: Clips, device: torch.device) -> Examples:
    """Always the same examples, from clips that training never draws."""
    source = clips.source.held_out() if isinstance(clips.source, Paired) else clips.source
    others, count = replace(clips, source=source, rank=-1), min(max(clips.recipe.batch, 4), 32)
    pool = default_collate([others[i] for i in range(count)])
    batch = crop(pool, range(count), clips.recipe, clips.architecture, Rng("validation"))
    return Examples(*(part.to(device) for part in batch))


def _in_bursts(clips: Clips, first: int) -> Iterator[Examples]:
    """Render several clips at once between steps: one clip is too small to share among cores,
    and rendering during a step holds up all of the network's threads."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in count(first, _BURST):
            yield from list(pool.map(clips.__getitem__, range(start, start + _BURST)))


def crop(
    pool: Examples,
    picks: Sequence[int],
    recipe: Recipe,
    architecture: Architecture | None,
    rng: Rng,
) -> Examples:
    """A batch of one random piece from each picked clip of the pool, mirrored at random."""
    pieces = pool.pictures.unfold(1, recipe.frames, 1)  # views of every piece that there is
    pieces = pieces.unfold(3, recipe.crop, 1).unfold(4, recipe.crop, 1)
    places = (rng.rand(3, len(picks)) * torch.tensor(pieces.shape)[[1, 3, 4], None]).long()
    places = torch.cat([torch.tensor([list(picks)]), places])
    clip, start, y, x = places.to(pieces.device, non_blocking=True)
    pictures, hint = pieces.movedim(2, 5)[clip, start, y, x].contiguous(), pool.hint[clip]
    # Planes of flow alternate between x and y. SPyNet's follow its two RGB frames.
    flows = range(architecture.pictures, architecture.planes) if architecture else range(6, 8)
    for axis, along in ((4, flows[::2]), (3, flows[1::2])):
        if rng.chance(0.5):
            pictures, hint = pictures.flip(axis), mirrored(hint)
            pictures[:, :, along.start : along.stop : 2] *= -1
    return Examples(pictures.float(), hint)


def as_estimated(hints: Tensor, rng: Rng) -> Tensor:
    """True hints (N, 5) as the detector gives them: inexact, and at times unknown.

    A dry clip takes another's hint, as it may be the sheltered part of a rainy shot.
    """
    dry = (hints == 0).all(1, keepdim=True)
    noise = rng.randn(*hints.shape) * torch.tensor([0.15, 0.15, 0.45, 0.35, 0.4])
    known = rng.rand(len(hints), 1) > 0.1
    noise, known = (part.to(hints.device, non_blocking=True) for part in (noise, known))
    return (hints.roll(1, 0).where(dry, hints) + noise) * known
