"""Measure the colour of a frame's streaks against the same points of a neighbouring frame."""

import math
from typing import NamedTuple

import numpy as np

from derain.alignment.warp import CELL
from derain.frames.frame import Chroma, at_points
from derain.frames.tint import Tint

_LEAST_RAIN = 5  # levels; under fainter streaks, chroma holds only noise
_CANDIDATES, _SAMPLES = 20_000, 1_000


class Colours(NamedTuple):
    """A frame as it came in."""

    luma: np.ndarray  # 8 bits
    chroma: Chroma


def measure_tint(rain: np.ndarray, own: Colours, other: Colours, flow: np.ndarray) -> Tint | None:
    """`rain` is the frame's luma layer, and `flow` leads from the frame to the other one."""
    stride = 2 * math.isqrt(rain.size // (4 * _CANDIDATES)) + 2
    y, x = np.nonzero(rain[::stride, ::stride] > _LEAST_RAIN / 255)
    if not len(y):
        return None
    # Each point is the middle of 2x2 pixels, as video often stores one chroma for those.
    here = np.stack([x, y], 1)[:: len(y) // _SAMPLES + 1].astype(np.float32) * stride + 0.5
    there = here + at_points(flow, here / CELL - 0.5)
    streak, luma = at_points(rain, here) * 255, at_points(own.luma, here)
    # The neighbour must show the derained scene there: not another streak, nor another thing.
    agrees = np.abs(luma - streak - at_points(other.luma, there)) < 2 + 0.25 * streak
    if not agrees.any():
        return None
    chroma, behind = own.chroma(here[agrees]), other.chroma(there[agrees])
    return Tint.fit(streak[agrees], luma[agrees].astype(np.uint8), chroma, behind)
