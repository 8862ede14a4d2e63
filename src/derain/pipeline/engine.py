"""The streaming loop: frames in, the same frames out with their rain subtracted."""

import math
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from derain.alignment.flow import Guide
from derain.alignment.kit import Array, kit_for
from derain.alignment.stack import aligned_stack
from derain.errors import DerainError
from derain.pipeline.shots import F, Link, Sight, link, pad
from derain.pipeline.tiles import Encoded, Tiler
from derain.runtime import WORKERS, Runtime
from derain.threads import Inline, in_order

T = TypeVar("T")
EVERY_FRAME = range(sys.maxsize)


@dataclass
class Moment(Generic[F]):
    """A frame and its repeats. The first stands for all of them as a neighbour."""

    sights: list[Sight[F]]  # those that are wanted and not yet handed on
    size: tuple[int, int]
    picture: Array  # luma, or RGB planes for a network that takes those
    guide: Guide
    arrival: Future[Link] | None  # from the moment before

    def flow(self) -> Array | None:
        """None where a shot begins."""
        if self.arrival is None or self.arrival.result().cut:
            return None
        return self.arrival.result().flow


@dataclass
class Place(Generic[F]):
    """A moment among the neighbours that are aligned to it."""

    window: list[Moment[F]]
    centre: int
    encoded: Future[Encoded] | None = None

    @property
    def moment(self) -> Moment[F]:
        return self.window[self.centre]

    def planes(self, runtime: Runtime, repeat: Sight[F] | None = None) -> Array:
        own = _picture(repeat, runtime) if repeat else self.moment.picture
        if not runtime.design.radius:
            return own
        flows = [moment.flow() for moment in self.window]
        cuts = [i for i, flow in enumerate(flows) if flow is None]
        start = max([0] + [i for i in cuts if i <= self.centre])
        end = min([len(flows)] + [i for i in cuts if i > self.centre])
        lumas = [moment.picture for moment in self.window[start:end]]
        centre = self.centre - start
        lumas[centre] = own
        steps = [flow for flow in flows[start + 1 : end] if flow is not None]
        return runtime.align(aligned_stack, lumas, steps, centre, runtime.design.motion)


def remove_rain(
    sights: Iterable[Sight[F]], runtime: Runtime, strength: float, wanted: range = EVERY_FRAME
) -> Generator[F, None, None]:
    """The frames whose numbers are `wanted`, lazily and in order, each changed in place."""
    design = runtime.design
    if strength == 0:
        yield from (sight.frame for sight in _until(sights, wanted, 0) if sight.number in wanted)
        return
    # Every job is queued after those that it waits for, so the pool cannot deadlock.
    # A GPU has a queue of its own, in which threads would only upset the order.
    with Inline() if runtime.resident else ThreadPoolExecutor(WORKERS) as pool:
        moments = _moments(_until(sights, wanted, design.context), runtime, wanted, pool)
        clean = partial(_clean, runtime, tiler := Tiler(runtime), strength)
        places = (Place(*around) for around in _windows(moments, design.radius))
        jobs = (
            pool.submit(clean, sight, window, centre)
            for window, centre in _windows(places, design.reach)
            for sight in _take(window, centre, lambda p: tiler.encode(p.planes(runtime)), pool)
        )
        yield from in_order(jobs, WORKERS + 1)


def _until(sights: Iterable[Sight[F]], wanted: range, context: int) -> Iterator[Sight[F]]:
    """Stop once `context` moments have begun after the wanted frames."""
    for sight in sights:
        yield sight
        context -= sight.number >= wanted.stop and sight.begins
        if sight.number >= wanted.stop - 1 and context <= 0:
            return


def _moments(
    sights: Iterable[Sight[F]], runtime: Runtime, wanted: range, pool: Executor
) -> Iterator[Moment[F]]:
    """Each as soon as it begins. Its repeats join it before the next one does."""
    moment: Moment[F] | None = None
    for sight in sights:
        mine = [sight] if sight.number in wanted else []
        if moment and not sight.begins:
            moment.sights += mine
            continue
        picture, arrival = _picture(sight, runtime), None
        luma = picture if picture.ndim == 2 else runtime.place(sight.look.luma)
        guide = runtime.align(Guide.of, luma)
        if moment and moment.size == sight.look.size:
            arrival = pool.submit(runtime.align, link, moment.guide, guide, runtime.design.motion)
        yield (moment := Moment(mine, sight.look.size, picture, guide, arrival))


def _windows(items: Iterable[T], radius: int) -> Iterator[tuple[list[T], int]]:
    """Each item among its neighbours, with its place in that list."""
    recent: deque[T] = deque(maxlen=2 * radius + 1)
    for item in items:
        recent.append(item)
        if len(recent) > radius:
            yield list(recent), len(recent) - 1 - radius
    for centre in range(max(len(recent) - radius, 0), len(recent)):
        yield list(recent), centre


def _take(
    window: list[Place[F]], centre: int, encode: Callable[[Place[F]], Encoded], pool: Executor
) -> list[Sight[F]]:
    """The frames of the central moment, with the features that they share on their way."""
    moment = window[centre].moment
    sights, moment.sights = moment.sights, []
    if sights and len(window) > 1:
        for place in window:
            place.encoded = place.encoded or pool.submit(encode, place)
    return sights


def _clean(
    runtime: Runtime,
    tiler: Tiler,
    strength: float,
    sight: Sight[F],
    window: Sequence[Place[F]],
    centre: int,
) -> F:
    design, place = runtime.design, window[centre]
    if place.encoded and sight.begins:
        own = place.encoded.result()
    else:
        own = tiler.encode(place.planes(runtime, None if sight.begins else sight))
    near = [
        encoded.result()
        for i in (centre - 1, centre + 1)
        if 0 <= i < len(window)
        and window[max(i, centre)].moment.flow() is not None
        and (encoded := window[i].encoded)
    ]
    # At the end of a shot, the one neighbour serves for both.
    sides = [(near or [own])[0], (near or [own])[-1]] if design.reach else []
    height, width = sight.look.size
    rain = tiler.decode([own, *sides])[:, :height, :width]
    if not math.isfinite(abs(rain).max()):
        raise DerainError("the model gave values that are not finite; check its weights")
    rain = rain[0] if design.colours == 1 else kit_for(rain).merge(list(rain))
    sight.frame.subtract(runtime.hand_back(rain, sight.look.luma), strength)
    return sight.frame


def _picture(sight: Sight, runtime: Runtime) -> Array:
    if runtime.design.colours == 1:
        return runtime.place(sight.look.luma)
    return runtime.place(pad(sight.frame.rgb())).swapaxes(1, 2).swapaxes(0, 1)
