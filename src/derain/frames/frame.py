"""What the pipeline needs of a frame, and the pixel arithmetic that all frames share."""

from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np

from derain.errors import DerainError

MAX_SIDE = 16384
MAX_PIXELS = 8192 * 8192
LEAST_CHANGE = 0.5 / 255  # less is no change at any depth, so that dry areas stay exact


class Frame(Protocol):
    """Its planes are NumPy arrays, or tensors if it lies on a GPU."""

    def luma(self) -> Any:
        """A new upright float32 plane, with black at 0 and white at 1."""

    def rgb(self) -> Any:
        """Like `luma`, but (H, W, 3)."""

    def subtract(self, rain: Any, strength: float) -> None:
        """Take rain, laid out like `luma` or like `rgb`, from the pixels in place."""


@dataclass(frozen=True)
class Orientation:
    """How stored pixels are turned for display: transposed first, then flipped."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    def upright(self, stored: np.ndarray) -> np.ndarray:
        return self._flip(cv2.transpose(stored) if self.transpose else stored)

    def stored(self, upright: np.ndarray) -> np.ndarray:
        flipped = self._flip(upright)
        return cv2.transpose(flipped) if self.transpose else flipped

    def _flip(self, pixels: np.ndarray) -> np.ndarray:
        if not (self.flip_x or self.flip_y):
            return pixels
        return cv2.flip(pixels, -1 if self.flip_x and self.flip_y else int(self.flip_x))


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise DerainError(
            f"a frame of {width}x{height} is outside the limits of "
            f"1 to {MAX_SIDE} pixels a side and {MAX_PIXELS // 2**20} megapixels"
        )


def check_layout(pixels: Any, known_type: bool) -> None:
    """Refuse an array or a tensor that is not a frame."""
    shape = tuple(pixels.shape)
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)):
        raise DerainError(f"a frame must be H x W, H x W x 3 or H x W x 4, not {shape}")
    if not known_type:
        raise DerainError(f"a frame must be uint8, uint16 or float, not {pixels.dtype}")
    check_size(shape[1], shape[0])


def darken(pixels: np.ndarray, rain: np.ndarray, span: float, top: float) -> np.ndarray:
    """`pixels` (H, W) or (H, W, 3) less `span` times `rain`, rounded and kept in 0..`top`."""
    if pixels.dtype == np.uint8:
        steps = cv2.addWeighted(rain, span, rain, 0, 0, dtype=cv2.CV_16S)  # scales and rounds
        steps = cv2.merge([steps] * 3) if pixels.ndim > rain.ndim else steps
        return cv2.subtract(pixels, steps, dtype=cv2.CV_8U)
    change = np.where(np.abs(rain) < LEAST_CHANGE, 0, rain * span)
    change = change[..., None] if pixels.ndim > rain.ndim else change
    if pixels.dtype.kind != "f":
        change = np.rint(change)
    limits = np.minimum(pixels, 0), np.maximum(pixels, top)  # floats may hold highlights above 1
    return np.clip(pixels - change, *limits).astype(pixels.dtype)
