"""Judge whether it rains in one frame, from that frame and its two neighbours."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from derain.alignment.stack import aligned_stack, flows_along, pad
from derain.alignment.warp import halve
from derain.runtime import Runtime

_MOST_SIDE = 1000  # a picture whose shorter side is longer is halved
_TILE, _TILES = (128, 208), 3  # the height and width of a mosaic's tiles, and their number a side
_WET_SHARE = 0.2  # of the picture. At night, rain shows only where it is lit.
_THRESHOLD = 0.6  # log-odds, midway between dry footage and the faintest real rain
_STRONGER = 0.6  # the networks leave real rain in unless they are told that it is stronger


class Reading(NamedTuple):
    score: float  # above 0 means rain
    hint: np.ndarray  # the description of that rain, as `rain.hints` defines it


class Reduced(NamedTuple):
    """A frame's 8-bit luma at no more than about 1,000 lines."""

    luma: np.ndarray
    halvings: int


def reduce(luma: np.ndarray) -> Reduced:
    halvings = 0
    while min(luma.shape) > _MOST_SIDE:
        luma, halvings = halve(luma), halvings + 1
    return Reduced(luma, halvings)


def read(runtime: Runtime, frames: Sequence[Reduced], centre: int, number: int) -> Reading:
    """`number` is the frame's, and decides which parts of a large picture are looked at."""
    cells = cells_of(runtime, frames, centre, number)
    odds, hints = cells[0].ravel(), cells[1:].reshape(len(cells) - 1, -1)
    wettest = np.argsort(odds)[-max(round(_WET_SHARE * odds.size), 1) :]
    hint = hints[:, odds >= min(0, odds[wettest[0]])].mean(1)
    hint[2] += _STRONGER
    hint[3] += 0.7 * frames[centre].halvings  # the streaks are wider than they were seen
    return Reading(float(odds[wettest].mean()) - _THRESHOLD, hint)


def cells_of(runtime: Runtime, frames: Sequence[Reduced], centre: int, number: int) -> np.ndarray:
    architecture = runtime.architecture
    lumas = [pad(_mosaic(frame.luma, number)) for frame in frames]
    flows = flows_along(lumas, architecture.alignment)
    stack = aligned_stack(lumas, flows, centre, architecture.radius, architecture.alignment)
    return runtime.decode(runtime.encode(stack))


def _mosaic(luma: np.ndarray, number: int) -> np.ndarray:
    """Tiles from all over the picture, side by side, so that any size costs the same."""
    phases = number * 0.0943 % 1, number * 0.0687 % 1
    rows, columns = map(_spans, luma.shape, _TILE, phases)
    tiles = [luma[spans] for spans in product(rows, columns)]
    count = len(columns)
    return cv2.vconcat([cv2.hconcat(tiles[i : i + count]) for i in range(0, len(tiles), count)])


def _spans(side: int, tile: int, phase: float) -> list[slice]:
    if side <= _TILES * tile:
        return [slice(None)]
    share = side // _TILES
    starts = (i * share + round(phase * (share - tile)) for i in range(_TILES))
    return [slice(start, start + tile) for start in starts]
