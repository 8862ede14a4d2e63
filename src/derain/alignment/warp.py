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
_RUN = 4  # pixels of a row that `warp_in_runs` moves together


def shrink(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def halve(picture: np.ndarray) -> np.ndarray:
    """An odd last row or column is left out."""
    return shrink(picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2], 2)


def block_means(picture: np.ndarray, factor: int) -> np.ndarray:
    """`factor` is a power of two, and is reached in the halvings that OpenCV has fast code for."""
    return picture if factor == 1 else block_means(halve(picture), factor // 2)


def enlarge(picture: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(picture, None, fx=factor, fy=factor)


def sample(picture: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Read `picture` at each pixel plus its step, given in the picture's own pixels."""
    return sample_along(picture, *cv2.split(steps))


def sample_along(picture: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Like `sample`, for steps that are held as two planes."""
    x, y = (np.arange(side, dtype=np.float32) for side in across.shape[::-1])
    places = across + x, down + y[:, None]
    return cv2.remap(picture, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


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


def warp_in_runs(picture: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    """Like a linear `warp`, but four pixels in a row share one step, which makes it twice as fast.

    OpenCV samples four channels almost as quickly as one. So each pixel is given its three
    right-hand neighbours as further channels, and a quarter as many places are sampled.
    """
    rows, columns = _moving_box(flow)
    if out[rows, columns].size < out.size:
        out[...] = picture
    if not out[rows, columns].size:
        return
    width, spare = picture.shape[1], _RUN - 1
    wider = cv2.copyMakeBorder(picture, 0, 0, spare, spare, cv2.BORDER_REPLICATE)
    runs = cv2.merge([wider[:, i : i + width + spare] for i in range(_RUN)])
    # Places are enlarged in place of steps, with a cell to spare at each edge.
    cells = cv2.copyMakeBorder(flow, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    places = cv2.split(cells + _run_starts(*cells.shape[:2]))
    across = CELL // _RUN
    x, y = (
        cv2.resize(axis, None, fx=across, fy=CELL)[CELL:-CELL, across:-across] for axis in places
    )
    box = rows, slice(columns.start // _RUN, columns.stop // _RUN)
    target = out.reshape(len(out), -1, _RUN)[box]
    cv2.remap(runs, x[box], y[box], cv2.INTER_LINEAR, target, cv2.BORDER_REPLICATE)


def _moving_box(flow: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of pixels outside which a flow, once enlarged, is zero."""
    # Viewed so, the two steps of a cell are one number.
    left, top, width, height = cv2.boundingRect((flow.view(np.complex64) != 0).view(np.uint8))
    rows, columns = (
        slice(max(start - 1, 0) * CELL, (start + length + 1) * CELL if length else 0)
        for start, length in ((top, height), (left, width))
    )
    return rows, columns


@lru_cache(maxsize=32)
def _run_starts(rows: int, columns: int) -> np.ndarray:
    """For each cell of a flow with a border, where a run that is centred on it begins.

    The places are those in a picture with three spare columns on its left.
    """
    cells = np.dstack(np.meshgrid(range(columns), range(rows))).astype(np.float32)
    centres = cells * CELL - (CELL + 1) / 2
    return centres + np.array([(_RUN - 1) / 2, 0], np.float32)
