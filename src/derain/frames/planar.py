"""A frame whose luma and chroma, or whose red, green and blue, each fill a plane."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from derain.frames.frame import Chroma, Orientation, at_points, to_8_bits
from derain.frames.picture import Picture
from derain.frames.subtract import darken, darken_and_untint
from derain.frames.tint import Tint


def shares_of_luma(matrix: int) -> tuple[float, float]:
    """Of red and blue, by the matrix's number in H.273: BT.709, BT.2020, or else BT.601."""
    return {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}.get(matrix, (0.299, 0.114))


@dataclass(frozen=True)
class Levels:
    """How a plane's codes stand for light."""

    black: float
    span: float  # codes from black to white
    top: float  # the highest code
    neutral: float  # the chroma of grey
    chroma_span: float

    @classmethod
    def of(cls, bits: int | None, full_range: bool) -> Self:
        """`bits` is None for floats."""
        if bits is None:
            return cls(0, 1, 1, 0, 1)
        top, step = 2**bits - 1, 2 ** (bits - 8)
        if full_range:
            return cls(0, top, top, 128 * step, top)
        return cls(16 * step, 219 * step, top, 128 * step, 224 * step)


@dataclass
class Planar:
    """`planes` are Y alone, or Y, U and V, or R, G and B. They are changed in place."""

    planes: Sequence[np.ndarray]
    levels: Levels
    is_rgb: bool = False
    red_and_blue: tuple[float, float] = (0.2126, 0.0722)  # their shares of Y
    orientation: Orientation = Orientation()
    interlaced: bool = False

    def luma(self) -> np.ndarray:
        luma = np.subtract(self.laid_out(self._grey()), self.levels.black, dtype=np.float32)
        luma *= 1 / self.levels.span
        return luma

    def luma8(self) -> np.ndarray:
        return to_8_bits(self.laid_out(self._grey()), self.levels.span, self.levels.black)

    def rgb(self) -> np.ndarray:
        black, span = self.levels.black, self.levels.span
        if self.is_rgb:
            merged = cv2.merge(list(self.planes))
            return self.laid_out(np.subtract(merged, black, dtype=np.float32) / span)
        luma = np.subtract(self.planes[0], black, dtype=np.float32) / span
        if len(self.planes) == 1:
            return self.laid_out(cv2.merge([luma] * 3))
        (r, b), size = self.red_and_blue, luma.shape[::-1]
        u, v = (cv2.resize(self._centred(plane), size) for plane in self.planes[1:])
        red, blue = luma + v * (2 - 2 * r), luma + u * (2 - 2 * b)
        return self.laid_out(cv2.merge([red, (luma - r * red - b * blue) / (1 - r - b), blue]))

    def chroma(self) -> Chroma | None:
        if len(self.planes) == 1:
            return None
        if self.is_rgb:
            merged = cv2.merge(list(self.planes))
            return Picture(self.laid_out(to_8_bits(merged, self.levels.span))).chroma()
        both, levels = cv2.merge(list(self.planes[1:])), self.levels
        sizes = np.array([plane.shape[::-1] for plane in (self.planes[1], self.planes[0])])
        scale = np.divide(*sizes, dtype=np.float32)[:: -1 if self.orientation.transpose else 1]
        upright = replace(self, planes=()).laid_out  # does not keep the frame's memory alive

        def sample(points: np.ndarray) -> np.ndarray:
            codes = at_points(upright(both), (points + 0.5) * scale - 0.5)
            return (codes - levels.neutral) * (255 / levels.chroma_span)

        return sample

    def subtract(self, rain: np.ndarray, strength: float, tint: Tint | None = None) -> None:
        rain, levels = self._stored(rain), self.levels
        if self.is_rgb and tint:
            self._subtract_from_rgb(rain, strength, tint)
        elif self.is_rgb:
            for i, plane in enumerate(self.planes):
                layer = rain if rain.ndim == 2 else rain[..., i]
                plane[...] = darken(plane, layer, strength * levels.span, levels.top)
        else:
            luma, *chromas = self._as_yuv(rain, tint)
            for plane, layer in zip(self.planes[1:], chromas, strict=False):
                top, bottom = (0.5, -0.5) if plane.dtype.kind == "f" else (levels.top, 0)
                plane[...] = darken(plane, layer, strength * levels.chroma_span, top, bottom)
            self.planes[0][...] = darken(self.planes[0], luma, strength * levels.span, levels.top)

    def laid_out(self, stored: np.ndarray) -> np.ndarray:
        """Upright. An interlaced frame's fields are put apart, so each aligns with its own kind."""
        if self.interlaced:
            stored = np.concatenate([stored[::2], stored[1::2]])
        return self.orientation.upright(stored)

    def _stored(self, laid_out: np.ndarray) -> np.ndarray:
        fields = self.orientation.stored(laid_out)
        if not self.interlaced:
            return fields
        woven = np.empty_like(fields)
        woven[::2], woven[1::2] = np.array_split(fields, 2)
        return woven

    def _grey(self) -> np.ndarray:
        if self.is_rgb:
            return cv2.cvtColor(cv2.merge(list(self.planes)), cv2.COLOR_RGB2GRAY)
        return self.planes[0]

    def _centred(self, chroma: np.ndarray) -> np.ndarray:
        """From -0.5 to 0.5."""
        scale = 1 / self.levels.chroma_span
        offset = -self.levels.neutral * scale
        return cv2.addWeighted(chroma, scale, chroma, 0, offset, dtype=cv2.CV_32F)

    def _subtract_from_rgb(self, rain: np.ndarray, strength: float, tint: Tint) -> None:
        levels = self.levels
        pixels = darken_and_untint(cv2.merge(list(self.planes)), rain, strength, levels.span, tint)
        for plane, new in zip(self.planes, cv2.split(pixels), strict=True):
            plane[...] = new

    def _as_yuv(self, rain: np.ndarray, tint: Tint | None) -> list[np.ndarray]:
        """The rain's luma, and if it has any colour, its chroma at the size of those planes."""

        def subsampled(plane: np.ndarray) -> np.ndarray:
            return cv2.resize(plane, self.planes[-1].shape[::-1], interpolation=cv2.INTER_AREA)

        if rain.ndim == 3:
            (r, b), (red, green, blue) = self.red_and_blue, cv2.split(rain)
            luma = r * red + (1 - r - b) * green + b * blue
            chromas = (blue - luma) / (2 - 2 * b), (red - luma) / (2 - 2 * r)
            return [luma, *map(subsampled, chromas)]
        if not tint or len(self.planes) == 1:
            return [rain]
        layer, levels = subsampled(rain), self.levels
        gain = tint.gain(to_8_bits(subsampled(self.planes[0]), levels.span, levels.black)) * 255
        pairs = zip(self.planes[1:], tint.light, strict=True)
        return [rain, *(layer * (light - gain * self._centred(plane)) for plane, light in pairs)]
