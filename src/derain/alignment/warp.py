"""Resample pictures, and combine flows.

A flow is float32 (H / 8, W / 8, 2): steps of (x, y) in full-size pixels.
"""

from functools import lru_cache
from typing import cast

import cv2
import numpy as np

CELL = 8  # pixels along one side of a flow cell
UNUSED = cast(np.ndarray, None)  # OpenCV takes None for an unused array, but its hints do not

_BAND = 128  # rows


def shrink(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def enlarge(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=factor, fy=factor)


def sample(picture: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Read `picture` at each pixel plus its step, given in the picture's own pixels."""
    places = steps + grid(*steps.shape[:2])
    return cv2.remap(picture, places, UNUSED, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def invert(flow: np.ndarray) -> np.ndarray:
    """The flow back, to first order."""
    return -sample(flow, flow / -CELL)


def chain(first: np.ndarray, then: np.ndarray) -> np.ndarray:
    """The flow of one step followed by another."""
    return first + sample(then, first / CELL)


def warp(picture: np.ndarray, flow: np.ndarray, out: np.ndarray, cubic: bool) -> None:
    """Pull a picture back along `flow` into `out`.

    It goes a band at a time, so that the full-size flow never leaves the processor's cache.
    """
    height, width = picture.shape
    method = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    across, down = cv2.split(flow)
    columns, lines = (np.arange(side, dtype=np.float32) for side in (width, height))
    for top in range(0, height, _BAND):
        first, rows = max(top - CELL, 0), min(_BAND, height - top)
        cells = slice(first // CELL, (top + rows) // CELL + 1)
        x, y = (enlarge(steps[cells], CELL)[top - first :][:rows] for steps in (across, down))
        x += columns
        y += lines[top : top + rows, None]
        cv2.remap(picture, x, y, method, out[top : top + rows], cv2.BORDER_REPLICATE)


@lru_cache(maxsize=32)
def grid(height: int, width: int) -> np.ndarray:
    """The (x, y) of each pixel. It is shared, so it must not be written to."""
    return np.dstack(np.meshgrid(range(width), range(height))).astype(np.float32)
