"""Turn frames into packets. Their times are the muxer's business."""

import os
import weakref
from dataclasses import dataclass, field
from fractions import Fraction
from typing import cast

import av
from av.codec.context import Flags, ThreadType

from derain.errors import DerainError
from derain.options import Notes
from derain.threads import CORES
from derain.video import colour
from derain.video.decoded import Decoded
from derain.video.priority import ordinary_priority
from derain.video.write.containers import nowhere
from derain.video.write.filters import PALETTE, Filter, Step

os.environ.setdefault("SVT_LOG", "1")  # errors only: the AV1 encoder prints a page as it opens

_MOST_THREADS = 8  # each holds frames of its own
_INTERLACING = ("libx264", "mpeg2video", "prores_ks", "mpeg4", "dnxhd")
_DESCRIBE_EACH_KEYFRAME = ("libx264", "mpeg2video", "prores_ks")


@dataclass(frozen=True)
class Encoding:
    """All that settles an output's picture, so that each part of a job gets the same."""

    encoder: str
    settings: dict[str, str]
    size: tuple[int, int]
    pixel_format: str
    colours: colour.Colours
    tags: dict[str, int]  # by the names in `colour.TAGS`
    rate: Fraction
    aspect: Fraction | None  # of the first frame's pixels, before any turn
    is_interlaced: bool
    field_order: int
    global_header: bool
    live: bool = False
    turn: list[Step] = field(default_factory=list)  # for a format that cannot say which way is up
    splices: bool = False  # whether the input's own packets can stand among the encoder's

    def describe(self, context: av.VideoCodecContext) -> None:
        context.width, context.height = self.size
        context.pix_fmt, context.field_order = self.pixel_format, self.field_order
        context.sample_aspect_ratio = self.turned(self.aspect)
        for name, value in self.tags.items():
            setattr(context, name, value)

    def turned(self, aspect: Fraction | None) -> Fraction:
        """Zero stands for an aspect that is not known."""
        return 1 / aspect if aspect and Filter(self.turn).transposes else aspect or Fraction(0)


class Encoder:
    """Each packet's `pts` is the number of its frame, counted from the first that was given."""

    def __init__(self, encoding: Encoding, notes: Notes) -> None:
        self._encoding, self._notes, self._count = encoding, notes, 0
        self._turn = Filter(encoding.turn)
        self._palette = Filter(PALETTE if encoding.encoder == "gif" else [])
        self._shape = encoding.aspect, encoding.is_interlaced
        self.stream = self._open()  # a template for other streams, while the encoder lives

    def encode(self, decoded: Decoded) -> list[av.Packet]:
        """The frame is left as it is, so several encoders can share it."""
        encoding, frame = self._encoding, self._turn(decoded.frame)
        packets = self._follow(decoded)
        if (frame.width, frame.height) != encoding.size:
            self._notes.add("the size changes; all was scaled to {}x{}".format(*encoding.size))
        layout = "bgra" if self._palette.steps else encoding.pixel_format
        frame = self._palette(colour.convert(frame, layout, encoding.size, encoding.colours))
        context, own = self.stream.codec_context, (frame.pts, frame.duration, frame.time_base)
        frame.pict_type = 0  # or the encoder would copy the input's keyframes
        frame.pts, frame.duration, frame.time_base = self._count, 1, context.time_base
        self._count += 1
        packets += context.encode(frame)
        if frame is decoded.frame:
            frame.pts, frame.duration, frame.time_base = own
        return packets

    def flush(self) -> list[av.Packet]:
        return self.stream.codec_context.encode(None)

    def _follow(self, decoded: Decoded) -> list[av.Packet]:
        """Begin anew if the pixel aspect or the interlacing changes. Returns the old packets."""
        (aspect, is_interlaced), name = self._shape, self._encoding.encoder
        shape = decoded.aspect or aspect, decoded.frame.interlaced_frame
        if name != "prores_ks":  # broadcasts flag frame by frame, and these can code both kinds
            shape = shape[0], shape[1] or is_interlaced
        if shape == self._shape:
            return []
        self._shape, can_follow = shape, name in _DESCRIBE_EACH_KEYFRAME
        if aspect and shape[0] != aspect and (self._encoding.global_header or not can_follow):
            self._notes.add("the pixel aspect changes midway, but players may keep the first")
        if not can_follow:
            if shape[1] != is_interlaced:
                self._notes.add(f"interlacing begins midway, which {name} may not mark")
            return []
        packets = self.flush()
        self._release()
        self.stream = self._open()
        return packets

    def _open(self) -> av.VideoStream:
        encoding, name, home = self._encoding, self._encoding.encoder, nowhere()
        # A container and its streams hold each other, which would keep the codec's memory in use.
        self._release = weakref.finalize(self, home.close)
        stream = cast(av.VideoStream, home.add_stream(name, encoding.rate, encoding.settings))
        context = stream.codec_context
        encoding.describe(context)
        context.time_base = 1 / encoding.rate
        context.sample_aspect_ratio = encoding.turned(self._shape[0])
        context.thread_type = ThreadType.SLICE if encoding.live else ThreadType.AUTO
        context.thread_count = min(CORES, _MOST_THREADS)
        if encoding.global_header:
            context.flags |= Flags.global_header
        if self._shape[1] and name in _INTERLACING and "dnxhr" not in str(encoding.settings):
            context.options["flags"] = encoding.settings.get("flags", "") + "+ildct+ilme"
        try:
            with ordinary_priority():
                context.open()
        except av.FFmpegError as error:
            raise DerainError(
                f"{name} cannot encode {context.width}x{context.height} {encoding.pixel_format} "
                f"with these settings ({error.strerror}); try another --codec, --crf or --preset"
            ) from error
        if unused := context.options.keys() & {"crf", "preset"}:
            raise DerainError(f"{name} has no --{min(unused)}")
        home.start_encoding()  # this gives the stream the encoder's parameters
        return stream
