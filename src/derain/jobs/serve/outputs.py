"""A camera's outputs. Each has its own queue and thread, so that none can hold up the camera."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator

from derain.addresses import public
from derain.errors import DerainError
from derain.jobs.live.connections import back_off
from derain.jobs.serve.status import OutputStatus
from derain.video.broadcast.packets import Coded, Muxer
from derain.video.network.streams import send

LIVE_BACKLOG = 4  # seconds that a stream may fall behind before it skips ahead


class Backlog:
    """Packets that wait for one output. What it gives can be decoded, even after a loss."""

    def __init__(self, seconds: float) -> None:
        self.dropped = 0  # frames of the camera's own
        self.wants_keyframe = True
        self._seconds, self._closed = seconds, False
        self._waiting, self._changed = deque[Coded](), threading.Condition()

    def offer(self, packets: list[Coded]) -> None:
        """It never waits."""
        with self._changed:
            for coded in packets:
                if self._waiting and coded.time - self._waiting[0].time > self._seconds:
                    self.clear()
                self.wants_keyframe = self.wants_keyframe and not coded.keyframe
                if self.wants_keyframe:
                    self._count_lost(coded)
                else:
                    self._waiting.append(coded)
            self._changed.notify()

    def peek(self, timeout: float | None = None) -> Coded | None:
        """The next packet, or None if none comes in time or ever again."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed, timeout)
            return self._waiting[0] if self._waiting else None

    def take(self, coded: Coded) -> bool:
        """Remove the packet that `peek` gave, unless it has been dropped since."""
        with self._changed:
            if still_there := bool(self._waiting) and self._waiting[0] is coded:
                self._waiting.popleft()
            return still_there

    def clear(self) -> None:
        with self._changed:
            while self._waiting:
                self._count_lost(self._waiting.popleft())
            self.wants_keyframe = True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _count_lost(self, coded: Coded) -> None:
        self.dropped += coded.is_video and not coded.slate


class Output(ABC):
    """It tries again for ever."""

    def __init__(self, camera: str, status: OutputStatus, backlog: Backlog) -> None:
        self.status, self.backlog = status, backlog
        self._name = f"{camera}: {status.kind} to {status.target}"
        self._closing = threading.Event()
        self.thread = threading.Thread(target=self._run, name=f"derain-{status.kind}", daemon=True)

    def offer(self, packets: list[Coded]) -> None:
        self.backlog.offer(packets)
        self.status.dropped = self.backlog.dropped

    def close(self) -> None:
        """The thread ends once it has written what waits."""
        self._closing.set()
        self.backlog.close()

    @abstractmethod
    def _write_from(self, first: Coded) -> None:
        """Write a stream or a file, from this keyframe until a packet does not belong in it."""

    def _packets(self, belongs: Callable[[Coded], bool]) -> Iterator[Coded]:
        while (coded := self.backlog.peek()) and belongs(coded):
            if self.backlog.take(coded):
                yield coded
                self.status.frames += coded.is_video and not coded.slate

    def _run(self) -> None:
        waits = back_off()
        while first := self.backlog.peek():
            try:
                self._write_from(first)
            except Exception as error:
                waits = back_off() if self.status.is_up else waits
                self.status.mark_down(self._name, error)
                if self._closing.wait(next(waits)):
                    return
                self.backlog.clear()


class Publisher(Output):
    def __init__(self, camera: str, url: str, timeout: float) -> None:
        status = OutputStatus(kind="publish", target=str(public(url)))
        super().__init__(camera, status, Backlog(LIVE_BACKLOG))
        self._url, self._timeout = url, timeout

    def _write_from(self, first: Coded) -> None:
        with send(self._url, self._timeout, endless=True) as (output, is_connected):
            muxer = Muxer(output, first)
            for coded in self._packets(muxer.takes):
                muxer.write(coded)
                if is_connected():
                    self.status.mark_up(self._name)
            if not is_connected():  # a failure does not wait for the server, as closing does
                raise DerainError("the stream changed or ended before the server answered")
