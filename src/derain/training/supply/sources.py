"""Where rainy clips and their truths come from: the renderer, or a paired data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.data.layouts import Pair, find_pairs
from derain.errors import DerainError
from derain.rain.camera import record
from derain.rain.lighting import add_rain
from derain.rain.rng import Rng
from derain.rain.scenes.scene import sample_scene
from derain.rain.showers import sample_weather
from derain.training.recipe import Recipe
from derain.training.supply.footage import excerpt, fingerprint, load_footage, to_tensor

# The ranges of rain that also go through a camera and its encoder.
_FILMED = ("varied", "faint", "bold", "sharp")


class Source(Protocol):
    def sample(self, frames: int, side: int, rng: Rng) -> tuple[Tensor, Tensor]:
        """A rainy clip and its truth, (frames, C, side, side) in 0..1."""

    def fingerprint(self) -> str: ...


@dataclass
class Rendered:
    footage: Sequence[Tensor]
    rain: str
    dry: float
    decoys: float = 1.0

    def sample(self, frames: int, side: int, rng: Rng) -> tuple[Tensor, Tensor]:
        scaling = rng.random() if self.rain in _FILMED else 1
        drawn = filmed = side
        if scaling < 0.1:  # To a network, 4K is a smaller picture enlarged: scene and rain alike.
            drawn = round(side / rng.log_uniform(2, 5))
        elif scaling < 0.2:  # Footage is often scaled after its encoder has left its marks.
            drawn = filmed = 2 * round(side / 2 / rng.log_uniform(1.1, 2))
        scene = sample_scene(self.footage, frames, (drawn, drawn), rng, self.decoys)
        rainy, truth = self.rain_on(scene, rng, filmed)
        if filmed < side:
            rainy, truth = ((_enlarged(c, side) * 255).round() / 255 for c in (rainy, truth))
        return rainy, truth

    def rain_on(self, scene: Tensor, rng: Rng, side: int) -> tuple[Tensor, Tensor]:
        rainy = add_rain(scene, sample_weather(rng, self.dry, self.rain))
        if side != scene.shape[3]:
            rainy, scene = _enlarged(rainy, side), _enlarged(scene, side)
        return record(rainy, scene, rng) if self.rain in _FILMED else (rainy, scene)

    def fingerprint(self) -> str:
        return fingerprint([tuple(clip.shape) for clip in self.footage])


def _enlarged(clip: Tensor, side: int) -> Tensor:
    return F.interpolate(clip, side, mode="bicubic").clamp(0, 1)


@dataclass
class Paired:
    """Read from disk as needed, so a data set may be of any size."""

    pairs: Sequence[Pair]
    colours: int
    tests: Sequence[Pair] = ()

    def held_out(self) -> "Paired":
        return Paired(self.tests or self.pairs, self.colours)

    def sample(self, frames: int, side: int, rng: Rng) -> tuple[Tensor, Tensor]:
        pair = rng.choice(self.pairs)
        assert pair.clean
        start = rng.randint(0, max(pair.rainy.length() - frames, 0))
        rainy, clean = (
            to_tensor(clip.frames(start, frames), self.colours, clip.path)
            for clip in (pair.rainy, pair.clean)
        )
        if rainy.shape != clean.shape:
            raise DerainError(f"{pair.clean.path}: differs in size from {pair.rainy.path}")
        piece = excerpt(torch.cat([rainy, clean], 1), frames, side, rng)
        return piece[:, : self.colours], piece[:, self.colours :]

    def fingerprint(self) -> str:
        return fingerprint([(pair.name, pair.rainy.length()) for pair in self.pairs])


def open_source(data: Path, recipe: Recipe, colours: int) -> Source:
    """A paired data set's training clips, or else clean footage to render rain on."""
    if not (paired := [pair for pair in find_pairs(data) if pair.clean]):
        return Rendered(load_footage(data, colours), recipe.rain, recipe.dry, recipe.decoys)
    if not (pairs := [pair for pair in paired if pair.split != "test"]):
        raise DerainError(f"{data}: has only test clips, which are never trained on")
    for pair in paired:
        pair.check()
    return Paired(pairs, colours, [pair for pair in paired if pair.split == "test"])
