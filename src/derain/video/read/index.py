"""Where a clip's frames lie in time, found without decoding them."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

from derain.errors import DerainError
from derain.timecode import Ruler
from derain.video.read.folder import FolderReader
lazy from derain.video.read.reader import VideoReader

Opener = Callable[[], "FolderReader | VideoReader"]  # gives a new reader at the clip's start


@dataclass(frozen=True)
class FrameIndex:
    origin: Fraction  # the first frame's time on the input's clock
    rate: Fraction
    times: np.ndarray  # of each frame, in seconds from the first
    keyframes: np.ndarray  # the numbers of the frames at which decoding can begin, from 0
    is_stamped: bool = False  # whether the decoder gives each frame its own time

    @classmethod
    def read(cls, open_reader: Opener) -> FrameIndex:
        with closing(open_reader()) as reader:
            if isinstance(reader, FolderReader):
                return cls._even(Fraction(0), reader.rate, reader.count, np.arange(reader.count))
            with closing(reader.frames()) as frames:
                if (first := next(frames, None)) is None:
                    raise DerainError("no frame could be decoded")
            if listed := cls._from_header(reader, first.time):
                return listed
        with closing(open_reader()) as reader:
            assert not isinstance(reader, FolderReader)
            return cls._from_packets(reader, first.time)

    def __len__(self) -> int:
        return len(self.times)

    def number_at(self, seconds: Fraction | float) -> int:
        """Of the first frame at or after `seconds`, or the count if there is none."""
        return int(np.searchsorted(self.times, float(seconds)))

    def number_of(self, time: Fraction) -> int:
        """Of a decoded frame, given its time on the input's clock."""
        return self.number_at(time - self.origin - 1 / (4 * self.rate))

    def time_of(self, number: int) -> Fraction:
        """Past the last frame, time goes on at the usual rate."""
        last = min(number, len(self) - 1)
        return Fraction(self.times[last]).limit_denominator(10**6) + (number - last) / self.rate

    def keyframe_for(self, number: int) -> int:
        return int(self.keyframes[np.searchsorted(self.keyframes, number, "right") - 1])

    @classmethod
    def _even(
        cls, origin: Fraction, rate: Fraction, count: int, keys: np.ndarray, stamped: bool = False
    ) -> FrameIndex:
        return cls(origin, rate, np.arange(count) / float(rate), np.union1d([0], keys), stamped)

    @classmethod
    def _from_header(cls, reader: VideoReader, origin: Fraction) -> FrameIndex | None:
        """MP4 and MOV list their frames, which saves reading the whole file if they are even."""
        stream = reader.stream
        entries = [entry for entry in stream.index_entries if not entry.is_discard]
        if "mov" not in reader.container.format.name or len(entries) < max(stream.frames, 2):
            return None
        step = float(1 / (reader.rate * reader.time_base))
        ticks = np.array([entry.timestamp - entries[0].timestamp for entry in entries])
        if np.abs(ticks / step - np.arange(len(ticks))).max() > 0.1:
            return None
        keys = np.flatnonzero([entry.is_keyframe for entry in entries])
        return cls._even(origin, reader.rate, len(entries), keys, stamped=True)

    @classmethod
    def _from_packets(cls, reader: VideoReader, origin: Fraction) -> FrameIndex:
        packets = [
            (packet.pts, packet.dts, packet.is_keyframe)
            for packet in reader.demux()
            if packet.stream_index == reader.stream.index and not packet.is_discard
        ]
        stamped = reader.container.format.name != "avi" and all(p[0] is not None for p in packets)
        order = [dts for _, dts, _ in packets if dts is not None]
        if not order or any(later < earlier for earlier, later in pairwise(order)):
            # Such frames get their times from the reader, which must then see them all.
            return cls._even(origin, reader.rate, max(len(packets), 1), np.zeros(1, int))
        shown = [(pts if stamped else dts, key) for pts, dts, key in packets]
        ticks, is_key = np.array(sorted(pair for pair in shown if pair[0] is not None)).T
        first = round(origin / reader.time_base) if stamped else ticks[0]
        if not (kept := ticks >= first).any():
            return cls._even(origin, reader.rate, len(packets), np.zeros(1, int))
        times = (ticks[kept] - first) * float(reader.time_base)
        keys = np.union1d([0], np.flatnonzero(is_key[kept]))
        return cls(origin, reader.rate, times, keys, stamped)


def ruler_of(reader: FolderReader | VideoReader, reopen: Opener) -> Ruler:
    """A video is only indexed, through `reopen`, once the ruler is asked for a frame number."""
    if isinstance(reader, FolderReader):
        return Ruler(reader.rate, reader.timecode, reader.time_of)
    index = cache(lambda: FrameIndex.read(reopen))
    return Ruler(reader.rate, tag_of(reader, "timecode"), lambda number: index().time_of(number))


def tag_of(reader: FolderReader | VideoReader, name: str) -> str | None:
    return None if isinstance(reader, FolderReader) else reader.tag(name)
