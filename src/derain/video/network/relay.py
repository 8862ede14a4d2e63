"""Reach SRT, which PyAV is built without, through the ffmpeg program."""

import errno
import os
import subprocess
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

A = TypeVar("A")
R = TypeVar("R")


class Relay:
    """A file whose transport stream ffmpeg copies from `source` to `target`, one of them a pipe."""

    def __init__(self, source: str, target: str, timeout: float) -> None:
        reading, pipe, nowhere = target == "pipe:1", subprocess.PIPE, subprocess.DEVNULL
        self._process = subprocess.Popen(
            [
                *("ffmpeg", "-nostdin", "-analyzeduration", "1M", "-f", "mpegts", "-i", source),
                *("-map", "0", "-c", "copy", "-flush_packets", "1", "-f", "mpegts", target),
            ],
            bufsize=0,
            stdin=nowhere if reading else pipe,
            stdout=pipe if reading else nowhere,
            stderr=nowhere,  # its log would show the passphrase
        )
        weakref.finalize(self, self._process.kill)  # also at exit, if its thread is left waiting
        pipe_end = self._process.stdout or self._process.stdin
        assert pipe_end
        self._pipe = pipe_end
        self._timeout, self._reading = timeout, reading

    def read(self, size: int) -> bytes:
        return self._in_time(self._pipe.read, size)

    def write(self, data: bytes) -> int:
        return self._in_time(self._pipe.write, data)

    def close(self) -> None:
        self._pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self._reading else self._timeout)
        self._process.kill()
        if self._process.wait() and not self._reading:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))

    def _in_time(self, transfer: Callable[[A], R], argument: A) -> R:
        """ffmpeg's own limits do not cover every wait, so a stalled one is killed."""
        watchdog = threading.Timer(self._timeout, self._process.kill)
        watchdog.start()
        try:
            return transfer(argument)
        finally:
            watchdog.cancel()
