"""Open output containers, and know what each format can hold."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.codec import Codec
from av.container import OutputContainer

from derain.errors import DerainError

KEEP_ROTATION = ("mp4", "mov", "ipod", "matroska")
FIXED_RATE = ("avi", "mxf", "yuv4mpegpipe")  # their clock ticks once a frame

# These muxers declare next to nothing, and some write any codec as data that no player reads.
_BROADCAST = {"h264", "mpeg2video", "mp2", "mp3", "ac3", "dvb_subtitle"}
_UNDECLARED = {
    "mpegts": _BROADCAST | {"hevc", "mpeg4", "aac", "aac_latm", "eac3", "opus", "dts"},
    "mpeg": _BROADCAST | {"pcm_s16be"},
    "mxf": {"h264", "mpeg2video", "dnxhd", "prores", "pcm_s16le", "pcm_s24le"},
    "rtsp": {"h264", "hevc", "aac", "opus", "pcm_mulaw", "pcm_alaw"},
    "yuv4mpegpipe": {"rawvideo"},
}


@contextmanager
def open_output(
    target: Any, format: str | None = None, options: dict[str, str] | None = None
) -> Iterator[OutputContainer]:
    """`target` is a path, or with a `format` anything that FFmpeg opens."""
    name = str(target.absolute()) if isinstance(target, Path) else target
    try:
        output = av.open(name, "w", format, container_options=options or {})
    except ValueError as error:
        raise DerainError(f"no video format has the extension {target.suffix!r}") from error
    if output.format.name == "yuv4mpegpipe":
        output.container_options["strict"] = "unofficial"  # for more than 8 bits
    try:
        yield output
    except BaseException:
        with suppress(av.FFmpegError, OSError):  # a full disk has been reported by its write
            output.close()
        raise
    output.close()


def holds(output: OutputContainer, codec: Codec) -> bool:
    if known := _UNDECLARED.get(output.format.name):
        return codec.canonical_name in known
    if codec.name == "rawvideo":  # elsewhere its pixel format is not recorded faithfully
        return False
    if output.format.name == "avi" and codec.name.startswith("adpcm"):  # a copy loses its timing
        return False
    return not output.supported_codecs.isdisjoint((codec.name, codec.canonical_name))
