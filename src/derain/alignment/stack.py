"""The network's input: a frame and its four neighbours, aligned to it."""

from collections.abc import Sequence

import numpy as np

from derain.alignment.flow import chain, invert, warp

RADIUS = 2  # neighbours on each side
PLANES = 2 * RADIUS + 1
MULTIPLE = 16  # of each side, for the network's strides
MIN_SIDE = 64  # the flow search needs room for its patches


def aligned_stack(
    lumas: Sequence[np.ndarray], flows: Sequence[np.ndarray], centre: int
) -> np.ndarray:
    """Planes (5, H, W) in the order t, t - 1, t + 1, t - 2, t + 2, as float32.

    `flows[i]` leads from `lumas[i]` to `lumas[i + 1]`. At the ends of a shot, a missing
    neighbour is replaced by its opposite, or else by the nearer one on its side.
    """
    stack = np.empty((PLANES, *lumas[centre].shape), np.float32)
    planes = dict(zip((0, -1, 1, -2, 2), stack, strict=True))
    present = {offset for offset in planes if 0 <= centre + offset < len(lumas)}
    planes[0][...] = lumas[centre]
    for side in (-1, 1):
        path = None
        for offset in sorted(present & {side, 2 * side}, key=abs):
            index = centre + offset
            step = flows[index - 1] if side > 0 else invert(flows[index])
            path = step if path is None else chain(path, step)
            warp(lumas[index], path, planes[offset], sharp=offset == side)
    for offset in planes.keys() - present:
        choices = (-offset, offset // 2, -offset // 2, 0)
        planes[offset][...] = planes[next(choice for choice in choices if choice in present)]
    return stack
