"""A job whose input or output is a stream, a pipe or a camera.

The input and the output each have a thread. The caller's thread derains, and waits for nothing
that a signal or the job's stop event cannot end.
"""

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

from derain.addresses import CAMERA, PIPE, Address, is_pipe, public, scheme
from derain.engine.backend import Backend
from derain.errors import DerainError, Stopped
from derain.jobs.live.clock import Clock
from derain.jobs.live.connections import back_off, connect
from derain.jobs.live.feed import Feed
from derain.jobs.live.outlet import POLL, Outlet
from derain.jobs.live.output import Derained, LiveOutput
from derain.jobs.targets import check_target
from derain.jobs.views import render
from derain.jobs.workspace import Workspace
from derain.options import Options, Selection, Span, Tally
from derain.timecode import Ruler
from derain.video.decoded import Decoded
from derain.video.mask import still_mask
from derain.video.network.streams import FAILURES, check_scheme, is_timeout, reason

log = logging.getLogger(__name__)
_PROBE = 2  # seconds of a stream from which its tracks and its rate are learnt
_FAREWELL = 0.7  # seconds that an output stream or pipe gets to finish, once the job is stopped
_HICCUP = 1  # seconds past --end for which a silent camera is waited for


def run_live(
    source: Address, target: Address, backend: Backend, options: Options, tally: Tally
) -> None:
    """Stopping is how a camera's recording is meant to end. For other inputs it is an error."""
    _check(source, target, options)
    with ExitStack() as stack:
        work = Workspace.of(target) if isinstance(target, Path) else None
        if work:
            stack.enter_context(work.claimed())
            work.clear(options.overwrite)
            _check(source, target, options)
        output = LiveOutput(target, work.whole if work else target, options, tally.notes)
        job = _Job(source, target, output, backend, options, tally)
        job.run()
        # What a pipe has sent cannot be had again, so it is kept even if more was to come.
        if work and not job.endless and tally.frames and (is_pipe(source) or not job.interruption):
            _check(source, target, options)
            work.publish()
    if job.interruption and not (job.endless and tally.frames):
        raise job.interruption
    if not tally.frames and not job.interruption:
        raise DerainError("has no frames between --start and --end")
    if tally.dropped:
        tally.notes.add(f"{tally.dropped} frames were dropped to keep up with the stream")


def _check(source: Address, target: Address, options: Options) -> None:
    check_scheme(source)
    check_scheme(target)
    if isinstance(target, Path):
        if source == PIPE and target.exists() and os.path.samestat(os.fstat(0), target.stat()):
            raise DerainError("the output would replace the input; choose another name")
        check_target(source, target, options.overwrite)
        check_target(options.mask_path or source, target, overwrite=True)
    elif CAMERA.fullmatch(target):
        raise DerainError("a camera cannot be the output")
    elif target == PIPE and os.isatty(1):
        raise DerainError("standard output is a terminal; pipe it into another program")


