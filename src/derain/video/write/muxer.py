"""Put the picture's packets and the other tracks into a container, at their times."""

from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import BinaryIO

import av
from av.container import OutputContainer
from av.stream import Disposition

from derain.video.decoded import display_matrix
from derain.video.tags import quicktime
from derain.video.tags.common import file_tags, write_chapters, write_tags
from derain.video.tracks.carry import Route, Timing, Tracks
from derain.video.typed import fraction
from derain.video.write.choose import Template
from derain.video.write.containers import Format
from derain.video.write.encoder import Encoding

EXACT_ENOUGH = Fraction(1, 1000)  # seconds


@dataclass(frozen=True)
class Plan:
    """What becomes of every track and property of an input."""

    template: Template
    format: Format
    encoding: Encoding
    timing: Timing
    routes: Sequence[Route] = ()
    is_amended: bool = False  # whether `amend` adds QuickTime tags once the file is closed
    keyed_tags: dict[str, str] = field(default_factory=dict)  # those that the muxer leaves out
    kept: dict[str, object] = field(default_factory=dict)  # the properties that the output has

    def amend(self, file: BinaryIO) -> None:
        """Add to the closed file what the muxer could not."""
        if self.is_amended and (source := self.template.source):
            quicktime.add_tags(file, self.keyed_tags, file_tags(source).get("location"))


class Muxer:
    """Announce each frame in the order of display, and write each packet in the encoder's order.

    `encoded` is the encoder's stream, whose packets come up to `delay` places before their turn.
    """

    def __init__(
        self,
        output: OutputContainer,
        plan: Plan,
        encoded: av.VideoStream,
        delay: int,
        tick: Fraction | None = None,
    ) -> None:
        self._output, self._plan, self._delay = output, plan, delay
        template, format = plan.template, plan.format
        is_fixed = format.counts_frames or format.name == "avi"
        own = template.first.frame.time_base
        self.tick = tick or fraction(own if own and not is_fixed else 1 / template.rate)
        self.times = array("q")  # of the frames, in ticks; a live output keeps only the last
        self._shown: dict[int, tuple[int, int]] = {}  # each waiting frame's time and duration
        self._decoded = deque[int]()  # the times at which the coming packets are decoded
        self._count = 0
        self._stream = add_picture(output, plan, encoded, self.tick)
        self.tracks = Tracks(plan.routes, output, format, plan.timing, template.notes)
        write_tags(output, self._stream, template.source, template.timecode)
        timing, self.chapters = plan.timing, 0
        if template.source:
            self.chapters = write_chapters(output, template.source, timing.span, timing.zero)
        output.start_encoding()

    def announce(self, time: Fraction, duration: Fraction) -> None:
        """`time` is on the input's clock."""
        plan, times = self._plan, self.times
        time -= plan.timing.zero
        ticks = self._count if plan.format.counts_frames else round(time / self.tick)
        ticks = max(ticks, times[-1] + 1) if times else ticks
        if abs(ticks * self.tick - time) > EXACT_ENOUGH:
            rate = float(1 / self.tick)
            plan.template.notes.add(f"times were rounded to the {rate:g} fps of this format")
        length = max(1, round((duration or 1 / plan.template.rate) / self.tick))
        if not times:
            self._decoded.extend(ticks - place * length for place in range(self._delay, 0, -1))
        self._decoded.append(ticks)
        self._shown[self._count] = ticks, length
        self._count += 1
        if plan.template.live:
            del times[:]
        times.append(ticks)

    def write(self, packet: av.Packet, number: int) -> None:
        """`number` counts the frames that were announced."""
        packet.stream, packet.time_base = self._stream, self.tick
        packet.pts, packet.duration = self._shown.pop(number)
        packet.dts = self._decoded.popleft()
        self._output.mux(packet)


def add_picture(
    output: OutputContainer, plan: Plan, encoded: av.VideoStream, tick: Fraction
) -> av.VideoStream:
    """A copy of the input's stream, where that is possible, brings along all that describes it,
    such as HDR records, a 360-degree projection, the clean aperture and the chroma's location."""
    encoding, source, first = plan.encoding, plan.template.source, plan.template.first.frame
    inherits = source and _can_inherit(plan, encoded)
    model = source.stream if source and inherits else encoded
    stream = output.add_stream_from_template(model, opaque=True)
    context, encoder = stream.codec_context, encoded.codec_context
    if not (encoding.splices and encoding.encoder == "ffv1"):
        context.extradata = encoder.extradata
    encoding.describe(context)
    stream.time_base = tick
    context.framerate, context.reorder_depth = plan.template.rate, encoder.reorder_depth
    if plan.format.is_quicktime and encoder.codec.canonical_name == "hevc":
        context.codec_tag = "hvc1"  # Apple's players refuse the default
    copy_variant(encoded, stream)
    if source:
        stream.disposition = source.stream.disposition & ~Disposition.multilayer
    if not encoding.turn and (matrix := display_matrix(first)):
        stream.set_display_matrix(matrix)
    if inherits and plan.format.name == "mp4" and not _has_dolby_vision(first):
        output.container_options["strict"] = "unofficial"  # for the projection and stereo boxes
    return stream


def copy_variant(encoded: av.VideoStream, stream: av.VideoStream) -> None:
    """A copied stream loses its codec tag, which for these names the profile or pixel format."""
    if encoded.codec_context.codec.canonical_name in ("prores", "utvideo", "magicyuv", "rawvideo"):
        stream.codec_context.codec_tag = encoded.codec_context.codec_tag


def _can_inherit(plan: Plan, encoded: av.VideoStream) -> bool:
    """Not if the input's description would promise what the new packets lack."""
    template, source = plan.template, plan.template.source
    return bool(
        source
        and source.codec == encoded.codec_context.codec.canonical_name
        and (plan.encoding.splices or source.pixel_format == plan.encoding.pixel_format)
        and template.options.view == "clean"
        and not (template.live or plan.encoding.turn)
        and not source.stream.disposition & Disposition.multilayer
        and (plan.format.is_quicktime or not _has_dolby_vision(template.first.frame))
    )


def _has_dolby_vision(frame: av.VideoFrame) -> bool:
    return any(kind.name.startswith("DOVI") for kind in frame.side_data)
