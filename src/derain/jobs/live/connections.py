"""Open a live job's input."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from derain.addresses import CAMERA, Address, scheme
from derain.options import Notes, Options
from derain.video.network.streams import receive
from derain.video.protocols import Reader
from derain.video.read.choose import open_reader
from derain.video.read.reader import VideoReader
from derain.video.read.webcam import WebcamReader
lazy from derain.video.decoded import Decoded
lazy from derain.video.stills.still import Still

type LiveReader = Reader[Still | Decoded]


@contextmanager
def connect(source: Address, options: Options, notes: Notes, probe: float) -> Iterator[LiveReader]:
    """At most `probe` seconds of a stream are read to learn its tracks and its rate."""
    with ExitStack() as stack:
        if isinstance(source, Path):
            yield stack.enter_context(closing(open_reader(source, options.rate, notes, True)))
        elif camera := CAMERA.fullmatch(source):
            yield stack.enter_context(closing(WebcamReader(int(camera[1]))))
        else:
            container = stack.enter_context(receive(source, options.timeout, probe))
            if remote := bool(scheme(source)):  # a server may echo the password in any tag
                for tags in (container.metadata, *(track.metadata for track in container.streams)):
                    for key in [key for key, text in tags.items() if "://" in text or "@" in text]:
                        del tags[key]
            sized = container.format.name != "hls" and (container.size or 0) > 0
            endless = remote and not sized and not container.duration
            yield VideoReader(container, options.rate, notes, keep_tracks=True, endless=endless)


def back_off() -> Iterator[float]:
    """Seconds to wait before each further attempt."""
    yield from (0.25, 0.5, 1)
    while True:
        yield 2
