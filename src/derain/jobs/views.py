"""Show what deraining did: beside the input, or as the layer that was removed."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import cv2
import numpy as np

from derain.engine.engine import Engine
from derain.frames.picture import Picture


def render(frames: Iterable[Any], engine: Engine, view: str) -> Generator[Any, None, None]:
    """The frames that a job writes."""
    if view == "clean":
        with closing(engine.stream(frames)) as outputs:
            yield from (output.frame for output in outputs)
        return
    with closing(before_and_after(frames, engine)) as pairs:
        yield from (compose(before, after, view) for before, after in pairs)


def before_and_after(
    frames: Iterable[Any], engine: Engine
) -> Generator[tuple[Picture, Any], None, None]:
    befores = deque[Picture]()

    def remembered() -> Iterator[Any]:
        for frame in frames:
            if engine.next_number in engine.wanted:
                befores.append(frame.to_picture())
            yield frame

    with closing(engine.stream(remembered())) as outputs:
        yield from ((befores.popleft(), output.frame) for output in outputs)


def compose(before: Picture, frame: Any, view: str) -> Any:
    """A frame like `frame` that shows this view of it."""
    old, new = before.pixels, frame.to_picture().pixels
    if view == "side-by-side":
        return frame.showing(np.hstack([old, new]))
    removed = cv2.subtract(old, new)
    return frame.showing(removed[..., :3].copy() if removed.ndim == 3 else removed)
