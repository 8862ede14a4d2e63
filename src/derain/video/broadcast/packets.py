"""Encoded packets that several outputs share, and the muxers that take them."""

from dataclasses import dataclass
from fractions import Fraction

import av
from av.container import OutputContainer
from av.stream import Stream

from derain.video.network.streams import FRAGMENTS, PROMPT
from derain.video.typed import codec_of, fraction


@dataclass(frozen=True)
class Coded:
    """Unlike FFmpeg's own packets, it is not changed by being written."""

    data: bytes
    time: Fraction  # seconds on the camera's unbroken clock
    duration: Fraction
    tracks: tuple[Stream, ...]  # the video, then any sound; a new tuple whenever one changes
    track: int
    keyframe: bool  # an output may begin with it
    slate: bool  # it stands in for a camera that is down

    @property
    def is_video(self) -> bool:
        return self.track == 0


class Muxer:
    """Writes packets into `output`, with the time of `first` as zero."""

    def __init__(self, output: OutputContainer, first: Coded) -> None:
        self._output, self._origin = output, first.time
        self._streams = [output.add_stream_from_template(track, True) for track in first.tracks]
        self._ticks = [fraction(codec_of(track).time_base) for track in first.tracks]

    def takes(self, coded: Coded) -> bool:
        """A stream's picture may change its size, but a track cannot be added to it."""
        return len(coded.tracks) == len(self._streams)

    def write(self, coded: Coded) -> None:
        packet, tick = av.Packet(coded.data), self._ticks[coded.track]
        packet.stream, packet.time_base = self._streams[coded.track], tick
        packet.pts = packet.dts = round((coded.time - self._origin) / tick)
        packet.duration = round(coded.duration / tick)
        packet.is_keyframe = coded.keyframe or not coded.is_video
        self._output.mux(packet)


class MemoryMuxer:
    """Gives the bytes of MPEG-TS, or of MP4 in whole fragments of a second, as they are made."""

    def __init__(self, format: str, first: Coded) -> None:
        options = PROMPT | {"movflags": FRAGMENTS, "frag_duration": "1000000"}
        self._made = _Collector()
        self._output = av.open(self._made, "w", format, container_options=options)
        self._muxer = Muxer(self._output, first)
        self.takes = self._muxer.takes

    def write(self, coded: Coded) -> bytes:
        self._muxer.write(coded)
        return self._made.take()

    def finish(self) -> bytes:
        self._output.close()
        return self._made.take()


class _Collector:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._pieces.append(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)
