"""One unbroken clock for a camera whose own starts anew with each connection."""

import time
from fractions import Fraction

from derain.video.decoded import Decoded

_JUMP = 10  # seconds by which a camera's clock may outrun the real one before it counts as reset
_LEAST_STEP = Fraction(1, 1000)


class Clock:
    """Times follow on from each other, with each outage left in as a gap."""

    def __init__(self) -> None:
        self._last: tuple[Fraction, float] | None = None  # a frame's time, and when it came
        self._offset: Fraction | None = None

    def place(self, frame: Decoded, came: float) -> None:
        """Move the frame onto this clock. `came` is by `time.monotonic`."""
        expected = self.at(came)
        if expected is None:
            self._offset = Fraction(0)
        elif self._offset is None or frame.time + self._offset > expected + _JUMP:
            self._offset = expected - frame.time
        frame.delay(self._offset)
        self._last = frame.time, came

    def interrupt(self) -> None:
        """The next frame's own time has nothing to do with the last one's."""
        self._offset = None

    def skip_to_now(self) -> Fraction:
        """The time for a picture that is not the camera's."""
        moment = time.monotonic()
        self._last, self._offset = (self.at(moment) or Fraction(0), moment), None
        return self._last[0]

    def at(self, moment: float | None = None) -> Fraction | None:
        """The time that a frame would have if it came at that moment, or now."""
        if self._last is None:
            return None
        last, came = self._last
        elapsed = (time.monotonic() if moment is None else moment) - came
        return last + max(round(elapsed / _LEAST_STEP), 1) * _LEAST_STEP
