"""Keep up with a camera: read all that it sends, and hand on only the newest frames."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

from derain.options import Tally
from derain.video.decoded import Decoded

BACKLOG = 16  # frames that may wait, which rides out a burst from the network


def newest(frames: Generator[Decoded, None, None], tally: Tally) -> Generator[Decoded, None, None]:
    """The oldest waiting frame is dropped for each one too many. Its sound goes with the next."""
    waiting, changed = deque[Decoded](), threading.Condition()
    stop, outcome = threading.Event(), list[BaseException | None]()

    def read() -> None:
        error = None
        try:
            with closing(frames):
                for frame in frames:
                    with changed:
                        waiting.append(frame)
                        if len(waiting) > BACKLOG:
                            lost = waiting.popleft()
                            waiting[0].packets[:0] = lost.packets
                            tally.dropped += 1
                        changed.notify()
                    if stop.is_set():
                        break
        except BaseException as caught:
            error = caught
        with changed:
            outcome.append(error)
            changed.notify()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: waiting or outcome)
                frame = waiting.popleft() if waiting else None
            if frame is None:
                break
            yield frame
        if outcome[0]:
            raise outcome[0]
    finally:
        stop.set()
        reader.join()


def paced(frames: Iterable[Decoded]) -> Generator[Decoded, None, None]:
    """No sooner than their times say, for a source that comes in bursts or all at once."""
    origin = None
    for frame in frames:
        origin = origin or time.monotonic() - float(frame.time)
        time.sleep(min(max(origin + frame.time - time.monotonic(), 0), 1))
        yield frame


def back_off() -> Iterator[float]:
    """Seconds to wait before each further attempt."""
    yield from (0.25, 0.5, 1, 2, 4)
    while True:
        yield 8
