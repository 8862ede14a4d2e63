"""Convert a track's packets, which are already on the output's clock, to another codec."""

from collections.abc import Iterator
from fractions import Fraction
from typing import cast

import av
import av.filter
from av.stream import Stream
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from derain.options import Span
from derain.video.typed import codec_of, fraction, sample_format
from derain.video.write.containers import nowhere

_BITS_A_CHANNEL = 96_000
_JITTER = Fraction(2, 1000)  # seconds by which a container's rounding may move a packet


def own_decoder[S: Stream](stream: S) -> S:
    """A stream with a decoder for the same track, which leaves the track's own decoder alone."""
    twin = nowhere().add_stream_from_template(stream, opaque=True)
    codec_of(twin).options = {"pkt_timebase": str(fraction(stream.time_base or 1))}
    return twin


def named_layout(sound: av.AudioCodecContext) -> str:
    """PCM often gives only the number of its channels, which MP4 and encoders refuse."""
    return f"{sound.channels}c" if sound.layout.name.endswith(" channels") else sound.layout.name


def configure(encoder: av.AudioCodecContext, like: av.AudioCodecContext, rate: int) -> None:
    """Set an encoder up to lose as little as it can of sound `like` this."""
    codec = encoder.codec
    encoder.sample_rate = rate if rate in (codec.audio_rates or [rate]) else 48_000
    encoder.time_base = Fraction(1, encoder.sample_rate)
    keeps_any_layout = codec.name == "flac" or codec.name.startswith("pcm")
    encoder.layout = named_layout(like) if keeps_any_layout else f"{like.channels}c"
    if not codec.lossless:
        encoder.bit_rate = _BITS_A_CHANNEL * like.channels
    elif like.format and like.format.bytes > 2 and codec.audio_formats:
        encoder.format = max(codec.audio_formats, key=lambda form: form.bytes)


class SoundConverter:
    """The sound may change its rate and channels midway. It is cut to `span`, to the sample.

    If `gapless`, it begins at time zero and silence fills its gaps.
    """

    def __init__(self, encoder: av.AudioCodecContext, span: Span, gapless: bool) -> None:
        self._encoder, self._span, self._gapless = encoder, span, gapless
        self._source: Stream | None = None
        self._graph: av.filter.Graph | None = None
        self._form: tuple[int, str, str] | None = None
        self._next: Fraction | None = None  # where the decoded sound ends
        self._samples = 0  # where the encoded sound ends

    def convert(self, packet: av.Packet) -> Iterator[av.Packet]:
        if packet.stream is not self._source:
            self._source = packet.stream
            self._decoder = own_decoder(cast(av.AudioStream, packet.stream)).codec_context
        for frame in self._decoder.decode(packet):
            form = frame.sample_rate, frame.format.name, frame.layout.name
            if form != self._form or not self._graph:
                yield from self._push(None)
                self._graph, self._form = self._make_graph(frame), form
            time = self._next or Fraction(0) if frame.pts is None else frame.pts * packet.time_base
            if self._next is not None and abs(time - self._next) < _JITTER:
                time = self._next
            frame.time_base = Fraction(1, frame.sample_rate)
            frame.pts, self._next = (
                round(time / frame.time_base),
                time + frame.samples * frame.time_base,
            )
            yield from self._push(frame)

    def finish(self) -> Iterator[av.Packet]:
        yield from self._push(None)
        yield from self._encoder.encode(None)

    def _make_graph(self, frame: av.AudioFrame) -> av.filter.Graph:
        graph, encoder, rate = av.filter.Graph(), self._encoder, self._encoder.sample_rate
        graph.threads = 1
        filling = f":async=1:min_hard_comp=0.01:first_pts={self._samples}" if self._gapless else ""
        ends = {"start_pts": self._span.start, "end_pts": self._span.end}
        cut = [f"{key}={round(time * rate)}" for key, time in ends.items() if time is not None]
        graph.link_nodes(
            graph.add_abuffer(
                sample_rate=frame.sample_rate,
                format=frame.format.name,
                layout=frame.layout.name,
                time_base=Fraction(1, frame.sample_rate),
            ),
            graph.add("aresample", f"{rate}{filling}"),
            graph.add("aformat", f"f={sample_format(encoder).name}:cl={encoder.layout.name}"),
            graph.add("atrim", ":".join(cut) or None),
            graph.add("abuffersink"),
        ).configure()
        return graph

    def _push(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        """None drains the filters."""
        if not (graph := self._graph):
            return
        try:
            graph.push(frame)
            while True:
                sound = cast(av.AudioFrame, graph.pull())
                self._samples = (sound.pts or 0) + sound.samples
                yield from self._encoder.encode(sound)
        except av.BlockingIOError, av.EOFError:
            return


class TextConverter:
    def __init__(self, source: SubtitleStream, target: SubtitleStream) -> None:
        self._decoder, self._encoder = own_decoder(source).codec_context, target.codec_context
        self._decoder.open()
        self._encoder.subtitle_header = self._decoder.subtitle_header

    def convert(self, packet: av.Packet) -> Iterator[av.Packet]:
        lines = self._decoder.decode2(packet)
        if lines and any(isinstance(line, AssSubtitle) and line.dialogue for line in lines):
            text = self._encoder.encode_subtitle(lines)
            text.pts, text.dts, text.duration = packet.pts, packet.pts, packet.duration
            text.time_base = packet.time_base
            yield text

    def finish(self) -> Iterator[av.Packet]:
        yield from ()
