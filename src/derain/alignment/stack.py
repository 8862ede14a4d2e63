"""The network's input: a frame and its neighbours, aligned to it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import Literal

import cv2
import numpy as np

from derain.alignment.flow import Pyramid, estimate
from derain.alignment.stillness import estimate_where_moving
from derain.alignment.warp import CELL, chain, enlarge, invert, warp, warp_bytes

MULTIPLE = 16  # of each side, for the network's strides
MIN_SIDE = 64  # the flow search needs room for its patches

# A network must run with the method that it was trained with.
# "sparse": 8-bit luma, with flow and linear warps only where the picture moves.
# "robust": the same, with a flow that broad drops disturb less.
# "dense": float luma, with flow everywhere and cubic warps for the nearest neighbours.
# "fine": float luma, with refined flow and cubic warps. The stack ends in four planes of flow.
Method = Literal["sparse", "robust", "dense", "fine"]
ON_BYTES = ("sparse", "robust")


def find_flow(first: Pyramid, second: Pyramid, method: Method) -> np.ndarray:
    if method in ON_BYTES:
        return estimate_where_moving(first, second, method == "robust")
    return estimate(first, second, 5 if method == "fine" else 0)


def flows_along(lumas: Iterable[np.ndarray], method: Method = "dense") -> list[np.ndarray]:
    """The flow from each frame of a shot to the next."""
    return [find_flow(*pair, method) for pair in pairwise(map(Pyramid.of, lumas))]


def pad(picture: np.ndarray) -> np.ndarray:
    """Extend a picture below and to the right, to a size that the flow and the networks take."""
    below, right = (max(MIN_SIDE - side, -side % MULTIPLE) for side in picture.shape[:2])
    if not (below or right):
        return picture
    return cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)


def aligned_stack(
    lumas: Sequence[np.ndarray],
    flows: Sequence[np.ndarray],
    centre: int,
    radius: int,
    method: Method = "dense",
) -> np.ndarray:
    """Planes (2 * radius + 1, H, W) of the lumas' type, in the order t, t - 1, t + 1, t - 2, ...

    `flows[i]` leads from `lumas[i]` to `lumas[i + 1]`. At the ends of a shot, a missing
    neighbour is replaced by its opposite, or else by a nearer one. The "fine" method adds
    four planes, which hold the (x, y) steps to the second plane's frame and to the third's.
    """
    offsets = [0, *(side * step for step in range(1, radius + 1) for side in (-1, 1))]
    count = len(offsets) + (4 if method == "fine" else 0)
    (height, width), dtype = lumas[centre].shape, lumas[centre].dtype
    if method in ON_BYTES:  # the planes take turns row by row, as the CPU runtime wants them
        stack = np.empty((height, count, width), dtype).swapaxes(0, 1)
    else:
        stack = np.empty((count, height, width), dtype)
    planes = dict(zip(offsets, stack, strict=False))
    planes[0][...] = lumas[centre]

    paths: dict[int, np.ndarray] = {}  # from the frame to each neighbour that exists
    for offset in offsets[1:]:
        index, side = centre + offset, 1 if offset > 0 else -1
        if not 0 <= index < len(lumas):
            continue
        step = flows[index - 1] if side > 0 else invert(flows[index])
        paths[offset] = step if offset == side else chain(paths[offset - side], step)
        if method in ON_BYTES:
            warp_bytes(lumas[index], paths[offset], planes[offset])
        else:
            warp(lumas[index], paths[offset], planes[offset], method == "fine" or offset == side)

    for offset in offsets[1:]:
        if offset not in paths:
            stand_ins = (-offset, offset // 2, -offset // 2)
            planes[offset][...] = planes[next((near for near in stand_ins if near in paths), 0)]
    for plane, (side, axis) in zip(stack[len(offsets) :], product((-1, 1), (0, 1)), strict=False):
        flow = paths.get(side, paths.get(-side))
        plane[...] = 0 if flow is None else enlarge(flow[..., axis], CELL)
    return stack
