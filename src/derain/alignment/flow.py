"""Optical flow that follows the scene and not the rain.

A flow is a float32 array (H / 8, W / 8, 2) of (x, y) steps in full-size pixels.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import cv2
import numpy as np

CELL = 8  # pixels along one side of a flow cell

_NONE: Any = None  # OpenCV takes None for an unused array, though its type hints do not
_BAND = 128  # rows
_ACROSS_STREAKS = np.ones((1, 3), np.uint8)
_STEADY_BIAS = 1.2  # local motion must match this many times better than the camera's
_DAMPING = 3.0  # in squared grey levels a pixel: flatter areas keep their coarse flow
_WINDOW = 1.4  # standard deviation of the refinement's window, in cells
_SMOOTHNESS = 40.0  # twice OpenCV's own, as streaks outweigh a plain scene


@dataclass(frozen=True)
class Guide:
    """A frame with its streaks thinned away, as uint8 at half and at quarter size."""

    half: np.ndarray
    quarter: np.ndarray

    @classmethod
    def of(cls, luma: np.ndarray) -> Self:
        """`luma` is float32 in 0..1, with sides that are multiples of `CELL`."""
        # Streaks are thin, bright and near vertical, so a minimum across them hides most.
        half = shrink(cv2.erode(cv2.convertScaleAbs(luma, alpha=255), _ACROSS_STREAKS), 2)
        return cls(half, shrink(cv2.erode(half, _ACROSS_STREAKS), 2))


def estimate(first: Guide, second: Guide, fine: bool = False) -> np.ndarray:
    """Where each part of `first` lies in `second`. `fine` costs about five times as much."""
    flow = _refine(first.half, second.half, _search(first.quarter, second.quarter))
    return _polish(first.half, second.half, flow) if fine else flow


def flows_along(lumas: Iterable[np.ndarray], fine: bool = False) -> list[np.ndarray]:
    """The flow from each frame of a shot to the next."""
    return [estimate(first, second, fine) for first, second in pairwise(map(Guide.of, lumas))]


def invert(flow: np.ndarray) -> np.ndarray:
    """The flow back, to first order."""
    return -sample(flow, flow / -CELL)


def chain(first: np.ndarray, then: np.ndarray) -> np.ndarray:
    """The flow of one step followed by another."""
    return first + sample(then, first / CELL)


def warp(picture: np.ndarray, flow: np.ndarray, out: np.ndarray, *, sharp: bool = False) -> None:
    """Pull a full-size picture back along `flow` into `out`; `sharp` pays for bicubic sampling.

    It goes a band at a time, so that the full-size flow never leaves the processor's cache.
    """
    height, width = picture.shape
    method = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
    for top in range(0, height, _BAND):
        first, rows = max(top - CELL, 0), min(_BAND, height - top)
        cells = flow[first // CELL : (top + rows) // CELL + 1] + np.array([0, top], np.float32)
        places = cv2.resize(cells, None, fx=CELL, fy=CELL)[top - first :][:rows]
        places += _grid(_BAND, width)[:rows]
        cv2.remap(picture, places, _NONE, method, out[top : top + rows], cv2.BORDER_REPLICATE)


def sample(picture: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Read `picture` at each pixel plus its step, given in the picture's own pixels."""
    places = steps + _grid(*steps.shape[:2])
    return cv2.remap(picture, places, _NONE, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=8)
def _grid(height: int, width: int) -> np.ndarray:
    return np.dstack(np.meshgrid(range(width), range(height))).astype(np.float32)


def shrink(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _pool(picture: np.ndarray, factor: int) -> np.ndarray:
    """The local mean around each flow cell."""
    return cv2.GaussianBlur(shrink(picture, factor), (7, 7), _WINDOW)


def _search(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Coarse flow by dense inverse search (Kroeger et al., 2016) on quarter-size guides."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchStride(6)
    search.setGradientDescentIterations(8)
    local = search.calc(first, second, _NONE)
    # Where the scene is plain, patches lock on to rain: prefer the motion of the whole frame.
    steady = np.tile(np.median(local[::4, ::4], axis=(0, 1)), (*first.shape, 1))
    local_error, steady_error = (
        _pool(cv2.absdiff(first, sample(second, steps)).astype(np.float32), 2)
        for steps in (local, steady)
    )
    moves = steady_error > _STEADY_BIAS * local_error
    return np.where(moves[..., None], shrink(local, 2), steady[0, 0]) * 4


def _refine(first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """One Lucas-Kanade step on half-size guides, which brings the error under a pixel."""
    steps = cv2.resize(flow / 2, first.shape[::-1])
    here, there = first.astype(np.float32), sample(second.astype(np.float32), steps)
    both = here + there
    dx = cv2.Sobel(both, -1, 1, 0, ksize=1, scale=0.25)
    dy = cv2.Sobel(both, -1, 0, 1, ksize=1, scale=0.25)
    explained = dx * steps[..., 0] + dy * steps[..., 1] + here - there
    prior = _pool(flow, 1) * (_DAMPING / 2)
    xx, xy, yy = _pool(dx * dx, 4) + _DAMPING, _pool(dx * dy, 4), _pool(dy * dy, 4) + _DAMPING
    x, y = _pool(dx * explained, 4) + prior[..., 0], _pool(dy * explained, 4) + prior[..., 1]
    scale = 2 / (xx * yy - xy * xy)
    return cv2.merge([(yy * x - xy * y) * scale, (xx * y - xy * x) * scale])


def _polish(first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Variational refinement (Brox et al., 2004) on half-size guides."""
    solver = cv2.VariationalRefinement.create()
    solver.setAlpha(_SMOOTHNESS)
    solver.setFixedPointIterations(10)
    return shrink(solver.calc(first, second, cv2.resize(flow / 2, first.shape[::-1])), 4) * 2
