"""Judge a model on frames that adapting never sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from derain.adaptation.flashes import flash_energies
from derain.alignment.stack import flows_along
from derain.api import Model
from derain.rain.rng import Rng
from derain.rain.scenes.scene import LOOKALIKES
from derain.training.supply.sources import Rendered

MIN_GAIN = 1.0  # per cent of the streaks
MAX_HARM = 0.5  # decibels
MAX_DIMMING = 2.0  # per cent of the look-alikes' brightness
_STANDARD_ERRORS = 2.0  # by which a gain must stand out from its spread over the frames
_FRAMES, _SIDE = 5, 128  # of a rendered scene


@dataclass(frozen=True)
class Marks:
    by_frame: tuple[float, ...]  # per cent of the streaks removed from each held-out frame
    dry: float  # decibels, output against input, on rendered scenes with no rain
    rendered: float  # decibels, output against truth, on the same scenes under rendered rain
    lookalikes: float  # per cent of the brightness that is kept of things that flash or fly

    @property
    def streaks_removed(self) -> float:
        return float(np.mean(self.by_frame))

    def is_better_than(self, start: Marks) -> bool:
        gains = np.subtract(self.by_frame, start.by_frame)
        noise = _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
        return bool(
            gains.mean() - noise >= MIN_GAIN
            and max(start.dry - self.dry, start.rendered - self.rendered) <= MAX_HARM
            and start.lookalikes - self.lookalikes <= MAX_DIMMING
        )


class Check:
    def __init__(self, held_out: Sequence[np.ndarray], rendered: Rendered, scenes: int) -> None:
        self._held_out = [(shot, flows_along(shot)) for shot in held_out]  # for every model
        self._energies = np.concatenate([flash_energies(*pair) for pair in self._held_out])
        pairs = [rendered.sample(_FRAMES, _SIDE, Rng(f"check {i}")) for i in range(scenes)]
        self._scenes = [(rainy[:, 0].numpy(), clean[:, 0].numpy()) for rainy, clean in pairs]
        self._lookalikes = []
        for i, (draw, (_, plain)) in enumerate(zip(LOOKALIKES, pairs, strict=False)):
            rng, dark = Rng(f"lookalike {i}"), plain * 0.6
            truth = torch.lerp(dark, torch.tensor(0.95), draw(_FRAMES, (_SIDE, _SIDE), rng))
            clips = (*rendered.rain_on(truth, rng, _SIDE), truth - dark)
            self._lookalikes.append([clip[:, 0].numpy() for clip in clips])

    def __call__(self, model: Model) -> Marks:
        def decibels(clip: np.ndarray, truth: np.ndarray) -> float:
            return -10 * np.log10(np.square(derained(model, clip) - truth).mean() + 1e-6)

        def kept(rainy: np.ndarray, truth: np.ndarray, added: np.ndarray) -> float:
            lost = np.maximum(truth - derained(model, rainy), 0)[added > 0.06].sum()
            return 100 * (1 - lost / (added[added > 0.06].sum() + 1e-6))

        left = [flash_energies(derained(model, shot), flows) for shot, flows in self._held_out]
        removed = (self._energies - np.concatenate(left)) / (self._energies + 1e-9)
        return Marks(
            tuple((100 * removed).tolist()),
            float(np.mean([decibels(clean, clean) for _, clean in self._scenes])),
            float(np.mean([decibels(*pair) for pair in self._scenes])),
            float(np.mean([kept(*clips) for clips in self._lookalikes])),
        )


def derained(model: Model, shot: np.ndarray) -> np.ndarray:
    """By the network alone. The detector would hide harm that shows as soon as it rains."""
    return np.stack(list(model.stream(shot, when="always")))
