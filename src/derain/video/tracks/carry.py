"""Put the other tracks into an output, each in the way that was chosen for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import Literal, Protocol, cast

import av
from av.codec.codec import UnknownCodecError
from av.container import OutputContainer
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from derain.options import Notes, Span
from derain.video.read.opening import is_cover
from derain.video.read.timing import GOING_BACK, seconds_of, shift
from derain.video.tags.common import fresh_tags
from derain.video.tracks.convert import SoundConverter, TextConverter, configure
from derain.video.tracks.copy import Copier, clone
from derain.video.typed import fraction, stream_of
from derain.video.write.containers import Format

_PREROLL = Fraction(1, 10)  # seconds of sound before a cut, from which a decoder settles
_RESTART = Fraction(1, 4)  # seconds by which a track goes back before all the rest is moved too


@dataclass(frozen=True)
class Route:
    """What becomes of a track."""

    source: Stream
    way: Literal["copy", "convert", "attach"]
    encoder: str = ""
    samples: Sequence[av.Packet] = ()  # its first packets


@dataclass(frozen=True)
class Timing:
    span: Span  # on the input's clock
    zero: Fraction  # the time on that clock at which the output's clock begins
    live: bool = False  # nothing may come before that


class _Converter(Protocol):
    def convert(self, packet: av.Packet) -> Iterator[av.Packet]: ...

    def finish(self) -> Iterator[av.Packet]: ...


@dataclass
class Track:
    route: Route
    stream: Stream
    converter: _Converter
    kind: str
    place: int  # among the input's tracks of its kind
    end: Fraction | None = None  # of what has been written, on the output's clock
    last: int | None = None  # in the output stream's ticks, as is `offset`
    offset: int = 0
    sources: list[Stream] = field(default_factory=list)


class Tracks:
    def __init__(
        self,
        routes: Iterable[Route],
        output: OutputContainer,
        format: Format,
        timing: Timing,
        notes: Notes,
    ) -> None:
        self._output, self._format, self._timing, self._notes = output, format, timing, notes
        self.tracks: list[Track] = []
        for route in routes:
            tags = route.source.metadata
            if route.way == "attach":
                name = tags.get("filename", f"cover.{route.source.name}".replace("mjpeg", "jpg"))
                kind = "image/png" if route.source.name == "png" else "image/jpeg"
                output.add_attachment(name, tags.get("mimetype", kind), bytes(route.samples[0]))
                continue
            stream, converter = self._add(route)
            stream.metadata.update(tags if route.way == "copy" else fresh_tags(tags))
            stream.disposition = route.source.disposition
            source = route.source
            self.tracks.append(Track(route, stream, converter, source.type, _place(source)))

    def write(self, packets: Iterable[av.Packet]) -> None:
        """They may come from another opening of the same file, or of the same camera."""
        for packet in packets:
            track = self._track_for(stream_of(packet))
            if track and self._cut(own := clone(packet), track):
                try:
                    converted = list(track.converter.convert(own))
                except av.FFmpegError, UnknownCodecError:
                    self._notes.add(f"some {track.kind} data was unreadable, and was left out")
                    continue
                self._mux(converted, track)

    def finish(self) -> None:
        for track in self.tracks:
            self._mux(track.converter.finish(), track)

    def _add(self, route: Route) -> tuple[Stream, _Converter]:
        source, output, format = route.source, self._output, self._format
        if route.way == "copy":
            sample = next(iter(route.samples), None)
            copier = Copier(source, sample, output, format.has_global_header, self._notes)
            return copier.stream, copier
        stream = output.add_stream(route.encoder)
        if isinstance(source, SubtitleStream):
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
            return stream, TextConverter(source, cast(SubtitleStream, stream))
        encoder = cast(av.AudioStream, stream).codec_context
        like = cast(av.AudioStream, source).codec_context
        configure(encoder, like, 48_000 if format.name == "mxf" else like.sample_rate)
        span, zero = self._timing.span, self._timing.zero
        cut = Span(*(None if time is None else time - zero for time in (span.start, span.end)))
        return stream, SoundConverter(encoder, cut, format.counts_samples)

    def _track_for(self, source: Stream) -> Track | None:
        for track in self.tracks:
            if source is track.route.source or source in track.sources:
                return track
        for track in self.tracks:  # a camera may come back with its tracks in another order
            if (track.kind, track.place) == (source.type, _place(source)) and (
                source.codec_context or not track.route.source.codec_context
            ):
                track.sources[:] = [source]
                return track
        return None

    def _cut(self, packet: av.Packet, track: Track) -> bool:
        """Put it on the output's clock. Returns whether it belongs in the output."""
        span, base, time = self._timing.span, packet.time_base, seconds_of(packet)
        if time is None or is_cover(stream_of(packet)):
            return span.start is None or track.end is not None or is_cover(stream_of(packet))
        end = time + (packet.duration or 0) * base
        shift(packet, -round(self._timing.zero / base))
        if span.end is not None and time >= span.end:
            return False
        if span.start is None or time >= span.start:
            return True
        if track.kind == "subtitle" and end > span.start:  # it is still shown
            shift(packet, round((span.start - time) / base))
            packet.duration = round((end - span.start) / base)
            return True
        if track.kind != "audio" or (self._timing.live and track.route.way == "copy"):
            return False
        # An edit list or the converter hides what comes before the cut.
        is_hidden = self._format.is_quicktime or track.route.way == "convert"
        return end > span.start - (_PREROLL if is_hidden else 0)

    def _mux(self, packets: Iterable[av.Packet], track: Track) -> None:
        """Muxers refuse times that are missing or do not rise."""
        tick = fraction(track.stream.time_base or 1)
        for packet in packets:
            scale = packet.time_base / tick
            following = round((track.end or 0) / tick)
            stamp = packet.pts if packet.dts is None else packet.dts
            dts = following if stamp is None else round(stamp * scale) + track.offset
            if track.last is not None:
                if dts < track.last - _RESTART / tick and track.kind == "audio":
                    self._notes.add(GOING_BACK)
                    track.offset, dts = track.offset + following - dts, following
                dts = max(dts, track.last + (not self._format.allows_equal_times))
            delay = (
                0 if packet.pts is None or stamp is None else round((packet.pts - stamp) * scale)
            )
            length = (packet.duration or 0) * scale
            packet.stream, packet.time_base = track.stream, tick
            packet.dts, packet.pts, packet.duration = dts, dts + delay, round(length)
            track.last, track.end = dts, (dts + length) * tick
            self._output.mux(packet)


def _place(stream: Stream) -> int:
    earlier = islice(stream.container.streams, stream.index)
    return sum(other.type == stream.type for other in earlier)
