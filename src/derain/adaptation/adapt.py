"""ORL as a feature. The labeller is frozen, as one that moves learns to keep what it missed."""

import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from derain.adaptation.check import Check, Marks, derained
from derain.adaptation.excerpts import take_excerpts
from derain.adaptation.flashes import flashes
from derain.adaptation.source import AdaptationSource, dead_leaves, lifted_streaks
from derain.alignment.stack import flows_along
from derain.api import Model
from derain.engine.backend import Backend
from derain.errors import DerainError
from derain.rain.rng import Rng
from derain.training.loop import Resources, train
from derain.training.recipe import Recipe
from derain.training.supply.inputs import Inputs
from derain.training.supply.sources import Rendered
from derain.weights.file import Weights

HELD_OUT = 0.3  # of each shot, at its end, but at least five frames
_BLENDS = (1.0, 0.7, 0.4, 0.2)  # shares of the way from the starting weights to the trained ones
_RECIPES = {
    "fast": Recipe(batch=16, side=128, learning_rate=4e-4, pool=120, fresh=0.7),
    "best": Recipe(
        network="best", batch=2, frames=4, crop=128, side=128, learning_rate=2e-4, pool=8, fresh=2
    ),
}


@dataclass(frozen=True)
class Adapted:
    weights: Weights  # the starting ones, if none were better
    before: Marks
    after: Marks

    @property
    def gained(self) -> bool:
        return self.after.is_better_than(self.before)


def adapt(
    footage: Sequence[Path],
    start: Weights,
    minutes: float,
    device: str = "auto",
    quiet: bool = False,
    stop: threading.Event | None = None,
) -> Adapted:
    if start.network not in _RECIPES:
        raise DerainError(f"adapt takes fast or best; for {start.network}, use train with --real")
    deadline, light = time.monotonic() + 60 * minutes, start.network == "fast"
    count = min(max(round(minutes * (2 if light else 0.7)), 2), 24)
    shots = take_excerpts(footage, count, side=640 if light else 320)
    labeller = Model(Backend.open(start, device))
    splits = [np.split(shot, [-max(round(HELD_OUT * len(shot)), 5)]) for shot in shots]
    pairs, streaks = real_examples(labeller, [seen for seen, _ in splits])
    scenes = [pair[:, 1:] for pair in pairs] + [dead_leaves(Rng(i)) for i in range(8)]
    rendered = Rendered(scenes, "varied", dry=0.0)
    check = Check([held_out for _, held_out in splits], rendered, scenes=24 if light else 10)

    began = time.monotonic()
    before = check(labeller)
    left = deadline - time.monotonic() - 2 * (time.monotonic() - began)
    recipe = replace(_RECIPES[start.network], channels=start.channels, weight_decay=0, steps=10**9)
    source = AdaptationSource(pairs, streaks, replace(rendered, dry=0.3))
    inputs = Inputs(source, start=start, architecture=start.architecture)
    with tempfile.TemporaryDirectory() as folder:
        resources = Resources(device, minutes=max(left / 60, minutes / 4), quiet=quiet, stop=stop)
        trained = Weights.load(train(recipe, inputs, Path(folder), resources))

    for share in _BLENDS:
        tensors = {k: v + share * (trained.tensors[k] - v) for k, v in start.tensors.items()}
        weights = replace(start, tensors=tensors)
        if (after := check(Model(Backend.open(weights, device)))).is_better_than(before):
            return Adapted(weights, before, after)
    return Adapted(start, before, before)


def real_examples(
    labeller: Model, shots: Sequence[np.ndarray]
) -> tuple[list[Tensor], list[Tensor]]:
    """The labelled pairs and the lifted streaks that an `AdaptationSource` takes."""
    lifted = (lifted_streaks(shot) for shot in shots)
    return [_labelled(labeller, shot) for shot in shots], [s for s in lifted if s is not None]


def _labelled(labeller: Model, shot: np.ndarray) -> Tensor:
    """The model's output, less the flashes that its aligned neighbours show it to have missed."""
    output = derained(labeller, shot)
    pair = np.stack([shot, output - flashes(output, flows_along(output))], 1)[1:-1]
    return torch.from_numpy(np.rint(pair.clip(0, 1) * 255).astype(np.uint8))
