"""Tell how one frame follows another: a repeat, a cut, or motion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import cv2
import numpy as np

from derain.alignment.flow import CELL, Guide, estimate, sample, shrink
from derain.alignment.stack import MIN_SIDE, MULTIPLE
from derain.video.frame import Frame

F = TypeVar("F", bound=Frame)
MAX_REPEATS = 6  # frames that count as one moment: 5 pictures a second in a 30 fps file


@dataclass
class Look:
    """An upright luma plane in 0..1, padded for the network."""

    size: tuple[int, int]
    luma: np.ndarray

    @classmethod
    def of(cls, luma: np.ndarray) -> "Look":
        return cls((luma.shape[0], luma.shape[1]), pad(luma))

    @cached_property
    def thumbnail(self) -> np.ndarray:
        return shrink(shrink(self.luma, 2), 2)


@dataclass(frozen=True)
class Sight(Generic[F]):
    frame: F
    number: int
    look: Look
    begins: bool  # a new moment; otherwise it repeats the frame that began the last one


def watch(frames: Iterable[F], first: int = 0) -> Iterator[Sight[F]]:
    """Number the frames from `first`, and group them into moments."""
    lead: Look | None = None
    count = 0
    for number, frame in enumerate(frames, first):
        look = Look.of(frame.luma())
        if lead is None or count == MAX_REPEATS or not is_repeat(lead, look):
            lead, count = look, 0
        count += 1
        yield Sight(frame, number, look, lead is look)


def pad(picture: np.ndarray) -> np.ndarray:
    """To a size that the flow and the networks take."""
    below, right = (max(MIN_SIDE - side, -side % MULTIPLE) for side in picture.shape[:2])
    if below or right:
        return cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return picture


def is_repeat(first: Look, second: Look) -> bool:
    """Whether two frames differ only as a re-encoded copy does: by little, and evenly.

    Erring towards yes is mild. A repeat is still derained itself, against further neighbours.
    """
    if first.size != second.size:
        return False
    change = cv2.absdiff(first.thumbnail, second.thumbnail)
    mean, peak = 255 * float(change.mean()), 255 * float(change.max())
    return mean < 0.35 and peak < 12 + 60 * mean


def link(first: Guide, second: Guide, fine: bool = False) -> np.ndarray | None:
    """The flow between two frames, or None at a cut, where no flow explains the second."""
    flow = estimate(first, second, fine)
    here, there = (shrink(guide.quarter, 2).astype(np.float32) for guide in (first, second))
    there = sample(there, flow / CELL)
    error = float(cv2.absdiff(here, there).mean())
    contrast = sum(float(np.abs(picture - picture.mean()).mean()) for picture in (here, there))
    # In grey levels. Downpours and fast pans stay under 0.2 of the contrast; cuts start near 0.3.
    return None if error > max(6, 0.24 * (contrast + 8)) else flow
