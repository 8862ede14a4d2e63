"""What the engine needs of a frame."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from derain.errors import DerainError
from derain.frames.tint import Tint

MAX_SIDE = 16384
MAX_PIXELS = 8192 * 8192

# Gives Cb and Cr (N, 2), in 8-bit levels around 0, at upright points (N, 2) of (x, y). It keeps
# giving those of the frame as it was when `chroma` was called.
Chroma = Callable[[np.ndarray], np.ndarray]


class Frame(Protocol):
    def luma(self) -> np.ndarray:
        """A new upright float32 plane, with black at 0 and white at 1."""

    def luma8(self) -> np.ndarray:
        """The same as a new uint8 plane, with white at 255."""

    def rgb(self) -> np.ndarray:
        """Like `luma`, but (H, W, 3)."""

    def chroma(self) -> Chroma | None:
        """None for a grey frame."""

    def subtract(self, rain: np.ndarray, strength: float, tint: Tint | None = None) -> None:
        """Take rain, laid out like `luma` or like `rgb`, from the pixels in place.

        `tint` is the colour of rain that is given as luma.
        """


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


def at_points(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The picture's values, as float32 (N,) or (N, C), at float32 points (N, 2) of (x, y)."""
    x, y = np.ascontiguousarray(points.T[:, None])
    values = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values[0].astype(np.float32)


def to_8_bits(pixels: np.ndarray, span: float, black: float = 0) -> np.ndarray:
    """A new array in which `black` is 0 and `black + span` is 255. Values beyond are clipped."""
    if pixels.dtype == np.uint8 and (black, span) == (0, 255):
        return pixels.copy()
    if pixels.dtype.kind == "f":
        pixels = pixels.astype(np.float32, copy=False)
    return cv2.addWeighted(pixels, 255 / span, pixels, 0, -255 * black / span, dtype=cv2.CV_8U)
