"""The engine: every interface pushes its frames through one of these."""

import os
import sys
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from derain.alignment.stack import pad
from derain.engine import level
from derain.engine.colour import Colours
from derain.engine.repeats import MAX_REPEATS, RepeatFinder, checksum_of
from derain.engine.settings import Settings
from derain.engine.task import Input, Output, Task
from derain.engine.tiles import Encoded, Tiler
from derain.engine.window import DistinctFrame, Neighbour, Window
from derain.engine.workers import Workers
from derain.errors import DerainError
from derain.frames.frame import Frame
from derain.runtime import Runtime
from derain.threads import WORKERS, Lazy, done

__all__ = ["EVERY_FRAME", "Engine", "Output", "RestartPoint"]

EVERY_FRAME = range(sys.maxsize)


class RestartPoint(NamedTuple):
    number: int
    checksum: int  # as `repeats.checksum` gives it


class Engine[F: Frame]:
    """Derains one stream. It has no thread of its own, and serves one thread at a time."""

    def __init__(
        self,
        runtime: Runtime,
        detector: Lazy[Runtime],
        workers: Workers,
        settings: Settings,
        first: int,
        wanted: range,
    ) -> None:
        self.settings, self.wanted = settings, wanted
        self.next_number = first  # of the frame that is pushed next
        self._architecture, self._tiler = runtime.architecture, Tiler(runtime)
        self._detects = settings.when == "auto" or runtime.architecture.hinted
        self._detector = detector
        self._ahead = max(runtime.architecture.context, level.AHEAD if self._detects else 0)
        self._workers, self._process = workers, os.getpid()
        self._pool: ThreadPoolExecutor | None = None
        self._running = deque[Future[Output[F]]]()
        self._begin_shot()

    @property
    def latency(self) -> int:
        """The most frames that `push` holds back. Without repeats, it holds back far fewer."""
        if self.settings.lookahead is not None:
            return self.settings.lookahead
        return self._ahead * MAX_REPEATS + self._in_flight

    @property
    def history(self) -> int:
        """The most frames by which a restart point lies before the last frame pushed."""
        return level.MEMORY + (self._settling + 1) * MAX_REPEATS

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
        return self._restarts[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _in_flight(self) -> int:
        return WORKERS + 1 if self.settings.lookahead is None else 0

    @property
    def _settling(self) -> int:
        """The distinct frames after a restart point whose results may differ."""
        return max(level.SETTLING, self._architecture.context)

    def _begin_shot(self) -> None:
        self._repeats, self._shots = RepeatFinder(), level.Shots(self._detector)
        self._last: Input[F] | None = None
        self._waiting = deque[Input[F]]()
        self._distinct = list[DistinctFrame]()
        self._restarts = deque[RestartPoint]()

    def _check_process(self) -> None:
        if self._process != os.getpid():
            if self._pool:
                raise DerainError("this stream began before a fork; begin a new one in the child")
            self._process = os.getpid()

    def _awaits_wanted(self) -> bool:
        return any(waiting.number in self.wanted for waiting in self._waiting)

    def _admit(self, frame: F, mask: np.ndarray | None, treat: bool) -> None:
        architecture, number, last = self._architecture, self.next_number, self._last
        luma8 = frame.luma8()
        if mask is not None and mask.shape != luma8.shape:
            sizes = ["x".join(map(str, plane.shape[1::-1])) for plane in (mask, luma8)]
            raise DerainError(f"the mask is {sizes[0]}, but the frame is {sizes[1]}")
        luma = pad(luma8 if architecture.takes_bytes else frame.luma())
        picture = luma if architecture.colours == 1 else pad(frame.rgb()).transpose(2, 0, 1)
        chroma = frame.chroma() if architecture.chroma and self.settings.strength else None
        colours = Colours(luma if luma.dtype == np.uint8 else luma8, chroma) if chroma else None

        previous = last if last and last.size == luma8.shape else None
        if self._repeats.is_repeat(luma, may_be=bool(previous)) and previous:
            distinct, shot = previous.distinct, previous.shot
        else:
            before = previous.distinct if previous else None
            distinct = DistinctFrame(luma, picture, colours, before, architecture)
            shot = self._shots.add(number, luma8, bool(previous)) if self._detects else None
            self._distinct = [*self._distinct[-architecture.context - self._ahead :], distinct]
            if shot and self._reads_ahead(number) and (reading := shot.due()):
                self._submit(reading)
            self._restarts.append(RestartPoint(number, checksum_of(luma8)))
        self._last = Input(
            frame, number, luma8.shape, picture, colours, distinct, shot, mask, treat
        )
        self._waiting.append(self._last)
        self.next_number += 1
        self._forget_restart_points()

    def _reads_ahead(self, number: int) -> bool:
        needed = self.settings.when == "auto" or self.settings.strength > 0
        return needed and self._in_flight > 0 and number in self.wanted

    def _forget_restart_points(self) -> None:
        """Keep the latest point from which an engine settles before the frames that still count."""
        points, earliest = self._restarts, self.next_number - level.MEMORY
        while len(points) > self._settling + 1 and points[self._settling + 1].number <= earliest:
            points.popleft()

    def _is_ready(self, waiting: Input[F]) -> bool:
        if self.settings.lookahead is not None:
            return self.next_number - waiting.number > self.settings.lookahead
        later = len(self._distinct) - 1 - self._distinct.index(waiting.distinct)
        return later >= self._ahead

    def _start(self, waiting: Input[F]) -> None:
        """Windows are fixed here, so a frame's result never depends on the workers' timing."""
        frames, reach = self._distinct, self._architecture.reach
        index = frames.index(waiting.distinct)
        neighbours = [
            Neighbour(
                i - index,
                frames[max(i, index)].flow,
                frames[i].colours,
                self._shared_encoding(i) if reach else None,
            )
            for i in (index - 1, index + 1)
            if 0 <= i < len(frames)
        ]
        own = self._encoding(index, waiting.picture)
        if reach:
            own = (
                self._shared_encoding(index)
                if waiting.picture is frames[index].picture
                else Lazy(own)
            )
        rain = waiting.shot.rain(waiting.number) if waiting.shot else None
        if waiting.number not in self.wanted:
            return
        task = Task(waiting, self.settings, self._tiler, own, neighbours, rain)
        if not self._in_flight and not task.strength():  # it need not queue behind other streams
            self._running.append(done(task()))
            return
        self._running.append(self._submit(task))

    def _submit[T](self, work: Callable[[], T]) -> Future[T]:
        if not self._pool:
            self._pool = self._workers.acquire()
            self._release = weakref.finalize(self, self._workers.release, self._pool, wait=False)
        return self._pool.submit(work)

    def _encoding(self, index: int, picture: np.ndarray) -> Callable[[], Encoded]:
        window = Window.around(self._distinct, index, self._architecture.radius, picture)
        return partial(window.encode, self._tiler, self._architecture)

    def _shared_encoding(self, index: int) -> Lazy[Encoded]:
        frame = self._distinct[index]
        frame.encoded = frame.encoded or Lazy(self._encoding(index, frame.picture))
        return frame.encoded

    def _collect(self, leave: int) -> list[Output[F]]:
        """The finished frames, waiting until at most `leave` are still being worked on."""
        ready = []
        while self._running and (len(self._running) > leave or self._running[0].done()):
            ready.append(self._running.popleft().result())
        return ready
