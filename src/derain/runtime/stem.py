"""Run a network's first layer, `Shift`, as one convolution.

That layer is linear in the frame and in the greater and the lesser of each pair of neighbours. So
its differences and gains fold into one kernel, and 8-bit luma is never converted to floats.
"""

from collections.abc import Mapping

import cv2
import numpy as np
import openvino as ov
from openvino import opset13 as ops

from derain.runtime.int8 import LEVELS
from derain.weights.architectures import DIFFERENCE_GAIN, FRAME_GAIN, GREY, NEAREST_GAIN
from derain.weights.file import Weights

KERNEL, NEAREST_KERNEL = "shift.embed.weight", "embed.weight"
_STRIDE = 4


def interleave(planes: np.ndarray) -> np.ndarray:
    """An aligned stack (P, H, W) as the stem takes it.

    The planes take turns row by row, and four pixels of a row count as channels. This is a
    channels-last picture that OpenCV can write without moving any single bytes. A stack that
    already lies so is sorted in place, which makes no difference to the network.
    """
    count, height, width = planes.shape
    rows = np.ascontiguousarray(planes.swapaxes(0, 1))
    for i in range(1, count, 2):
        lesser = cv2.min(rows[:, i], rows[:, i + 1])
        cv2.max(rows[:, i], rows[:, i + 1], rows[:, i])
        rows[:, i + 1] = lesser
    return rows.reshape(1, height * count, width // _STRIDE, _STRIDE)


def stems_on_bytes(convs: Mapping[str, ov.Node], weights: Weights, int8: bool) -> ov.op.Parameter:
    """Replace each named kernel's convolution by its equal on the result of `interleave`.

    Returns their new input.
    """
    slot = ops.parameter([1, -1, -1, _STRIDE], np.uint8)
    pixels = ops.convert(ops.transpose(slot, [0, 3, 1, 2]), "f32")
    if int8:
        pixels = ops.fake_quantize(pixels, *np.array([0, 255, 0, 255], np.float32), 256)
    for name, conv in convs.items():
        conv.output(0).replace(_stem(pixels, weights.tensors[name].astype(float), int8).output(0))
    return slot


def _stem(pixels: ov.Node, kernel: np.ndarray, int8: bool) -> ov.Node:
    own, others = kernel[:, :1] * (FRAME_GAIN / 255), kernel[:, 1:] * (DIFFERENCE_GAIN / 255)
    if int8:
        whole, steps, own = _round(own, others)
        folded = ops.multiply(ops.convert(ops.constant(_laid_out(whole)), "f32"), steps)
    else:
        folded = ops.constant(_laid_out(_fold(own, others)).astype(np.float32))
    strides = [_STRIDE * kernel.shape[1], 1]
    stem = ops.convolution(pixels, folded, strides, [0, 0], [0, 0], [1, 1])
    offset = own.sum((1, 2, 3)).reshape(1, -1, 1, 1) * (-255 * GREY)
    return ops.add(stem, offset.astype(np.float32))


def merge(pictures: np.ndarray) -> np.ndarray:
    """The pictures (P, H, W) of an aligned stack as the stem of `best` takes them.

    A pixel holds the frame, the greater and lesser of each pair, and the nearest pair as it is.
    Two pixels of a row count as one.
    """
    frame, *others = pictures
    pairs = zip(others[::2], others[1::2], strict=True)
    bounds = [bound(*pair) for pair in pairs for bound in (cv2.max, cv2.min)]
    return cv2.merge([frame, *bounds, *others[:2]]).reshape(1, len(frame), frame.shape[1] // 2, -1)


def stem_on_floats(shift: ov.Node, nearest: ov.Node, weights: Weights) -> ov.op.Parameter:
    """Replace two convolutions, which `best` adds up, by their sum on the result of `merge`."""
    first, second = weights.tensors[KERNEL], weights.tensors[NEAREST_KERNEL]
    own = first[:, :1] * FRAME_GAIN + second[:, :1]
    others = np.concatenate([first[:, 1:] * DIFFERENCE_GAIN, second[:, 1:] * NEAREST_GAIN], 1)
    folded = _fold(own, others).transpose(0, 3, 1, 2).reshape(len(own), -1, 2, 1)
    slot = ops.parameter([1, -1, -1, folded.shape[1]], np.float32)
    pixels = ops.transpose(slot, [0, 3, 1, 2])
    stem = ops.convolution(pixels, ops.constant(folded.copy()), [2, 1], [0, 0], [0, 0], [1, 1])
    offset = own.sum((1, 2, 3)).reshape(1, -1, 1, 1) * -GREY
    shift.output(0).replace(stem.output(0))
    nearest.output(0).replace(ops.constant(offset).output(0))
    return slot


def _fold(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.concatenate([own + others.sum(1, keepdims=True), -others], 1)


def _round(own: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The folded kernel as integers, the size of their steps, and `own` as it was rounded.

    The parts are rounded before they are folded, so a scene that does not change still cancels
    exactly. Each tap's error goes to the next, so that a flat area gathers no bias.
    """
    steps = np.abs(_fold(own, others)).max((1, 2, 3), keepdims=True) / (LEVELS - 3) + 1e-20
    totals = np.rint((own / steps).reshape(len(own), -1).cumsum(1))
    whole_own = np.diff(totals, prepend=0).reshape(own.shape)
    whole_others = np.diff(np.rint((others / steps).cumsum(1)), axis=1, prepend=0)
    whole = _fold(whole_own, whole_others).astype(np.int8)
    return whole, steps.astype(np.float32), whole_own * steps


def _laid_out(kernel: np.ndarray) -> np.ndarray:
    """From (C, P, 4, 4) to a kernel of one column over the interleaved rows."""
    return np.ascontiguousarray(kernel.transpose(0, 3, 2, 1).reshape(len(kernel), _STRIDE, -1, 1))
