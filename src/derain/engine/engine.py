"""The engine: every interface pushes its frames through one of these."""

import os
import sys
import weakref
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from derain.alignment.stack import pad
from derain.engine.repeats import MAX_REPEATS, RepeatFinder, checksum_of
from derain.engine.settings import Settings
from derain.engine.tiles import Encoded, Tiler
from derain.engine.window import DistinctFrame, Neighbour, Window, find_rain
from derain.engine.workers import Workers
from derain.errors import DerainError
from derain.frames.frame import Frame
from derain.runtime import Runtime
from derain.threads import WORKERS, Lazy

F = TypeVar("F", bound=Frame)
EVERY_FRAME = range(sys.maxsize)


@dataclass(frozen=True)
class Output(Generic[F]):
    frame: F  # the object that was pushed, changed in place
    number: int
    rain: float  # the detector's level, from 0 to 1; always 1 if `when` is "always"
    treated: bool  # if not, the frame is bit for bit what was pushed


class RestartPoint(NamedTuple):
    number: int
    checksum: int  # as `repeats.checksum` gives it


@dataclass(frozen=True)
class _Waiting(Generic[F]):
    """A frame that waits for later ones."""

    frame: F
    number: int
    size: tuple[int, ...]
    picture: Lazy[np.ndarray]
    distinct: DistinctFrame  # itself, or the frame that it repeats
    mask: np.ndarray | None
    treat: bool


