"""A frame held in a NumPy array."""

from dataclasses import dataclass

import cv2
import numpy as np

from derain.errors import DerainError
from derain.frames.frame import Orientation, check_layout, darken


@dataclass
class Picture:
    """`pixels` is (H, W) grey or (H, W, 3 or 4) colour: uint8, uint16, or float in 0..1.

    The array is never written to: `subtract` puts a new one in its place.
    """

    pixels: np.ndarray
    bgr: bool = False
    orientation: Orientation = Orientation()

    def __post_init__(self) -> None:
        dtype = self.pixels.dtype
        check_layout(self.pixels, dtype in (np.uint8, np.uint16) or dtype.kind == "f")
        if dtype.kind == "f" and not np.isfinite(self.pixels).all():
            raise DerainError("a frame holds values that are not finite")

    @property
    def white(self) -> float:
        return 1.0 if self.pixels.dtype.kind == "f" else np.iinfo(self.pixels.dtype).max

    def luma(self) -> np.ndarray:
        grey = self._colours()
        if grey.dtype.kind == "f":
            grey = grey.astype(np.float32)
        if grey.ndim == 3:
            grey = cv2.cvtColor(grey, cv2.COLOR_BGR2GRAY if self.bgr else cv2.COLOR_RGB2GRAY)
        return np.multiply(self.orientation.upright(grey), 1 / self.white, dtype=np.float32)

    def rgb(self) -> np.ndarray:
        colours = np.multiply(self._colours(), 1 / self.white, dtype=np.float32)
        colours = cv2.merge([colours] * 3) if colours.ndim == 2 else colours
        return self.orientation.upright(colours[..., ::-1] if self.bgr else colours)

    def subtract(self, rain: np.ndarray, strength: float) -> None:
        rain = self.orientation.stored(rain)
        if rain.ndim > self._colours().ndim:
            rain = cv2.cvtColor(rain, cv2.COLOR_RGB2GRAY)
        elif rain.ndim == 3 and self.bgr:
            rain = rain[..., ::-1]
        colours = darken(self._colours(), rain, strength * self.white, self.white)
        if self.pixels.shape[2:] == (4,):
            colours = np.dstack([colours, self.pixels[..., 3]])
        self.pixels = colours.reshape(self.pixels.shape)

    def _colours(self) -> np.ndarray:
        if self.pixels.ndim == 2:
            return self.pixels
        return self.pixels[..., 0] if self.pixels.shape[2] == 1 else self.pixels[..., :3]


def as_8_bit_bgr(pixels: np.ndarray) -> np.ndarray:
    """From BGR, BGRA or grey of any depth."""
    picture = Picture(pixels)
    return cv2.convertScaleAbs(picture.rgb(), alpha=255)  # which leaves the channels' order alone
