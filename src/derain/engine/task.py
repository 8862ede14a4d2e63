"""The work on one frame, which a worker does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from derain.engine.colour import Colours
from derain.engine.level import Rain, Shot
from derain.engine.settings import Settings
from derain.engine.tiles import Encoded, Tiler
from derain.engine.window import DistinctFrame, Neighbour, find_rain, find_tint
from derain.frames.frame import Frame
from derain.threads import Lazy


@dataclass(frozen=True)
class Input[F: Frame]:
    """A frame that was pushed."""

    frame: F
    number: int
    size: tuple[int, ...]
    picture: np.ndarray  # what the network takes of it
    colours: Colours | None  # None if no colour is removed
    distinct: DistinctFrame  # itself, or the frame that it repeats
    shot: Shot | None  # None if the detector is not needed
    mask: np.ndarray | None
    treat: bool


@dataclass(frozen=True)
class Output[F: Frame]:
    frame: F  # the object that was pushed, changed in place
    number: int
    rain: float  # the detector's level, from 0 to 1; always 1 if `when` is "always"
    treated: bool  # if not, the frame is bit for bit what was pushed


@dataclass(frozen=True)
class Task[F: Frame]:
    input: Input[F]
    settings: Settings
    tiler: Tiler
    encoded: Callable[[], Encoded]
    neighbours: Sequence[Neighbour]
    weather: Lazy[Rain] | None

    def level(self) -> float:
        return self.weather().level if self.weather and self.settings.when == "auto" else 1.0

    def strength(self) -> float:
        return self.settings.strength * self.level() if self.input.treat else 0.0

    def __call__(self) -> Output[F]:
        if strength := self.strength():
            self._remove_rain(strength)
        return Output(self.input.frame, self.input.number, self.level(), strength > 0)

    def _remove_rain(self, strength: float) -> None:
        (height, width), mask, colours = self.input.size, self.input.mask, self.input.colours
        hinted = self.tiler.runtime.architecture.hinted
        hint = self.weather().hint if self.weather and hinted else None
        rain = find_rain(self.encoded, self.neighbours, self.tiler, hint)[:height, :width]
        tint = find_tint(rain, colours, self.neighbours) if colours else None
        if mask is not None:
            rain = rain * (mask if rain.ndim == 2 else mask[..., None])
        self.input.frame.subtract(rain, strength, tint)
