"""Make the plan for an output, and rehearse it: write a tiny file, and see what is in it.

So a job that cannot be written is refused before the work, and no table of what each format and
codec keeps is needed to say what is lost.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction

import av

from derain.errors import DerainError
from derain.options import Notes, Span
from derain.video import colour
from derain.video.plan.properties import (
    Properties,
    file_properties,
    picture_properties,
    plain,
    tags_of,
)
from derain.video.read.reader import VideoReader
from derain.video.read.timing import seconds_of, shift
from derain.video.tags.common import file_tags, users_tags
from derain.video.tracks.carry import Timing
from derain.video.tracks.choose import Samples, choose_routes
from derain.video.tracks.copy import clone
from derain.video.write.choose import LOSSLESS, Template, choose_encoding, in_other_colours
from derain.video.write.containers import Format, open_output
from derain.video.write.encoder import Encoder
from derain.video.write.muxer import Muxer, Plan

_REHEARSED_FRAMES = 2
_LONGEST_WAIT = 1  # seconds; a file that begins later than this is on some recorder's clock


@dataclass(frozen=True)
class _Rehearsal:
    """What was read back."""

    colours: colour.Colours
    properties: Properties
    tags: set[str]
    has_chapters: bool  # whether any were written


def make_plan(
    template: Template,
    format: Format,
    span: Span,
    tracks: VideoReader | None,
    samples: Samples,
    is_amended: bool = False,
) -> Plan:
    """`tracks` gives the other tracks, and `samples` are its first packets.

    All that will be converted or dropped goes into the template's notes.
    """
    sample = next(iter(samples.get(tracks.stream.index, ())), None) if tracks else None
    encoding = choose_encoding(template, format, sample)
    timing = Timing(span, _zero(template, format, span), template.live)
    plan = Plan(template, format, encoding, timing, is_amended=is_amended and format.is_quicktime)
    if tracks:
        routes = choose_routes(tracks, samples, format, timing, template.notes)
        plan = replace(plan, routes=routes)
    return plan if template.live else _rehearsed(plan)  # a camera cannot be kept waiting


def _zero(template: Template, format: Format, span: Span) -> Fraction:
    """The time on the input's clock at which the output's clock begins."""
    first, source = template.first.time, template.source
    if span.start is not None:
        return span.start
    if format.counts_samples or format.counts_frames or format.name == "gif" or not source:
        return first
    sound = source.container.streams.audio
    starts = [s.start_time * s.time_base for s in sound if s.start_time is not None and s.time_base]
    earliest = min([first, *starts])
    if source.has_own_clock:
        keeps_clock = source.container.format.name == format.name == "mpegts" and earliest >= 0
        return Fraction(0) if keeps_clock else earliest
    return earliest if earliest >= _LONGEST_WAIT or first < 0 else Fraction(0)


def _rehearsed(plan: Plan) -> Plan:
    template, notes, result = plan.template, plan.template.notes, _rehearse(plan)
    if _is_misread(plan, result):
        if plan.encoding.encoder in LOSSLESS:
            notes.add("the colour matrix or range cannot be stated here; the samples are unchanged")
        else:
            notes.add("the colours were converted to the matrix and range that players will assume")
            plan = replace(plan, encoding=in_other_colours(plan.encoding, result.colours))
    source = template.source
    wanted = picture_properties(
        template.first, source if template.options.view == "clean" else None
    )
    if source:
        wanted |= file_properties(source)
        tags = users_tags(file_tags(source))
        lost = {key: text for key, text in tags.items() if plain(key) not in result.tags}
        if lost and plan.is_amended:
            plan = replace(
                plan, keyed_tags={k: v for k, v in lost.items() if k in source.container.metadata}
            )
        elif names := [key for key in lost if key in source.container.metadata]:
            notes.add(f"this format cannot hold the tags {', '.join(map(ascii, names))}")
    if template.timecode:
        wanted["timecode"] = template.timecode.replace(";", ":")
    if not result.has_chapters:
        wanted.pop("chapters", None)
    kept = {name: value for name, value in wanted.items() if result.properties.get(name) == value}
    if dropped := [name for name in wanted if name not in kept]:
        notes.add(f"this codec and format cannot keep the {', '.join(dropped)}")
    return replace(plan, kept=kept)


def _is_misread(plan: Plan, result: _Rehearsal) -> bool:
    """Whether a player would take the samples for other colours than they are."""
    written, read = plan.encoding.colours, result.colours
    return written != read and colour.RGB not in (written.matrix, read.matrix)


def _rehearse(plan: Plan) -> _Rehearsal:
    template, format, file = plan.template, plan.format, plan.format.scratch()
    quiet = replace(plan, template=replace(plan.template, notes=Notes()))
    try:
        with open_output(file, format.name) as output:
            encoder = Encoder(plan.encoding, Notes())
            muxer = Muxer(output, quiet, encoder.stream, encoder.stream.codec_context.reorder_depth)
            packets = []
            for number in range(_REHEARSED_FRAMES):
                muxer.announce(template.first.time + number / template.rate, 1 / template.rate)
                packets += encoder.encode(template.first)
            for packet in packets + encoder.flush():
                muxer.write(packet, packet.pts or 0)
            for route in plan.routes:
                muxer.tracks.write(_moved(route.samples, plan.template.first.time))
            muxer.tracks.finish()
        plan.amend(file)
        with closing(VideoReader(format.read_back(file), None, Notes())) as reader:
            if first := next(reader.frames(), None):
                properties = picture_properties(first, reader) | file_properties(reader)
                colours = colour.colours_of(first.frame)
                return _Rehearsal(colours, properties, tags_of(reader), bool(muxer.chapters))
        reason = "it cannot be read back"
    except (av.FFmpegError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise DerainError(
        f"this video cannot be written as {plan.encoding.encoder} in {format.name} ({reason}); "
        "try another --codec, or an output that ends in .mkv"
    )


def _moved(samples: Sequence[av.Packet], time: Fraction) -> list[av.Packet]:
    """Copies that begin at this time."""
    packets = list(map(clone, samples))
    if packets and (start := seconds_of(packets[0])) is not None:
        for packet in packets:
            shift(packet, round((time - start) / packet.time_base))
    return packets
