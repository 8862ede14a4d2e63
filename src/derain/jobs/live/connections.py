"""Open a live job's input, again and again if it is a camera, on one unbroken clock."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

from derain.addresses import CAMERA, PIPE, Address, public
from derain.errors import DerainError
from derain.files import is_picture
from derain.jobs.live.feed import back_off, paced
from derain.options import Options, Tally
from derain.video.decoded import Decoded, as_decoded
from derain.video.network.streams import FAILURES, TIMED_OUT, receive
from derain.video.read.folder import FolderReader
from derain.video.read.reader import VideoReader, open_file
from derain.video.read.webcam import WebcamReader

log = logging.getLogger(__name__)
Frames = Generator[Decoded, None, None]


def connections(
    source: Address, options: Options, tally: Tally
) -> Generator[tuple[Any, Frames], None, None]:
    """Each reader with its frames. The first attempt must succeed, or the address may be wrong."""
    clock, lost, waits = _Clock(), None, back_off()
    while True:
        with ExitStack() as stack:
            try:
                reader = _open(source, options, tally, stack)
                frames = stack.enter_context(closing(reader.frames()))
                if (first := next(frames, None)) is None:
                    raise ConnectionError(0, "no frame could be decoded")
            except (*FAILURES, DerainError) as error:
                if lost is None:
                    raise DerainError(_explain(error, options)) from None
            else:
                if lost is not None:
                    tally.reconnections += 1
                    log.warning("%s: connected again", public(source))
                timed = clock.continued(map(as_decoded, chain([first], frames)))
                in_bursts = (
                    isinstance(reader, VideoReader) and reader.container.format.name == "hls"
                )
                yield reader, paced(timed) if in_bursts and reader.endless else timed
                if not reader.endless:
                    tally.damaged = reader.damaged
                    return
                lost, waits = time.monotonic(), back_off()
                if options.reconnect:
                    log.warning("%s: the connection was lost; trying again", public(source))
        if (left := lost + options.reconnect - time.monotonic()) <= 0:
            tally.notes.add("the stream ended or could no longer be reached")
            return
        time.sleep(min(next(waits), left))


def _open(source: Address, options: Options, tally: Tally, stack: ExitStack) -> Any:
    if isinstance(source, Path):
        if source.is_dir() or is_picture(source):
            return FolderReader(source, options.rate, tally.notes)
        container = stack.enter_context(open_file(source))
    elif camera := CAMERA.fullmatch(source):
        return stack.enter_context(closing(WebcamReader(int(camera[1]))))
    else:
        container = stack.enter_context(receive(source, options.timeout))
    remote = isinstance(source, str) and source != PIPE
    if remote:  # a server may echo the address, and its password, in any tag
        for tags in (container.metadata, *(stream.metadata for stream in container.streams)):
            for key in [key for key, text in tags.items() if "://" in text or "@" in text]:
                del tags[key]
    sized = (container.size or 0) > 0 and container.format.name != "hls"
    endless = remote and not sized and not container.duration
    return VideoReader(container, options.rate, tally.notes, keep_tracks=True, endless=endless)


def _explain(error: Exception, options: Options) -> str:
    if isinstance(error, DerainError):
        return str(error)
    if isinstance(error, TIMED_OUT):
        return f"sent nothing for {options.timeout:g} seconds"
    return f"could not be read: {getattr(error, 'strerror', None)}"


class _Clock:
    """Each connection has times of its own. They are moved to follow on, after the real gap."""

    def __init__(self) -> None:
        self._last: tuple[Fraction, float] | None = None  # a frame's time, and when it came

    def continued(self, frames: Iterator[Decoded]) -> Frames:
        offset = None
        for frame in frames:
            if offset is None and self._last:
                gap = Fraction(round(1000 * (time.monotonic() - self._last[1])) + 1, 1000)
                offset = self._last[0] + gap - frame.time
            frame.delay(offset := offset or Fraction(0))
            self._last = frame.time, time.monotonic()
            yield frame
