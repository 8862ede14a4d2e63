"""One camera: connect, derain, encode once, and hand the packets to every output."""

import math
import threading
import time
from collections import deque
from contextlib import closing
from fractions import Fraction
from typing import NamedTuple

import cv2
import numpy as np

from derain.addresses import public
from derain.engine.engine import Engine
from derain.engine.engine import Output as Derained
from derain.engine.settings import Settings
from derain.errors import DerainError
from derain.jobs.live.clock import Clock
from derain.jobs.live.connections import back_off, connect
from derain.jobs.live.feed import Arrival, Feed
from derain.jobs.serve.outputs import Backlog, Output, Publisher
from derain.jobs.serve.plan import CameraPlan
from derain.jobs.serve.recorder import Recorder
from derain.jobs.serve.status import CameraStatus
from derain.options import Notes, Options
from derain.video.broadcast.encoder import Broadcaster
from derain.video.broadcast.packets import Coded
from derain.video.broadcast.pictures import Copier, fitted
from derain.video.decoded import Decoded

_PROBE = 0.5  # seconds of a stream from which its rate is learnt
_BACKLOG = 4  # decoded frames that may wait; later ones wait in the connection
_BYPASS_AFTER, _DROP_AFTER = 1, 4  # seconds that a frame is late
_SLATE_AFTER = 5  # seconds without a frame, which is less than servers wait for a publisher
_SLATE_RATE, _SLATE_SIZE = Fraction(5), (640, 360)
_SHORTEST_LAP = 0.2  # seconds, or a source that is one picture would be asked without a pause
_STUCK_AFTER = 60  # seconds without a sign of life from the camera's thread


class Pair(NamedTuple):
    before: Decoded
    after: Decoded


class _Pushed(NamedTuple):
    before: Decoded
    since: float
    treat: bool


