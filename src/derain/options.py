"""The settings of a job, and what it reports."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypedDict

from derain.engine.settings import Settings, When
from derain.errors import DerainError, Stopped
from derain.timecode import Range, Ruler, Time, check_time, parse_range

VIEWS = ("clean", "side-by-side", "removed")


@dataclass(frozen=True)
class Span:
    """The part of the input that an output holds, in seconds on the input's clock."""

    start: Fraction | None = None  # becomes the output's zero
    end: Fraction | None = None

    def __contains__(self, time: Fraction) -> bool:
        return (self.start is None or time >= self.start) and (self.end is None or time < self.end)


@dataclass(frozen=True)
class Selection:
    """The times, on the input's clock, of the frames to treat. No ranges at all select all."""

    ranges: tuple[tuple[Fraction, Fraction | float], ...] = ()

    def __contains__(self, time: Fraction) -> bool:
        return not self.ranges or any(start <= time < end for start, end in self.ranges)

    def widened(self, before: Fraction, after: Fraction) -> "Selection":
        return Selection(tuple((start - before, end + after) for start, end in self.ranges))


class RunKeywords(TypedDict, total=False):
    """The fields of `Options`, as `derain.run` takes them."""

    strength: float
    codec: str | None
    crf: float | None
    preset: str | None
    fps: Fraction | float | None
    overwrite: bool
    start: Time | None
    end: Time | None
    only: Sequence[str | Range]
    timeout: float
    reconnect: float
    view: str
    when: When
    lookahead: int | None
    mask: str | PathLike[str] | None
    matte: str | PathLike[str] | None


@dataclass(frozen=True)
class Options:
    """The options of `derain run`, under the same names."""

    strength: float = 1.0
    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    fps: Fraction | float | None = None
    overwrite: bool = False
    start: Time | None = None  # seconds from the first frame, or text such as "40f"
    end: Time | None = None
    only: Sequence[str | Range] = ()  # each is text such as "10-20", or a pair of times
    timeout: float = 10.0  # seconds that a stream may take to open, or to send more
    reconnect: float = math.inf  # seconds for which a lost stream is tried again
    view: str = "clean"
    when: When = "auto"
    lookahead: int | None = None
    mask: str | PathLike[str] | None = None
    matte: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        Settings(self.strength, self.when, self.lookahead)  # checks them
        if self.fps is not None and not 0 < self.fps <= 10_000:
            raise DerainError(f"fps must be above 0 and at most 10000, not {self.fps}")
        for time in (self.start, self.end):
            if time not in (None, math.inf):
                check_time(time)
        only = [self.only] if isinstance(self.only, str) else self.only
        object.__setattr__(self, "only", tuple(map(parse_range, only)))
        if self.view not in VIEWS:
            raise DerainError(f"view must be one of {', '.join(VIEWS)}, not {self.view!r}")
        if not 0 < self.timeout <= 1000 or not self.reconnect >= 0:
            raise DerainError("timeout must be above 0 and at most 1000, and reconnect 0 or more")

    def span(self, origin: Fraction, ruler: Ruler) -> Span:
        """On the clock of an input whose first frame is at `origin`."""
        start = origin + ruler.boundary(self.start) if self.start else None
        end = None if self.end in (None, math.inf) else origin + ruler.boundary(self.end or 0)
        if start is not None and end is not None and end <= start:
            raise DerainError("start must be before end")
        return Span(start if start is not None and start > origin else None, end)

    def selection(self, origin: Fraction, ruler: Ruler) -> Selection:
        """Like `span`, for the ranges of `only`."""
        ranges = map(ruler.boundaries, self.only)
        return Selection(tuple((origin + start, origin + end) for start, end in ranges))

    @property
    def settings(self) -> Settings:
        """The options that the engine takes."""
        return Settings(self.strength, self.when, self.lookahead)

    @property
    def mask_path(self) -> Path | None:
        return None if self.mask is None else Path(self.mask).absolute()

    @property
    def matte_path(self) -> Path | None:
        return None if self.matte is None else Path(self.matte).absolute()

    @property
    def rate(self) -> Fraction | None:
        return Fraction(self.fps).limit_denominator(1001) if self.fps else None


@dataclass(frozen=True)
class Result:
    input: Path | str  # a stream is named by its scheme and host
    output: Path | str
    frames: int
    seconds: float
    damaged: bool  # part of the input could not be read; the output holds the rest
    notes: tuple[str, ...]  # all that was converted, dropped or lost
    resumed: int = 0  # of the frames, those that an earlier run had finished
    dropped: int = 0  # frames of a live stream that were passed over to keep up
    reconnections: int = 0
    rain: list[list[float]] = field(default_factory=list)  # [start, end], from the first frame


class RainyRange(NamedTuple):
    first: int  # frame numbers; `stop` is the first frame after the range
    stop: int
    start: float  # seconds from the input's first frame
    end: float


class RainLog:
    """The ranges of a video in which it rains."""

    def __init__(self) -> None:
        self.ranges: list[RainyRange] = []

    def add_frame(self, number: int, time: Fraction, duration: Fraction) -> None:
        """Call it with each rainy frame in turn. `time` counts from the input's first frame."""
        self.add(RainyRange(number, number + 1, float(time), float(time + duration)))

    def add(self, new: RainyRange) -> None:
        if self.ranges and self.ranges[-1].stop == new.first:
            self.ranges[-1] = self.ranges[-1]._replace(stop=new.stop, end=new.end)
        else:
            self.ranges.append(new)

    @property
    def seconds(self) -> list[list[float]]:
        return [[round(rainy.start, 6), round(rainy.end, 6)] for rainy in self.ranges]


class Notes:
    """Things that the user should be told, each once."""

    def __init__(self) -> None:
        self.lines: dict[str, None] = {}

    def add(self, line: str) -> None:
        self.lines[line] = None


@dataclass
class Tally:
    """A job's result as it grows."""

    progress: Callable[[int, int | None], None] | None = None
    stop: threading.Event = field(default_factory=threading.Event)  # set from any thread
    notes: Notes = field(default_factory=Notes)
    rain: RainLog = field(default_factory=RainLog)
    total: int | None = None
    frames: int = 0
    damaged: bool = False
    resumed: int = 0
    dropped: int = 0
    reconnections: int = 0

    def advance(self, frames: int = 1) -> None:
        self.frames += frames
        if self.progress:
            self.progress(self.frames, self.total)

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Stopped("stopped before the end")

    def result(self, source: Path | str, target: Path | str, seconds: float) -> Result:
        if self.frames == 1:
            self.notes.add("rain is found by comparing frames, so video gives far better results")
        elif not self.rain.ranges:
            self.notes.add("no rain was found; --when always treats every frame regardless")
        counts = self.resumed, self.dropped, self.reconnections
        notes = tuple(self.notes.lines)
        rain = self.rain.seconds
        return Result(source, target, self.frames, seconds, self.damaged, notes, *counts, rain)
