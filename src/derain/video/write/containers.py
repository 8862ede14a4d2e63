"""Open output containers, and know what each format can hold."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import av
from av.codec import Codec
from av.container import InputContainer, OutputContainer
from av.format import Flags

from derain.errors import DerainError
from derain.video.read.opening import open_input

_QUICKTIME = ("mp4", "mov", "ipod", "3gp", "3g2")
_PROGRAM_STREAMS = ("mpeg", "svcd", "vob", "dvd")

# These muxers declare next to nothing, and some write any codec as data that no player reads.
_BROADCAST = {"h264", "mpeg2video", "mp2", "mp3", "ac3"}
_TRANSPORT = {"hevc", "mpeg4", "aac", "aac_latm", "eac3", "opus", "dts", "truehd", "s302m"}
_UNDECLARED = {
    "mpegts": _BROADCAST | _TRANSPORT | {"dvb_subtitle", "dvb_teletext"},
    "m2ts": {"h264", "hevc", "mpeg2video", "ac3", "eac3", "dts", "truehd"}
    | {"pcm_bluray", "hdmv_pgs_subtitle"},
    **dict.fromkeys(_PROGRAM_STREAMS, _BROADCAST | {"pcm_s16be", "pcm_dvd", "dvd_subtitle"}),
    "mxf": {"h264", "mpeg2video", "dnxhd", "prores", "ffv1", "pcm_s16le", "pcm_s24le"},
    "rtsp": {"h264", "hevc", "aac", "opus", "pcm_mulaw", "pcm_alaw"},
    "yuv4mpegpipe": {"rawvideo"},
}


@dataclass(frozen=True)
class Format:
    name: str  # FFmpeg's, for the muxer
    suffix: str
    flags: Flags
    codecs: frozenset[str]

    @classmethod
    def of(cls, output: OutputContainer) -> Self:
        name = output.format.name
        suffix = Path(output.name).suffix.lower() if "://" not in output.name else ""
        codecs = _UNDECLARED.get("m2ts" if suffix == ".m2ts" else name) or output.supported_codecs
        return cls(name, suffix, Flags(output.format.flags), frozenset(codecs))

    @classmethod
    def for_path(cls, path: Path) -> Self:
        with open_output(path) as output:  # the file is made only once something is written
            return cls.of(output)

    @property
    def is_quicktime(self) -> bool:
        return self.name in _QUICKTIME

    @property
    def keeps_rotation(self) -> bool:
        return self.is_quicktime or self.name == "matroska"

    @property
    def has_global_header(self) -> bool:
        """If not, each keyframe must carry the codec's header."""
        return Flags.global_header in self.flags

    @property
    def allows_equal_times(self) -> bool:
        return Flags.ts_nonstrict in self.flags

    @property
    def counts_frames(self) -> bool:
        """Whether it holds a rate in place of times, so that it cannot even leave a gap."""
        return self.name in ("mxf", "yuv4mpegpipe") or Flags.no_timestamps in self.flags

    @property
    def counts_samples(self) -> bool:
        """Whether its sound has no times, but runs on from the first frame."""
        return self.name in ("avi", "mxf")

    @property
    def stamps_every_frame(self) -> bool:
        return not self.counts_frames and self.name not in _PROGRAM_STREAMS

    def holds(self, codec: Codec) -> bool:
        if codec.name == "rawvideo":  # elsewhere its pixel format is not recorded faithfully
            return self.name == "yuv4mpegpipe"
        if self.name == "mp4" and codec.name.startswith("pcm"):  # most players make noise of it
            return False
        return not self.codecs.isdisjoint((codec.name, codec.canonical_name))

    def scratch(self) -> io.BytesIO:
        """A file in memory, with the name by which the muxer tells M2TS from MPEG-TS."""
        file = io.BytesIO()
        file.name = f"trial{self.suffix}"
        return file

    def read_back(self, source: io.BytesIO | Path) -> InputContainer:
        """The format is named, because FFmpeg cannot recognise the shortest files."""
        known = "mpeg" if self.name in _PROGRAM_STREAMS else self.name
        demuxer = known if av.ContainerFormat(known).is_input else None
        if isinstance(source, Path):
            return open_input(str(source.absolute()), {}, format=demuxer)
        return open_input(io.BytesIO(source.getvalue()), {}, format=demuxer)


@contextmanager
def open_output(
    target: Any, format: str | None = None, options: dict[str, str] | None = None
) -> Iterator[OutputContainer]:
    """`target` is a path, or with a `format` anything that FFmpeg opens."""
    name = str(target.absolute()) if isinstance(target, Path) else target
    try:
        output = av.open(name, "w", format, container_options=options or {})
    except ValueError as error:
        raise DerainError(
            f"no video format has the extension {Path(str(name)).suffix!r}"
        ) from error
    if output.format.name == "yuv4mpegpipe":
        output.container_options["strict"] = "unofficial"  # for more than 8 bits
    try:
        yield output
    except BaseException:
        with suppress(av.FFmpegError, OSError):  # a full disk has been reported by its write
            output.close()
        raise
    output.close()


def nowhere() -> OutputContainer:
    """A home for a stream that is wanted only for its codec."""
    return av.open("null", "w", "null")
