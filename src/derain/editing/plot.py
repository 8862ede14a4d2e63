"""The preview's plot of the rain level. It is drawn in a box of 100 by 100."""

import math
from dataclasses import dataclass

from derain.editing.survey import Reading, rainy_ranges
from derain.timecode import format_seconds
from derain.video.read.index import FrameIndex

_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)  # seconds
_MOST_TICKS = 6  # whose labels still fit on a phone
_MOST_LISTED = 8  # rainy ranges in the caption


@dataclass(frozen=True)
class Plot:
    index: FrameIndex
    numbers: range  # the frames that it covers
    readings: list[Reading]
    is_sampled: bool

    def position(self, number: int) -> float:
        return self._across(self._time(number))

    @property
    def points(self) -> str:
        return " ".join(
            f"{self.position(r.number)},{100 - 100 * r.level:.1f}" for r in self.readings
        )

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """Each is wide enough to be seen."""
        ends = ((self.position(r.start), self.position(r.stop)) for r in self._rainy)
        return [(max(left - 0.25, 0), min(right + 0.25, 100)) for left, right in ends]

    @property
    def ticks(self) -> list[tuple[float, str]]:
        start, end = self._time(self.numbers.start), self._time(self.numbers.stop)
        least = (end - start) / _MOST_TICKS
        step = next((step for step in _STEPS if step > least), 3600 * math.ceil(least / 3600))
        times = (i * step for i in range(math.ceil(start / step), math.floor(end / step) + 1))
        return [(self._across(time), _clock(time, tenths=step < 1)) for time in times]

    @property
    def summary(self) -> str:
        ranges = [self._in_words(frames) for frames in self._rainy]
        if len(ranges) > _MOST_LISTED:
            ranges[_MOST_LISTED:] = [f"and in {len(ranges) - _MOST_LISTED} more ranges"]
        found = f"It rains {', '.join(ranges)}." if ranges else "No rain was found."
        if self.is_sampled:
            found += f" The level was measured at {len(self.readings)} places, so the ranges are"
            found += " rough; “derain scan” looks at every frame."
        return f"The rain level, from 0 to 1. {found}"

    @property
    def _rainy(self) -> list[range]:
        return rainy_ranges(self.readings, self.numbers)

    def _in_words(self, frames: range) -> str:
        start, end = (
            _clock(self._time(n), not self.is_sampled) for n in (frames.start, frames.stop)
        )
        return f"around {start}" if start == end else f"from {start} to {end}"

    def _time(self, number: int) -> float:
        return float(self.index.time_of(number))

    def _across(self, time: float) -> float:
        start, end = self._time(self.numbers.start), self._time(self.numbers.stop)
        return round(100 * (time - start) / (end - start), 2)


def _clock(seconds: float, tenths: bool) -> str:
    return format_seconds(round(seconds, 1))[:-2] if tenths else format_seconds(seconds)[:-4]
