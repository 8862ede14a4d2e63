"""Turn a convolution of an OpenVINO graph into one on 8-bit integers."""

import numpy as np
import openvino as ov
from openvino import opset13 as ops

LEVELS = 63  # 7-bit weights: without VNNI, a pair of 8-bit products overflows its 16 bits


def quantise(conv: ov.Node, kernel: np.ndarray, ranges: np.ndarray) -> None:
    """`ranges` holds the greatest magnitude of each input channel; more is clipped."""
    features, ranges = conv.input_value(0), ranges.reshape(1, -1, 1, 1)
    signed = features.get_node().get_type_name() != "Relu"
    low, high = np.array([-128, 127] if signed else [0, 255], np.float32)
    rounded = ops.fake_quantize(features, ranges * (low / high), ranges, low, high, 256)
    conv.input(0).replace_source_output(rounded.output(0))

    kernel = kernel * (ranges / high)
    steps = np.abs(kernel).max((1, 2, 3), keepdims=True) / LEVELS + np.float32(1e-20)
    # On signed features, processors without VNNI halve the weights, which even ones survive.
    whole = ops.constant((_round(kernel / steps) * (1 + signed)).astype(np.int8))
    restored = ops.multiply(ops.convert(whole, "f32"), steps / (1 + signed))
    conv.input(1).replace_source_output(restored.output(0))


def _round(kernel: np.ndarray) -> np.ndarray:
    """Pass each tap's rounding error to the next, so that a flat area gathers no bias."""
    totals = np.rint(kernel.reshape(*kernel.shape[:2], -1).cumsum(2, np.float64))
    return np.diff(totals, prepend=0).clip(-LEVELS, LEVELS).reshape(kernel.shape)
