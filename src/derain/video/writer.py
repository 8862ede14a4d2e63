"""Encode frames into a video file, with the times, tags and tracks of their source."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import cast

import av

from derain.errors import DerainError
from derain.options import Notes, Options
from derain.video import colour
from derain.video.containers import FIXED_RATE, KEEP_ROTATION
from derain.video.decoded import Decoded, display_matrix
from derain.video.encoding import choose_encoding
from derain.video.filters import PALETTE, Filter, upright_steps
from derain.video.reader import VideoReader
from derain.video.tracks import Tracks

os.environ.setdefault("SVT_LOG", "1")  # errors only: the AV1 encoder prints a page as it opens

_FIXED_RATE_ENCODERS = ("mpeg4", "mpeg2video")


class VideoWriter:
    """The first frame settles the size and format."""

    def __init__(
        self, path: Path, rate: Fraction, source: VideoReader | None, options: Options, notes: Notes
    ) -> None:
        self._rate, self._source, self._options, self._notes = rate, source, options, notes
        try:
            self._output = av.open(str(path.absolute()), "w")
        except ValueError as error:
            raise DerainError(f"no video format has the extension {path.suffix!r}") from error
        self._stream: av.VideoStream | None = None
        self._tracks: Tracks | None = None
        self._turn, self._palette = Filter([]), Filter([])
        self._durations: dict[int | None, Fraction] = {}
        self._clock, self._last_tick = 1 / rate, -(2**62)

    def write(self, decoded: Decoded) -> None:
        if self._stream is None and self._output.format.name not in KEEP_ROTATION:
            self._turn = Filter(upright_steps(decoded.orientation))
        frame = self._turn(decoded.frame)
        stream = self._stream = self._stream or self._start(frame)
        if self._tracks:
            self._tracks.write(decoded.packets)
        if (frame.width, frame.height) != (stream.width, stream.height):
            self._notes.add(f"the size changes; all was scaled to {stream.width}x{stream.height}")
        layout = "bgra" if self._palette.steps else stream.format.name
        frame = self._palette(colour.convert(frame, layout, (stream.width, stream.height)))
        frame.pict_type = 0  # or the encoder would copy the input's keyframes
        self._mux(stream, stream.encode(self._timed(frame, decoded.frame)))

    def finish(self) -> None:
        if self._stream:
            self._mux(self._stream, self._stream.encode(None))
        if self._tracks and self._source:
            self._tracks.write(self._source.leftover)
            self._tracks.finish()
        self._output.close()

    def close(self) -> None:
        with suppress(av.FFmpegError):  # a full disk has been reported by the write that met it
            self._output.close()

    def _start(self, frame: av.VideoFrame) -> av.VideoStream:
        original = self._source.stream if self._source else None
        decoder = original.codec_context if original else None
        encoding = choose_encoding(frame, decoder, self._output, self._options, self._notes)
        stream = self._output.add_stream(encoding.encoder, self._rate, dict(encoding.settings))
        stream = cast(av.VideoStream, stream)
        stream.width, stream.height = frame.width, frame.height
        stream.pix_fmt, stream.thread_type = encoding.pixel_format, "AUTO"  # type: ignore[assignment]
        fixed = self._output.format.name in FIXED_RATE or encoding.encoder in _FIXED_RATE_ENCODERS
        self._clock = frame.time_base if frame.time_base and not fixed else 1 / self._rate
        stream.time_base = stream.codec_context.time_base = self._clock
        if encoding.encoder == "gif":
            self._palette = Filter(PALETTE)
        else:
            tagged = colour.convert(frame, encoding.pixel_format)
            for tag in colour.TAGS:
                setattr(stream, tag, getattr(tagged, tag))
        if encoding.encoder == "libx265" and self._output.format.name in ("mp4", "mov"):
            stream.codec_context.codec_tag = "hvc1"  # Apple's players refuse the default
        if original:
            self._describe(stream, original, frame)
        self._open_encoder(stream, encoding.encoder)
        if self._source:
            self._tracks = Tracks(self._source, self._output, self._notes)
        self._output.start_encoding()
        return stream

    def _describe(
        self, stream: av.VideoStream, original: av.VideoStream, frame: av.VideoFrame
    ) -> None:
        stale = ("ENCODER", "ALPHA_MODE", "DURATION", "BPS", "NUMBER_OF_", "_STATISTICS_")
        stream.metadata.update(
            (k, v) for k, v in original.metadata.items() if not k.upper().startswith(stale)
        )
        stream.disposition = original.disposition
        if aspect := original.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = (
                1 / aspect if self._turn.transposes else aspect
            )
            if aspect != 1 and not self._keeps_aspect(stream):
                self._notes.add(
                    f"the pixel aspect {aspect} was dropped; H.264 or MOV would keep it"
                )
        if any(frame.side_data.get(kind) for kind in ("DOVI_METADATA", "DYNAMIC_HDR_PLUS")):
            self._notes.add("Dolby Vision or HDR10+ metadata was dropped")
        if not self._turn.steps and (matrix := display_matrix(frame)):
            stream.set_display_matrix(matrix)

    def _keeps_aspect(self, stream: av.VideoStream) -> bool:
        in_stream = stream.codec.canonical_name in ("h264", "hevc", "mpeg4", "mpeg2video")
        return in_stream or self._output.format.name in ("mov", "mp4")

    def _open_encoder(self, stream: av.VideoStream, name: str) -> None:
        try:
            stream.codec_context.open()
        except av.FFmpegError as error:
            raise DerainError(
                f"{name} cannot encode {stream.width}x{stream.height} {stream.pix_fmt} "
                f"with these settings ({error.strerror}); try another --codec, --crf or --preset"
            ) from error
        if unused := stream.codec_context.options.keys() & {"crf", "preset"}:
            raise DerainError(f"{name} has no --{min(unused)}")

    def _timed(self, frame: av.VideoFrame, source: av.VideoFrame) -> av.VideoFrame:
        """`frame` at the time of `source`, on the output's clock."""
        assert source.pts is not None and source.time_base
        time = source.pts * source.time_base
        tick = max(round(time / self._clock), self._last_tick + 1)
        if abs(tick * self._clock - time) > 0.001:
            self._notes.add(f"times were rounded to the {float(self._rate):g} fps of this format")
        self._durations[tick] = source.duration * source.time_base or 1 / self._rate
        frame.pts, frame.time_base, self._last_tick = tick, self._clock, tick
        return frame

    def _mux(self, stream: av.VideoStream, packets: list[av.Packet]) -> None:
        for packet in packets:
            seconds = self._durations.pop(packet.pts, 1 / self._rate)
            packet.duration = max(1, round(seconds / packet.time_base))
            self._output.mux(packet)
