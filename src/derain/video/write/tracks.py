"""Carry everything but the picture: sound, subtitles, covers, attachments, chapters and tags."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import av
from av.container import OutputContainer
from av.stream import Stream

from derain.options import Notes, Span
from derain.video.read.reader import VideoReader, is_cover
from derain.video.write.containers import holds
from derain.video.write.timeline import Timeline

Adder = Callable[[OutputContainer, Any], Stream]


class _Track(NamedTuple):
    stream: Any
    timeline: Timeline
    converted: bool


class Tracks:
    """Each track is copied if the output can hold it. Failing that, sound is converted."""

    def __init__(
        self, reader: VideoReader, output: OutputContainer, notes: Notes, span: Span
    ) -> None:
        self._output, self._notes, self._span = output, notes, span
        self._tracks: dict[tuple[int, str | None], _Track] = {}
        tags = reader.container.metadata
        output.metadata.update((k, v) for k, v in tags.items() if k != "timecode" or not span.start)
        if any("." in key for key in tags):  # a phone's make, place and date
            flags = output.container_options.get("movflags", "")
            output.container_options["movflags"] = flags + "+use_metadata_tags"
        output.set_chapters(list(_chapters(reader.container.chapters(), span)))
        for stream in reader.container.streams:
            if stream.index != reader.stream.index and not _is_rebuilt(stream, reader):
                self._add(stream)

    @property
    def carries_packets(self) -> bool:
        return bool(self._tracks)

    def write(self, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            track = self._tracks.get((packet.stream.index, packet.stream.name))
            if not track or not self._retime(packet, track):
                continue
            if not track.converted:
                packet.stream = track.stream
                self._output.mux(packet)
                continue
            try:
                sounds = packet.decode()
            except av.InvalidDataError:
                self._notes.add("some damaged sound was left out")
                continue
            for sound in sounds:
                self._output.mux(track.stream.encode(sound))

    def finish(self) -> None:
        for track in self._tracks.values():
            if track.converted:
                self._output.mux(track.stream.encode(None))

    def _retime(self, packet: av.Packet, track: _Track) -> bool:
        """Put it on the output's clock, if it belongs in the output."""
        if packet.stream.type == "audio":
            packet.pts = packet.dts = track.timeline.place(packet.dts, packet.duration)
        if packet.pts is None or is_cover(packet.stream):
            return True
        span, base = self._span, packet.time_base
        early = 0 if span.start is None else -span.shift(packet.pts, base)
        if packet.stream.type == "subtitle" and 0 < early < (packet.duration or 0):  # still shown
            packet.pts, packet.dts, packet.duration = 0, 0, (packet.duration or 0) - early
            return True
        inside = packet.pts * base in span
        packet.dts = None if packet.dts is None else span.shift(packet.dts, base)
        packet.pts = span.shift(packet.pts, base)
        return inside

    def _add(self, stream: Stream) -> None:
        kind = "cover" if is_cover(stream) else stream.type
        name = f"{kind} track {stream.index}"
        if kind != "data" and self._fits(_add_copy, stream):
            added, converted = _add_copy(self._output, stream), False
        elif kind == "audio" and (adder := self._converter(stream)):
            added, converted = adder(self._output, stream), True
            self._notes.add(f"{name} was converted to {added.codec_context.name}")
        else:
            self._notes.add(f"{name} was dropped, as it cannot be carried into this file")
            return
        # By codec too, as a camera may come back with other tracks.
        self._tracks[stream.index, stream.name] = _Track(added, Timeline(1, self._notes), converted)
        added.metadata.update(stream.metadata)
        added.disposition = stream.disposition

    def _converter(self, stream: Stream) -> Adder | None:
        lossless = {"matroska": ["flac"], "avi": ["pcm_s16le"]}.get(self._output.format.name, [])
        adders = map(_add_encoder, [*lossless, "aac", "libopus", "ac3", "pcm_s16le"])
        return next((adder for adder in adders if self._fits(adder, stream)), None)

    def _fits(self, adder: Adder, stream: Stream) -> bool:
        """Some muxers refuse a codec only once writing starts, so try it on a scratch file."""
        try:
            with av.open(io.BytesIO(), "w", self._output.format.name) as trial:
                adder(trial, stream)
                if trial.format.name not in ("mxf", "rtsp"):  # these need a picture, or a server
                    trial.start_encoding()
        except (av.FFmpegError, ValueError):
            return False
        return True


def _chapters(chapters: Iterable[Any], span: Span) -> Iterator[Any]:
    for chapter in chapters:
        base = chapter["time_base"]
        end = chapter["end"] if span.end is None else min(chapter["end"], round(span.end / base))
        start, end = max(span.shift(chapter["start"], base), 0), span.shift(end, base)
        if start < end or span == Span():
            yield chapter | {"start": start, "end": end}


def _add_copy(output: OutputContainer, stream: Stream) -> Stream:
    if stream.type == "attachment":
        if output.format.name != "matroska":
            raise ValueError("only Matroska has attachments")
    elif not (stream.codec_context and holds(output, stream.codec)):
        raise ValueError("unsupported codec")
    elif stream.name == "aac" and stream.container.format.name == output.format.name == "avi":
        raise ValueError("the copy would take on a block size that spoils its times")
    if is_cover(stream) and output.format.name not in ("mp4", "ipod"):
        raise ValueError("it would become a second video")
    return output.add_stream_from_template(stream, opaque=True)


def _add_encoder(name: str) -> Adder:
    def add(output: OutputContainer, stream: av.AudioStream) -> Stream:
        codec = av.Codec(name, "w")
        if not (stream.codec_context and holds(output, codec)):
            raise ValueError("unsupported codec")
        rate = stream.rate if stream.rate in (codec.audio_rates or [stream.rate]) else 48_000
        layout = f"{stream.channels}c"
        return output.add_stream(name, rate, layout=layout, bit_rate=96_000 * stream.channels)

    return add


def _is_rebuilt(stream: Stream, reader: VideoReader) -> bool:
    """The muxer makes timecode and chapter tracks anew from tags and chapters."""
    chapters = stream.name == "bin_data" and bool(reader.container.chapters())
    return stream.type == "data" and ("timecode" in stream.metadata or chapters)
