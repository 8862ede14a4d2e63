"""The output of a live job."""

import logging
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from derain.addresses import Address, public, scheme
from derain.jobs import outputs
from derain.jobs.live.connections import LiveReader, back_off
from derain.jobs.targets import is_video
from derain.options import Notes, Options, Span
from derain.video.decoded import Decoded
from derain.video.network.streams import FAILURES, send
from derain.video.read.reader import VideoReader
from derain.video.write.writer import VideoWriter

log = logging.getLogger(__name__)


class Derained(NamedTuple):
    frame: Decoded
    reader: LiveReader  # of the connection that brought it
    span: Span


class LiveOutput:
    """An endless source is written at `target` itself, and any other at `scratch`."""

    def __init__(self, target: Address, scratch: Address, options: Options, notes: Notes) -> None:
        self.written = self.dropped = 0
        self.whole = False  # set once the input has been read to its end
        self._target, self._scratch, self._options, self._notes = target, scratch, options, notes
        self._lost: float | None = None  # when a stream that had worked broke
        self._waits = back_off()

    def write(self, items: Iterator[Derained]) -> None:
        """If a camera's output stream breaks, frames are dropped until it can be opened again."""
        due = 0.0
        for first in items:
            if time.monotonic() < due:
                self.dropped += 1
                continue
            place = self._target if first.reader.endless else self._scratch
            try:
                return self._write_all(first, items, place)
            except FAILURES:
                retries = bool(scheme(place)) and first.reader.endless and self._lost is not None
                if not retries or time.monotonic() >= (self._lost or 0) + self._options.reconnect:
                    raise
                due = time.monotonic() + next(self._waits)

    def _write_all(self, first: Derained, rest: Iterator[Derained], place: Address) -> None:
        frames, target = self._counted(chain([first], rest)), self._target
        if isinstance(place, Path) and isinstance(target, Path) and not is_video(target):
            outputs.check_pictures(self._options, True, self._notes)
            outputs.to_pictures(frames, place, target, 0)
            return
        reader, live = first.reader, first.reader.endless or bool(scheme(place))
        template = outputs.template(first.frame, reader, self._options, self._notes, live)
        tracks = reader if isinstance(reader, VideoReader) else None
        start = first.frame.time if live or first.span.start is not None else None
        with send(place, self._options.timeout, live) as (output, is_connected):
            try:
                writer = VideoWriter(output, template, tracks, Span(start, first.span.end))
                for frame in frames:
                    writer.write(frame)
                if self.whole and tracks and writer.tracks:
                    writer.tracks.write(tracks.leftover)
                writer.finish()
            except FAILURES:
                if scheme(place) and reader.endless and is_connected():
                    log.warning("%s: cannot be written to; trying again", public(place))
                    self._lost, self._waits = time.monotonic(), back_off()
                raise

    def _counted(self, items: Iterator[Derained]) -> Iterator[Decoded]:
        for item in items:
            yield item.frame
            self.written += 1
