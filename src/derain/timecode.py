"""Times as people write them: seconds, h:m:s, frame numbers and SMPTE timecode.

A time is kept as the user gave it until its clip is known. The clip's `Ruler` then places it.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from derain.errors import DerainError

Time = float | Fraction | str  # a number is seconds from the first frame
Range = tuple[Time | None, Time | None]  # the end is left out; None is the clip's own end

_CLOCK = re.compile(r"(\d{1,9}:){0,2}(\d{1,9}(\.\d{0,30})?|\.\d{1,30})", re.ASCII)
_FRAME = re.compile(r"\d{1,10}f", re.ASCII)
_TIMECODE = re.compile(r"(\d\d?)[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})", re.ASCII)
_FORMS = "90, 1:30.5, 40f or 01:00:02:12"


def check_time(time: Time) -> Time:
    """Return `time`, or refuse it if no clip could have it."""
    if isinstance(time, str):
        if not any(form.fullmatch(time) for form in (_CLOCK, _FRAME, _TIMECODE)):
            raise DerainError(f"{time!r} is not a time such as {_FORMS}")
    elif not 0 <= time < math.inf:
        raise DerainError(f"a time must be 0 seconds or more, not {time}")
    return time


def parse_range(given: str | Range) -> Range:
    """From `A-B` or from a pair. An end that is left empty is the clip's own."""
    ends = [end.strip() or None for end in given.split("-")] if isinstance(given, str) else given
    if len(ends) != 2 or all(end is None for end in ends):
        raise DerainError(f"{given!r} is not a range such as 10-20, 1:30- or 40f-80f")
    start, end = (None if time is None else check_time(time) for time in ends)
    return start, end


def format_seconds(seconds: float | Fraction) -> str:
    """As m:ss.mmm or h:mm:ss.mmm, which reads back as the same frame."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    hours, minutes = divmod(minutes, 60)
    front = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{front}:{milliseconds / 1000:06.3f}"


@dataclass(frozen=True)
class Timecode:
    """A way of labelling frames. Drop-frame skips the first labels of nine minutes in ten."""

    labels: int  # a second: 30 at 29.97 frames a second
    skipped: int = 0  # at the start of those minutes

    @classmethod
    def like(cls, sample: str, rate: Fraction) -> "Timecode":
        """A semicolon in `sample` means drop-frame, at the rates that have it."""
        labels = max(round(rate), 1)
        return cls(labels, labels // 15 if ";" in sample and labels % 30 == 0 else 0)

    @property
    def day(self) -> int:
        """The frames after which the labels begin again."""
        return 24 * 6 * (10 * 60 * self.labels - 9 * self.skipped)

    def count(self, label: str) -> int:
        """The frames from 00:00:00:00 to `label`."""
        if match := _TIMECODE.fullmatch(label):
            hour, minute, second, frame = map(int, match.group(1, 2, 3, 5))
            minutes = 60 * hour + minute
            count = (60 * minutes + second) * self.labels + frame
            count -= self.skipped * (minutes - minutes // 10)
            is_skipped = minute % 10 and not second and frame < self.skipped
            if frame < self.labels and not is_skipped:
                return count % self.day
        kind = "drop-frame timecode" if self.skipped else "timecode"
        raise DerainError(f"no frame is called {label} in {kind} of {self.labels} frames a second")

    def label(self, count: int) -> str:
        count %= self.day
        short_minute = 60 * self.labels - self.skipped
        tens, rest = divmod(count, 10 * short_minute + self.skipped)
        count += self.skipped * (9 * tens + max(rest - self.skipped, 0) // short_minute)
        seconds, frame = divmod(count, self.labels)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.skipped else ':'}{frame:02}"


@dataclass(frozen=True)
class Ruler:
    """Places times in one clip. All seconds count from its first frame."""

    rate: Fraction
    start: str | None = None  # the first frame's timecode
    # The seconds at which a numbered frame lies, where that need not be its number over the rate.
    time_of: Callable[[int], Fraction] | None = None

    def boundary(self, time: Time) -> Fraction:
        """The frame meant is the first that lies at or after these seconds.

        They fall half a frame early, because both typed times and timestamps are rounded.
        """
        return self.seconds(time) - 1 / (2 * self.rate)

    def boundaries(self, given: str | Range) -> tuple[Fraction, Fraction | float]:
        """A frame at `t` seconds is in the range if `first <= t < second`."""
        start, end = parse_range(given)
        first = self.boundary(0 if start is None else start)
        second = math.inf if end is None else self.boundary(end)
        if second <= first:
            raise DerainError(f"the range {start or 0}-{end} must begin before it ends")
        return first, second

    def seconds(self, time: Time) -> Fraction:
        check_time(time)
        if not isinstance(time, str):
            return Fraction(time).limit_denominator(10**6)
        if _FRAME.fullmatch(time):
            number = int(time[:-1])
            return self.time_of(number) if self.time_of else number / self.rate
        if _TIMECODE.fullmatch(time):
            return self._frames_to(time) / self.rate
        parts = reversed(time.split(":"))
        return sum((Fraction(part) * 60**place for place, part in enumerate(parts)), Fraction(0))

    def timecode(self, seconds: Fraction | float) -> str:
        """Of the frame nearest to `seconds`. A clip without one begins at 00:00:00:00."""
        code, first = self._labelling("")
        return code.label(first + round(seconds * self.rate))

    def _frames_to(self, label: str) -> int:
        code, first = self._labelling(label)
        frames = (code.count(label) - first) % code.day  # a clip may run through midnight
        if first and frames > code.day // 2:
            raise DerainError(f"{label} is before the clip, whose timecode begins at {self.start}")
        return frames

    def _labelling(self, typed: str) -> tuple[Timecode, int]:
        """With the first frame's count. A clip's own timecode says whether labels are skipped."""
        code = Timecode.like(self.start or typed, self.rate)
        try:
            return code, code.count(self.start) if self.start else 0
        except DerainError:  # a tag that is no timecode at this rate counts as none
            return code, 0