class _Job:
    def __init__(
        self,
        source: Address,
        target: Address,
        output: LiveOutput,
        backend: Backend,
        options: Options,
        tally: Tally,
    ) -> None:
        self.endless = False
        self.interruption: BaseException | None = None
        self._source, self._target, self._output = source, target, output
        self._backend, self._options, self._tally = backend, options, tally
        self._outlet = Outlet(output.write, self._may_wait_for_output)
        self._feed, self._clock = self._connect(), Clock()
        self._span: Span | None = None
        self._selection = Selection()
        self._origin = Fraction(0)  # the time of the first frame
        self._next_number = self._dropped_before = 0
        self._reached_end, self._abandon_at = False, math.inf

    def run(self) -> None:
        try:
            with self._until_signal():
                self._follow_source()
                self._outlet.finish()
        except Exception:
            self._interrupt(Stopped())
            with suppress(Exception):  # the first failure is the one to tell of
                self._outlet.finish()
            raise
        else:
            self._outlet.finish()
        finally:
            self._feed.close()
        self._count()
        if self._feed.error and not self.endless and not self.interruption:
            raise self._explained(self._feed.error)

    def _connect(self) -> Feed:
        options, to_stream = self._options, bool(scheme(self._target))
        connection = connect(self._source, options, self._tally.notes, _PROBE)
        return Feed(connection, paced=to_stream, stamped=not options.rate)

    def _follow_source(self) -> None:
        """The first attempt must succeed, or the address may be wrong."""
        lost, waits = 0.0, back_off()
        while True:
            feed = self._feed
            self._derain(feed)
            if feed.reader and not feed.reader.endless:
                self._output.whole = not self.interruption
                self._tally.damaged = feed.reader.damaged
                return
            if self._is_over() or not self.endless:
                return
            self._outlet.drain()
            feed.close()
            if feed.reader:
                lost, waits = time.monotonic(), back_off()
                if self._options.reconnect:
                    log.warning("%s: the connection was lost; trying again", public(self._source))
            if (left := lost + self._options.reconnect - time.monotonic()) <= 0:
                self._tally.notes.add("the stream ended or could no longer be reached")
                return
            due = time.monotonic() + min(next(waits), left)
            while time.monotonic() < due:
                if self._is_over():
                    return
                time.sleep(POLL)
            self._dropped_before += feed.dropped
            self._clock.interrupt()
            self._feed = self._connect()

    def _derain(self, feed: Feed) -> None:
        """No frame is a neighbour of one from another connection."""
        engine = self._backend.engine(self._options.settings, self._next_number)
        mask, view = still_mask(self._options.mask_path), self._options.view
        cleaned = render(self._arrivals(feed), engine, view, mask, treat=self._is_selected)
        with closing(cleaned) as outputs:
            for output in outputs:
                assert feed.reader and self._span
                frame = output.frame
                if output.rain > 0:
                    duration = frame.duration or 1 / feed.reader.rate
                    self._tally.rain.add_frame(output.number, frame.time - self._origin, duration)
                self._outlet.put(Derained(frame, feed.reader, self._span))
                self._count()
        self._next_number = engine.next_number + 1  # so that no rainy range spans an outage

    def _is_selected(self, frame: Decoded) -> bool:
        return frame.time in self._selection

    def _arrivals(self, feed: Feed) -> Iterator[Decoded]:
        """They end at a signal too, so that the frames which the engine holds are written."""
        connected = False
        with self._until_signal():
            while not feed.ended and not self._is_over():
                if not (arrival := feed.take(POLL)):
                    continue
                assert feed.reader
                frame = arrival.frame
                if self._span is None:
                    self.endless, self._origin = feed.reader.endless, frame.time
                    ruler = Ruler(feed.reader.rate, getattr(feed.reader, "timecode", None))
                    self._span = self._options.span(frame.time, ruler)
                    self._selection = self._options.selection(frame.time, ruler)
                elif not connected:
                    self._tally.reconnections += 1
                    log.warning("%s: connected again", public(self._source))
                connected = True
                if self.endless:
                    self._clock.place(frame, arrival.came)
                if frame.time in self._span:
                    yield frame
                elif self._span.end is not None and frame.time >= self._span.end:
                    self._reached_end = True

    def _is_over(self) -> bool:
        """Time runs on while a camera is silent, so --end comes in an outage too."""
        end, now = (self._span or Span()).end, self._clock.at()
        if end is not None and now is not None and now >= end + _HICCUP and self._feed.caught_up:
            self._reached_end = True
        return self._is_interrupted() or self._reached_end

    def _is_interrupted(self) -> bool:
        if self._tally.stop.is_set():
            self._interrupt(Stopped("stopped before the end"))
        return self.interruption is not None

    def _interrupt(self, cause: BaseException) -> None:
        self.interruption = self.interruption or cause
        self._abandon_at = min(self._abandon_at, time.monotonic() + _FAREWELL)

    def _may_wait_for_output(self) -> bool:
        """A file is always finished. Whoever reads a stream or a pipe may never take the rest."""
        if isinstance(self._target, Path) or not self._is_interrupted():
            return True
        return time.monotonic() < self._abandon_at

    @contextmanager
    def _until_signal(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit) as signal:
            self._interrupt(signal)

    def _count(self) -> None:
        while True:
            self._tally.dropped = self._dropped_before + self._feed.dropped + self._output.dropped
            if self._tally.frames == self._output.written:
                return
            self._tally.advance()

    def _explained(self, error: Exception) -> Exception:
        if is_timeout(error):
            return DerainError(f"sent nothing for {self._options.timeout:g} seconds")
        if isinstance(error, FAILURES):
            return DerainError(f"could not be read: {reason(error)}")
        return error
