"""Warp features in an OpenVINO graph without reordering them.

OpenVINO's own sampler wants each channel as a plane, while its convolutions hold a pixel's channels
side by side. Held so, a bilinear sample is a weighted sum of four rows of a table.
"""

import numpy as np
import openvino as ov
from openvino import opset15 as ops

_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.float32)  # (x, y)


def sample_by_rows(sampler: ov.Node) -> None:
    """Replace a bilinear GridSample that repeats its borders, and keeps the size, by its equal."""
    features, grid = sampler.input_values()
    pixels = ops.transpose(features, [0, 2, 3, 1])
    shape = ops.shape_of(pixels)
    width, height = (ops.convert(ops.gather(shape, [axis], 0), "f32") for axis in (2, 1))
    (columns, across), (rows, down) = (
        _neighbours(ops.reshape(ops.gather(grid, axis, 3), [1, -1], False), side, _CORNERS[:, axis])
        for axis, side in enumerate((width, height))
    )
    places = ops.convert(ops.add(ops.multiply(rows, width), columns), "i32")
    places, shares = (ops.transpose(part, [1, 0]) for part in (places, ops.multiply(across, down)))
    table = ops.reshape(
        pixels, ops.concat([ops.constant([-1]), ops.gather(shape, [3], 0)], 0), False
    )
    sums = ops.embedding_bag_packed(table, places, shares)
    sampler.output(0).replace(held_channels_last(ops.reshape(sums, shape, False)).output(0))


def held_channels_last(pixels: ov.Node) -> ov.Node:
    """Pixels (1, H, W, C) as features (1, C, H, W) that stay as they lie in memory.

    OpenVINO drops a transposition only if one convolution follows it, so this adds one that
    changes nothing.
    """
    channels = ops.gather(ops.shape_of(pixels), [3], 0)
    ones = ops.broadcast(np.float32(1), ops.concat([channels, ops.constant([1, 1, 1, 1])], 0))
    features = ops.transpose(pixels, [0, 3, 1, 2])
    return ops.group_convolution(features, ones, [1, 1], [0, 0], [0, 0], [1, 1])


def _neighbours(grid: ov.Node, side: ov.Node, later: np.ndarray) -> tuple[ov.Node, ov.Node]:
    """Along one axis, each corner's pixel and share (4, N), from places (1, N) in -1..1."""
    half, one, last = np.float32(0.5), np.float32(1), ops.subtract(side, np.float32(1))
    place = ops.multiply(ops.add(ops.multiply(grid, side), last), half)
    place = ops.minimum(ops.relu(place), last)
    pixel = ops.add(ops.floor(place), later[:, None])
    return ops.minimum(pixel, last), ops.subtract(one, ops.abs(ops.subtract(pixel, place)))
