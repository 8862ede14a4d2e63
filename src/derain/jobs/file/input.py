"""An input on disk, which can be read again from any frame that it has marked."""

from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain, dropwhile, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from derain.engine.repeats import checksum
from derain.errors import DerainError
from derain.options import Notes, Options, Span
from derain.threads import in_background
from derain.video.read.choose import open_reader
from derain.video.read.folder import FolderReader

if TYPE_CHECKING:
    from derain.video.read.reader import VideoReader


class Mark(NamedTuple):
    """An engine's restart point, with the time at which its frame is found."""

    number: int
    time: str  # seconds, as a fraction
    checksum: int


class FileInput:
    """`reader` stays open for its tags. Each pass over the frames opens a reader of its own."""

    def __init__(self, path: Path, options: Options, notes: Notes) -> None:
        self.path, self._options, self._notes = path, options, notes
        self.damaged = False
        self.reader = self.open()
        try:
            self.first, self.span = self._find_start()
        except BaseException:
            self.close()
            raise

    def open(self) -> "FolderReader | VideoReader":
        return open_reader(self.path, self._options.rate, self._notes)

    def close(self) -> None:
        self.reader.close()

    @property
    def count(self) -> int | None:
        """Only a hint."""
        start, end, rate = self._options.start or 0, self._options.end, self.reader.rate
        ends = [last for last in (self.reader.count, end and round(end * rate)) if last]
        return max(min(ends) - round(start * rate), 1) if ends else None

    def frames(self, since: Mark | None = None) -> Generator[Any, None, None]:
        """Seeking is tried first. If it misses the marked frame, all before that is decoded."""
        start = Fraction(since.time) if since else self.first.time
        for seek in (True, False):
            with closing(in_background(self._frames(start, self.span, seek))) as frames:
                if (first := next(frames, None)) is None:
                    continue
                found = first.time == start and (not since or checksum(first) == since.checksum)
                if found or not seek:
                    yield from chain([first], frames)
                    return
        raise DerainError("changed while it was being read")

    def _find_start(self) -> tuple[Any, Span]:
        first: Any
        frames: Generator[Any, None, None]
        with closing(self.reader.frames()) as frames:
            first = next(frames, None)
        if first is None:
            raise DerainError("no frame could be decoded")
        origin = first.time
        span = self._options.span(origin)
        if span.start is not None:
            with closing(self._frames(span.start, span, seek=True)) as frames:
                first = next(frames, None)
        if first is None or first.time not in span:
            raise DerainError("has no frames between --start and --end")
        self.origin: Fraction = origin  # the time of the input's first frame
        return first, Span(None if span.start is None else first.time, span.end)

    def _frames(self, start: Fraction, span: Span, seek: bool) -> Generator[Any, None, None]:
        with closing(self.open()) as reader:
            if seek:
                reader.seek(start)
            with closing(reader.frames()) as frames:
                wanted: Iterator[Any] = dropwhile(lambda frame: frame.time < start, frames)
                for frame in takewhile(lambda frame: frame.time in span, wanted):
                    self.damaged |= reader.damaged
                    yield frame
            self.damaged |= reader.damaged
