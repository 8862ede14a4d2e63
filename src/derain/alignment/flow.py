"""Optical flow that follows the scene and not the rain."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from derain.alignment.warp import (
    CELL,
    UNUSED,
    block_means,
    enlarge,
    halve,
    sample,
    sample_along,
    shrink,
)

_ACROSS_STREAKS = np.ones((1, 3), np.uint8)
_GLOBAL_BIAS = 1.2  # local motion must match this many times better than the camera's
_DAMPING = 3.0  # in squared grey levels a pixel: flatter areas keep their coarse flow
_OUTLIER = 14.0  # grey levels; in a robust step, a pixel that changes by so much counts half
_SMOOTHNESS = 40.0  # twice OpenCV's own, as streaks outweigh a plain scene


class Pyramid(NamedTuple):
    """A frame with its streaks thinned away, in 8 bits at half and at quarter size."""

    half: np.ndarray
    quarter: np.ndarray

    @classmethod
    def of(cls, luma: np.ndarray) -> Self:
        """`luma` is uint8, or float32 in 0..1. Its sides are multiples of `CELL`."""
        levels = luma if luma.dtype == np.uint8 else cv2.convertScaleAbs(luma, alpha=255)
        # Streaks are thin, bright and near vertical, so a minimum across them hides most.
        half = shrink(cv2.erode(levels, _ACROSS_STREAKS), 2)
        return cls(half, shrink(cv2.erode(half, _ACROSS_STREAKS), 2))


def estimate(first: Pyramid, second: Pyramid, refinements: int = 0) -> np.ndarray:
    """Where each part of `first` lies in `second`. Each refinement costs about as much again."""
    flow = lucas_kanade(first.half, second.half, search(first.quarter, second.quarter))
    return _variational(first.half, second.half, flow, refinements) if refinements else flow


def is_cut(first: Pyramid, second: Pyramid, flow: np.ndarray) -> bool:
    """Two frames lie across a cut if their flow does not explain the second."""
    here, there = (shrink(frame.quarter, 2).astype(np.float32) for frame in (first, second))
    there = sample(there, flow / CELL) if flow.any() else there
    # In grey levels. Downpours and fast pans stay under 0.2 of the contrast; cuts start near 0.3.
    if (error := cv2.norm(here, there, cv2.NORM_L1) / here.size) <= 6:
        return False
    contrast = sum(abs(picture - picture.mean()).mean() for picture in (here, there))
    return bool(error > 0.24 * (contrast + 8))


def follows(first: Pyramid, second: Pyramid) -> bool:
    """Whether two frames belong to one shot."""
    if first.half.shape != second.half.shape:
        return False
    at_rest = np.zeros((*(side // 2 for side in first.quarter.shape), 2), np.float32)
    return not (is_cut(first, second, at_rest) and is_cut(first, second, estimate(first, second)))


def _smooth(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (7, 7), 1.4)


def _pool(picture: np.ndarray, factor: int) -> np.ndarray:
    """The local mean around each flow cell."""
    return _smooth(block_means(picture, factor))


def search(
    first: np.ndarray, second: np.ndarray, stride: int = 6, robust: bool = False
) -> np.ndarray:
    """Coarse flow at quarter size, by dense inverse search (Kroeger et al., 2016).

    If `robust`, the pictures hold less rain, so local motion needs no margin over the camera's.
    A margin loses the fine ground near a moving camera.
    """
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    solver.setFinestScale(0)
    solver.setPatchStride(stride)
    solver.setGradientDescentIterations(8)
    local = solver.calc(first, second, UNUSED)
    # Where the scene is plain, patches lock on to rain: prefer the motion of the whole frame.
    ranked = np.sort(local[::4, ::4].reshape(-1, 2).T)
    camera = ranked[:, ranked.shape[1] // 2]
    local_error, camera_error = (
        _pool(cv2.absdiff(first, sample(second, steps)).astype(np.float32), 2)
        for steps in (local, cv2.repeat(camera[None, None], *first.shape))
    )
    moves = camera_error > (1 if robust else _GLOBAL_BIAS) * local_error
    return np.where(moves[..., None], halve(local), camera) * 4


def lucas_kanade(
    first: np.ndarray, second: np.ndarray, flow: np.ndarray, robust: bool = False
) -> np.ndarray:
    """One step at half size, which brings the error under a pixel.

    If `robust`, a pixel counts for less the more it changes, as it may lie under a streak.
    """
    across, down = (enlarge(steps, 4) for steps in cv2.split(flow / 2))
    here, there = first.astype(np.float32), sample_along(second.astype(np.float32), across, down)
    both = here + there
    dx, dy = (cv2.Sobel(both, -1, x, 1 - x, ksize=1, scale=0.25) for x in (1, 0))
    explained = np.subtract(here, there, here)
    by_x, by_y = dx, dy
    if robust:
        doubt = cv2.multiply(explained, explained, there, 1 / _OUTLIER**2)
        doubt += 1
        by_x, by_y = dx / doubt, dy / doubt
    cv2.accumulateProduct(dx, across, explained)
    cv2.accumulateProduct(dy, down, explained)
    pairs = (by_x, dx), (by_x, dy), (by_y, dy), (by_x, explained), (by_y, explained)
    xx, xy, yy, x, y = (_pool(np.multiply(a, b, both), 4) for a, b in pairs)
    prior = _smooth(flow) * (_DAMPING / 2)
    steps = solve(xx + _DAMPING, xy, yy + _DAMPING, x + prior[..., 0], y + prior[..., 1])
    return cv2.merge(steps) * 2


def solve(
    xx: np.ndarray, xy: np.ndarray, yy: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lucas-Kanade's two normal equations, for the step in x and in y at each place."""
    determinant = xx * yy - xy * xy
    return (yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant


def _variational(
    first: np.ndarray, second: np.ndarray, flow: np.ndarray, rounds: int
) -> np.ndarray:
    """Variational refinement at half size (Brox et al., 2004)."""
    solver = cv2.VariationalRefinement.create()
    solver.setAlpha(_SMOOTHNESS)
    solver.setFixedPointIterations(rounds)
    return shrink(solver.calc(first, second, enlarge(flow / 2, 4)), 4) * 2
