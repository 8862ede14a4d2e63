"""The public Python interface. It is thin: the engine and the jobs do the work."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from derain.engine.backend import Backend
from derain.engine.engine import Output
from derain.engine.settings import Settings, When
from derain.errors import DerainError, needs_extra
from derain.frames.picture import Picture
from derain.options import Options, Result, RunKeywords
from derain.weights.file import Weights

if TYPE_CHECKING:
    from torch import Tensor, nn


class Model:
    """Made by `load`. It keeps no state between streams, and may serve several at once."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def stream[Pixels: np.ndarray | Tensor](
        self,
        frames: Iterable[Pixels],
        strength: float = 1.0,
        *,
        when: When = "auto",
        lookahead: int | None = None,
        mask: np.ndarray | None = None,
        stop: threading.Event | None = None,
    ) -> Generator[Pixels, None, None]:
        """Derain upright frames lazily, giving one new array for each, in order.

        A frame is H x W x 3 RGB, H x W x 4 RGBA or H x W grey, as uint8, uint16 or float in
        0..1, and comes back in the same shape and type; a tensor comes back on its device.
        Frames are copied as they are drawn, so a camera may reuse its buffer. Setting `stop`
        from another thread ends the input there.
        """
        if getattr(frames, "shape", ())[2:] in ((3,), (4,)):
            raise DerainError("stream takes a sequence of frames; put a single frame in a list")
        with self.session(strength, when=when, lookahead=lookahead, mask=mask) as session:
            for frame in frames:
                if stop and stop.is_set():
                    break
                yield from session.push(frame)
            yield from session.flush()

    def session(
        self,
        strength: float = 1.0,
        *,
        when: When = "auto",
        lookahead: int | None = None,
        mask: np.ndarray | None = None,
    ) -> "Session":
        """For a loop or a callback that is handed one frame at a time."""
        return Session(self.backend, Settings(strength, when, lookahead), mask)

    def network(self) -> "nn.Module":
        """A new copy of the network on the CPU. docs/integration.md gives its inputs."""
        with needs_extra("torch"):
            from derain.nn.assembly import from_weights
        return from_weights(self.backend.weights)


class Session:
    """One stream of arrays. `rain` is the rain level, 0 to 1, of the frame last returned."""

    def __init__(self, backend: Backend, settings: Settings, mask: np.ndarray | None) -> None:
        self.rain = 0.0
        self._mask = None if mask is None else _as_weights(mask)
        self._engine = backend.engine(settings)
        self._likes = deque["Tensor | None"]()  # the type and device of each tensor on its way

    @property
    def latency(self) -> int:
        """The most frames that `push` holds back."""
        return self._engine.latency

    def push[Pixels: np.ndarray | Tensor](
        self, frame: Pixels, mask: np.ndarray | None = None
    ) -> list[Pixels]:
        """The frames that have become ready, in order. After an error, a new shot begins.

        `mask` is a picture that is white where this frame is treated, in place of the session's.
        """
        try:
            picture, like = _as_picture(frame)
            self._likes.append(like)
            weights = self._mask if mask is None else _as_weights(mask)
            return self._as_arrays(self._engine.push(picture, weights))
        except BaseException:
            self.close()
            raise

    def flush(self) -> list[Any]:
        """All the frames that are left. The next push begins a new shot."""
        try:
            return self._as_arrays(self._engine.flush())
        finally:
            self.close()

    def close(self) -> None:
        """Drop the frames that are left."""
        self._engine.close()
        self._likes.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _as_arrays(self, outputs: list[Output[Picture]]) -> list[Any]:
        arrays = []
        for output in outputs:
            like, pixels, self.rain = self._likes.popleft(), output.frame.pixels, output.rain
            arrays.append(pixels if like is None else sys.modules["torch"].tensor(pixels).to(like))
        return arrays


def _as_picture(frame: Any) -> "tuple[Picture, Tensor | None]":
    """A copy of a frame, and for a tensor an empty one of its type on its device."""
    if frame is None:
        raise DerainError("a frame must be an array, not None")
    like = None
    if "torch" in sys.modules and sys.modules["torch"].is_tensor(frame):
        like = frame.new_empty(0)
        frame = (frame.float() if frame.is_floating_point() else frame).numpy(force=True)
    picture = Picture(np.array(frame, order="C"))
    if picture.pixels.dtype.kind == "f":
        _check_scale(picture.pixels)
    return picture, like


def _check_scale(pixels: np.ndarray) -> None:
    """Highlights may lie above 1 and ringing below 0, but a whole picture may not."""
    some = pixels[:: len(pixels) // 64 + 1].astype(np.float32)
    if some.mean() > 2 or (some.max() > 1 and (some == some.round()).all()):
        raise DerainError("a float frame must be in 0..1; divide it by 255, or pass it as uint8")
    if (some < -0.1).mean() > 0.05:
        raise DerainError("a float frame must be in 0..1; undo its normalisation first")


def _as_weights(mask: np.ndarray) -> np.ndarray:
    mask = np.asarray(mask)
    return _as_picture(mask.astype(np.float32) if mask.dtype == bool else mask)[0].luma().clip(0, 1)


def load(model: str | PathLike[str] = "fast", device: str = "auto") -> Model:
    """`model` is a bundled name or a weights file; `device` is auto, cpu, cuda, cuda:N or mps."""
    return Model(Backend.open(Weights.load(model), device))


def run(
    input: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | Model = "fast",
    device: str = "auto",
    progress: Callable[[int, int | None], None] | None = None,
    executor: Executor | None = None,
    stop: threading.Event | None = None,
    **options: Unpack[RunKeywords],
) -> Result:
    """Derain a video, a folder of frames, a picture or a stream, as `derain run` does.

    `options` are the command's, by their names. `progress` is called with the frames done and,
    if known, the total. An `executor`'s processes share the work on a file. Raises `DerainError`
    on bad input or a failed write; the same call then goes on from the finished parts.
    Setting `stop` from another thread ends a camera's job with its result, and any other job
    with a `DerainError`.
    """
    from derain.jobs.run import run_job  # arrays need none of what jobs import

    def backend() -> Backend:
        return (model if isinstance(model, Model) else load(model, device)).backend

    return run_job(input, output, backend, Options(**options), progress, executor, stop)


async def run_async(
    input: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | Model = "fast",
    device: str = "auto",
    progress: Callable[[int, int | None], None] | None = None,
    **options: Unpack[RunKeywords],
) -> Result:
    """`run` on a thread of its own. Cancelling the task stops the job, as `stop` does."""
    from derain.jobs.cancel import until_cancelled

    return await until_cancelled(
        lambda stop: run(
            input, output, model=model, device=device, progress=progress, stop=stop, **options
        )
    )
