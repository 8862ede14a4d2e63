"""Score real rain, which has no truth, by the one-frame bright flashes that are gone.

The flow is OpenCV's and not derain's own, so that the measure favours no method.
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise

import cv2
import numpy as np

from derain.evaluation.cases import Compared
from derain.evaluation.fidelity import exact_luma

_BORDER = 8  # pixels in which the flow cannot be trusted
_GRAIN = 1  # levels
_REPEAT = 0.3  # a repeat changes by less than this share of what the clip's livelier frames do


def distinct_frames(frames: Iterable[Compared]) -> list[int]:
    """The numbers of the frames that do not repeat the one before, in which no rain could flash."""
    lumas = ((frame.number, exact_luma(frame.input)) for frame in frames)
    changes = {
        number: float(np.abs(cv2.blur(luma - before, (3, 3))).mean())
        for (_, before), (number, luma) in pairwise(lumas)
    }
    if not changes:
        return []
    least = _REPEAT * np.percentile(list(changes.values()), 75)
    return [min(changes) - 1, *(number for number, change in changes.items() if change > least)]


class FlashMeter:
    """Sums the energy of what outshines both aligned neighbours, in the input and the output."""

    def __init__(self, distinct: Sequence[int], unscored: int) -> None:
        unused = max(unscored - 1, 0)  # the last unscored frame is the first one's neighbour
        self._numbers = set(distinct[unused : len(distinct) - unused])
        self._inputs, self._outputs = deque[np.ndarray](maxlen=3), deque[np.ndarray](maxlen=3)
        self._before = self._after = 0.0
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)

    @property
    def removed(self) -> float:
        """Per cent, or NaN if the input has no flashes."""
        return 100 * (1 - self._after / self._before) if self._before else math.nan

    def add(self, frame: Compared) -> Compared:
        if frame.number in self._numbers:
            self._inputs.append(exact_luma(frame.input))
            self._outputs.append(exact_luma(frame.output))
            if len(self._inputs) == 3 and len({luma.shape for luma in self._inputs}) == 1:
                past, now, future = map(cv2.convertScaleAbs, self._inputs)
                places = [self._places(now, past), self._places(now, future)]
                self._before += _energy(self._inputs, places)
                self._after += _energy(self._outputs, places)
        return frame

    def _places(self, now: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Where each pixel lies in the other frame, as (x, y)."""
        places = self._flow.calc(now, other, None)  # type: ignore[call-overload]
        places[..., 0] += np.arange(now.shape[1])
        places[..., 1] += np.arange(now.shape[0])[:, None]
        return places


def _energy(lumas: Sequence[np.ndarray], places: Sequence[np.ndarray]) -> float:
    past, now, future = lumas
    neighbours = (
        cv2.remap(luma, place, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        for luma, place in zip((past, future), places, strict=True)
    )
    flash = cv2.blur(now - np.maximum(*neighbours), (3, 3))[_BORDER:-_BORDER, _BORDER:-_BORDER]
    return float(np.square(np.maximum(flash - _GRAIN, 0)).mean())
