"""What jobs need of readers, writers and the frames that pass between them."""

from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol, Self

import numpy as np

from derain.frames.frame import Frame
from derain.frames.picture import Picture


class TimedFrame(Frame, Protocol):
    """A frame with its place in a video."""

    @property
    def time(self) -> Fraction:
        """Seconds on the input's clock."""

    @property
    def duration(self) -> Fraction:
        """Seconds, or zero if it is not known."""

    def to_picture(self) -> Picture:
        """Its pixels, upright, as BGR, BGRA or grey."""

    def showing(self, pixels: np.ndarray) -> Self:
        """A frame at this one's time, with other pixels in the form of `to_picture`."""


@dataclass(frozen=True)
class Undecoded:
    """A frame that nothing needs to look at, and whose packet is copied."""

    time: Fraction
    duration: Fraction
    stamp: int | None  # as `Decoded.stamp`


class Reader[F: TimedFrame](Protocol):
    """Gives the frames of an input once, in order, with rising times."""

    @property
    def rate(self) -> Fraction:
        """Frames a second, on average."""

    @property
    def count(self) -> int | None:
        """The number of frames that the input claims to have, which is only a hint."""

    @property
    def endless(self) -> bool:
        """Whether the input is a camera, which cannot be made to wait."""

    @property
    def damaged(self) -> bool:
        """Whether something could not be read so far."""

    def frames(self) -> Generator[F]: ...

    def close(self) -> None: ...


class FileReader[F: TimedFrame](Reader[F], Protocol):
    def seek(self, time: Fraction, roughly: bool = False) -> None:
        """Make `frames` begin at `time` or before it. If `roughly`, it may also begin after."""


class Writer[F: TimedFrame](Protocol):
    def write(self, frame: F) -> None: ...

    def finish(self) -> None:
        """Write all that is still held back."""
