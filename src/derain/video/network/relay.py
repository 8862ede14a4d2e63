"""Reach SRT, which PyAV is built without, through the ffmpeg program."""

import errno
import subprocess
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_GONE = "the SRT peer cannot be reached, or has hung up"


class Relay:
    """A file whose transport stream ffmpeg copies from `source` to `target`, one of them a pipe."""

    def __init__(self, source: str, target: str, timeout: float) -> None:
        self._timeout, self._reading = timeout, target == "pipe:1"
        progress = [] if self._reading else ["-progress", "pipe:1"]
        self._process = subprocess.Popen(
            [
                *("ffmpeg", "-nostdin", *progress, "-analyzeduration", "1M"),
                *("-f", "mpegts", "-i", source),
                *("-map", "0", "-c", "copy", "-flush_packets", "1", "-f", "mpegts", target),
            ],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # its log would show the passphrase
            start_new_session=True,  # or Ctrl-C would end it before its last packets
        )
        weakref.finalize(self, self._process.kill)  # also at exit, if its thread is left waiting
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        self._connected = threading.Event()
        if progress:
            threading.Thread(target=self._follow_progress, daemon=True).start()

    def is_connected(self) -> bool:
        """Whether the peer has accepted what is written."""
        return self._connected.is_set()

    def read(self, size: int) -> bytes:
        with self._in_time():
            return self._stdout.read(size)

    def write(self, data: bytes) -> int:
        try:
            with self._in_time():
                return self._stdin.write(data)
        except OSError:
            raise BrokenPipeError(errno.EPIPE, _GONE) from None

    def close(self) -> None:
        self._stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self._reading else self._timeout)
        self._process.kill()
        failed = self._process.wait()
        if self._reading:
            self._stdout.close()
        elif failed:
            raise BrokenPipeError(errno.EPIPE, _GONE)

    def _follow_progress(self) -> None:
        """ffmpeg reports it only while its output is open."""
        with self._stdout:
            while self._stdout.read(4096):
                self._connected.set()

    @contextmanager
    def _in_time(self) -> Iterator[None]:
        """ffmpeg's own limits do not cover every wait, so a stalled one is killed."""
        watchdog = threading.Timer(self._timeout, self._process.kill)
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()
