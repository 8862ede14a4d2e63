"""Take rain from pixels. Every kind of frame does it through these two functions."""

import cv2
import numpy as np

from derain.frames.tint import Tint

LEAST_CHANGE = 0.5 / 255  # less is no change at any depth, so that dry areas stay exact
_BAND = 1 << 18  # pixels whose 16-bit steps stay in the processor's cache
_GAIN_SCALE = 1 << 15
_PARTS = 16  # of a level. Whole levels of luma would be steps of two in a channel of coloured rain.


def darken(
    pixels: np.ndarray, rain: np.ndarray, span: float, top: float, bottom: float = 0
) -> np.ndarray:
    """`pixels` (H, W) or (H, W, 3) less `span` times `rain`, rounded and kept within range."""
    if pixels.dtype == np.uint8:
        # The layer's two signs go apart, as arithmetic on bytes alone is the fastest.
        less, more = (_steps(rain, scale, cv2.CV_8U) for scale in (span, -span))
        if pixels.ndim > rain.ndim:
            less, more = (cv2.cvtColor(steps, cv2.COLOR_GRAY2RGB) for steps in (less, more))
        return cv2.add(cv2.subtract(pixels, less, less), more, more)
    change = _significant(rain) * span
    change = change[..., None] if pixels.ndim > rain.ndim else change
    if pixels.dtype.kind != "f":
        change = np.rint(change)
    limits = np.minimum(pixels, bottom), np.maximum(pixels, top)  # floats may hold highlights
    return np.clip(pixels - change, *limits).astype(pixels.dtype)


def darken_and_untint(
    pixels: np.ndarray,
    rain: np.ndarray,
    strength: float,
    white: float,
    tint: Tint,
    bgr: bool = False,
) -> np.ndarray:
    """Take a luma layer and its colour from RGB or BGR `pixels`."""
    light = tint.light_as_rgb[::-1] if bgr else tint.light_as_rgb
    to_grey = cv2.COLOR_BGR2GRAY if bgr else cv2.COLOR_RGB2GRAY
    if pixels.dtype != np.uint8:
        colours = np.multiply(pixels, 255 / white, dtype=np.float32).clip(0, 255)
        luma = cv2.cvtColor(colours, to_grey)
        washed = (colours - luma[..., None]) * tint.gain(cv2.convertScaleAbs(luma))[..., None]
        layer = _significant(rain)[..., None] * (light.astype(np.float32) - washed)
        return darken(pixels, layer, strength * white, white)

    # The same in 16-bit integers, which is several times faster.
    result, gains = np.empty_like(pixels), np.rint(tint.gains * _GAIN_SCALE).astype(np.int16)
    height = max(_BAND // pixels.shape[1], 1)
    for top in range(0, len(pixels), height):
        rows = slice(top, top + height)
        steps, luma = _fine_steps(rain[rows], strength * 255), cv2.cvtColor(pixels[rows], to_grey)
        boost = cv2.multiply(steps, cv2.LUT(luma, gains), scale=256 / _GAIN_SCALE / _PARTS)
        planes, grey = [], luma.astype(np.int16)
        for plane, share in zip(cv2.split(pixels[rows]), light, strict=True):
            colour = plane.astype(np.int16)
            cv2.add(colour, cv2.multiply(colour - grey, boost, scale=1 / 256), colour)
            planes.append(cv2.addWeighted(colour, 1, steps, -share / _PARTS, 0, dtype=cv2.CV_8U))
        cv2.merge(planes, result[rows])
    return result


def _steps(rain: np.ndarray, span: float, depth: int = cv2.CV_16S) -> np.ndarray:
    return cv2.addWeighted(rain, span, rain, 0, 0, dtype=depth)  # scales, rounds and clips


def _fine_steps(rain: np.ndarray, span: float) -> np.ndarray:
    """In `_PARTS` of a level, with what is less than `LEAST_CHANGE` set to zero."""
    steps, faint = _steps(rain, span * _PARTS), round(LEAST_CHANGE * 255 * _PARTS) - 1
    return cv2.subtract(steps, steps, steps, mask=cv2.inRange(steps, (-faint,), (faint,)))


def _significant(rain: np.ndarray) -> np.ndarray:
    return np.where(np.abs(rain) < LEAST_CHANGE, 0, rain)
