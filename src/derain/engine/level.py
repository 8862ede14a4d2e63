"""Turn the detector's readings into a steady rain level for each frame.

A level depends only on a bounded stretch of frames, so that resumed and distributed runs agree.
Most frames are never read: one in eight is, or one in two when those leave doubt.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from derain.alignment.flow import Pyramid, follows
from derain.alignment.stack import pad
from derain.alignment.warp import halve
from derain.engine import detector
from derain.runtime import Runtime
from derain.threads import Lazy
from derain.weights.architectures import HINTS

AHEAD = 3  # later distinct frames that a level waits for
_PAST = 24  # frames whose readings count
_FADE = 4  # frames over which a level is averaged, so that it never jumps
MEMORY = _PAST + _FADE  # earlier frames whose readings a level depends on
SETTLING = 5  # distinct frames at a shot's start that are read otherwise than later ones

_INTERVAL, _DOUBT_INTERVAL = 8, 2
_SURE = 3.0  # no score counts for more, so that one flash cannot outweigh its neighbours
_DOUBT = 1.0  # a reading this little below 0 is worth a second look
_FULL = 0.5  # the mean score at which the level reaches 1
_THUMBNAIL = 320  # pixels across, on which cuts are found


class Rain(NamedTuple):
    level: float
    hint: np.ndarray


@dataclass(frozen=True)
class _Probe:
    number: int
    early: bool  # whether it is among the first of its shot, which all count at once
    regular: bool  # whether it is read even when the weather is not in doubt
    reading: Lazy[detector.Reading]


class Shot:
    """The frames between two cuts."""

    def __init__(self, runtime: Lazy[Runtime]) -> None:
        self._runtime = runtime
        self._frames = deque[tuple[int, detector.Reduced]](maxlen=3)
        self._count = 0
        self._due: Lazy[detector.Reading] | None = None
        self._probes = list[_Probe]()
        self._verdicts = deque[Lazy[Rain | None]](maxlen=_FADE)

    def due(self) -> Lazy[detector.Reading] | None:
        """The reading that the last frame made possible, if it is sure to be needed."""
        return self._due

    def add(self, number: int, frame: detector.Reduced) -> None:
        """A distinct frame, with which the one before it can be read."""
        self._frames.append((number, frame))
        self._count += 1
        if self._count == 1:
            return
        if self._count == 3:  # the first frame, with one neighbour, was read only for want of any
            self._probes.clear()
        numbers, frames = zip(*self._frames, strict=True)
        centre, runtime = len(frames) - 2, self._runtime
        early = self._count < SETTLING
        regular, spare = (
            early or numbers[centre] // frames_apart != numbers[0] // frames_apart
            for frames_apart in (_INTERVAL, _DOUBT_INTERVAL)
        )
        reading = Lazy(lambda: detector.read(runtime(), frames, centre, numbers[centre]))
        self._due = reading if regular else None
        if spare:
            self._probes.append(_Probe(numbers[centre], early, regular, reading))

    def rain(self, number: int) -> Lazy[Rain]:
        """Call it for each frame in turn. It uses the frames that have been added by then."""
        self._probes = [probe for probe in self._probes if probe.number >= number - _PAST]
        # The newest reading is left for the next frame, so that a worker can make it meanwhile.
        known = tuple(p for p in self._probes if p.early or p.number <= number + 1)
        self._verdicts.append(Lazy(partial(_verdict, known, number)))
        return Lazy(partial(_faded, tuple(self._verdicts)))


class Shots:
    """Finds cuts on thumbnails, as a dry frame must not cost a flow at full size."""

    def __init__(self, runtime: Lazy[Runtime]) -> None:
        self._runtime = runtime
        self._last: tuple[Pyramid, Shot] | None = None

    def add(self, number: int, luma: np.ndarray, may_follow: bool) -> Shot:
        """The shot of a distinct frame, given its 8-bit luma."""
        frame = detector.reduce(luma)
        thumbnail = frame.luma
        while thumbnail.shape[1] > _THUMBNAIL and len(thumbnail) > 1:
            thumbnail = halve(thumbnail)
        pyramid = Pyramid.of(pad(thumbnail))
        if self._last and may_follow and follows(self._last[0], pyramid):
            shot = self._last[1]
        else:
            shot = Shot(self._runtime)
        shot.add(number, frame)
        self._last = pyramid, shot
        return shot


def _verdict(probes: Sequence[_Probe], number: int) -> Rain | None:
    """The weather at one frame, with the nearest readings counting most."""
    chosen = [probe for probe in probes if probe.regular] or probes
    if not chosen:
        return None
    regular = [probe.reading().score for probe in reversed(chosen)]
    if min(regular) <= 0 and max(regular) > -_DOUBT:  # they disagree, or come near to rain
        chosen = [p for p in probes if p.regular or p.number > number - _INTERVAL]
    numbers, readings = [p.number for p in chosen], [p.reading() for p in chosen]
    scores = np.clip([reading.score for reading in readings], -_SURE, _SURE)
    frames = np.arange(min(numbers[0], number), max(numbers[-1], number) + 1)
    weights = np.exp(np.abs(frames - number) / -4) + 0.1
    score = np.average(np.interp(frames, numbers, scores), weights=weights)
    hint = np.average([reading.hint for reading in readings], 0, np.exp(scores))
    return Rain(float(np.clip(score / _FULL, 0, 1)), hint)


def _faded(verdicts: Sequence[Lazy[Rain | None]]) -> Rain:
    known = [rain for verdict in reversed(verdicts) if (rain := verdict())]
    if not known:
        return Rain(0.0, np.zeros(HINTS, np.float32))
    hint = np.array([rain.hint * rain.level for rain in known], np.float32).mean(axis=0)
    return Rain(fmean(rain.level for rain in known), hint)
