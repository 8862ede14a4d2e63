"""Find flow only where the picture moves. Most of what a fixed camera sees does not."""

import cv2
import numpy as np

from derain.alignment.flow import Pyramid, lucas_kanade, search, solve
from derain.alignment.warp import CELL, block_means, halve

Box = tuple[slice, slice]  # rows and columns of flow cells

_TILE = 4  # flow cells along a side of the tiles that are judged
_LEAST_STEP = 0.2  # pixels; a smaller step is not worth the blur of a warp
_LEAST_DRIFT = 0.15  # pixels, for a step that the whole picture shares
_LEAST_SHARE = 0.5  # of a tile's change that one step must explain, which rain does not reach
_BROAD_CHANGE = 20  # grey levels over 12x12 pixels: something too fast for one step to explain
_LEAST_CELLS = 8  # along a side of the region in which flow is searched
_MOST_TILES = 0.4  # if a greater share moves, the camera does
# The energy of the change at the scene's edges, against their own. Above the first a camera that
# drifts needs a search, and above the second the camera moves whatever the tiles show.
_SLOW_CHANGE, _QUICK_CHANGE = 0.06, 0.3
_SOFT_EDGES = 30  # in squared grey levels a pixel; rain alone changes edges that are softer
_MOST_FAST_TILES = 0.2  # if a greater share needs a search, the whole picture gets one
_LONGEST_STEP = 2.0  # pixels, which Lucas-Kanade finds without a search
_STRONG_CHANGE = 6  # grey levels; a fainter change that looks like a long step is a streak
_BROAD_AREA = 70  # of a tile, out of 255, that must change so
_BOX_COST = 2500  # the fixed cost of a box, in cells
_COARSE_FROM = 96  # quarter-size pixels along the shorter side
_DROP = np.ones((1, 2), np.uint8)
_SQUARE = np.ones((3, 3), np.uint8)
_MARGIN = np.ones((5, 5), np.uint8)


def estimate_where_moving(first: Pyramid, second: Pyramid, robust: bool) -> np.ndarray:
    """Like `estimate`, but exactly zero in still tiles, and searched only around the fast ones.

    If `robust`, it also resists drops that are too broad for a `Pyramid` to thin away.
    """
    if robust:
        first, second = (f._replace(quarter=cv2.erode(f.quarter, _DROP)) for f in (first, second))
    rows, columns = (side // 2 for side in first.quarter.shape)
    flow = np.zeros((rows, columns, 2), np.float32)
    moving, fast = _judge_tiles(first.quarter, second.quarter)
    if not moving.any():
        return flow

    def cells_of(tiles: np.ndarray) -> np.ndarray:
        cells = tiles.astype(np.uint8).repeat(_TILE, 0).repeat(_TILE, 1)[:rows, :columns]
        return cv2.dilate(cells, _MARGIN)

    for box in _boxes(cells_of(fast)) if fast.any() else ():
        pair = _crop(first.quarter, box, 2), _crop(second.quarter, box, 2)
        is_large = min(pair[0].shape) >= _COARSE_FROM
        flow[box] = _search_coarsely(*pair, robust) if is_large else search(*pair, 8, robust)
    cells = cells_of(moving)
    for box in _boxes(cells):
        pair = _crop(first.half, box, 4), _crop(second.half, box, 4)
        flow[box] = lucas_kanade(*pair, flow[box], robust)
    return cv2.copyTo(flow, cells)


def _search_coarsely(first: np.ndarray, second: np.ndarray, robust: bool) -> np.ndarray:
    """`search` at an eighth of the size, which a large picture's motion is smooth enough for."""
    flow = search(halve(first), halve(second), 6, robust) * 2
    return cv2.resize(flow, (first.shape[1] // 2, first.shape[0] // 2))


def _boxes(cells: np.ndarray) -> list[Box]:
    """Boxes around the cells that are set, or one box around all cells if that is quicker."""
    rows, columns = cells.shape
    if not cells.all():
        found = cv2.connectedComponentsWithStats(cells)[2][1:, :4].tolist()
        if sum(width * height + _BOX_COST for *_, width, height in found) < cells.size:
            return [(_span(y, h, rows), _span(x, w, columns)) for x, y, w, h in found]
    return [(slice(0, rows), slice(0, columns))]


def _judge_tiles(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of two quarter-size pictures: the tiles that move, and those of them that need a search.

    If the camera moves, so do all tiles, though some are too plain to show it.
    """
    side = 2 * _TILE
    margins = 0, -first.shape[0] % side, 0, -first.shape[1] % side
    first, second = (cv2.copyMakeBorder(f, *margins, cv2.BORDER_REFLECT) for f in (first, second))
    broad = cv2.erode(cv2.absdiff(first, second), _SQUARE) > _BROAD_CHANGE

    # One Lucas-Kanade step from rest, for each tile as a whole.
    scene = cv2.min(first, second).astype(np.float32)  # a streak brightens only one of them
    change = cv2.subtract(first, second, dtype=cv2.CV_32F)
    dx, dy = (cv2.Sobel(scene, -1, x, 1 - x, ksize=1, scale=0.5) for x in (1, 0))
    pairs = (dx, dx), (dx, dy), (dy, dy), (dx, change), (dy, change), (change, change)
    xx, xy, yy, x, y, energy = (block_means(a * b, side) for a, b in pairs)
    xx, yy = xx + 1, yy + 1
    step_x, step_y = solve(xx, xy, yy, x, y)
    step = np.hypot(step_x, step_y) * (CELL / 2)
    explained = step_x * x + step_y * y > _LEAST_SHARE * energy
    fast = explained & (step > _LONGEST_STEP) & (energy > _STRONG_CHANGE**2)
    fast |= block_means(broad * np.uint8(255), side) > _BROAD_AREA
    moving = (explained & (step > _LEAST_STEP)) | fast
    # No step explains a quick pan over a fine pattern, but most of the scene's edges change.
    change_at_edges = _median(energy / (xx + yy + _SOFT_EDGES), xx + yy)
    everywhere = np.ones_like(moving)
    if moving.mean() > _MOST_TILES or change_at_edges > _QUICK_CHANGE:
        return everywhere, everywhere
    if fast.mean() > _MOST_FAST_TILES:
        fast = everywhere
    # A slow pan shows as a step that most of the scene's edges share. Plain tiles count for
    # little, as their steps follow the rain, and those that move by themselves for nothing.
    drift = max(
        abs(_median(steps, edges * ~moving)) for steps, edges in ((step_x, xx), (step_y, yy))
    )
    if drift * (CELL / 2) > _LEAST_DRIFT:
        return everywhere, everywhere if change_at_edges > _SLOW_CHANGE else fast
    # A broad streak can pass for a step, but seldom in two tiles side by side.
    return moving & (fast | (cv2.filter2D(moving.astype(np.uint8), -1, _SQUARE) > 1)), fast


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = values.argsort(axis=None)
    totals = weights.ravel()[order].cumsum()
    return float(values.ravel()[order[totals.searchsorted(totals[-1] / 2)]])


def _span(start: int, length: int, limit: int) -> slice:
    length = max(length, _LEAST_CELLS)
    start = min(start, limit - length)
    return slice(start, start + length)


def _crop(picture: np.ndarray, box: Box, scale: int) -> np.ndarray:
    rows, columns = (slice(span.start * scale, span.stop * scale) for span in box)
    return np.ascontiguousarray(picture[rows, columns])
