"""A VapourSynth filter. Needs the `vapoursynth` extra.

VapourSynth asks for frames in any order, while an engine takes them in a row. So a `_Run` feeds
one engine for as long as the requests move forwards, and a request from elsewhere begins another.

A callback that waited for a source frame could deadlock VapourSynth. Each request therefore has
two steps: `plan` names the source frames that its run still lacks, and `finish` is handed them.
"""

import sys
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future
from os import PathLike

import numpy as np

from derain.api import load
from derain.engine.backend import Backend
from derain.engine.engine import Output
from derain.engine.repeats import MAX_REPEATS
from derain.engine.settings import Settings, When
from derain.errors import DerainError, needs_extra
from derain.frames.frame import check_size
from derain.frames.planar import Levels, Planar, shares_of_luma

with needs_extra("vapoursynth"):
    import vapoursynth as vs

_BT709 = 1
_RUNS = 2  # that are kept, for a script that reads the clip in two places at once


def derain(
    clip: vs.VideoNode,
    model: str | PathLike[str] = "fast",
    strength: float = 1.0,
    device: str = "auto",
    *,
    when: When = "auto",
) -> vs.VideoNode:
    """Any planar YUV, grey or RGB clip. Frames may be asked for in any order.

    A new shot begins at `_SceneChangePrev` and after `_SceneChangeNext`.
    """
    settings, layout = Settings(strength, when), clip.format
    if not clip.width or layout.color_family == vs.UNDEFINED:
        raise DerainError("the clip must have one size and one format")
    check_size(clip.width, clip.height)
    if layout.sample_type == vs.INTEGER and layout.bits_per_sample > 16:
        raise DerainError(f"integer samples may have up to 16 bits, not {layout.bits_per_sample}")
    if layout.sample_type == vs.FLOAT and layout.bits_per_sample == 16:  # OpenCV needs 32
        single = clip.std.Expr("x", format=layout.replace(bits_per_sample=32))
        return derain(single, model, strength, device, when=when).std.Expr("x", format=layout)
    backend = load(model, device).backend
    # Requests that overlap in time ask for the same source frames, as far ahead as the engine
    # looks. VapourSynth's own choice of cache is smaller than that.
    source = clip.std.SetFrameProps()
    source.std.SetVideoCache(
        mode=1, fixedsize=1, maxsize=backend.engine(settings).latency + 2 * _slack()
    )
    blank = clip.std.BlankClip(keep=True)
    runs = deque[_Run](maxlen=_RUNS)

    def plan(n: int) -> vs.VideoNode:
        if not (run := next((run for run in runs if run.is_near(n)), None)):
            runs.appendleft(run := _Run(backend, settings, n, len(source)))
        result, numbers = run.request(n)

        def finish(n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
            return run.finish(result, dict(zip(numbers, f[2:], strict=True)))

        # With two clips or more, `f` is always a list.
        return blank.std.ModifyFrame([blank, blank, *(source[i] for i in numbers)], finish)

    return blank.std.FrameEval(plan, clip_src=source)


def _slack() -> int:
    """The frames by which requests may overtake each other."""
    return vs.core.num_threads + 4


class _Run:
    """An engine that derains from one frame onwards. `request` serves one thread at a time."""

    def __init__(self, backend: Backend, settings: Settings, first: int, length: int) -> None:
        # An engine finds out within a few frames which of them repeat others.
        start = max(first - backend.engine(settings).history - MAX_REPEATS, 0)
        self._engine = backend.engine(settings, start, range(first, sys.maxsize))
        self._length, self._lock = length, threading.Lock()
        self._slack = _slack()
        self._oldest = self._newest = first  # of the frames that are kept, and of those asked for
        self._fetched, self._finished = start, first  # the numbers that come next
        self._sources = deque[vs.VideoFrame]()  # fetched, but not yet pushed
        self._copies: dict[int, vs.VideoFrame] = {}  # in the engine
        self._results = defaultdict[int, Future[vs.VideoFrame]](Future)
        self._shot_ended = False
        self._error: Exception | None = None

    def is_near(self, number: int) -> bool:
        return not self._error and self._oldest <= number <= self._newest + self._slack

    def request(self, number: int) -> tuple[Future[vs.VideoFrame], range]:
        """Where the frame will be put, and the source frames that it may take to finish it."""
        result, self._newest = self._results[number], max(self._newest, number)
        while self._oldest < min(self._finished, self._newest - self._slack):
            del self._results[self._oldest]
            self._oldest += 1
        return result, range(self._fetched, min(number + self._engine.latency + 1, self._length))

    def finish(
        self, result: Future[vs.VideoFrame], sources: dict[int, vs.VideoFrame]
    ) -> vs.VideoFrame:
        with self._lock:
            while self._fetched in sources:
                self._sources.append(sources[self._fetched])
                self._fetched += 1
            while not result.done():
                if self._error:
                    raise self._error
                try:
                    self._keep(self._advance())
                except Exception as error:
                    self._error = error
        return result.result()

    def _advance(self) -> list[Output[Planar]]:
        if self._engine.next_number == self._length:
            return self._engine.flush()
        source = self._sources.popleft()
        begins_shot = self._shot_ended or source.props.get("_SceneChangePrev")
        self._shot_ended = bool(source.props.get("_SceneChangeNext"))
        outputs = self._engine.flush() if begins_shot else []
        frame = source.copy()
        if self._engine.next_number in self._engine.wanted:
            self._copies[self._engine.next_number] = frame
        return outputs + self._engine.push(_as_planar(frame))

    def _keep(self, outputs: list[Output[Planar]]) -> None:
        for output in outputs:
            frame = self._copies.pop(output.number)
            frame.props["DerainRain"] = float(output.rain)
            self._results[output.number].set_result(frame)
            self._finished = output.number + 1


def _as_planar(frame: vs.VideoFrame) -> Planar:
    """It shares the frame's memory."""
    layout, props = frame.format, frame.props
    is_rgb = layout.color_family == vs.RGB
    bits = None if layout.sample_type == vs.FLOAT else layout.bits_per_sample
    return Planar(
        [np.asarray(plane) for plane in frame],
        Levels.of(bits, full_range=props.get("_Range", is_rgb) == 1),
        is_rgb,
        shares_of_luma(props.get("_Matrix", _BT709)),
        interlaced=bool(props.get("_FieldBased")),
    )
