"""Alignment's picture operations on NumPy arrays."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

WINDOW, WINDOW_TAPS = 1.4, 7  # of `smooth`: its standard deviation and its width

_NONE: Any = None  # OpenCV takes None for an unused array, though its type hints do not
_BAND = 128  # rows
_ACROSS_STREAKS = np.ones((1, 3), np.uint8)
_SMOOTHNESS = 40.0  # twice OpenCV's own, as streaks outweigh a plain scene

where, merge, absdiff = np.where, cv2.merge, cv2.absdiff


def blank(like: np.ndarray, planes: int) -> np.ndarray:
    """Room for this many planes of the same size as `like`."""
    return np.empty((planes, *like.shape), np.float32)


def levels(luma: np.ndarray) -> np.ndarray:
    """From 0..1 to grey levels, in the type that `search` takes."""
    return cv2.convertScaleAbs(luma, alpha=255)


def floats(picture: np.ndarray) -> np.ndarray:
    return picture.astype(np.float32)


def pad(picture: np.ndarray, below: int, right: int) -> np.ndarray:
    return cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)


def erode(picture: np.ndarray) -> np.ndarray:
    """The least of each pixel and those to its left and right."""
    return cv2.erode(picture, _ACROSS_STREAKS)


def shrink(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def enlarge(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=factor, fy=factor)


def smooth(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (WINDOW_TAPS, WINDOW_TAPS), WINDOW)


def slopes(picture: np.ndarray, scale: float) -> tuple[np.ndarray, ...]:
    """`scale` times the difference between each pixel's two neighbours: along x, then y."""
    return tuple(cv2.Sobel(picture, -1, x, 1 - x, ksize=1, scale=scale) for x in (1, 0))


def typical(steps: np.ndarray) -> np.ndarray:
    """The median step, everywhere."""
    return np.tile(np.median(steps[::4, ::4], axis=(0, 1)), (*steps.shape[:2], 1))


def sample(picture: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Read `picture` at each pixel plus its step, given in the picture's own pixels."""
    places = steps + _grid(*steps.shape[:2])
    return cv2.remap(picture, places, _NONE, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def warp(picture: np.ndarray, flow: np.ndarray, out: np.ndarray, sharp: bool) -> None:
    """Pull a picture back along a coarser `flow` into `out`; `sharp` pays for bicubic sampling.

    It goes a band at a time, so that the full-size flow never leaves the processor's cache.
    """
    (height, width), cell = picture.shape, len(picture) // len(flow)
    method = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
    across, down = cv2.split(flow)
    columns, lines = (np.arange(side, dtype=np.float32) for side in (width, height))
    for top in range(0, height, _BAND):
        first, rows = max(top - cell, 0), min(_BAND, height - top)
        cells = slice(first // cell, (top + rows) // cell + 1)
        x, y = (enlarge(steps[cells], cell)[top - first :][:rows] for steps in (across, down))
        x += columns
        y += lines[top : top + rows, None]
        cv2.remap(picture, x, y, method, out[top : top + rows], cv2.BORDER_REPLICATE)


def search(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rough steps between two guides, by dense inverse search (Kroeger et al., 2016)."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    solver.setFinestScale(0)
    solver.setPatchStride(6)
    solver.setGradientDescentIterations(8)
    return solver.calc(first, second, _NONE)


def polish(first: np.ndarray, second: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Finer steps between two guides, by variational refinement (Brox et al., 2004)."""
    solver = cv2.VariationalRefinement.create()
    solver.setAlpha(_SMOOTHNESS)
    solver.setFixedPointIterations(10)
    return solver.calc(first, second, steps)


@lru_cache(maxsize=8)
def _grid(height: int, width: int) -> np.ndarray:
    return np.dstack(np.meshgrid(range(width), range(height))).astype(np.float32)
