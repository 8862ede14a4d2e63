"""Send a stream without ever holding up the process's other threads.

PyAV keeps Python's global lock while an output connects and while it closes. A server that does
not answer would stop every camera, and Ctrl-C too. FFmpeg's `fifo` muxer does both on a thread of
its own, and leaves the caller to wait in `mux`, where the lock is free.
"""

import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import av

_UNDER_WAY = 4  # packets that the queue and the interleaving take before any has been sent
_TIMEOUTS_TO_END = 5  # a stalled output waits once for its write, and then for each farewell


class Detached:
    """Stands in for an output container of the given format."""

    def __init__(self, url: str, format: str, options: dict[str, str]) -> None:
        """The muxer refuses `options` that neither the format nor the protocol knows."""
        like = av.open(io.BytesIO(), "w", format)
        self.format, self.supported_codecs = like.format, like.supported_codecs
        quoted = {key: value.replace("'", r"'\''") for key, value in options.items()}
        fifo_options = {
            "fifo_format": format,
            "format_opts": ":".join(f"{key}='{value}'" for key, value in quoted.items()),
            "queue_size": "1",  # so that `mux` waits for the network, and reports its errors
            "max_interleave_delta": "1",
        }
        self._fifo = av.open(url, "w", "fifo", container_options=fifo_options)
        self._packets = 0

    def is_connected(self) -> bool:
        """Whether the server has accepted the stream."""
        return self._packets > _UNDER_WAY

    def mux(self, packets: av.Packet | Sequence[av.Packet]) -> None:
        for packet in [packets] if isinstance(packets, av.Packet) else packets:
            self._fifo.mux(_copied(packet))
            self._packets += 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fifo, name)


@contextmanager
def open_detached(
    url: str, format: str, options: dict[str, str], timeout: float
) -> Iterator[Detached]:
    """Closing waits for FFmpeg's thread, so it is put off while that thread may be stalled."""
    output = Detached(url, format, options)
    try:
        yield output
    except ConnectionError:  # the server has hung up, so nothing waits for it
        _discard(output)
        raise
    except BaseException:
        later = threading.Timer(_TIMEOUTS_TO_END * timeout, _discard, [output])
        later.daemon = True
        later.start()
        raise
    output.close()


def _copied(packet: av.Packet) -> av.Packet:
    """Freeing memory that Python owns takes the lock, which `close` holds as it waits."""
    copy = av.Packet(packet.size)
    copy.update(bytes(packet))
    for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
        if (value := getattr(packet, name)) is not None:
            setattr(copy, name, value)
    return copy


def _discard(output: Detached) -> None:
    with suppress(av.FFmpegError):
        output.close()
