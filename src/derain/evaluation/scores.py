"""Score one clip, a frame at a time."""

import math
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Set
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Protocol

import numpy as np

from derain.evaluation.cases import Compared
from derain.evaluation.fidelity import chroma_error, luma, psnr, ssim
from derain.evaluation.niqe import niqe
from derain.threads import CORES, in_parallel

Figures = dict[str, float]
# The PSNR of an output whose input is its truth. An untouched frame would outweigh all others.
DRY_CAP = 60.0


class Distance[Features](Protocol):
    def describe(self, rgb: np.ndarray) -> Features: ...

    def distance(self, first: Features, second: Features) -> float: ...


def without_ends(frames: Iterator[Compared], edge: int) -> Iterator[Compared]:
    """All but `edge` frames at each end, unless that would leave none."""
    held = deque(islice(frames, 2 * edge + 1))
    if len(held) <= 2 * edge:
        yield from held
        return
    held = deque(islice(held, edge, None))
    yield held.popleft()
    for frame in frames:
        held.append(frame)
        yield held.popleft()


def score_frames(
    frames: Iterable[Compared], metrics: Set[str], lpips: Distance | None
) -> Generator[tuple[Figures, Compared]]:
    """Each frame's figures. Its tLP is for the step from the frame before."""
    before = None
    jobs = (partial(_measure, frame, metrics) for frame in frames)
    for figures, frame in in_parallel(jobs, CORES):
        if lpips and frame.truth is not None:
            now = lpips.describe(frame.output), lpips.describe(frame.truth)
            if "lpips" in metrics:
                figures["lpips"] = lpips.distance(*now)
            if "tlp" in metrics and before:
                ours, theirs = map(lpips.distance, before, now, strict=True)
                figures["tlp"] = abs(ours - theirs)
            before = now
        yield figures, frame


def summarise(frames: list[Figures]) -> Figures:
    figures = means(frames)
    before, after = figures.pop("chroma_before", 0), figures.pop("chroma_after", 0)
    if before:
        figures["colour"] = 100 * (1 - after / before)
    return {"frames": len(frames), **figures}


def means(rows: Iterable[Figures]) -> Figures:
    """Of each figure, over the rows in which it is defined."""
    columns = defaultdict[str, list[float]](list)
    for row in rows:
        for name, value in row.items():
            if not math.isnan(value):
                columns[name].append(value)
    return {name: fmean(values) for name, values in columns.items()}


def _measure(frame: Compared, metrics: Set[str]) -> tuple[Figures, Compared]:
    output, truth, figures = frame.output, frame.truth, Figures()
    grey = luma(output)
    if truth is not None:
        cap = DRY_CAP if truth is frame.input else math.inf
        for space, both in {"y": (grey, luma(truth)), "rgb": (output, truth)}.items():
            if "psnr" in metrics:
                figures[f"psnr_{space}"] = min(psnr(*both), cap)
            if "ssim" in metrics:
                figures[f"ssim_{space}"] = ssim(*both)
        if "colour" in metrics:
            figures["chroma_before"] = chroma_error(frame.input, truth)
            figures["chroma_after"] = chroma_error(output, truth)
    if "niqe" in metrics:
        figures["niqe"] = niqe(grey)
    if "untouched" in metrics:
        figures["untouched"] = 100.0 if np.array_equal(output, frame.input) else 0.0
    return figures, frame
