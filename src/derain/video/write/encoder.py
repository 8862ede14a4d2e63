"""Turn frames into packets, for a stream with the tags and geometry of their source."""

import os
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av
from av.codec.context import Flags
from av.container import OutputContainer

from derain.errors import DerainError
from derain.options import Notes, Options
from derain.video import colour
from derain.video.decoded import Decoded, display_matrix
from derain.video.write.containers import FIXED_RATE, KEEP_ROTATION
from derain.video.write.filters import PALETTE, Filter, upright_steps
from derain.video.write.settings import LIVE_SETTINGS, choose_encoding
from derain.video.write.timeline import Clock

os.environ.setdefault("SVT_LOG", "1")  # errors only: the AV1 encoder prints a page as it opens

_FIXED_RATE_ENCODERS = ("mpeg4", "mpeg2video")


@dataclass(frozen=True)
class Template:
    """All that settles an output's video stream, so that each part of a job gets the same."""

    first: Decoded
    original: av.VideoStream | None  # None for pictures
    rate: Fraction
    options: Options
    notes: Notes
    live: bool = False  # little delay, and a keyframe every two seconds


class Encoder:
    def __init__(
        self, template: Template, output: OutputContainer, host: OutputContainer | None = None
    ) -> None:
        """The stream suits `output`. It is added to `host` instead, if there is one."""
        self._template, self._notes, self._format = template, template.notes, output.format.name
        turned = self._format not in KEEP_ROTATION
        self._turn = Filter(upright_steps(template.first.orientation) if turned else [])
        frame, original = self._turn(template.first.frame), template.original
        decoder = original.codec_context if original else None
        encoding = choose_encoding(frame, decoder, output, template.options, self._notes)
        name, settings = encoding.encoder, encoding.settings
        if template.live:
            settings = settings | LIVE_SETTINGS.get(name, {}) | {"g": str(2 * round(template.rate))}
        stream = cast(av.VideoStream, (host or output).add_stream(name, template.rate, settings))
        self.stream, context = stream, stream.codec_context
        stream.width, stream.height = frame.width, frame.height
        stream.pix_fmt, stream.thread_type = (
            encoding.pixel_format,
            "SLICE" if template.live else "AUTO",
        )  # type: ignore[assignment]
        fixed = self._format in FIXED_RATE or name in _FIXED_RATE_ENCODERS
        tick = frame.time_base if frame.time_base and not fixed else 1 / template.rate
        stream.time_base = context.time_base = tick
        self.clock = Clock(tick, self._notes)
        self._durations: dict[int | None, int] = {}
        self._palette = Filter(PALETTE if name == "gif" else [])
        if name != "gif":
            tagged = colour.convert(frame, encoding.pixel_format)
            for tag in colour.TAGS:
                setattr(stream, tag, getattr(tagged, tag))
        if name == "libx265" and self._format in ("mp4", "mov") and not host:
            context.codec_tag = "hvc1"  # Apple's players refuse the default
        # Without a header for the file, each keyframe must carry the codec's.
        if av.format.Flags.global_header not in av.format.Flags(output.format.flags):
            context.flags &= ~Flags.global_header
        if original:
            self._describe(original, frame)
        self._open(name)

    def encode(self, decoded: Decoded, time: Fraction) -> list[av.Packet]:
        stream, frame = self.stream, self._turn(decoded.frame)
        if (frame.width, frame.height) != (stream.width, stream.height):
            self._notes.add(f"the size changes; all was scaled to {stream.width}x{stream.height}")
        length = self.clock.length(decoded.duration or 1 / self._template.rate)
        layout = "bgra" if self._palette.steps else stream.format.name
        frame = self._palette(colour.convert(frame, layout, (stream.width, stream.height)))
        frame.pict_type = 0  # or the encoder would copy the input's keyframes
        frame.pts, frame.time_base = self.clock.place(time), self.clock.tick
        self._durations[frame.pts] = length
        return self._packets(frame)

    def flush(self) -> list[av.Packet]:
        return self._packets(None)

    def _packets(self, frame: av.VideoFrame | None) -> list[av.Packet]:
        packets = self.stream.encode(frame)
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 1)
        return packets

    def _describe(self, original: av.VideoStream, frame: av.VideoFrame) -> None:
        stream = self.stream
        stale: tuple[str, ...] = ("ENCODER", "ALPHA_MODE", "DURATION", "BPS", "NUMBER_OF_", "_STAT")
        if self._template.options.start and "timecode" in original.metadata:
            stale += ("TIMECODE",)
            self._notes.add("the timecode was dropped, as the output starts later")
        stream.metadata.update(
            (k, v) for k, v in original.metadata.items() if not k.upper().startswith(stale)
        )
        stream.disposition = original.disposition
        if aspect := original.sample_aspect_ratio:
            turned = 1 / aspect if self._turn.transposes else aspect
            stream.codec_context.sample_aspect_ratio = turned
            in_stream = stream.codec.canonical_name in ("h264", "hevc", "mpeg4", "mpeg2video")
            if aspect != 1 and not in_stream and self._format not in ("mov", "mp4", "yuv4mpegpipe"):
                self._notes.add(
                    f"the pixel aspect {aspect} was dropped; H.264 or MOV would keep it"
                )
        if any(frame.side_data.get(kind) for kind in ("DOVI_METADATA", "DYNAMIC_HDR_PLUS")):
            self._notes.add("Dolby Vision or HDR10+ metadata was dropped")
        if not self._turn.steps and (matrix := display_matrix(frame)):
            stream.set_display_matrix(matrix)

    def _open(self, name: str) -> None:
        stream = self.stream
        try:
            stream.codec_context.open()
        except av.FFmpegError as error:
            raise DerainError(
                f"{name} cannot encode {stream.width}x{stream.height} {stream.pix_fmt} "
                f"with these settings ({error.strerror}); try another --codec, --crf or --preset"
            ) from error
        if unused := stream.codec_context.options.keys() & {"crf", "preset"}:
            raise DerainError(f"{name} has no --{min(unused)}")
