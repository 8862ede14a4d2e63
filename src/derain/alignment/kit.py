"""Alignment runs where the pictures lie: on OpenCV for arrays, on PyTorch for a GPU's tensors."""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from derain.alignment import arrays

Array = Any  # a NumPy array or a PyTorch tensor, laid out alike: (H, W), or (H, W, 2) for steps


def kit_for(picture: Array) -> ModuleType:
    """`arrays` or `tensors`. They have the same functions, which `arrays` describes."""
    return arrays if isinstance(picture, np.ndarray) else import_module("derain.alignment.tensors")
