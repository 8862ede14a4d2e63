"""A loaded model, and its interface for arrays."""

from collections.abc import Generator, Iterable
from contextlib import closing
from os import PathLike

import numpy as np

from derain.models.weights import Weights
from derain.options import check_strength
from derain.pipeline.engine import remove_rain
from derain.runtime import Runtime, open_runtime
from derain.video.picture import Picture


class Model:
    """Made by `load`. It keeps no state between streams, and may serve several at once."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def stream(
        self, frames: Iterable[np.ndarray], strength: float = 1.0
    ) -> Generator[np.ndarray, None, None]:
        """Derain upright frames lazily, giving one new array for each, in order.

        A frame is H x W x 3 RGB, H x W x 4 RGBA or H x W grey, as uint8, uint16 or float in
        0..1, and comes back in the same shape and type. Frames are copied as they are drawn,
        so a camera may reuse its buffer.
        """
        check_strength(strength)
        pictures = (Picture(np.array(frame, order="C")) for frame in frames)
        with closing(remove_rain(pictures, self.runtime, strength)) as cleaned:
            for picture in cleaned:
                yield picture.pixels


def load(model: str | PathLike[str] = "fast", device: str = "auto") -> Model:
    """`model` is a bundled name or a weights file; `device` is auto, cpu, cuda or mps."""
    return Model(open_runtime(Weights.load(model), device))
