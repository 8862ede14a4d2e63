"""A job whose input or output is a stream, a pipe or a camera."""

import logging
import os
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

from derain.addresses import CAMERA, PIPE, Address, public, scheme
from derain.engine.backend import Backend
from derain.errors import DerainError
from derain.jobs import outputs
from derain.jobs.live.connections import Frames, connections
from derain.jobs.live.feed import back_off, newest, paced
from derain.jobs.targets import check_target, is_video
from derain.jobs.views import render
from derain.jobs.workspace import Workspace
from derain.options import Options, Span, Tally
from derain.threads import in_background
from derain.video.decoded import Decoded
from derain.video.network.streams import FAILURES, check_scheme, send
from derain.video.read.reader import VideoReader
from derain.video.write.writer import VideoWriter

log = logging.getLogger(__name__)


def run_live(
    source: Address, target: Address, backend: Backend, options: Options, tally: Tally
) -> None:
    """An endless source is written under the output's own name, and Ctrl-C ends it cleanly."""
    _check(source, target, options)
    with ExitStack() as stack:
        work = Workspace.of(target) if isinstance(target, Path) else None
        if work:
            stack.enter_context(work.claimed())
            work.clear(options.overwrite)
            _check(source, target, options)
        job = _Job(source, target, backend, options, tally)
        cleaned = stack.enter_context(closing(job.frames()))
        if (first := next(cleaned, None)) is None:
            raise DerainError("has no frames between --start and --end")
        frames = chain([first], cleaned)
        place = work.whole if work and not job.reader.endless else target
        with job.until_stopped():
            if isinstance(place, Path) and isinstance(target, Path) and not is_video(target):
                outputs.check_pictures(options, True, tally.notes)
                outputs.to_pictures(outputs.counted(frames, tally.advance), place, target, 0)
            else:
                job.write(frames, place)
        if work and place == work.whole:
            _check(source, target, options)
            work.publish()
    if tally.dropped:
        tally.notes.add(f"{tally.dropped} frames were dropped to keep up with the stream")


def _check(source: Address, target: Address, options: Options) -> None:
    check_scheme(source)
    check_scheme(target)
    if isinstance(target, Path):
        if source == PIPE and target.exists() and os.path.samestat(os.fstat(0), target.stat()):
            raise DerainError("the output would replace the input; choose another name")
        check_target(source, target, options.overwrite)
    elif CAMERA.fullmatch(target):
        raise DerainError("a camera cannot be the output")
    elif target == PIPE and os.isatty(1):
        raise DerainError("standard output is a terminal; pipe it into another program")


class _Job:
    def __init__(
        self, source: Address, target: Address, backend: Backend, options: Options, tally: Tally
    ) -> None:
        self._source, self._target, self._backend = source, target, backend
        self._options, self._tally = options, tally
        self.reader: Any = None
        self._span: Span | None = None
        self._writer: VideoWriter | None = None
        self._ended = False
        self._origin = Fraction(0)  # the time of the first frame

    def frames(self) -> Frames:
        """Derained. No frame is a neighbour of one from another connection."""
        with closing(connections(self._source, self._options, self._tally)) as readers:
            for self.reader, frames in readers:
                yield from self._derained(self._within_span(frames))
                if self._writer and self._writer.tracks and not self.reader.endless:
                    self._writer.tracks.write(self.reader.leftover)  # while the reader is open
                if self._ended:
                    return

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM are how a recording is meant to end."""
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            if not self.reader.endless:
                raise

    def write(self, frames: Iterator[Decoded], place: Address) -> None:
        """If a camera's output stream breaks, frames are dropped until it can be opened again."""
        retries = bool(scheme(place)) and self.reader.endless
        waits, due, lost = back_off(), 0.0, 0.0
        for frame in frames:
            if time.monotonic() < due:
                self._tally.dropped += 1
                continue
            before = self._tally.frames
            try:
                self._write_all(frame, frames, place)
                return
            except FAILURES:
                if self._tally.frames > before:
                    waits, lost = back_off(), time.monotonic()
                if not (retries and lost and time.monotonic() < lost + self._options.reconnect):
                    raise
                log.warning("%s: cannot be written to; trying again", public(place))
                due = time.monotonic() + next(waits)

    def _write_all(self, first: Decoded, rest: Iterator[Decoded], place: Address) -> None:
        reader, notes, options = self.reader, self._tally.notes, self._options
        live = reader.endless or bool(scheme(place))
        template = outputs.template(first, reader, options, notes, live)
        tracks = reader if isinstance(reader, VideoReader) else None
        span = self._span or Span()
        span = Span(first.time if live or span.start is not None else None, span.end)
        with send(place, options.timeout, live) as output:
            writer = self._writer = VideoWriter(output, template, tracks, span)
            with self.until_stopped():
                for frame in outputs.counted(chain([first], rest), self._tally.advance):
                    writer.write(frame)
            writer.finish()

    def _derained(self, frames: Frames) -> Frames:
        endless = self.reader.endless
        with ExitStack() as stages:
            if scheme(self._target) and not endless:
                frames = paced(frames)
            fed = newest(frames, self._tally) if endless else in_background(frames)
            stages.enter_context(closing(fed))
            cleaned = render(fed, self._backend.engine(self._options.settings), self._options.view)
            cleaned = stages.enter_context(closing(cleaned if endless else in_background(cleaned)))
            for output in cleaned:
                frame = output.frame
                if output.rain > 0:
                    duration = frame.duration or 1 / self.reader.rate
                    self._tally.rain.add_frame(output.number, frame.time - self._origin, duration)
                yield frame

    def _within_span(self, frames: Frames) -> Generator[Decoded, None, None]:
        for frame in frames:
            self._origin = self._origin if self._span else frame.time
            span = self._span = self._span or self._options.span(frame.time)
            if span.end is not None and frame.time >= span.end:
                self._ended = True
                return
            if frame.time in span:
                yield frame
