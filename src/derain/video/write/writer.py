"""Encode frames straight into a file, a pipe or a stream."""

from av.container import OutputContainer

from derain.options import Span
from derain.video.decoded import Decoded
from derain.video.read.reader import VideoReader
from derain.video.write.encoder import Encoder, Template
from derain.video.write.tracks import Tracks


class VideoWriter:
    def __init__(
        self, output: OutputContainer, template: Template, source: VideoReader | None, span: Span
    ) -> None:
        self._output, self._encoder, self._span = output, Encoder(template, output), span
        self.tracks = Tracks(source, output, template.notes, span) if source else None
        output.start_encoding()

    def write(self, frame: Decoded) -> None:
        if self.tracks:
            self.tracks.write(frame.packets)
        self._output.mux(self._encoder.encode(frame, frame.time - (self._span.start or 0)))

    def finish(self) -> None:
        self._output.mux(self._encoder.flush())
        if self.tracks:
            self.tracks.finish()
