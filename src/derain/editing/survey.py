"""Measure the rain all along a clip in a few seconds, by looking at short runs of its frames."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import cv2
import numpy as np

from derain.engine.backend import Backend
from derain.engine.engine import Output
from derain.threads import in_background
from derain.video.protocols import TimedFrame
from derain.video.read.index import FrameIndex
from derain.video.read.sampler import Sampler

RUN = 5  # frames, from which the detector can tell rain
GAPS = (0.5, 1, 2, 4, 9.5)  # seconds between runs; the last still meets any rain that lasts 10 s
_BUDGET = 700_000_000  # pixels that the detector sees, unless the longest gap needs more
_MOST_FRAMES = 1500  # however small they are
_DECODING = 0.3  # the cost of a frame that is only passed over, against one that is looked at
_WEIGH_EVERY = 12  # frames; only these are derained, to compare the amounts of rain


@dataclass(frozen=True)
class Reading:
    number: int  # the frame's
    level: float  # the detector's, from 0 to 1
    amount: float | None  # the mean of the brightness that was removed, if that was tried


def plan(index: FrameIndex, numbers: range, pixels: int) -> list[range]:
    """The runs to look at: all of `numbers`, or as many runs as the budget allows."""
    budget = min(_BUDGET / pixels, _MOST_FRAMES)
    if len(numbers) <= max(budget, 2 * RUN):
        return [numbers]
    for gap in GAPS:
        runs = _runs(index, numbers, gap)
        if _cost(index, runs) <= budget:
            break
    return runs


def survey(
    sampler: Sampler, runs: list[range], backend: Backend, progress: Callable[[int], None]
) -> list[Reading]:
    """A reading for each frame of a long run, and one for each short run."""

    def decoded() -> Generator[tuple[range, TimedFrame], None, None]:
        for run in runs:
            # Asking for a frame beyond the last makes the reader check that the file is whole.
            beyond = range(run.start, run.stop + (run.stop == len(sampler.index)))
            yield from ((run, frame) for frame in sampler.run(beyond))

    readings: list[Reading] = []
    with closing(in_background(decoded())) as frames:
        for run, pairs in groupby(frames, itemgetter(0)):
            found = _read((frame for _, frame in pairs), sampler.index, backend, progress)
            readings += found if len(run) > RUN else [_summary(found)]
    return readings


def rainy_ranges(readings: list[Reading]) -> list[range]:
    """The frames from the first to the last of each series of rainy readings."""
    series = (list(group) for rains, group in groupby(readings, lambda r: r.level > 0) if rains)
    return [range(group[0].number, group[-1].number + 1) for group in series]


def _runs(index: FrameIndex, numbers: range, gap: float) -> list[range]:
    """At most `gap` seconds apart, and each as soon after a keyframe as that allows."""
    starts, last = [numbers.start], numbers.stop - RUN
    while (furthest := index.number_at(index.times[starts[-1]] + gap) - 1) < last:
        earliest = starts[-1] + RUN
        if (start := index.keyframe_for(furthest)) < earliest:
            # No keyframe is in reach, so go only as far as brings the next one into reach.
            later = index.keyframes[index.keyframes > furthest]
            goal = min(later[0], last) if len(later) else last
            start = max(min(index.number_at(index.times[goal] - gap) + 1, furthest), earliest)
        starts.append(start)
    return [range(start, start + RUN) for start in starts if start + RUN <= last] + [
        range(last, numbers.stop)
    ]


def _cost(index: FrameIndex, runs: list[range]) -> float:
    reached = [0, *(run.stop for run in runs)]
    passed = sum(
        run.start - max(index.keyframe_for(run.start), before)
        for before, run in zip(reached, runs, strict=False)
    )
    return RUN * len(runs) + _DECODING * passed


def _read(
    frames: Iterable[TimedFrame],
    index: FrameIndex,
    backend: Backend,
    progress: Callable[[int], None],
) -> list[Reading]:
    befores, readings = dict[int, np.ndarray](), list[Reading]()

    def note(outputs: list[Output[TimedFrame]]) -> None:
        for output in outputs:
            amount, before = None, befores.pop(output.number, None)
            if before is not None and output.treated:
                amount = float(cv2.absdiff(before, output.frame.luma()).mean())
            readings.append(Reading(index.number_of(output.frame.time), output.rain, amount))
            progress(1)

    with backend.engine() as engine:
        for number, frame in enumerate(frames):
            if weigh := number % _WEIGH_EVERY == RUN // 2:
                befores[number] = frame.luma()
            note(engine.push(frame, treat=weigh))
        note(engine.flush())
    return readings


def _summary(run: list[Reading]) -> Reading:
    middle = run[min(RUN // 2, len(run) - 1)]
    return Reading(middle.number, max(reading.level for reading in run), middle.amount)
