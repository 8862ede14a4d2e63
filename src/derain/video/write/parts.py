"""Encode a video in parts, and join them without encoding again.

Parts are NUT files, or for ProRes MOV, which give packets back unchanged. Their exact times travel
beside them, as a `Timing`, so that the joined video owes nothing to where the parts end.
"""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TypedDict

import av

from derain.errors import DerainError
from derain.options import Span
from derain.video.decoded import Decoded
from derain.video.read.reader import VideoReader
from derain.video.write.containers import open_output
from derain.video.write.encoder import Encoder, Template
from derain.video.write.settings import choose_codec
from derain.video.write.tracks import Tracks

_INTERLEAVE = 10  # seconds by which a file's other tracks may trail its picture


class Timing(TypedDict):
    frames: list[tuple[str, str]]  # each frame's time and duration: seconds, as fractions
    order: list[int]  # for each packet, which of those frames it holds


def part_suffix(whole: Path, template: Template) -> str:
    with open_output(whole) as output:
        decoder = template.original.codec_context if template.original else None
        codec = choose_codec(template.options.codec, decoder, output)
    with open_output(io.BytesIO(), "nut") as nut:
        return ".nut" if codec.name in nut.supported_codecs else ".mov"


def write_part(frames: Iterable[Decoded], path: Path, whole: Path, template: Template) -> Timing:
    """`whole` is the file that the part is meant for. It is not touched."""
    timing, places = Timing(frames=[], order=[]), dict[int | None, int]()
    with open_output(whole) as output, open_output(path) as part:
        encoder, origin = Encoder(template, output, part), None

        def store(packets: list[av.Packet]) -> None:
            timing["order"] += [places[packet.pts] for packet in packets]
            part.mux(packets)

        for index, frame in enumerate(frames):
            origin = frame.time if origin is None else origin
            timing["frames"].append((str(frame.time), str(frame.duration or 1 / template.rate)))
            packets = encoder.encode(frame, frame.time - origin)
            places[encoder.clock.last] = index
            store(packets)
        store(encoder.flush())
    return timing


def join(
    parts: Callable[[], Iterable[tuple[Path, Timing]]],
    whole: Path,
    template: Template,
    source: VideoReader | None,
    span: Span,
) -> None:
    """The parts' pictures, with the other tracks of `source`, which is at its start."""
    with open_output(whole) as output:
        encoder = Encoder(template, output)  # it encodes nothing, but gives the stream its headers
        tracks = Tracks(source, output, template.notes, span) if source else None
        output.start_encoding()
        packets = _retimed(parts, encoder, span)
        if source and tracks:
            if tracks.carries_packets:
                _interleave(packets, source, tracks, output, span)
            tracks.finish()
        for packet in packets:
            output.mux(packet)


def _interleave(
    pictures: Iterator[av.Packet],
    source: VideoReader,
    tracks: Tracks,
    output: av.container.OutputContainer,
    span: Span,
) -> None:
    """Each of the source's video packets gives its place to one of ours."""
    if span.start is not None:
        source.seek(span.start - _INTERLEAVE)
    for packet in source.demux():
        time = (packet.pts or packet.dts or 0) * packet.time_base
        if packet.stream.index != source.stream.index:
            tracks.write([packet])
        elif span.end is not None and time > span.end + _INTERLEAVE:
            return
        elif time in span and (picture := next(pictures, None)) is not None:
            output.mux(picture)


def _retimed(
    parts: Callable[[], Iterable[tuple[Path, Timing]]], encoder: Encoder, span: Span
) -> Iterator[av.Packet]:
    """A packet is decoded at the time that the frame `delay` places before it is shown."""
    delay = max(i - frame for _, timing in parts() for i, frame in enumerate(timing["order"]))
    clock, due = encoder.clock, deque[int]()
    for number, (path, timing) in enumerate(parts()):
        ticks = [clock.place(Fraction(time) - (span.start or 0)) for time, _ in timing["frames"]]
        lengths = [clock.length(Fraction(duration)) for _, duration in timing["frames"]]
        if not number:
            due.extend(ticks[0] - (delay - i) * lengths[0] for i in range(delay))
        due.extend(ticks)
        with av.open(
            str(path.absolute()), container_options={"format_whitelist": "nut,mov"}
        ) as part:
            packets = (packet for packet in part.demux(video=0) if packet.size)
            for frame in timing["order"]:
                if (packet := next(packets, None)) is None:
                    raise DerainError(f"{path} is damaged; delete it, and it will be made again")
                packet.stream, packet.time_base = encoder.stream, clock.tick
                packet.pts, packet.dts = ticks[frame], due.popleft()
                packet.duration = lengths[frame]
                yield packet
