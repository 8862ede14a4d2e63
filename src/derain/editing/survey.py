"""Measure the rain all along a clip in a few seconds, by looking at short runs of its frames."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, groupby, takewhile

import cv2
import numpy as np

from derain.engine.backend import Backend
from derain.engine.detector import reduce
from derain.engine.engine import Output
from derain.frames.picture import Picture
from derain.threads import WORKERS, in_background
from derain.video.protocols import TimedFrame
from derain.video.read.index import FrameIndex, Opener
from derain.video.read.sampler import Sampler

RUN = 4  # frames, from which the detector can tell rain
GAPS = (0.5, 1, 2, 4, 9.99)  # seconds; any stretch of this length holds a whole run
_BUDGET = 700_000_000  # pixels that the detector sees, unless the longest gap needs more
_MOST_FRAMES = 1500  # however small they are
_DECODING = 0.5  # the cost of a frame that is only passed over, against one that is looked at
_WEIGH_EVERY = 12  # frames; only these are derained, to compare the amounts of rain


@dataclass(frozen=True)
class Reading:
    number: int  # the frame's
    level: float  # the detector's, from 0 to 1
    amount: float  # the mean of the grey levels that were removed; 0 where that was not tried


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
    open_reader: Opener,
    index: FrameIndex,
    runs: list[range],
    backend: Backend,
    progress: Callable[[int], None],
) -> list[Reading]:
    """A reading for each frame of a long run, and one for each short run."""
    readings, stop = list[Reading](), threading.Event()

    def look(share: list[list[range]]) -> None:
        with closing(Sampler(open_reader, index, one_thread=len(groups) > WORKERS)) as sampler:
            for run in takewhile(lambda _: not stop.is_set(), chain(*share)):
                # Asking for a frame beyond the last makes the reader check that the file is whole.
                beyond = range(run.start, run.stop + (run.stop == len(index)))
                with closing(in_background(sampler.run(beyond))) as frames:
                    found = _read(frames, index, backend, progress)
                readings.extend([_summary(found)] if found and len(run) <= RUN else found)

    # Runs that are decoded from the same keyframe go to the same worker.
    groups = [list(group) for _, group in groupby(runs, lambda run: index.keyframe_for(run.start))]
    with ThreadPoolExecutor(WORKERS) as pool:
        try:
            list(pool.map(look, (groups[i::WORKERS] for i in range(min(WORKERS, len(groups))))))
        finally:
            stop.set()
    return sorted(readings, key=lambda reading: reading.number)


def rainy_ranges(readings: list[Reading], numbers: range) -> list[range]:
    """Each reaches from one dry reading to the next, so that it holds all of its rain."""
    ranges, start, rains = list[range](), numbers.start, False
    for reading in [*readings, Reading(numbers.stop, 0, 0)]:
        if reading.level == 0:
            if rains:
                ranges.append(range(start, reading.number))
            start = reading.number + 1
        rains = reading.level > 0
    return ranges


def _runs(index: FrameIndex, numbers: range, gap: float) -> list[range]:
    """One in every `gap` seconds, and each as soon after a keyframe as that allows."""
    starts, last = [numbers.start], numbers.stop - RUN
    while (furthest := index.number_at(index.times[starts[-1]] + gap) - RUN) < last:
        earliest = starts[-1] + RUN
        if (start := index.keyframe_for(max(furthest, 0))) < earliest:
            # No keyframe is in reach, so go only as far as brings the next one into reach.
            later = index.keyframes[index.keyframes > furthest]
            goal = min(later[0], last) if len(later) else last
            start = max(min(index.number_at(index.times[goal] - gap) + RUN - 1, furthest), earliest)
        if earliest + RUN > last:  # no other run fits before the last
            break
        starts.append(min(start, last - RUN))
    return [range(start, start + RUN) for start in (*starts, last)]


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
    """Only their luma is used, at the size at which the detector would look at it."""
    pushed, readings = deque[tuple[int, np.ndarray]](), list[Reading]()

    def note(outputs: list[Output[Picture]]) -> None:
        for output in outputs:
            number, before = pushed.popleft()
            amount = cv2.absdiff(before, output.frame.pixels).mean() if output.treated else 0
            readings.append(Reading(number, output.rain, float(amount)))
            progress(1)

    with backend.engine() as engine:
        for count, frame in enumerate(frames):
            luma = reduce(frame.luma8()).luma
            pushed.append((index.number_of(frame.time), luma))
            note(engine.push(Picture(luma), treat=count % _WEIGH_EVERY == RUN // 2))
        note(engine.flush())
    return readings


def _summary(run: list[Reading]) -> Reading:
    middle = run[min(RUN // 2, len(run) - 1)]
    return Reading(middle.number, max(reading.level for reading in run), middle.amount)
