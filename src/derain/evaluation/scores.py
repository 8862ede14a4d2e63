"""Score one clip, a frame at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import partial
from statistics import fmean
from typing import Any, Protocol

import numpy as np

from derain.evaluation.fidelity import luma, psnr, ssim
from derain.evaluation.niqe import niqe
from derain.threads import CORES, in_parallel

Figures = dict[str, float]
Compared = tuple[np.ndarray, np.ndarray | None]  # an output frame and its truth, in uint8 RGB


class Distance(Protocol):
    def describe(self, rgb: np.ndarray) -> Any: ...

    def distance(self, first: Any, second: Any) -> float: ...


def score_frames(
    frames: Iterable[Compared], metrics: Set[str], lpips: Distance | None
) -> Iterator[tuple[Figures, Compared]]:
    """Each frame's figures. Its tLP is for the step from the frame before."""
    before = None
    jobs = (partial(_measure, compared, metrics) for compared in frames)
    for figures, (output, truth) in in_parallel(jobs, CORES):
        if lpips and truth is not None:
            now = lpips.describe(output), lpips.describe(truth)
            if "lpips" in metrics:
                figures["lpips"] = lpips.distance(*now)
            if "tlp" in metrics and before:
                ours, theirs = map(lpips.distance, before, now)
                figures["tlp"] = abs(ours - theirs)
            before = now
        yield figures, (output, truth)


def summarise(frames: list[Figures], edge: int) -> Figures:
    """Means without `edge` frames at each end, unless that would leave none."""
    kept = frames[edge : len(frames) - edge] if len(frames) > 2 * edge else frames
    first = {name: value for name, value in kept[0].items() if name != "tlp"}
    return {"frames": len(kept), **means([first, *kept[1:]])}


def means(rows: Iterable[Figures]) -> Figures:
    """Of each figure, over the rows in which it is defined."""
    columns = defaultdict[str, list[float]](list)
    for row in rows:
        for name, value in row.items():
            if not math.isnan(value):
                columns[name].append(value)
    return {name: fmean(values) for name, values in columns.items()}


def _measure(compared: Compared, metrics: Set[str]) -> tuple[Figures, Compared]:
    (output, truth), figures = compared, Figures()
    grey = luma(output)
    if truth is not None:
        spaces = {"y": (grey, luma(truth)), "rgb": (output, truth)}
        for metric in (psnr, ssim):
            if metric.__name__ in metrics:
                figures |= {f"{metric.__name__}_{k}": metric(*two) for k, two in spaces.items()}
    if "niqe" in metrics:
        figures["niqe"] = niqe(grey)
    return figures, compared
