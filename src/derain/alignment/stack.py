"""The network's input: a frame and its four neighbours, aligned to it."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from derain.alignment.warp import CELL, chain, enlarge, invert, warp

RADIUS = 2  # neighbours on each side
PLANES = 2 * RADIUS + 1
MULTIPLE = 16  # of each side, for the network's strides
MIN_SIDE = 64  # the flow search needs room for its patches


def pad(picture: np.ndarray) -> np.ndarray:
    """Extend a picture below and to the right, to a size that the flow and the networks take."""
    below, right = (max(MIN_SIDE - side, -side % MULTIPLE) for side in picture.shape[:2])
    if not (below or right):
        return picture
    return cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)


def aligned_stack(
    lumas: Sequence[np.ndarray], flows: Sequence[np.ndarray], centre: int, motion: bool = False
) -> np.ndarray:
    """Planes (5, H, W) in the order t, t - 1, t + 1, t - 2, t + 2, as float32.

    `flows[i]` leads from `lumas[i]` to `lumas[i + 1]`. At the ends of a shot, a missing
    neighbour is replaced by its opposite, or else by the nearer one on its side. With `motion`,
    four more planes hold the (x, y) steps to the second plane's frame and to the third's,
    and the further neighbours are sampled as sharply as the nearer.
    """
    stack = np.empty((PLANES + (4 if motion else 0), *lumas[centre].shape), np.float32)
    planes = dict(zip((0, -1, 1, -2, 2), stack, strict=False))
    present = {offset for offset in planes if 0 <= centre + offset < len(lumas)}
    planes[0][...] = lumas[centre]
    paths: dict[int, np.ndarray] = {}
    for side in (-1, 1):
        for offset in sorted(present & {side, 2 * side}, key=abs):
            index = centre + offset
            step = flows[index - 1] if side > 0 else invert(flows[index])
            paths[offset] = step if offset == side else chain(paths[side], step)
            warp(lumas[index], paths[offset], planes[offset], motion or offset == side)
    for offset in planes.keys() - present:
        choices = (-offset, offset // 2, -offset // 2, 0)
        planes[offset][...] = planes[next(choice for choice in choices if choice in present)]
    for plane, (side, axis) in zip(stack[PLANES:], product((-1, 1), (0, 1)), strict=False):
        flow = paths.get(side, paths.get(-side))
        plane[...] = 0 if flow is None else enlarge(flow[..., axis], CELL)
    return stack
