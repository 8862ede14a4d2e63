"""Take short shots from all over a user's footage."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from derain.alignment.flow import Pyramid, follows
from derain.alignment.stack import pad
from derain.data.clips import Clip
from derain.data.layouts import find_unlabelled
from derain.engine.repeats import MAX_REPEATS, RepeatFinder
from derain.errors import DerainError
from derain.frames.picture import Picture
from derain.rain.rng import Rng

LONGEST, SHORTEST = 24, 12  # distinct frames


def take_excerpts(footage: Sequence[Path], count: int, side: int) -> list[np.ndarray]:
    """At most `count`, as luma (T, H, W) in 0..1 with no repeats or cuts, cropped to `side`."""
    places = [
        (clip, start)
        for root in footage
        for clip in find_unlabelled(root)
        for start in range(0, max(clip.length() - SHORTEST, 0) + 1, 2 * LONGEST)
    ]
    rng = Rng(0)
    rng.shuffle(places)
    found = (shot for place in places[: 4 * count] for shot in _shots(*place, side, rng))
    if not (shots := list(islice(found, count))):
        raise DerainError(f"{footage[0]}: adapting needs a shot of {SHORTEST} distinct frames")
    return shots


def _shots(clip: Clip, start: int, side: int, rng: Rng) -> Iterator[np.ndarray]:
    """They end within the stretch that `start` begins, unless it holds too few frames."""
    across, down = rng.random(), rng.random()

    def window(frame: np.ndarray) -> Picture:
        top, left = (
            round(p * max(n - side, 0)) for p, n in zip((down, across), frame.shape, strict=False)
        )
        return Picture(
            cv2.cvtColor(frame[top : top + side, left : left + side], cv2.COLOR_RGB2GRAY)
        )

    shot: list[np.ndarray] = []
    repeats = RepeatFinder()
    for number, frame in enumerate(clip.frames(start, SHORTEST * MAX_REPEATS)):
        luma = pad(window(frame).luma())
        if number >= 2 * LONGEST and (len(shot) >= SHORTEST or not shot):
            break
        if repeats.is_repeat(luma):
            continue
        if shot and (len(shot) == LONGEST or not follows(Pyramid.of(shot[-1]), Pyramid.of(luma))):
            if len(shot) >= SHORTEST:
                yield np.stack(shot)
            shot = []
        shot.append(luma)
    if len(shot) >= SHORTEST:
        yield np.stack(shot)
