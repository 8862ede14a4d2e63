"""Read one connection on a thread of its own, so that whoever waits for it can give up."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from fractions import Fraction

from derain.errors import DerainError
from derain.jobs.live.connections import LiveReader
from derain.video.decoded import Decoded, as_decoded
from derain.video.read.reader import VideoReader

BACKLOG = 16  # frames of a camera that may wait
_UNTIMED = ("mpjpeg", "mjpeg", "jpeg_pipe")  # formats with neither times nor a rate
_READ_AHEAD = 2  # frames of an input that can be made to wait
_SETTLING, _SETTLING_PATIENCE = 10, 5  # seconds, while networks compile and outputs connect
_CLOSING = 0.3  # seconds that `close` waits for the thread; a stalled one ends at its timeout


@dataclass(frozen=True)
class Arrival:
    frame: Decoded
    came: float  # by `time.monotonic`
    due: float  # when it would have come if the frames of a burst were spread out by their times


class Feed:
    """A camera cannot wait, so its oldest frame is dropped when the backlog is full and overdue.

    Until then the rest of a burst stays undecoded in the connection, where it takes little room.
    """

    def __init__(
        self,
        connection: AbstractContextManager[LiveReader],
        *,
        paced: bool,
        stamped: bool = True,
        patience: float = 0,
        backlog: int = BACKLOG,
    ) -> None:
        """A `paced` file is played at its own speed. If `stamped`, the frames of a camera that
        sends no times take those of their arrival. `patience` is in seconds past the due time."""
        self.reader: LiveReader | None = None  # there from the first frame until `close`
        self.error: Exception | None = None
        self.dropped = 0
        self._paced, self._stamped, self._patience = paced, stamped, patience
        self._backlog = backlog
        self._waiting, self._changed = deque[Arrival](), threading.Condition()
        self._finished, self._closed = False, threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=[connection], name="derain-feed", daemon=True
        )
        self._thread.start()

    @property
    def ended(self) -> bool:
        """Whether all frames have been taken."""
        return self._finished and not self._waiting

    @property
    def caught_up(self) -> bool:
        return not self._waiting

    def take(self, timeout: float) -> Arrival | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._finished, timeout)
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None

    def close(self) -> None:
        """The frames' other tracks cannot be used after this, as they belong to the connection."""
        with self._changed:
            self._closed.set()
            self._waiting.clear()
            self._changed.notify_all()
        self._thread.join(None if self._finished else _CLOSING)

    def _run(self, connection: AbstractContextManager[LiveReader]) -> None:
        try:
            with connection as reader:
                try:
                    self._read(reader)
                except Exception as error:
                    self.error = error
                if self.reader:
                    self._finish()
                    self._closed.wait()
        except Exception as error:
            self.error = error
        if not self.reader and not self.error:
            self.error = DerainError("no frame could be decoded")
        self._finish()

    def _finish(self) -> None:
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _read(self, reader: LiveReader) -> None:
        name = reader.container.format.name if isinstance(reader, VideoReader) else None
        paced = name == "hls" if reader.endless else self._paced  # HLS comes in whole segments
        stamped = reader.endless and (name is None or (self._stamped and name in _UNTIMED))
        with closing(reader.frames()) as pictures:
            frames: Iterator[Decoded] = map(as_decoded, pictures)
            frames = _stamped(frames) if stamped else frames
            origin = settled = 0.0
            for frame in _paced(frames, self._closed) if paced else frames:
                now, seconds = time.monotonic(), float(frame.time)
                self.reader, settled = reader, settled or now + _SETTLING
                with self._changed:
                    if not self._waiting or origin + seconds > now + _SETTLING:
                        origin = now - seconds
                    arrival = Arrival(frame, now, origin + seconds)
                    if reader.endless:
                        patience = max(self._patience, _SETTLING_PATIENCE if now < settled else 0)
                        self._make_room(now if stamped else arrival.due + patience, frame)
                    else:
                        self._wait_for_room(_READ_AHEAD, None)
                    if self._closed.is_set():
                        return
                    self._waiting.append(arrival)
                    self._changed.notify_all()

    def _make_room(self, deadline: float, newest: Decoded) -> None:
        """A dropped frame's sound goes with the next frame."""
        if not self._wait_for_room(self._backlog, deadline - time.monotonic()):
            lost = self._waiting.popleft()
            heir = self._waiting[0].frame if self._waiting else newest
            heir.packets[:0] = lost.frame.packets
            self.dropped += 1

    def _wait_for_room(self, frames: int, timeout: float | None) -> bool:
        return self._changed.wait_for(lambda: len(self._waiting) < frames, timeout)


def _paced(frames: Iterator[Decoded], closed: threading.Event) -> Iterator[Decoded]:
    """No sooner than their times say."""
    origin = None
    for frame in frames:
        origin = origin or time.monotonic() - float(frame.time)
        closed.wait(min(origin + frame.time - time.monotonic(), 1))
        yield frame


def _stamped(frames: Iterator[Decoded]) -> Iterator[Decoded]:
    """Each at the millisecond of its arrival."""
    began, last = time.monotonic(), -1
    for frame in frames:
        last = max(round(1000 * (time.monotonic() - began)), last + 1)
        frame.frame.pts, frame.frame.duration = last, 0
        frame.frame.time_base = Fraction(1, 1000)
        yield frame
