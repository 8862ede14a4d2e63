"""Run a network on large frames a tile at a time, to bound its memory."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from derain.alignment.stack import MULTIPLE
from derain.errors import DerainError
from derain.runtime import Features, Runtime

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoded:
    planes: np.ndarray
    features: Features | None  # None for a frame that goes in tiles


class Tiler:
    """Tiles shrink, for the rest of the stream, whenever the device runs out of memory."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.limit = runtime, runtime.architecture.tile

    def encode(self, planes: np.ndarray) -> Encoded:
        if (side := max(planes.shape[1:])) <= self.limit:
            try:
                return Encoded(planes, self.runtime.encode(planes))
            except MemoryError:
                self._shrink(side)
        return Encoded(planes, None)

    def decode(self, window: Sequence[Encoded], hint: np.ndarray | None = None) -> np.ndarray:
        """The rain of the first frame, whose neighbours follow it."""
        while True:
            side, limit = max(window[0].planes.shape[1:]), self.limit
            try:
                features = [frame.features for frame in window if frame.features is not None]
                if side <= limit and len(features) == len(window):
                    return self.runtime.decode(*features, hint=hint)
                return self._by_tiles([frame.planes for frame in window], limit, hint)
            except MemoryError:
                self._shrink(min(side, limit))

    def _by_tiles(
        self, window: list[np.ndarray], limit: int, hint: np.ndarray | None
    ) -> np.ndarray:
        runtime, size = self.runtime, window[0].shape[1:]
        rain = np.empty((runtime.architecture.colours, *size), np.float32)
        spans = (_spans(side, limit, runtime.architecture.halo) for side in size)
        for (rows, keep_rows), (columns, keep_columns) in product(*spans):
            pieces = (planes[:, rows, columns] for planes in window)
            tile = runtime.decode(*map(runtime.encode, pieces), hint=hint)
            rain[:, rows, columns][:, keep_rows, keep_columns] = tile[:, keep_rows, keep_columns]
        return rain

    def _shrink(self, failed: int) -> None:
        least = 2 * self.runtime.architecture.halo + 4 * MULTIPLE
        smaller = max(failed * 2 // 3 // MULTIPLE * MULTIPLE, least)
        if failed <= least:
            raise DerainError("out of memory, even for the smallest tiles; try another --device")
        if smaller < self.limit:
            self.limit = smaller
            log.warning("out of memory; going on in tiles of %d pixels", smaller)


def _spans(side: int, limit: int, halo: int) -> list[tuple[slice, slice]]:
    """Overlapping spans of one length, each with the part of it that counts."""
    if side <= limit:
        return [(slice(None), slice(None))]
    count = math.ceil((side - 2 * halo) / (limit - 2 * halo))
    step = MULTIPLE * math.ceil((side - 2 * halo) / count / MULTIPLE)
    length = step + 2 * halo
    starts = [min(i * step, side - length) for i in range(count)]
    return [(slice(start, start + length), slice(halo if start else 0, None)) for start in starts]