class Engine(Generic[F]):
    """Derains one stream. It has no thread of its own, and serves one thread at a time."""

    def __init__(
        self, runtime: Runtime, workers: Workers, settings: Settings, first: int, wanted: range
    ) -> None:
        self.settings, self.wanted = settings, wanted
        self.next_number = first  # of the frame that is pushed next
        self._architecture, self._tiler = runtime.architecture, Tiler(runtime)
        self._workers, self._process = workers, os.getpid()
        self._pool: ThreadPoolExecutor | None = None
        self._running = deque[Future[Output[F]]]()
        self._begin_shot()

    @property
    def latency(self) -> int:
        """The most frames that `push` holds back. Without repeats, it holds back far fewer."""
        if self.settings.lookahead is not None:
            return self.settings.lookahead
        return self._architecture.context * MAX_REPEATS + self._in_flight

    @property
    def history(self) -> int:
        """The most frames by which a restart point lies before the last frame pushed."""
        return (self._architecture.context + 1) * MAX_REPEATS

    def push(self, frame: F, mask: np.ndarray | None = None, treat: bool = True) -> list[Output[F]]:
        """Take the next frame, and return those that have become ready, in order.

        `mask` is float32, laid out like the frame's luma, and weighs the removal from 0 to 1.
        Without `treat` the frame is left as it is, but it still serves as a neighbour.
        """
        self._check_process()
        self._admit(frame, mask, treat)
        while self._waiting and self._is_ready(self._waiting[0]):
            self._start(self._waiting.popleft())
        return self._collect(self._in_flight)

    def flush(self) -> list[Output[F]]:
        """Return all the frames that are left. The next push begins a new shot."""
        self._check_process()
        try:
            while self._waiting:
                self._start(self._waiting.popleft())
            return self._collect(0)
        finally:
            self.close()

    def close(self) -> None:
        """Drop the frames that are left, and let go of the workers."""
        running, self._running = self._running, deque()
        self._begin_shot()
        if self._pool and self._process == os.getpid():
            for job in running:
                job.cancel()
            self._release.detach()
            self._workers.release(self._pool, wait=True)
        self._pool, self._process = None, os.getpid()

    def stream(self, frames: Iterable[F]) -> Generator[Output[F], None, None]:
        """Push lazily, and read no further than the wanted frames need."""
        with self:
            for frame in frames:
                yield from self.push(frame)
                if self.next_number > self.wanted.stop and not self._awaits_wanted():
                    break
            yield from self.flush()

    def restart_point(self) -> RestartPoint:
        """A new engine that is fed from there gives all later frames as this one would."""
        number, luma = self._restarts[0]
        return RestartPoint(number, checksum_of(luma))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _in_flight(self) -> int:
        return WORKERS + 1 if self.settings.lookahead is None else 0

    def _begin_shot(self) -> None:
        self._repeats, self._size = RepeatFinder(), tuple[int, ...]()
        self._waiting = deque[_Waiting[F]]()
        self._distinct = list[DistinctFrame]()
        self._restarts = deque[tuple[int, np.ndarray]](maxlen=self._architecture.context + 1)

    def _check_process(self) -> None:
        if self._process != os.getpid():
            if self._pool:
                raise DerainError("this stream began before a fork; begin a new one in the child")
            self._process = os.getpid()

    def _awaits_wanted(self) -> bool:
        return any(waiting.number in self.wanted for waiting in self._waiting)

    def _admit(self, frame: F, mask: np.ndarray | None, treat: bool) -> None:
        unpadded = frame.luma()
        luma, size = pad(unpadded), unpadded.shape
        if mask is not None and mask.shape != size:
            raise DerainError(f"the mask is {_size(mask.shape)}, but the frame is {_size(size)}")
        planes = luma if self._architecture.colours == 1 else pad(frame.rgb()).transpose(2, 0, 1)
        picture = Lazy(lambda: planes)
        continues, self._size = size == self._size, size
        if not self._repeats.is_repeat(luma, may_be=continues):
            previous = self._distinct[-1] if continues else None
            self._distinct.append(DistinctFrame(luma, picture, previous, self._architecture))
            del self._distinct[: -2 * self._architecture.context - 1]
            self._restarts.append((self.next_number, luma))
        waiting = _Waiting(frame, self.next_number, size, picture, self._distinct[-1], mask, treat)
        self._waiting.append(waiting)
        self.next_number += 1

    def _is_ready(self, waiting: _Waiting[F]) -> bool:
        if self.settings.lookahead is not None:
            return self.next_number - waiting.number > self.settings.lookahead
        later = len(self._distinct) - 1 - self._distinct.index(waiting.distinct)
        return later >= self._architecture.context

    def _start(self, waiting: _Waiting[F]) -> None:
        """Windows are fixed here, so a frame's result never depends on the workers' timing."""
        frames, reach = self._distinct, self._architecture.reach
        index = frames.index(waiting.distinct)
        neighbours = [
            Neighbour(self._shared_encoding(i), frames[max(i, index)].flow)
            for i in (index - 1, index + 1)
            if reach and 0 <= i < len(frames)
        ]
        if reach and waiting.picture is waiting.distinct.picture:
            own = self._shared_encoding(index)
        else:
            own = self._encoding(index, waiting.picture)
        if waiting.number not in self.wanted:
            return
        if not self._pool:
            self._pool = self._workers.acquire()
            self._release = weakref.finalize(self, self._workers.release, self._pool, wait=False)
        rain = Lazy(partial(find_rain, own, neighbours, self._tiler, self._architecture))
        self._running.append(self._pool.submit(_treat, waiting, rain, self.settings.strength))

    def _encoding(self, index: int, picture: Lazy[np.ndarray]) -> Lazy[Encoded]:
        window = Window.around(self._distinct, index, self._architecture.radius, picture)
        return Lazy(partial(window.encode, self._tiler, self._architecture))

    def _shared_encoding(self, index: int) -> Lazy[Encoded]:
        frame = self._distinct[index]
        frame.encoded = frame.encoded or self._encoding(index, frame.picture)
        return frame.encoded

    def _collect(self, leave: int) -> list[Output[F]]:
        """The finished frames, waiting until at most `leave` are still being worked on."""
        ready = []
        while self._running and (len(self._running) > leave or self._running[0].done()):
            ready.append(self._running.popleft().result())
        return ready


def _treat(waiting: _Waiting[F], rain: Lazy[np.ndarray], strength: float) -> Output[F]:
    if treated := waiting.treat and strength > 0:
        height, width = waiting.size
        layer = rain()[:height, :width]
        if waiting.mask is not None:
            layer = layer * (waiting.mask if layer.ndim == 2 else waiting.mask[..., None])
        waiting.frame.subtract(layer, strength)
    return Output(waiting.frame, waiting.number, 1.0, treated)


def _size(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape[1::-1]))
