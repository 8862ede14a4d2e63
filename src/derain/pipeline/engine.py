"""The streaming loop: frames in, the same frames out with their rain subtracted."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import cv2
import numpy as np

from derain.alignment.flow import Guide
from derain.alignment.stack import RADIUS, aligned_stack
from derain.errors import DerainError
from derain.pipeline.shots import Look, is_repeat, link
from derain.pipeline.tiles import run_tiled
from derain.runtime import WORKERS, Runtime
from derain.threads import in_order
from derain.video.frame import Frame

F = TypeVar("F", bound=Frame)
MAX_REPEATS = 6  # frames that count as one moment: 5 pictures a second in a 30 fps file


@dataclass
class Moment(Generic[F]):
    """A frame and its repeats. The first stands for all of them as a neighbour."""

    frames: list[tuple[F, Look]]
    look: Look
    guide: Guide
    arrival: Future[np.ndarray | None] | None  # the flow from the moment before

    def flow(self) -> np.ndarray | None:
        """None where a shot begins."""
        return self.arrival.result() if self.arrival else None


def remove_rain(frames: Iterable[F], runtime: Runtime, strength: float) -> Generator[F, None, None]:
    """Lazily and in order. Each frame is changed in place."""
    if strength == 0:
        yield from frames
        return
    # Flows are queued before the jobs that wait for them, so the pool cannot deadlock.
    with ThreadPoolExecutor(WORKERS) as pool:
        clean = partial(_clean, runtime, strength)
        jobs = (
            pool.submit(clean, frame, look, window, centre)
            for window, centre in _windows(frames, pool)
            for frame, look in _take(window[centre])
        )
        yield from in_order(jobs, WORKERS + 1)


def _take(moment: Moment[F]) -> list[tuple[F, Look]]:
    frames, moment.frames = moment.frames, []
    return frames


def _windows(frames: Iterable[F], pool: Executor) -> Iterator[tuple[list[Moment[F]], int]]:
    """Each moment among its neighbours, with its place in that list."""
    recent: deque[Moment[F]] = deque(maxlen=2 * RADIUS + 1)
    for frame in frames:
        look, last = Look.of(frame.luma()), recent[-1] if recent else None
        if last and len(last.frames) < MAX_REPEATS and is_repeat(last.look, look):
            last.frames.append((frame, look))
            continue
        guide, arrival = Guide.of(look.luma), None
        if last and last.look.size == look.size:
            arrival = pool.submit(link, last.guide, guide)
        recent.append(Moment([(frame, look)], look, guide, arrival))
        if len(recent) > RADIUS:
            yield list(recent), len(recent) - 1 - RADIUS
    for centre in range(max(len(recent) - RADIUS, 0), len(recent)):
        yield list(recent), centre


def _clean(
    runtime: Runtime, strength: float, frame: F, look: Look, window: list[Moment[F]], centre: int
) -> F:
    flows = [moment.flow() for moment in window]
    cuts = [i for i, flow in enumerate(flows) if flow is None]
    start = max([0] + [i for i in cuts if i <= centre])
    end = min([len(window)] + [i for i in cuts if i > centre])
    lumas = [moment.look.luma for moment in window[start:end]]
    lumas[centre - start] = look.luma
    steps = [flow for flow in flows[start + 1 : end] if flow is not None]
    stack = aligned_stack(lumas, steps, centre - start)
    rain = run_tiled(runtime, stack)[: look.size[0], : look.size[1]]
    if not np.isfinite(cv2.sumElems(rain)[0]):
        raise DerainError("the model gave values that are not finite; check its weights")
    frame.subtract(rain, strength)
    return frame
