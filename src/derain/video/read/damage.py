"""A cut file gives no error, so compare what was read with what the file promised."""

import os
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from derain.video.read.timing import seconds_of

_ROUNDING = 0.25  # seconds by which a whole file may fall short of its stated length
_STATE_THEIR_LENGTH = ("matroska", "mxf", "flv", "asf")


class Reach:
    """How far a file's packets went."""

    def __init__(self, stream: av.VideoStream, rate: Fraction) -> None:
        self._stream, self._rate = stream, rate
        self._seconds = Fraction(0)
        self._position = self._size = 0  # of the picture's last packet, in bytes

    def add(self, packet: av.Packet) -> None:
        if (time := seconds_of(packet)) is not None:
            self._seconds = max(self._seconds, time + (packet.duration or 0) * packet.time_base)
        if packet.stream_index == self._stream.index:
            self._position, self._size = packet.pos or 0, packet.size

    def falls_short(self, container: InputContainer) -> bool:
        """Call it at the end of the input."""
        stream, name = self._stream, container.format.name
        if name.startswith("mov"):
            entries = stream.index_entries
            return len(entries) > 0 and self._position < entries[len(entries) - 1].pos
        if name == "avi":
            return self._seconds + _ROUNDING < stream.frames * (stream.time_base or Fraction(0))
        if name == "yuv4mpegpipe":
            return self._position + self._size < (container.size or 0)
        if name == "gif" and os.path.isfile(container.name):  # noqa: PTH113 (it may be a URL)
            with Path(container.name).open("rb") as file:
                return not _is_whole_gif(file)
        stated = (container.duration or 0) / av.time_base
        reached = self._seconds + _ROUNDING + 1 / self._rate
        return name.startswith(_STATE_THEIR_LENGTH) and reached < stated


def _is_whole_gif(file: BinaryIO) -> bool:
    """FFmpeg passes over a GIF's broken blocks in silence, so follow them to the trailer."""

    def skip_palette(flags: bytes) -> None:
        if flags and flags[0] & 0x80:
            file.read(6 << (flags[0] & 7))

    skip_palette(file.read(13)[10:])
    while (block := file.read(1)) in (b",", b"!"):
        if block == b",":  # a picture, not an extension
            skip_palette(file.read(9)[8:])
        file.read(1)
        while (size := file.read(1)) not in (b"", b"\0"):
            file.read(size[0])
    return block == b";"
