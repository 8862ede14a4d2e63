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
_RUN = 4  # pixels of a row that move together
_MOST_CELLS = 0.4  # if a greater share of cells moves, it is quicker to warp them all
_LINE = 32  # cells
_WITHIN = np.indices((CELL, CELL), np.float32).reshape(2, -1)  # a cell's pixels, as (y, x)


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
    return -sample(flow, flow / -CELL) if flow.any() else flow


def chain(first: np.ndarray, then: np.ndarray) -> np.ndarray:
    """The flow of one step followed by another."""
    return first + sample(then, first / CELL) if then.any() else first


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


def warp_bytes(picture: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    """Like a linear `warp` of 8-bit luma, but quicker, and the more so the less of it moves."""
    moves = flow.view(np.complex64)[..., 0] != 0  # viewed so, a cell's two steps are one number
    if np.count_nonzero(moves) > _MOST_CELLS * moves.size:
        _warp_in_runs(picture, flow, out)
        return
    out[...] = picture
    if len(cells := np.flatnonzero(moves)):
        _warp_cells(picture, flow, cells, out)


def _warp_cells(picture: np.ndarray, flow: np.ndarray, cells: np.ndarray, out: np.ndarray) -> None:
    """Move each of the numbered cells as a whole, and leave the rest of `out` alone."""
    # OpenCV limits the sides of a map, so cells go many to a line, and some twice to fill it.
    rows, columns = np.divmod(np.resize(cells, len(cells) + -len(cells) % _LINE), flow.shape[1])
    across, down = flow[rows, columns].T
    x, y = (
        np.add.outer((starts * CELL + steps).astype(np.float32), within).reshape(
            -1, _LINE * CELL**2
        )
        for starts, steps, within in ((columns, across, _WITHIN[1]), (rows, down, _WITHIN[0]))
    )
    moved = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # A row of a cell is eight bytes, which are written as one number.
    target = out.view(np.uint64).reshape(len(flow), CELL, -1)
    target[rows, :, columns] = moved.view(np.uint64).reshape(-1, CELL)


def _warp_in_runs(picture: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    """Four pixels in a row share one step, which makes a warp twice as fast.

    OpenCV samples four channels almost as quickly as one. So each pixel is given its three
    right-hand neighbours as further channels, and a quarter as many places are sampled.
    """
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
    cv2.remap(runs, x, y, cv2.INTER_LINEAR, out.reshape(len(out), -1, _RUN), cv2.BORDER_REPLICATE)


@lru_cache(maxsize=32)
def _run_starts(rows: int, columns: int) -> np.ndarray:
    """For each cell of a flow with a border, where a run that is centred on it begins.

    The places are those in a picture with three spare columns on its left.
    """
    cells = np.dstack(np.meshgrid(range(columns), range(rows))).astype(np.float32)
    centres = cells * CELL - (CELL + 1) / 2
    return centres + np.array([(_RUN - 1) / 2, 0], np.float32)