class Camera:
    """It runs on a thread of its own from `start` until `stop`, whatever goes wrong."""

    def __init__(self, name: str, plan: CameraPlan) -> None:
        self.name, self.plan, self._config = name, plan, plan.config
        config = plan.config
        self._outputs: list[Output] = [
            Publisher(name, url, config.timeout) for url in config.publish
        ]
        self._outputs += [Recorder(name, config.record, config)] if config.record else []
        outputs = [output.status for output in self._outputs]
        self.status = CameraStatus(source=str(public(config.source)), outputs=outputs)
        self.latest: Pair | None = None  # None while the camera is down
        self.viewers: tuple[Backlog, ...] = ()  # replaced whole, from the web server's thread
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="derain-camera", daemon=True)
        self._broadcaster, self._clock = Broadcaster(config.crf, config.preset), Clock()
        self._pushed, self._recent = deque[_Pushed](), deque[Fraction]()
        self._mask, self._rate = plan.mask, _SLATE_RATE
        self._copy, self._behind = Copier(), False
        self._alive_at = self._frame_at = time.monotonic()

    @property
    def is_healthy(self) -> bool:
        """Whether its thread works, which it does for a camera that is down too."""
        return time.monotonic() < self._alive_at + _STUCK_AFTER

    def start(self) -> None:
        for thread in self._threads():
            thread.start()

    def join(self, deadline: float) -> None:
        """After `stopping` is set. An output whose server is stalled is left behind."""
        self._thread.join(_STUCK_AFTER)
        for thread in self._threads():
            thread.join(max(deadline - time.monotonic(), 0.1))

    def _threads(self) -> list[threading.Thread]:
        return [self._thread, *(output.thread for output in self._outputs)]

    def _run(self) -> None:
        waits, due = back_off(), 0.0
        while not self.stopping.is_set():
            frames = self.status.frames
            try:
                while time.monotonic() < due and not self.stopping.wait(float(1 / _SLATE_RATE)):
                    self._send_slate()
                if not self.stopping.is_set():
                    self._connect()
            except Exception as error:
                self._mark_down(error)
                waits = back_off() if self.status.frames > frames else waits
                due = time.monotonic() + next(waits)
        for output in self._outputs:
            output.close()

    def _connect(self) -> None:
        """It returns without an error at the end of a file, which then plays again."""
        config, began = self._config, time.monotonic()
        connection = connect(config.source, Options(timeout=config.timeout), Notes(), _PROBE)
        settings = Settings(config.strength, config.when, config.lookahead)
        self._pushed.clear()
        self._clock.interrupt()
        with (
            closing(Feed(connection, paced=True, patience=_DROP_AFTER, backlog=_BACKLOG)) as feed,
            self.plan.backend.engine(settings) as engine,
        ):
            self._follow(feed, engine)
            self._send(engine.flush())
        if not self.stopping.is_set() and (feed.error or (feed.reader and feed.reader.endless)):
            raise feed.error or DerainError("the connection was lost")
        self.stopping.wait(began + _SHORTEST_LAP - time.monotonic())

    def _follow(self, feed: Feed, engine: Engine[Decoded]) -> None:
        dropped_before, limit = self.status.dropped, _RateLimit(self._config.max_fps)
        while not feed.ended and not self.stopping.is_set():
            self._alive_at = time.monotonic()
            if arrival := feed.take(float(1 / _SLATE_RATE)):
                self._mark_up()
                self._clock.place(arrival.frame, arrival.came)
                if limit.admits(arrival.frame):
                    self._push(arrival, feed, engine)
                self.status.dropped = dropped_before + feed.dropped
            elif self.status.state == "down":
                self._send_slate()
            elif time.monotonic() > self._frame_at + _SLATE_AFTER:
                self._send(engine.flush())
                self._mark_down(DerainError("it sends no frames"))

    def _push(self, arrival: Arrival, feed: Feed, engine: Engine[Decoded]) -> None:
        assert feed.reader
        config = self._config
        stated = feed.reader.rate if 0 < feed.reader.rate <= 240 else 25  # or it is a clock's rate
        self._rate = Fraction(min(stated, config.max_fps or math.inf)).limit_denominator(1001)
        # Once behind, it catches up wholly, or rain would flicker on and off with every frame.
        late = time.monotonic() - arrival.due > _BYPASS_AFTER
        self._behind = late or (self._behind and not feed.caught_up)
        frame = fitted(arrival.frame, config.max_width, config.max_height)
        since = min(arrival.due, arrival.came)
        self._pushed.append(_Pushed(self._copy(frame), since, not self._behind))
        self._send(engine.push(frame, self._mask_for(frame), treat=not self._behind))

    def _mask_for(self, frame: Decoded) -> np.ndarray | None:
        size = frame.frame.width, frame.frame.height
        if self.plan.mask is None or self._mask is None:
            return None
        if self._mask.shape[::-1] != size:
            self._mask = cv2.resize(self.plan.mask, size, interpolation=cv2.INTER_AREA)
        return frame.like_luma(self._mask)

    def _send(self, results: list[Derained[Decoded]]) -> None:
        status = self.status
        for result in results:
            frame, pushed = result.frame, self._pushed.popleft()
            self._measure_rate(frame.time)
            if self._outputs or self.viewers:
                self._offer(self._broadcaster.encode(frame, self._rate, self._wants_keyframe()))
            self.latest = Pair(pushed.before, Decoded(frame.frame))
            status.width, status.height = frame.frame.width, frame.frame.height
            status.rain, status.raining = round(float(result.rain), 3), bool(result.rain > 0)
            status.delay = round(time.monotonic() - pushed.since, 3)
            status.treated += result.treated
            status.bypassed += status.raining and not pushed.treat
            status.frames += 1

    def _send_slate(self) -> None:
        """Outputs stay open through an outage, as servers drop a publisher that is silent."""
        self._alive_at, status = time.monotonic(), self.status
        size = (status.width, status.height) if status.frames else _SLATE_SIZE
        now = self._clock.skip_to_now()
        if self._outputs or self.viewers:
            keyframe = self._wants_keyframe()
            self._offer(self._broadcaster.encode_slate(now, size, _SLATE_RATE, keyframe))

    def _wants_keyframe(self) -> bool:
        backlogs = [*(output.backlog for output in self._outputs), *self.viewers]
        return any(backlog.wants_keyframe for backlog in backlogs)

    def _offer(self, packets: list[Coded]) -> None:
        for output in self._outputs:
            output.offer(packets)
        for viewer in self.viewers:
            viewer.offer(packets)

    def _measure_rate(self, now: Fraction) -> None:
        self._recent.append(now)
        while len(self._recent) > 2 and self._recent[0] < now - 5:
            self._recent.popleft()
        if span := now - self._recent[0]:
            self.status.fps = round(float((len(self._recent) - 1) / span), 1)

    def _mark_up(self) -> None:
        status, self._frame_at = self.status, time.monotonic()
        status.reconnections += status.state == "down" and status.frames > 0
        status.mark_up(self.name)

    def _mark_down(self, error: Exception) -> None:
        status, self.latest = self.status, None
        status.mark_down(self.name, error)
        status.fps = status.delay = status.rain = 0
        status.raining = False
        self._recent.clear()


class _RateLimit:
    """Keeps one connection to `max_fps`. The sound of a skipped frame goes with the next."""

    def __init__(self, max_fps: float | None) -> None:
        self._step = Fraction(1 / max_fps if max_fps else 0).limit_denominator(10**6)
        self._due: Fraction | None = None
        self._skipped: Decoded | None = None

    def admits(self, frame: Decoded) -> bool:
        frame.packets[:0] = self._skipped.packets if self._skipped else []
        due = frame.time if self._due is None else self._due
        self._skipped = frame if frame.time < due - self._step / 10 else None  # times jitter
        if not self._skipped:
            self._due = max(due, frame.time - self._step / 2) + self._step
        return not self._skipped
