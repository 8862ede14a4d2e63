"""Tell how one frame follows another: a repeat, a cut, or motion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from derain.alignment.flow import CELL, Guide, estimate
from derain.alignment.kit import Array, kit_for
from derain.alignment.stack import MIN_SIDE, MULTIPLE
from derain.video.frame import Frame

F = TypeVar("F", bound=Frame)
MAX_REPEATS = 6  # frames that count as one moment: 5 pictures a second in a 30 fps file


@dataclass
class Look:
    """An upright luma plane in 0..1, padded for the network."""

    size: tuple[int, int]
    luma: Array

    @classmethod
    def of(cls, luma: Array) -> "Look":
        return cls((luma.shape[0], luma.shape[1]), pad(luma))

    @cached_property
    def thumbnail(self) -> Array:
        kit = kit_for(self.luma)
        return kit.shrink(kit.shrink(self.luma, 2), 2)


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


def pad(picture: Array) -> Array:
    """To a size that the flow and the networks take."""
    below, right = (max(MIN_SIDE - side, -side % MULTIPLE) for side in picture.shape[:2])
    return kit_for(picture).pad(picture, below, right) if below or right else picture


def is_repeat(first: Look, second: Look) -> bool:
    """Whether two frames differ only as a re-encoded copy does: by little, and evenly.

    Erring towards yes is mild. A repeat is still derained itself, against further neighbours.
    """
    if first.size != second.size:
        return False
    change = abs(first.thumbnail - second.thumbnail)
    mean = 255 * float(change.mean())
    return mean < 0.35 and 255 * float(change.max()) < 12 + 60 * mean


class Link(NamedTuple):
    flow: Array
    cut: Array  # one truth value, which a GPU need not hand over until it is asked for


def link(first: Guide, second: Guide, fine: bool = False) -> Link:
    """The flow between two frames. They lie across a cut if no flow explains the second."""
    flow, kit = estimate(first, second, fine), kit_for(first.half)
    here, there = (kit.floats(kit.shrink(guide.quarter, 2)) for guide in (first, second))
    there = kit.sample(there, flow / CELL)
    error = abs(here - there).mean()
    contrast = sum(abs(picture - picture.mean()).mean() for picture in (here, there))
    # In grey levels. Downpours and fast pans stay under 0.2 of the contrast; cuts start near 0.3.
    return Link(flow, (error > 6) & (error > 0.24 * (contrast + 8)))
