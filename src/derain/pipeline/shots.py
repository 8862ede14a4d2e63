"""Tell how one frame follows another: a repeat, a cut, or motion."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from derain.alignment.flow import CELL, Guide, estimate, sample, shrink
from derain.alignment.stack import MIN_SIDE, MULTIPLE


@dataclass
class Look:
    """An upright luma plane in 0..1, padded for the network."""

    size: tuple[int, int]
    luma: np.ndarray

    @classmethod
    def of(cls, luma: np.ndarray) -> "Look":
        height, width = luma.shape
        below, right = (max(MIN_SIDE - side, -side % MULTIPLE) for side in (height, width))
        if below or right:
            luma = cv2.copyMakeBorder(luma, 0, below, 0, right, cv2.BORDER_REPLICATE)
        return cls((height, width), luma)

    @cached_property
    def thumbnail(self) -> np.ndarray:
        return shrink(shrink(self.luma, 2), 2)


def is_repeat(first: Look, second: Look) -> bool:
    """Whether two frames differ only as a re-encoded copy does: by little, and evenly.

    Erring towards yes is mild. A repeat is still derained itself, against further neighbours.
    """
    if first.size != second.size:
        return False
    change = cv2.absdiff(first.thumbnail, second.thumbnail)
    mean, peak = 255 * float(change.mean()), 255 * float(change.max())
    return mean < 0.35 and peak < 12 + 60 * mean


def link(first: Guide, second: Guide) -> np.ndarray | None:
    """The flow between two frames, or None at a cut, where no flow explains the second."""
    flow = estimate(first, second)
    here, there = (shrink(guide.quarter, 2).astype(np.float32) for guide in (first, second))
    there = sample(there, flow / CELL)
    error = float(cv2.absdiff(here, there).mean())
    contrast = sum(float(np.abs(picture - picture.mean()).mean()) for picture in (here, there))
    # In grey levels. Downpours and fast pans stay under 0.2 of the contrast; cuts start near 0.3.
    return None if error > max(6, 0.24 * (contrast + 8)) else flow
