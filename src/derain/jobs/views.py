"""Show what deraining did: beside the input, or as the layer that was removed."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from derain.engine.engine import Engine, Output
from derain.frames.picture import Picture
from derain.video.mask import Mask
from derain.video.matte import snapshot
from derain.video.stills.still import Still
lazy from derain.video.decoded import Decoded


def render[F: (Still, Decoded)](
    frames: Iterable[F],
    engine: Engine[F],
    view: str,
    mask: Mask | None = None,
    take_matte: Callable[[F, F], F] | None = None,
    treat: Callable[[F], bool] | None = None,
) -> Generator[Output[F]]:
    """The engine's outputs, each with the frame that a job writes.

    `take_matte` is given each frame before and after, and returns the one to write. `treat` says
    whether a frame may be changed.
    """
    befores = deque[F]()

    def cleaned() -> Iterator[Output[F]]:
        last = -1
        for frame in frames:
            if (view != "clean" or take_matte) and engine.next_number in engine.wanted:
                befores.append(snapshot(frame))
            weights = mask.next_for(frame) if mask else None
            may_change = (not treat or treat(frame)) and (weights is None or bool(weights.any()))
            for output in engine.push(frame, weights, may_change):
                last = output.number
                yield output
            if last + 1 == engine.wanted.stop < engine.next_number:  # no later frame is needed
                return
        yield from engine.flush()

    with engine:
        for output in cleaned():
            before = befores.popleft() if befores else output.frame
            original = before.to_picture() if view != "clean" else None
            frame = take_matte(before, output.frame) if take_matte else output.frame
            if original:
                yield replace(output, frame=compose(original, frame, view), treated=True)
            else:
                yield replace(output, frame=frame)


def compose[F: (Still, Decoded)](before: Picture, frame: F, view: str) -> F:
    """A frame like `frame` that shows this view of it."""
    old, new = before.pixels, frame.to_picture().pixels
    if view == "side-by-side":
        return frame.showing(np.hstack([old, new]))
    removed = cv2.subtract(old, new)
    return frame.showing(removed[..., :3].copy() if removed.ndim == 3 else removed)
