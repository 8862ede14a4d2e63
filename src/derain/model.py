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
from derain.video.frame import Frame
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

        def copied(frame: Any) -> Any:
            likes.append(frame.new_empty(0) if _is_tensor(frame) else None)
            return self._hold(frame)

        with closing(remove_rain(watch(map(copied, frames)), self.runtime, strength)) as cleaned:
            for picture in cleaned:
                like, pixels = likes.popleft(), picture.pixels
                if like is not None:
                    yield sys.modules["torch"].as_tensor(pixels).to(like)
                else:
                    yield pixels.numpy(force=True) if _is_tensor(pixels) else pixels

    def session(self, strength: float = 1.0) -> "Session":
        """For a loop or a callback that is handed one frame at a time."""
        check_strength(strength)
        return Session(self, strength)

    def network(self) -> "nn.Module":
        """A new copy of the network on the CPU. docs/integration.md gives its inputs."""
        with needs_extra("torch"):
            from derain.nn.assembly import from_weights
        return from_weights(self.runtime.weights)

    def _hold(self, frame: Any) -> Frame:
        """A copy of a frame, where the runtime aligns."""
        if not self.runtime.resident:
            if _is_tensor(frame):
                frame = (frame.float() if frame.is_floating_point() else frame).numpy(force=True)
            return Picture(np.array(frame, order="C"))
        from derain.video.tensor import TensorPicture

        copy = frame.detach().clone() if _is_tensor(frame) else Picture(np.array(frame)).pixels
        return TensorPicture(self.runtime.place(copy))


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


def _is_tensor(frame: object) -> bool:
    return "torch" in sys.modules and sys.modules["torch"].is_tensor(frame)


def load(model: str | PathLike[str] = "fast", device: str = "auto") -> Model:
    """`model` is a bundled name or a weights file; `device` is auto, cpu, cuda or mps."""
    return Model(open_runtime(Weights.load(model), device))
