"""Open network streams and the standard pipes, with a limit on every wait."""

import os
import shutil
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from derain.addresses import PIPE, Address, scheme
from derain.errors import DerainError
from derain.files import DEMUXERS
from derain.video.network.relay import Relay
from derain.video.write.containers import open_output

FAILURES, TIMED_OUT = (av.FFmpegError, OSError), av.ExitError
_FORMATS = {"rtsp": "rtsp", "rtsps": "rtsp", "rtmp": "flv", "rtmps": "flv"} | dict.fromkeys(
    ("srt", "udp", "tcp", "http", "https"), "mpegts"
)
_PROTOCOLS = ",".join([*_FORMATS, "rtp", "tls", "crypto", "httpproxy"])  # and so no local files
_FRAGMENTS = "+frag_keyframe+delay_moov+default_base_moof"  # an MP4 that needs no index at its end


def check_scheme(address: Address) -> None:
    if (kind := scheme(address)) and kind not in _FORMATS:
        raise DerainError(f"{kind} is not one of the kinds of stream: {', '.join(_FORMATS)}")
    if kind == "srt" and not shutil.which("ffmpeg"):
        raise DerainError("SRT needs the ffmpeg program on the PATH, as PyAV is built without it")


@contextmanager
def receive(address: str, timeout: float) -> Iterator[InputContainer]:
    options = {"format_whitelist": f"{DEMUXERS},rtsp,rtp,hls,mpjpeg,live_flv,aac"}
    with ExitStack() as stack:
        source: Any = address
        if address == PIPE:
            if os.isatty(0):
                raise DerainError("standard input is a terminal; pipe a video into it")
            source, options = "pipe:0", {"format_whitelist": DEMUXERS, "protocol_whitelist": "pipe"}
        elif scheme(address) == "srt":
            source = stack.enter_context(closing(Relay(address, "pipe:1", timeout)))
        else:
            options |= _network(address, timeout) | {"protocol_whitelist": _PROTOCOLS}
            options |= {"overrun_nonfatal": "1", "analyzeduration": _micro(2)}
        limit = timeout if source is address else None  # a pipe may rest for as long as it likes
        container = av.open(
            source, container_options=options, timeout=limit, metadata_errors="replace"
        )
        yield stack.enter_context(container)


@contextmanager
def send(address: Address, timeout: float, endless: bool) -> Iterator[OutputContainer]:
    """A file that an endless stream goes into stays playable if the run is killed."""
    options = {"flush_packets": "1", "max_interleave_delta": _micro(0.5)} if endless else {}
    with ExitStack() as stack:
        if isinstance(address, Path):
            output = stack.enter_context(open_output(address, options=options))
            if endless and output.format.name in ("mp4", "mov", "ipod"):
                output.container_options["movflags"] = _FRAGMENTS
            yield output
            return
        target: Any = address
        kind = _FORMATS.get(scheme(address) or "", "yuv4mpegpipe")
        if address == PIPE:
            target = "pipe:1"
        elif scheme(address) == "srt":
            target = stack.enter_context(closing(Relay("pipe:0", address, timeout)))
        else:
            options |= _network(address, timeout)
            options |= {"pkt_size": "1316"} if scheme(address) == "udp" else {}
        yield stack.enter_context(open_output(target, kind, options))


def _network(address: str, timeout: float) -> dict[str, str]:
    options = {"rw_timeout": _micro(timeout), "tls_verify": "1"}
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    if _FORMATS[scheme(address) or ""] == "rtsp":  # over UDP, a lost packet smears the picture
        options |= {"rtsp_transport": "tcp", "timeout": _micro(timeout)}
    return options


def _micro(seconds: float) -> str:
    return str(round(seconds * 1e6))
