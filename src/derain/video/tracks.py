"""Carry everything but the picture: sound, subtitles, covers, attachments, chapters and tags."""

import io
from collections.abc import Callable, Iterable
from typing import Any

import av
from av.container import OutputContainer
from av.stream import Stream

from derain.options import Notes
from derain.video.containers import holds
from derain.video.reader import VideoReader, is_cover
from derain.video.timeline import Timeline

Adder = Callable[[OutputContainer, Any], Stream]


class Tracks:
    """Each track is copied if the output can hold it. Failing that, sound is converted."""

    def __init__(self, reader: VideoReader, output: OutputContainer, notes: Notes) -> None:
        self._output, self._notes = output, notes
        self._copies: dict[int, tuple[Stream, Timeline]] = {}
        self._converted: dict[int, Any] = {}
        output.metadata.update(reader.container.metadata)
        if any("." in key for key in reader.container.metadata):  # a phone's make, place and date
            output.container_options["movflags"] = "+use_metadata_tags"
        output.set_chapters(reader.container.chapters())
        for stream in reader.container.streams:
            if stream.index != reader.stream.index and not _is_rebuilt(stream, reader):
                self._add(stream)

    def write(self, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            if copy := self._copies.get(packet.stream.index):
                self._copy(packet, *copy)
            elif target := self._converted.get(packet.stream.index):
                for sound in packet.decode():
                    self._output.mux(target.encode(sound))

    def finish(self) -> None:
        for target in self._converted.values():
            self._output.mux(target.encode(None))

    def _add(self, stream: Stream) -> None:
        kind = "cover" if is_cover(stream) else stream.type
        name = f"{kind} track {stream.index}"
        if kind != "data" and self._fits(_add_copy, stream):
            added = _add_copy(self._output, stream)
            self._copies[stream.index] = added, Timeline(1, self._notes)
        elif kind == "audio" and (adder := self._converter(stream)):
            added = self._converted[stream.index] = adder(self._output, stream)
            self._notes.add(f"{name} was converted to {added.codec_context.name}")
        else:
            self._notes.add(f"{name} was dropped, as it cannot be carried into this file")
            return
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
                if trial.format.name != "mxf":  # which starts only with a picture track
                    trial.start_encoding()
        except (av.FFmpegError, ValueError):
            return False
        return True

    def _copy(self, packet: av.Packet, target: Stream, timeline: Timeline) -> None:
        if target.type == "audio":
            packet.pts = packet.dts = timeline.place(packet.dts, packet.duration)
        packet.stream = target
        self._output.mux(packet)


def _add_copy(output: OutputContainer, stream: Stream) -> Stream:
    if stream.type == "attachment":
        if output.format.name != "matroska":
            raise ValueError("only Matroska has attachments")
    elif not (stream.codec_context and holds(output, stream.codec)):
        raise ValueError("unsupported codec")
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
