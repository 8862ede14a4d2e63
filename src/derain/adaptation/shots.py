"""Take short shots from all over a user's footage."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from derain.alignment.flow import Guide
from derain.data.clips import Clip
from derain.data.layouts import find_unlabelled
from derain.errors import DerainError
from derain.pipeline.shots import MAX_REPEATS, link, watch
from derain.rain.dice import Dice
from derain.video.picture import Picture

LONGEST, SHORTEST = 24, 12  # distinct frames


def take_shots(footage: Sequence[Path], count: int, side: int) -> list[np.ndarray]:
    """At most `count`, as luma (T, H, W) in 0..1 with no repeats or cuts, cropped to `side`."""
    places = [
        (clip, start)
        for root in footage
        for clip in find_unlabelled(root)
        for start in range(0, max(clip.length() - SHORTEST, 0) + 1, 2 * LONGEST)
    ]
    dice = Dice(0)
    dice.shuffle(places)
    found = (shot for place in places[: 4 * count] for shot in _shots(*place, side, dice))
    if not (shots := list(islice(found, count))):
        raise DerainError(f"{footage[0]}: adapting needs a shot of {SHORTEST} distinct frames")
    return shots


def _shots(clip: Clip, start: int, side: int, dice: Dice) -> Iterator[np.ndarray]:
    """They end within the stretch that `start` begins, unless it holds too few frames."""
    across, down = dice.random(), dice.random()

    def window(frame: np.ndarray) -> Picture:
        top, left = (
            round(p * max(n - side, 0)) for p, n in zip((down, across), frame.shape, strict=False)
        )
        return Picture(
            cv2.cvtColor(frame[top : top + side, left : left + side], cv2.COLOR_RGB2GRAY)
        )

    shot: list[np.ndarray] = []
    for sight in watch(map(window, clip.frames(start, SHORTEST * MAX_REPEATS))):
        luma = sight.look.luma
        if sight.number >= 2 * LONGEST and (len(shot) >= SHORTEST or not shot):
            break
        if not sight.begins:
            continue
        if shot and (len(shot) == LONGEST or not _follows(shot[-1], luma)):
            yield from [np.stack(shot)] * (len(shot) >= SHORTEST)
            shot = []
        shot.append(luma)
    if len(shot) >= SHORTEST:
        yield np.stack(shot)


def _follows(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and not link(Guide.of(first), Guide.of(second)).cut
