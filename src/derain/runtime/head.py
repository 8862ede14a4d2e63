"""Run the last layer of `best` on blocks of 2x2 cells.

That layer has four outputs, which fill a quarter of a vector register. A block has sixteen.
"""

from itertools import product

import numpy as np
import openvino as ov
from openvino import opset13 as ops

KERNEL, BIAS = "head.weight", "head.bias"


def on_blocks(conv: ov.Node, bias: ov.Output, tensors: dict[str, np.ndarray]) -> None:
    """Replace a 3x3 `conv` that gives 2x2 pixels, and its bias, by ones that give 4x4 pixels."""
    cell = tensors[KERNEL].reshape(2, 2, -1, 3, 3)
    block = np.zeros((2, 2, 2, 2, cell.shape[2], 4, 4), np.float32)
    for y, x in product(range(2), range(2)):
        block[y, :, x, :, :, y : y + 3, x : x + 3] = cell
    kernel = ops.constant(block.reshape(16, -1, 4, 4))
    wider = ops.convolution(conv.input_value(0), kernel, [2, 2], [1, 1], [1, 1], [1, 1])
    conv.output(0).replace(wider.output(0))
    bias.replace(ops.constant(np.tile(tensors[BIAS].reshape(2, 2), (2, 2)).ravel()).output(0))
