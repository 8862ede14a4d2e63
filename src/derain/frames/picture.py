"""A frame held in a NumPy array."""

from dataclasses import dataclass

import cv2
import numpy as np

from derain.errors import DerainError
from derain.frames.frame import Chroma, Orientation, at_points, check_size, to_8_bits
from derain.frames.subtract import darken, darken_and_untint
from derain.frames.tint import Tint

_TO_CHROMA = np.array([[-0.1687, 0.5], [-0.3313, -0.4187], [0.5, -0.0813]], np.float32)


@dataclass
class Picture:
    """`pixels` is (H, W) grey or (H, W, 3 or 4) colour: uint8, uint16, or float in 0..1.

    The array is never written to: `subtract` puts a new one in its place.
    """

    pixels: np.ndarray
    bgr: bool = False
    orientation: Orientation = Orientation()

    def __post_init__(self) -> None:
        shape, dtype = self.pixels.shape, self.pixels.dtype
        if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)):
            raise DerainError(f"a frame must be H x W, H x W x 3 or H x W x 4, not {shape}")
        if dtype not in (np.uint8, np.uint16) and dtype.kind != "f":
            raise DerainError(f"a frame must be uint8, uint16 or float, not {dtype}")
        check_size(shape[1], shape[0])
        if dtype.kind == "f" and not np.isfinite(self.pixels).all():
            raise DerainError("a frame holds values that are not finite")

    @property
    def white(self) -> float:
        return 1.0 if self.pixels.dtype.kind == "f" else np.iinfo(self.pixels.dtype).max

    def luma(self) -> np.ndarray:
        return np.multiply(self._grey(), 1 / self.white, dtype=np.float32)

    def luma8(self) -> np.ndarray:
        return to_8_bits(self._grey(), self.white)

    def chroma(self) -> Chroma | None:
        if self._colours().ndim == 2:
            return None
        pixels, orientation = self.pixels, self.orientation
        matrix = (_TO_CHROMA[::-1] if self.bgr else _TO_CHROMA) * (255 / self.white)

        def sample(points: np.ndarray) -> np.ndarray:
            usable = pixels.astype(np.float32, copy=False) if pixels.dtype.kind == "f" else pixels
            return at_points(orientation.upright(usable), points)[:, :3] @ matrix

        return sample

    def rgb(self) -> np.ndarray:
        colours = np.multiply(self._colours(), 1 / self.white, dtype=np.float32)
        colours = cv2.merge([colours] * 3) if colours.ndim == 2 else colours
        return self.orientation.upright(colours[..., ::-1] if self.bgr else colours)

    def subtract(self, rain: np.ndarray, strength: float, tint: Tint | None = None) -> None:
        rain = self.orientation.stored(rain)
        if rain.ndim > self._colours().ndim:
            rain = cv2.cvtColor(rain, cv2.COLOR_RGB2GRAY)
        elif rain.ndim == 3 and self.bgr:
            rain = rain[..., ::-1]
        colours = self._colours()
        if tint and colours.ndim == 3:
            colours = darken_and_untint(colours, rain, strength, self.white, tint, self.bgr)
        else:
            colours = darken(colours, rain, strength * self.white, self.white)
        if self.pixels.shape[2:] == (4,):
            colours = np.dstack([colours, self.pixels[..., 3]])
        self.pixels = colours.reshape(self.pixels.shape)

    def _grey(self) -> np.ndarray:
        grey = self._colours()
        if grey.dtype.kind == "f":
            grey = grey.astype(np.float32).clip(0, 1)  # networks know nothing brighter than white
        if grey.ndim == 3:
            grey = cv2.cvtColor(grey, cv2.COLOR_BGR2GRAY if self.bgr else cv2.COLOR_RGB2GRAY)
        return self.orientation.upright(grey)

    def _colours(self) -> np.ndarray:
        if self.pixels.ndim == 2:
            return self.pixels
        return self.pixels[..., 0] if self.pixels.shape[2] == 1 else self.pixels[..., :3]


def as_8_bit_bgr(pixels: np.ndarray) -> np.ndarray:
    """From BGR, BGRA or grey of any depth."""
    picture = Picture(pixels)
    return cv2.convertScaleAbs(picture.rgb(), alpha=255)  # which leaves the channels' order alone
