"""An input on disk, which can be read again from any frame that it has marked."""

import hashlib
import math
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain, dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple, cast

from derain.engine.repeats import checksum
from derain.errors import DerainError
from derain.files import is_sequence, list_frames
from derain.options import Notes, Options, Span
from derain.threads import in_background
from derain.video.protocols import Undecoded
from derain.video.read.choose import open_reader
from derain.video.read.folder import FolderReader
from derain.video.read.index import ruler_of
lazy from derain.video.decoded import Decoded
lazy from derain.video.read.reader import VideoReader
lazy from derain.video.stills.still import Still

type FileFrame = Still | Decoded
IsNeeded = Callable[[Fraction], bool]  # whether the frame at that time has to be decoded

_SAMPLE = 2**20  # bytes that are hashed at each end of a file


class Mark(NamedTuple):
    """Where reading begins again, so that all later frames come out as in an unbroken run."""

    number: int
    time: str  # seconds, as a fraction
    checksum: int | None  # None for a frame that the engine does not see


class FileInput:
    """`reader` stays open for its tags. Each pass over the frames opens a reader of its own."""

    def __init__(self, path: Path, options: Options, notes: Notes) -> None:
        self.path, self._options, self._notes = path, options, notes
        self.damaged = False
        self.reader = self.open()
        try:
            frames: Generator[FileFrame] = self.reader.frames()
            with closing(frames):
                if (first := next(frames, None)) is None:
                    raise DerainError("no frame could be decoded")
            self._let_decoder_go()
            self.origin = first.time  # the times that users give count from here
            ruler = ruler_of(self.reader, self.open)
            self.selection = options.selection(self.origin, ruler)
            self._check_selection()
            self.first, self.span = self._find_start(first, options.span(self.origin, ruler))
        except BaseException:
            self.close()
            raise

    def open(self, fast: bool = False) -> FolderReader | VideoReader:
        return open_reader(self.path, self._options.rate, self._notes, hardware=fast)

    def close(self) -> None:
        self.reader.close()

    @property
    def count(self) -> int | None:
        """Only a hint."""
        rate, end = self.reader.rate, self.span.end
        ends = [self.reader.count, end is not None and round((end - self.origin) * rate + 0.25)]
        skipped = round((self.first.time - self.origin) * rate)
        return max(min(filter(None, ends)) - skipped, 1) if any(ends) else None

    def frames(
        self, since: Mark | None = None, is_needed: IsNeeded | None = None
    ) -> Generator[FileFrame | Undecoded]:
        """Seeking is tried first. If it misses the marked frame, all before that is decoded."""
        start = Fraction(since.time) if since else self.first.time
        for seek in (True, False):
            with closing(in_background(self._frames(start, self.span, seek, is_needed))) as frames:
                if (first := next(frames, None)) is None:
                    continue
                if (first.time == start and _is_marked(first, since)) or not seek:
                    yield from chain([first], frames)
                    return
        raise DerainError("changed while it was being read")

    def _let_decoder_go(self) -> None:
        """A decoder keeps the room for all its frames until its reader is closed."""
        if not isinstance(used := self.reader, FolderReader):
            self.reader = fresh = cast(VideoReader, self.open())
            fresh.origin, fresh.pixel_format = used.origin, used.pixel_format
            used.close()

    def _check_selection(self) -> None:
        """A range far past the end is a slip, such as seconds for frames, and would do nothing."""
        reader = self.reader
        length = (reader.count or math.inf) / reader.rate
        if not isinstance(reader, FolderReader):
            length = max(length, (reader.container.duration or math.inf) / 1e6)
        for start, _ in self.selection.ranges:
            if start - self.origin > length:
                raise DerainError(f"lasts {float(length):g} s, so it ends before a range of --only")

    def _find_start(self, first: FileFrame, span: Span) -> tuple[FileFrame, Span]:
        """The span begins exactly at its first frame, and ends where the next frame would be."""
        found: FileFrame | Undecoded | None = first
        if span.start is not None and first.time < span.start:
            with closing(self._frames(span.start, span, seek=True)) as frames:
                found = next(frames, None)
        if found is None or isinstance(found, Undecoded) or found.time not in span:
            raise DerainError("has no frames between --start and --end")
        return found, Span(None if found is first else found.time, span.end)

    def _frames(
        self, start: Fraction, span: Span, seek: bool, is_needed: IsNeeded | None = None
    ) -> Generator[FileFrame | Undecoded]:
        with closing(self.open(fast=True)) as reader:
            if seek:
                reader.seek(start)
            frames: Generator[FileFrame | Undecoded]
            frames = reader.frames() if isinstance(reader, FolderReader) else reader.read(is_needed)
            with closing(frames):
                wanted: Iterator[FileFrame | Undecoded]
                wanted = dropwhile(lambda frame: frame.time < start, frames)
                for frame in takewhile(lambda frame: frame.time in span, wanted):
                    self.damaged |= reader.damaged
                    yield frame
            self.damaged |= reader.damaged


def _is_marked(frame: FileFrame | Undecoded, mark: Mark | None) -> bool:
    if mark is None or mark.checksum is None:
        return True
    return not isinstance(frame, Undecoded) and checksum(frame) == mark.checksum


def fingerprint(path: Path, dated: bool = True) -> str:
    """Of its files' names, sizes and dates, and of the bytes at both ends of the input."""
    digest, files = hashlib.sha256(), list_frames(path) if is_sequence(path) else [path]
    for file in files:
        facts = file.stat()
        digest.update(repr((file.name, facts.st_size, dated and facts.st_mtime_ns)).encode())
    for file in dict.fromkeys(files[:1] + files[-1:]):
        with file.open("rb") as data:
            digest.update(data.read(_SAMPLE))
            data.seek(max(data.seek(0, os.SEEK_END) - _SAMPLE, 0))
            digest.update(data.read())
    return digest.hexdigest()
