"""Check a finished file against its plan, before it takes its name."""

from collections import Counter
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from derain.errors import DerainError
from derain.options import Notes
from derain.video.plan.properties import file_properties, picture_properties
from derain.video.read.opening import open_file
from derain.video.read.reader import VideoReader
from derain.video.read.timing import seconds_of
from derain.video.typed import stream_of
from derain.video.write.muxer import Muxer, Plan

_SOUND_SLACK = 0.25  # seconds; formats cut sound into packets in their own ways


def check_output(path: Path, plan: Plan, muxer: Muxer) -> None:
    """`muxer` is the one that wrote it. Only its first frame is decoded."""
    try:
        fault = _lost_property(path, plan) or _lost_packets(path, plan, muxer)
    except (av.FFmpegError, DerainError) as error:
        fault = f"cannot be read ({getattr(error, 'strerror', error)})"
    if fault:
        raise DerainError(
            f"the output {fault}, so it was not put in place; try an output that ends in .mkv"
        )


def _open(path: Path, plan: Plan, late_tracks: bool = False) -> VideoReader:
    container = open_file(path, True) if late_tracks else plan.format.read_back(path)
    return VideoReader(container, None, Notes())


def _lost_property(path: Path, plan: Plan) -> str | None:
    with closing(_open(path, plan)) as reader:
        if (first := next(reader.frames(), None)) is None:
            return "has no frame that can be decoded"
        found = picture_properties(first, reader) | file_properties(reader)
    if (first.frame.width, first.frame.height) != plan.encoding.size:
        return "has the wrong size"
    lost = [name for name, value in plan.kept.items() if found.get(name) != value]
    return f"lost its {lost[0]}" if lost else None


def _lost_packets(path: Path, plan: Plan, muxer: Muxer) -> str | None:
    tracks = [track for track in muxer.tracks.tracks if track.end is not None]
    times, ends, kinds = list[float](), dict[int, float](), dict[int, str]()
    with closing(_open(path, plan, bool(tracks))) as reader:
        for packet in reader.demux():
            time = seconds_of(packet)
            if packet.stream is reader.stream:
                times.append(np.nan if time is None else float(time))
                continue
            kind = kinds[packet.stream_index] = stream_of(packet).type
            if time is not None and kind == "audio":
                ends[packet.stream_index] = float(time + (packet.duration or 0) * packet.time_base)
        slack = float(max(reader.time_base, Fraction(1, 1000)))
    if len(times) != len(muxer.times):
        return f"has {len(times)} frames in place of {len(muxer.times)}"
    if missing := Counter(track.kind for track in tracks) - Counter(kinds.values()):
        return f"lost its {next(iter(missing))} track"
    planned = np.array(muxer.times) * float(muxer.tick)
    moved = np.sort(times) - planned  # a muxer may move all tracks by the same time
    if plan.format.stamps_every_frame and np.ptp(moved) > 1.5 * slack:
        return "has its frames at the wrong times"
    if plan.format.counts_samples:  # MXF fits the sound to the picture's length
        return None
    planned_ends = sorted(float(track.end or 0) for track in tracks if track.kind == "audio")
    for found, end in zip(sorted(ends.values()), planned_ends, strict=False):
        if abs(found - moved[0] - end) > _SOUND_SLACK:
            return "has its sound out of sync"
    return None
