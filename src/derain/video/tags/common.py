"""Carry tags, timecode and chapters into any format."""

import re
from collections.abc import Mapping
from fractions import Fraction

from av.container import OutputContainer
from av.stream import Stream

from derain.options import Span
from derain.video.read.reader import VideoReader
from derain.video.typed import fraction

# These describe how a track was encoded, and would be wrong once it is encoded again.
_STALE = re.compile(r"encoder|alpha_mode|(duration|bps|number_of_\w+|_statistics\w*)(-\w+)?", re.I)
# These describe the file that held the video. Each muxer writes its own.
_BOOKKEEPING = re.compile(
    r"(major|compatible)_brands?|minor_version|encoder(-\w+)?|software|timecode|\w*_?um?id"
    r"|operational_pattern_ul|product_version\w*|toolkit_version_num|application_platform"
    r"|modification_date|has\w+|can\w+|(data|video|audio)size|last\w+|wmfsdk\w+|isvbr|aspect_ratio",
    re.IGNORECASE,
)
_STANDARD_NAMES = {  # under which the muxers know what a camera calls by a name of its own
    "modification_date": "creation_time",
    "com.apple.quicktime.location.iso6709": "location",
    "com.apple.quicktime.make": "make",
    "com.apple.quicktime.model": "model",
}


def fresh_tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in tags.items() if not _STALE.fullmatch(key)}


def users_tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in tags.items() if not _BOOKKEEPING.fullmatch(key)}


def file_tags(source: VideoReader) -> dict[str, str]:
    tags = {key: text for key, text in source.container.metadata.items() if text}
    present = {key.lower() for key in tags}
    for key, text in list(tags.items()):
        if (name := _STANDARD_NAMES.get(key.lower())) and name not in present:
            tags[name] = text
    return tags


def write_tags(
    output: OutputContainer, picture: Stream, source: VideoReader | None, timecode: str | None
) -> None:
    """MOV takes the timecode and the reel's name from the picture, and MXF from the file."""
    if source:
        output.metadata.update(file_tags(source))
        picture.metadata.update(fresh_tags(source.stream.metadata))
    for name, text in {
        "timecode": timecode,
        "reel_name": source and source.tag("reel_name"),
    }.items():
        for tags in (output.metadata, picture.metadata):
            for key in [key for key in tags if key.lower() == name]:
                del tags[key]
            if text:
                tags[name] = text


def write_chapters(output: OutputContainer, source: VideoReader, span: Span, zero: Fraction) -> int:
    """Those that reach into `span`, on a clock that begins at `zero`. Returns their number."""
    chapters = []
    for chapter in source.container.chapters():
        base = fraction(chapter["time_base"] or 1)
        end = chapter["end"] if span.end is None else min(chapter["end"], round(span.end / base))
        offset = round(zero / base)
        chapter["start"], chapter["end"] = max(chapter["start"] - offset, 0), max(end - offset, 0)
        if chapter["start"] < chapter["end"] or span == Span():
            chapters.append(chapter)
    output.set_chapters(chapters)
    return len(chapters)
