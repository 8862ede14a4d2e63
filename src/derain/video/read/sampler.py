"""Read short runs of frames from all over a clip, decoding as little else as possible."""

from collections.abc import Generator
from fractions import Fraction

from derain.video.read.folder import FolderReader
from derain.video.read.index import FrameIndex, Opener
from derain.video.stills.still import Still
lazy from derain.video.decoded import Decoded

_SEEKS_TO_KEYFRAMES = ("mov", "matroska", "avi", "mxf")


class Sampler:
    """It is quickest when runs are asked for in order."""

    def __init__(self, open_reader: Opener, index: FrameIndex, one_thread: bool = False) -> None:
        """A decoder with `one_thread` does less work, as it reads no frames ahead."""
        self._one_thread = one_thread
        self.index, self._open_reader = index, open_reader
        self._open()

    def run(self, numbers: range) -> Generator[Still | Decoded]:
        """These frames. It may begin a little late where a file is damaged or seeks badly."""
        self._approach(numbers.start)
        if self.index.is_stamped and not isinstance(self.reader, FolderReader):
            start = self.index.origin + self.index.time_of(numbers.start)
            self.reader.hurry_until = start - 1 / (4 * self.index.rate)
        left = len(numbers)
        while left and (frame := next(self._frames, None)) is not None:
            self._next = self.index.number_of(frame.time) + 1
            if self._next > numbers.start:
                left -= 1
                yield frame

    def close(self) -> None:
        self._frames.close()
        self.reader.close()

    def _open(self) -> None:
        self.reader, self._next = self._open_reader(), 0
        if self._one_thread and not isinstance(self.reader, FolderReader):
            self.reader.stream.codec_context.thread_count = 1
        self._frames: Generator[Still | Decoded] = self.reader.frames()

    def _approach(self, number: int) -> None:
        if number < self._next:
            self.close()
            self._open()
        if (keyframe := self.index.keyframe_for(number)) <= self._next:
            return
        reader, index = self.reader, self.index
        time = index.time_of(number) + 1 / (4 * index.rate)
        form = None if isinstance(reader, FolderReader) else reader.container.format.name
        if form and not form.startswith(_SEEKS_TO_KEYFRAMES):
            time = index.time_of(keyframe) - Fraction(1, 2)
        self._frames.close()
        reader.seek(index.origin + time, roughly=True)
        self._frames = reader.frames()
