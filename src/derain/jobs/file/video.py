"""The two ends of a job whose output is a video: its plan, and the joining of its parts."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from derain.errors import DerainError
from derain.jobs import outputs
from derain.jobs.file.input import FileInput
from derain.jobs.views import compose
from derain.jobs.workspace import Workspace
from derain.options import Notes, Options, Span
from derain.video.decoded import as_decoded
from derain.video.plan.make import make_plan
from derain.video.read.index import FrameIndex
from derain.video.read.opening import open_file
from derain.video.read.reader import VideoReader
from derain.video.tracks.choose import first_packets
from derain.video.write.containers import Format
from derain.video.write.muxer import Plan
from derain.video.write.parts import Entry, join


def plan_video(
    source: FileInput, target: Path, options: Options, notes: Notes, stack: ExitStack
) -> Plan:
    """The plan holds the input open until `stack` closes."""
    first = source.first
    if options.view != "clean":
        first = compose(first.to_picture(), as_decoded(first), options.view)
    template = outputs.template(first, source.reader, options, notes)
    tracks = _open_tracks(source, notes, stack)
    samples = first_packets(tracks) if tracks else {}
    format = Format.for_path(target)
    if tracks and format.counts_frames and (rate := _rate_if_uneven(source)):
        if tracks.container.streams.audio and format.counts_samples:
            raise DerainError(
                f"has unevenly spaced frames, which {format.name} cannot keep in sync"
            )
        template = replace(template, rate=rate)
    return make_plan(template, format, source.span, tracks, samples, True)


def _rate_if_uneven(source: FileInput) -> Fraction | None:
    """The average rate, if a frame lies over half a step from where the usual rate puts it."""
    times = FrameIndex.read(source.open).times
    steps = times * float(source.reader.rate)
    if np.abs(steps - np.arange(len(times))).max() <= 0.5:
        return None
    return Fraction((len(times) - 1) / times[-1]).limit_denominator(1001)


def plan_matte(source: FileInput, target: Path, options: Options, notes: Notes) -> Plan:
    """It has the input's form, but none of its packets and no other track."""
    template = outputs.template(source.first, source.reader, replace(options, view="clean"), notes)
    return make_plan(template, Format.for_path(target), source.span, None, {}, True)


def join_parts(
    source: FileInput, work: Workspace, plan: Plan, check_stop: Callable[[], None]
) -> None:
    def parts() -> Iterator[tuple[Path, list[Entry]]]:
        for index, record in enumerate(work.records()):
            yield work.part(index, record["suffix"]), [Entry(*each) for each in record["entries"]]

    if source.span.end is not None:  # the sound ends with the last frame
        for _, entries in parts():
            last = entries[-1]
        end = Fraction(last.time) + (Fraction(last.duration) or 1 / plan.template.rate)
        plan = replace(plan, timing=replace(plan.timing, span=Span(source.span.start, end)))
    with ExitStack() as stack:
        is_needed = plan.routes or plan.encoding.splices
        tracks = _open_tracks(source, plan.template.notes, stack) if is_needed else None
        join(parts, work.whole, plan, tracks, check_stop)


def _open_tracks(source: FileInput, notes: Notes, stack: ExitStack) -> VideoReader | None:
    if not isinstance(source.reader, VideoReader):
        return None
    reader = VideoReader(open_file(source.path, late_tracks=True), None, notes)
    return stack.enter_context(closing(reader))
