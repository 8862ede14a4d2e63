"""Open input containers."""

import re
import warnings
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition, Stream

from derain.errors import DerainError
from derain.files import DEMUXERS
from derain.frames.frame import check_size

NO_DECODING = {"codec_whitelist": "none"}  # FFmpeg otherwise decodes frames as it opens a file

_LOCAL = {"format_whitelist": DEMUXERS, "protocol_whitelist": "file"}
# These have no list of their tracks, so a track can begin anywhere.
_HEADERLESS = ("mpegts", "mpeg", "flv", "dhav")
_READ_TO_THE_END = {
    "probesize": str(2**62),
    "analyzeduration": str(2**62),
    "fflags": "+nobuffer",
}

# The same options go to all formats, and each takes those that it knows.
warnings.filterwarnings("ignore", "The .* did not use these options", module=r"derain\.")


def open_input(
    source: Any,
    options: dict[str, str],
    timeout: float | None = None,
    hwaccel: HWAccel | None = None,
    format: str | None = None,
) -> InputContainer:
    """`source` is anything that `av.open` reads. Its tags need not be UTF-8."""
    return av.open(source, "r", format, container_options=options, timeout=timeout, hwaccel=hwaccel)


def open_file(
    path: Path, late_tracks: bool = False, hwaccel: HWAccel | None = None
) -> InputContainer:
    """With `late_tracks`, a format that has no list of its tracks is read through to find them."""
    if path.stat().st_size == 0:
        raise DerainError("the file is empty")
    with path.open("rb") as file:  # FFmpeg would read a whole uncompressed frame to open it
        if size := re.match(rb"YUV4MPEG2 W(\d+) H(\d+)", file.read(40)):
            check_size(int(size[1]), int(size[2]))
    with _open(path, NO_DECODING) as header:
        for stream in pictures(header)[:1]:
            if (context := stream.codec_context) and context.width and context.height:
                check_size(context.width, context.height)
        name = header.format.name
    if not (late_tracks and name in _HEADERLESS):
        return _open(path, {}, hwaccel)
    container = _open(path, _READ_TO_THE_END | ({"scan_all_pmts": "1"} if name == "mpegts" else {}))
    container.seek(0, unsupported_byte_offset=True)
    return container


def holds_video(path: Path) -> bool:
    """By its content. A lone JPEG, such as a camcorder's thumbnail, does not count."""
    try:
        with _open(path, NO_DECODING) as container:
            return bool(pictures(container)) and container.format.name != "jpeg_pipe"
    except DerainError:
        return False


def pictures(container: InputContainer) -> list[av.VideoStream]:
    return [stream for stream in container.streams.video if not is_cover(stream)]


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def has_flag(format: av.ContainerFormat, flag: av.format.Flags) -> bool:
    return flag in av.format.Flags(format.flags)


def _open(path: Path, options: dict[str, str], hwaccel: HWAccel | None = None) -> InputContainer:
    try:  # by its absolute path, or a colon in the name would be read as a protocol
        return open_input(str(path.absolute()), _LOCAL | options, hwaccel=hwaccel)
    except PermissionError:
        raise
    except av.FFmpegError as error:
        raise DerainError("not a video file, or unreadable or incomplete") from error
