"""Show what deraining did: beside the input, or as the layer that was removed."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import cv2
import numpy as np

from derain.options import Options
from derain.pipeline.engine import EVERY_FRAME, remove_rain
from derain.pipeline.shots import Sight
from derain.runtime import Runtime
from derain.video.picture import Picture


def render(
    sights: Iterable[Sight], runtime: Runtime, options: Options, wanted: range = EVERY_FRAME
) -> Generator[Any, None, None]:
    """The frames that a job writes."""
    if options.view == "clean":
        yield from remove_rain(sights, runtime, options.strength, wanted)
        return
    with closing(before_and_after(sights, runtime, options.strength, wanted)) as pairs:
        yield from (compose(before, after, options.view) for before, after in pairs)


def before_and_after(
    sights: Iterable[Sight], runtime: Runtime, strength: float, wanted: range
) -> Generator[tuple[Picture, Any], None, None]:
    befores = deque[Picture]()

    def remembered() -> Iterator[Sight]:
        for sight in sights:
            if sight.number in wanted:
                befores.append(sight.frame.to_picture())
            yield sight

    with closing(remove_rain(remembered(), runtime, strength, wanted)) as frames:
        yield from ((befores.popleft(), frame) for frame in frames)


def compose(before: Picture, frame: Any, view: str) -> Any:
    """A frame like `frame` that shows this view of it."""
    old, new = before.pixels, frame.to_picture().pixels
    if view == "side-by-side":
        return frame.showing(np.hstack([old, new]))
    removed = cv2.subtract(old, new)
    return frame.showing(removed[..., :3].copy() if removed.ndim == 3 else removed)
