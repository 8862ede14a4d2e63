"""Run the network on very large frames a tile at a time, to bound its memory."""

import math
from itertools import product

import numpy as np

from derain.alignment.stack import MULTIPLE
from derain.runtime import Runtime

MAX_TILE = 4096  # so 4K goes through whole, and 8K in four
HALO = 80  # covers all that an output pixel depends on, so tiles leave no seam


def run_tiled(runtime: Runtime, stack: np.ndarray, limit: int = MAX_TILE) -> np.ndarray:
    """The same as `runtime(stack)`."""
    if max(stack.shape[1:]) <= limit:
        return runtime(stack)
    rain = np.empty(stack.shape[1:], np.float32)
    spans = (_spans(side, limit) for side in stack.shape[1:])
    for (rows, keep_rows), (columns, keep_columns) in product(*spans):
        tile = runtime(np.ascontiguousarray(stack[:, rows, columns]))
        rain[rows, columns][keep_rows, keep_columns] = tile[keep_rows, keep_columns]
    return rain


def _spans(side: int, limit: int) -> list[tuple[slice, slice]]:
    """Overlapping spans of one length, each with the part of it that counts."""
    if side <= limit:
        return [(slice(None), slice(None))]
    count = math.ceil(side / (limit - 2 * HALO))
    core = MULTIPLE * math.ceil(side / count / MULTIPLE)
    length, spans = core + 2 * HALO, []
    for first in range(0, side, core):
        start = min(max(first - HALO, 0), side - length)
        spans.append((slice(start, start + length), slice(first - start, first - start + core)))
    return spans
