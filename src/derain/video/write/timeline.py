"""Keep a track's timestamps, and change them only where a file could not be written."""

from dataclasses import dataclass
from fractions import Fraction

from derain.options import Notes


class Timeline:
    """All times are in the track's own ticks. `step` is the usual length of a frame."""

    def __init__(self, step: int, notes: Notes) -> None:
        self._step, self._notes = step, notes
        self._last: int | None = None
        self._next = self._offset = 0

    def place(self, time: int | None, duration: int | None) -> int:
        """A time later than all before it: the given one if that is so."""
        placed = self._next if time is None else time + self._offset
        if self._last is not None and placed <= self._last:
            self._notes.add("timestamps go back in the input; they were made to rise")
            if self._last - placed > 4 * (duration or self._step):  # a restart: move all the rest
                self._offset += self._next - placed
                placed = self._next
            else:  # a stutter: the times after it still hold
                placed = self._last + 1
        self._last, self._next = placed, placed + (duration or self._step)
        return placed


@dataclass
class Clock:
    """Put rising times, in seconds, on an output's ticks."""

    tick: Fraction
    notes: Notes
    last: int = -(2**62)

    def place(self, time: Fraction) -> int:
        self.last = max(round(time / self.tick), self.last + 1)
        if abs(self.last * self.tick - time) > 0.001:
            self.notes.add(f"times were rounded to the {float(1 / self.tick):g} fps of this format")
        return self.last

    def length(self, seconds: Fraction) -> int:
        return max(1, round(seconds / self.tick))
