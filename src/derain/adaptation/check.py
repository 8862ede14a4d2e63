"""Judge a model on frames that adapting never sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from derain.adaptation.flashes import flash_energy
from derain.alignment.flow import flows_along
from derain.api import Model
from derain.rain.rng import Rng
from derain.training.supply.sources import Rendered

MIN_GAIN = 1.0  # per cent of the streaks; less is noise
MAX_HARM = 0.5  # decibels


@dataclass(frozen=True)
class Marks:
    streaks_removed: float  # per cent of the energy of one-frame flashes in the held-out frames
    dry: float  # decibels, output against input, on rendered scenes with no rain
    rendered: float  # decibels, output against truth, on the same scenes under rendered rain

    def is_better_than(self, start: "Marks") -> bool:
        harm = max(start.dry - self.dry, start.rendered - self.rendered)
        return self.streaks_removed >= start.streaks_removed + MIN_GAIN and harm <= MAX_HARM


class Check:
    def __init__(self, held_out: Sequence[np.ndarray], rendered: Rendered, scenes: int) -> None:
        self._held_out = [(shot, flows_along(shot)) for shot in held_out]  # for every model
        self._energy = sum(flash_energy(*pair) for pair in self._held_out)
        pairs = (rendered.sample(5, 128, Rng(f"check {i}")) for i in range(scenes))
        self._scenes = [(rainy[:, 0].numpy(), clean[:, 0].numpy()) for rainy, clean in pairs]

    def __call__(self, model: Model) -> Marks:
        def decibels(clip: np.ndarray, truth: np.ndarray) -> float:
            return -10 * np.log10(np.square(derained(model, clip) - truth).mean() + 1e-6)

        left = sum(flash_energy(derained(model, shot), flows) for shot, flows in self._held_out)
        return Marks(
            100 * (1 - left / self._energy) if self._energy else 0.0,
            float(np.mean([decibels(clean, clean) for _, clean in self._scenes])),
            float(np.mean([decibels(*pair) for pair in self._scenes])),
        )


def derained(model: Model, shot: np.ndarray) -> np.ndarray:
    return np.stack(list(model.stream(shot)))
