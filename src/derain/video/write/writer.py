"""Encode frames straight into a file, a pipe or a stream."""

import av
from av.container import OutputContainer

from derain.options import Span
from derain.video.decoded import Decoded
from derain.video.plan.make import make_plan
from derain.video.read.reader import VideoReader
from derain.video.write.choose import Template
from derain.video.write.containers import Format
from derain.video.write.encoder import Encoder
from derain.video.write.muxer import Muxer


class VideoWriter:
    """`source` gives the other tracks, whose packets come with the frames."""

    def __init__(
        self, output: OutputContainer, template: Template, source: VideoReader | None, span: Span
    ) -> None:
        samples: dict[int, list[av.Packet]] = {}
        for packet in template.first.packets:
            samples.setdefault(packet.stream_index, []).append(packet)
        plan = make_plan(template, Format.of(output), span, source, samples)
        self._encoder = Encoder(plan.encoding, template.notes)
        stream = self._encoder.stream
        self._muxer = Muxer(output, plan, stream, stream.codec_context.reorder_depth)
        self.tracks = self._muxer.tracks

    def write(self, frame: Decoded) -> None:
        self.tracks.write(frame.packets)
        self._muxer.announce(frame.time, frame.duration)
        self._mux(self._encoder.encode(frame))

    def finish(self) -> None:
        self._mux(self._encoder.flush())
        self.tracks.finish()

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            self._muxer.write(packet, packet.pts or 0)
