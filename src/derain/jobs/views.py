"""Show what deraining did: beside the input, or as the layer that was removed."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar

import cv2
import numpy as np

from derain.engine.engine import Engine, Output
from derain.frames.picture import Picture
from derain.video.protocols import TimedFrame

F = TypeVar("F", bound=TimedFrame)


def render(frames: Iterable[F], engine: Engine[F], view: str) -> Generator[Output[F], None, None]:
    """The engine's outputs, each with the frame that a job writes."""
    befores = deque[Picture]()

    def remembered() -> Iterator[F]:
        for frame in frames:
            if view != "clean" and engine.next_number in engine.wanted:
                befores.append(frame.to_picture())
            yield frame

    with closing(engine.stream(remembered())) as outputs:
        for output in outputs:
            if view != "clean":
                shown = compose(befores.popleft(), output.frame, view)
                output = replace(output, frame=shown, treated=True)
            yield output


def compose(before: Picture, frame: Any, view: str) -> Any:
    """A frame like `frame` that shows this view of it."""
    old, new = before.pixels, frame.to_picture().pixels
    if view == "side-by-side":
        return frame.showing(np.hstack([old, new]))
    removed = cv2.subtract(old, new)
    return frame.showing(removed[..., :3].copy() if removed.ndim == 3 else removed)
