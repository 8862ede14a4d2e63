"""Open network streams and pipes, with a limit on every wait for the network."""

import errno
import io
import os
import shutil
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, cast

import av
from av.container import InputContainer, OutputContainer

from derain.addresses import PIPE, Address, scheme
from derain.errors import DerainError
from derain.files import DEMUXERS
from derain.video.network.detached import open_detached
from derain.video.network.relay import Relay
from derain.video.network.web import TRUST_ADVICE, WebClient, open_playlist
from derain.video.read.opening import open_input
from derain.video.write.containers import open_output

FAILURES = (av.FFmpegError, OSError)
FRAGMENTS = "+frag_keyframe+delay_moov+default_base_moof"  # an MP4 that needs no index at its end
PROMPT = {"flush_packets": "1", "max_interleave_delta": "500000"}  # no packet waits for long

_FORMATS = {"rtsp": "rtsp", "rtsps": "rtsp", "rtmp": "flv", "rtmps": "flv"} | dict.fromkeys(
    ("srt", "udp", "tcp", "http", "https"), "mpegts"
)
_OVER_TLS = ("rtsps", "rtmps", "https")
_PROTOCOLS = ",".join([*_FORMATS, "rtp", "tls", "httpproxy"])  # and so no local files
_STREAM_DEMUXERS = f"{DEMUXERS},rtsp,rtp,mpjpeg,live_flv,aac"


def check_scheme(address: Address) -> None:
    if (kind := scheme(address)) and kind not in _FORMATS:
        raise DerainError(f"{kind} is not one of the kinds of stream: {', '.join(_FORMATS)}")
    if kind == "srt" and not shutil.which("ffmpeg"):
        raise DerainError("SRT needs the ffmpeg program on the PATH, as PyAV is built without it")


def is_timeout(error: BaseException) -> bool:
    return isinstance(error, av.ExitError | TimeoutError)


def reason(error: BaseException) -> str:
    """What went wrong, without the address, which FFmpeg's errors quote with its password."""
    if isinstance(error, DerainError):
        return str(error)
    if is_timeout(error):
        return "no answer came in time"
    return getattr(error, "strerror", None) or type(error).__name__


@contextmanager
def receive(address: str, timeout: float, probe: float) -> Iterator[InputContainer]:
    """A URL or a pipe. At most `probe` seconds of a URL's stream are read to learn its tracks."""
    kind = scheme(address)
    with ExitStack() as stack:
        if not kind:  # a pipe may rest for as long as it likes
            if address == PIPE and os.isatty(0):
                raise DerainError("standard input is a terminal; pipe a video into it")
            name = "fd:" if address == PIPE else f"file:{address}"
            yield stack.enter_context(_open(name, {"protocol_whitelist": "fd,file"}))
        elif kind == "srt":
            relay = stack.enter_context(closing(Relay(address, "pipe:1", timeout)))
            yield stack.enter_context(_open(relay, {"analyzeduration": _micro(probe)}))
        else:
            yield _open_url(_lower_scheme(address), timeout, probe, stack)


class Sending(NamedTuple):
    container: OutputContainer
    is_connected: Callable[[], bool] = lambda: True  # a server takes a while to accept a stream


@contextmanager
def send(address: Address, timeout: float, endless: bool) -> Iterator[Sending]:
    """A file that an endless stream goes into stays playable if the run is killed."""
    options, kind = dict(PROMPT) if endless else {}, scheme(address)
    with ExitStack() as stack:
        if isinstance(address, Path):
            output = stack.enter_context(open_output(address, options=options))
            if endless and output.format.name in ("mp4", "mov", "ipod"):
                output.container_options["movflags"] = FRAGMENTS
            yield Sending(output)
        elif not kind:
            pipe = stack.enter_context(_open_pipe(address))
            yield Sending(stack.enter_context(open_output(pipe, "yuv4mpegpipe", options)))
        elif kind == "srt":
            relay = stack.enter_context(closing(Relay("pipe:0", address, timeout)))
            output = stack.enter_context(open_output(relay, _FORMATS[kind], options))
            yield Sending(output, relay.is_connected)
        else:
            options = _network(kind, timeout) | ({"pkt_size": "1316"} if kind == "udp" else {})
            url = _lower_scheme(address)
            detached = stack.enter_context(open_detached(url, _FORMATS[kind], options, timeout))
            with _explaining_tls(kind, detached.is_connected):
                yield Sending(cast(OutputContainer, detached), detached.is_connected)


def _open_url(url: str, timeout: float, probe: float, stack: ExitStack) -> InputContainer:
    kind = scheme(url) or ""
    options = {"analyzeduration": _micro(probe), "format_whitelist": _STREAM_DEMUXERS}
    # FFmpeg would follow a redirection out of TLS, and does not say why it distrusts a server.
    if kind != "https" or not WebClient(url, timeout).is_playlist():
        try:
            # A plain address is verified too, as it may be redirected to one over TLS.
            network = _network(kind, timeout) | _verified() | {"protocol_whitelist": _PROTOCOLS}
            network["overrun_nonfatal"] = "1"  # a burst over UDP costs packets, not the stream
            with _explaining_tls(kind, lambda: False):
                return stack.enter_context(_open(url, options | network, timeout))
        except av.ArgumentError:  # its format is not on the list, as HLS is not
            if kind != "http" or not WebClient(url, timeout).is_playlist():
                raise
    return stack.enter_context(open_playlist(WebClient(url, timeout), options))


def _open(
    source: str | Relay, options: dict[str, str], timeout: float | None = None
) -> InputContainer:
    options = {"format_whitelist": DEMUXERS} | options
    return open_input(source, options, timeout)


def _open_pipe(address: str) -> io.FileIO:
    """Through Python, which lets other threads run while the pipe's reader keeps it waiting."""
    return io.FileIO(1, "w", closefd=False) if address == PIPE else io.FileIO(address, "w")


def _network(kind: str, timeout: float) -> dict[str, str]:
    if _FORMATS[kind] == "rtsp":  # over UDP, a lost packet smears the picture
        options = {"rtsp_transport": "tcp", "timeout": _micro(timeout)}
    else:
        options = {"rw_timeout": _micro(timeout)}
    return options | (_verified() if kind in _OVER_TLS else {})


def _verified() -> dict[str, str]:
    authorities = ssl.get_default_verify_paths().cafile
    return {"tls_verify": "1"} | ({"ca_file": authorities} if authorities else {})


@contextmanager
def _explaining_tls(kind: str, is_connected: Callable[[], bool]) -> Iterator[None]:
    """All that FFmpeg says of a certificate which it refuses is "Input/output error"."""
    try:
        yield
    except av.FFmpegError as error:
        if error.errno != errno.EIO or kind not in _OVER_TLS or is_connected():
            raise
        raise ConnectionError(errno.EIO, f"TLS failed; {TRUST_ADVICE}") from None


def _lower_scheme(url: str) -> str:
    kind, colon, rest = url.partition(":")
    return kind.lower() + colon + rest


def _micro(seconds: float) -> str:
    return str(round(seconds * 1e6))
