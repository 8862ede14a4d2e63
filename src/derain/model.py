"""A loaded model, and its interfaces for arrays."""

import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from os import PathLike
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from derain.errors import DerainError, needs_extra
from derain.models.weights import Weights
from derain.options import check_strength
from derain.pipeline.engine import remove_rain
from derain.pipeline.shots import watch
from derain.runtime import Runtime, open_runtime
from derain.video.picture import Picture

if TYPE_CHECKING:
    from torch import nn

Array = TypeVar("Array")  # a NumPy array or a PyTorch tensor


class Model:
    """Made by `load`. It keeps no state between streams, and may serve several at once."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def stream(
        self, frames: Iterable[Array], strength: float = 1.0
    ) -> Generator[Array, None, None]:
        """Derain upright frames lazily, giving one new array for each, in order.

        A frame is H x W x 3 RGB, H x W x 4 RGBA or H x W grey, as uint8, uint16 or float in
        0..1, and comes back in the same shape and type; a tensor comes back on its device.
        Frames are copied as they are drawn, so a camera may reuse its buffer.
        """
        check_strength(strength)
        likes = deque[Any]()

        def copied(frame: Any) -> Picture:
            tensor = "torch" in sys.modules and sys.modules["torch"].is_tensor(frame)
            likes.append(frame.new_empty(0) if tensor else None)
            if tensor:
                frame = (frame.float() if frame.is_floating_point() else frame).numpy(force=True)
            return Picture(np.array(frame, order="C"))

        with closing(remove_rain(watch(map(copied, frames)), self.runtime, strength)) as cleaned:
            for picture in cleaned:
                like, pixels = likes.popleft(), picture.pixels
                yield pixels if like is None else like.new_tensor(pixels)  # type: ignore[misc]

    def session(self, strength: float = 1.0) -> "Session":
        """For a loop or a callback that is handed one frame at a time."""
        check_strength(strength)
        return Session(self, strength)

    def network(self) -> "nn.Module":
        """A new copy of the network on the CPU. docs/integration.md gives its inputs."""
        with needs_extra("torch"):
            from derain.nn.assembly import from_weights
        return from_weights(self.runtime.weights)


class Session:
    """`Model.stream` turned inside out: it runs on a thread, between `push` and its return."""

    def __init__(self, model: Model, strength: float) -> None:
        self._model, self._strength = model, strength
        self._frames, self._results = SimpleQueue[Any](), SimpleQueue[Any]()
        self._thread: threading.Thread | None = None

    def push(self, frame: Array) -> list[Array]:
        """The earlier frames that have become ready, in order. There may be none."""
        if frame is None:
            raise DerainError("a frame must be an array, not None")
        if not self._thread:
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()
        return self._exchange(frame)

    def flush(self) -> list[Any]:
        """All the frames that are left. The next push begins a new shot."""
        return self._exchange(None) if self._thread else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    def _exchange(self, frame: Any) -> list[Any]:
        self._frames.put(frame)
        result = self._results.get()
        if self._thread and (frame is None or isinstance(result, Exception)):
            self._thread.join()
            self._thread = None
        if isinstance(result, Exception):
            raise result
        return result

    def _run(self) -> None:
        ready: list[Any] = []

        def pushed() -> Iterator[Any]:
            while (frame := self._frames.get()) is not None:
                yield frame
                self._results.put([ready.pop(0) for _ in range(len(ready))])

        try:
            for clean in self._model.stream(pushed(), self._strength):
                ready.append(clean)
            self._results.put(ready)
        except Exception as error:
            self._results.put(error)


def load(model: str | PathLike[str] = "fast", device: str = "auto") -> Model:
    """`model` is a bundled name or a weights file; `device` is auto, cpu, cuda or mps."""
    return Model(open_runtime(Weights.load(model), device))
