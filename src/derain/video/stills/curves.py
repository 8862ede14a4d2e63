"""Show linear and log frames as a display would, which is what the networks have learnt from.

The networks change that view, and only the change is carried back to the frame's own values.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

Transfer = Literal["display", "linear", "log"]
VIEW_WHITE = 65535  # a view has 16 bits

# Cineon, in 10-bit codes. The cameras' own log curves are close enough to it for finding rain.
_LOG_WHITE, _LOG_DECADE = 685, 300
_LOG_BLACK = 10 ** ((95 - _LOG_WHITE) / _LOG_DECADE)
_DARKEST_LOG = 70 / 1023  # every log curve puts black above this
# A view is clipped at white. A pixel that loses this much of its view is a streak, not a lamp.
_STREAK = (0.03, 0.13)


@dataclass(frozen=True)
class Curve:
    """Samples are floats, or whole numbers from 0 to `top`."""

    transfer: Transfer
    top: int = 1
    white: float = 1.0  # the light that the view shows as white

    def view(self, samples: np.ndarray) -> np.ndarray:
        """As uint16. Values that are not finite are shown as black or white."""
        if samples.dtype.kind != "f":
            return _table(self, floats=False)[samples]
        with np.errstate(over="ignore"):
            return _table(self, floats=True)[samples.astype(np.float16, copy=False).view(np.uint16)]

    def darken(self, samples: np.ndarray, loss: np.ndarray) -> np.ndarray:
        """Pixels (N, channels) whose view is lower by `loss`, in units of black to white."""
        shown = self.shown(samples)
        beyond_white = np.maximum(shown.min(-1, keepdims=True) - 1, 0)
        shown -= loss + beyond_white * np.interp(loss, _STREAK, (0, 1))
        return np.where(loss == 0, samples, self.stored(shown, samples.dtype))

    def light(self, samples: np.ndarray) -> np.ndarray:
        """Linear, with diffuse white at 1."""
        values = samples.astype(np.float64) / self.top
        if self.transfer == "log":
            light = 10 ** ((1023 * values.clip(-1, 2) - _LOG_WHITE) / _LOG_DECADE)
            return (light - _LOG_BLACK) / (1 - _LOG_BLACK)
        return values if self.transfer == "linear" else _from_srgb(values)

    def shown(self, samples: np.ndarray) -> np.ndarray:
        """With black at 0 and white at 1, but not clipped to them."""
        if self.transfer == "display":
            return samples.astype(np.float64) / self.top
        return _to_srgb(self.light(samples) / self.white)

    def stored(self, shown: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The inverse of `shown`."""
        values = shown if self.transfer == "display" else _from_srgb(shown) * self.white
        if self.transfer == "log":
            light = np.maximum(values * (1 - _LOG_BLACK) + _LOG_BLACK, 1e-9)
            values = (np.log10(light) * _LOG_DECADE + _LOG_WHITE) / 1023
        if dtype.kind != "f":
            values = np.rint(values * self.top).clip(0, self.top)
        return values.astype(dtype)


@dataclass(frozen=True)
class Exposure:
    """What a shot's frames say about how to view them all."""

    white: float = 1.0
    can_be_log: bool = True  # many programs tag ordinary video as log

    @classmethod
    def measure(cls, shot: Iterable[tuple[Curve, np.ndarray]]) -> Exposure:
        """From some frames' samples. White is 1, unless far more than lamps are brighter."""
        white, can_be_log = 1.0, True
        for curve, samples in shot:
            light = np.nan_to_num(curve.light(samples).max(-1), posinf=0)
            most, nearly_all = np.percentile(light, (90, 99.5))
            white = max(white, float(min(1.5 * most, nearly_all)))
            can_be_log &= bool(np.mean(samples < _DARKEST_LOG * curve.top) < 0.01)
        return cls(white, can_be_log)

    def curve(self, transfer: Transfer, top: int) -> Curve:
        is_mistagged = transfer == "log" and not self.can_be_log
        return Curve("display" if is_mistagged else transfer, top, self.white)


def exactly_apart(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new`, moved by at most its last bit so that a float of its type holds `old - new` exactly.

    A matte can then restore the input. Where no such value exists, or `old` is not finite, `old`
    stays. Light that was not negative does not become so.
    """
    removed = old - np.maximum(new, np.minimum(old, 0))
    new = old - removed
    return np.where(new.astype(np.float64) + removed == old, new, old)


@lru_cache(maxsize=8)
def _table(curve: Curve, floats: bool) -> np.ndarray:
    """The view of each of the 65,536 whole numbers or half floats."""
    samples = np.arange(2**16, dtype=np.uint16)
    values = np.nan_to_num(samples.view(np.float16)) if floats else samples
    return np.rint(curve.shown(values).clip(0, 1) * VIEW_WHITE).astype(np.uint16)


def _to_srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * np.abs(light) ** (1 / 2.4) - 0.055)


def _from_srgb(shown: np.ndarray) -> np.ndarray:
    return np.where(shown <= 0.04045, shown / 12.92, (np.abs(shown + 0.055) / 1.055) ** 2.4)
