"""Optical flow that follows the scene and not the rain.

A flow is float32 (H / 8, W / 8, 2): steps of (x, y) in full-size pixels.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, Self

from derain.alignment import arrays
from derain.alignment.kit import Array, kit_for

CELL = 8  # pixels along one side of a flow cell

_STEADY_BIAS = 1.2  # local motion must match this many times better than the camera's
_DAMPING = 3.0  # in squared grey levels a pixel: flatter areas keep their coarse flow


class Guide(NamedTuple):
    """A frame with its streaks thinned away, in grey levels at half and at quarter size."""

    half: Array
    quarter: Array

    @classmethod
    def of(cls, luma: Array) -> Self:
        """`luma` is float32 in 0..1, with sides that are multiples of `CELL`."""
        kit = kit_for(luma)
        # Streaks are thin, bright and near vertical, so a minimum across them hides most.
        half = kit.shrink(kit.erode(kit.levels(luma)), 2)
        return cls(half, kit.shrink(kit.erode(half), 2))


def estimate(first: Guide, second: Guide, fine: bool = False) -> Array:
    """Where each part of `first` lies in `second`. `fine` costs about five times as much."""
    flow = _refine(first.half, second.half, _search(first.quarter, second.quarter))
    if not fine:
        return flow
    if (kit := kit_for(flow)) is not arrays:  # a second step gains about half as much
        return _refine(first.half, second.half, flow)
    return kit.shrink(kit.polish(first.half, second.half, kit.enlarge(flow / 2, 4)), 4) * 2


def flows_along(lumas: Iterable[Array], fine: bool = False) -> list[Array]:
    """The flow from each frame of a shot to the next."""
    return [estimate(first, second, fine) for first, second in pairwise(map(Guide.of, lumas))]


def invert(flow: Array) -> Array:
    """The flow back, to first order."""
    return -kit_for(flow).sample(flow, flow / -CELL)


def chain(first: Array, then: Array) -> Array:
    """The flow of one step followed by another."""
    return first + kit_for(then).sample(then, first / CELL)


def _pool(picture: Array, factor: int) -> Array:
    """The local mean around each flow cell."""
    kit = kit_for(picture)
    return kit.smooth(kit.shrink(picture, factor))


def _search(first: Array, second: Array) -> Array:
    """Coarse flow from quarter-size guides."""
    kit = kit_for(first)
    local = kit.search(first, second)
    # Where the scene is plain, patches lock on to rain: prefer the motion of the whole frame.
    steady = kit.typical(local)
    local_error, steady_error = (
        _pool(kit.floats(kit.absdiff(first, kit.sample(second, steps))), 2)
        for steps in (local, steady)
    )
    moves = steady_error > _STEADY_BIAS * local_error
    return kit.where(moves[..., None], kit.shrink(local, 2), steady[0, 0]) * 4


def _refine(first: Array, second: Array, flow: Array) -> Array:
    """One Lucas-Kanade step on half-size guides, which brings the error under a pixel."""
    kit = kit_for(first)
    steps = kit.enlarge(flow / 2, 4)
    here, there = kit.floats(first), kit.sample(kit.floats(second), steps)
    dx, dy = kit.slopes(here + there, 0.25)
    explained = dx * steps[..., 0] + dy * steps[..., 1] + here - there
    prior = kit.smooth(flow) * (_DAMPING / 2)
    xx, xy, yy = _pool(dx * dx, 4) + _DAMPING, _pool(dx * dy, 4), _pool(dy * dy, 4) + _DAMPING
    x, y = _pool(dx * explained, 4) + prior[..., 0], _pool(dy * explained, 4) + prior[..., 1]
    scale = 2 / (xx * yy - xy * xy)
    return kit.merge([(yy * x - xy * y) * scale, (xx * y - xy * x) * scale])
