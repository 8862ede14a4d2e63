"""Real streaks with a truth: lifted from a fixed camera's clip, and laid over dry footage."""

import numpy as np

SPAN = 12  # frames to lift at once: enough to see behind the rain, and too few for light to change
MIN_SPAN = 5
_SCENE_PERCENTILE = 30  # rain only brightens, so the scene is among a pixel's darker values
_GRAIN = 4 / 255  # flicker up to this is the sensor's or the codec's
_LEAST_HEADROOM = 64 / 255  # keeps the grain of a bright sky from passing for opaque streaks


def lift_streaks(frames: np.ndarray) -> np.ndarray:
    """The opacity of the streaks, as float32 (T, H, W) in 0..1, if they are taken to be white.

    `frames` are about `SPAN` consecutive frames from a fixed camera, as (T, H, W) grey or
    (T, H, W, 3) colour, in uint8 or in floats from 0 to 1. Whatever else moves and is bright,
    such as a swaying leaf, is lifted with the rain.
    """
    grey = frames.mean(3, dtype=np.float32) if frames.ndim == 4 else frames.astype(np.float32)
    if frames.dtype == np.uint8:
        grey /= 255
    scene = np.percentile(grey, _SCENE_PERCENTILE, axis=0).astype(np.float32)
    opacity = (grey - scene - _GRAIN) / np.maximum(1 - scene, _LEAST_HEADROOM)
    return opacity.clip(0, 1)


def lay_streaks(opacity: np.ndarray, dry: np.ndarray) -> np.ndarray:
    """`dry` behind white streaks. It has the shape of `opacity`, or an added axis of colours."""
    opacity = opacity[..., None] if dry.ndim > opacity.ndim else opacity
    if dry.dtype == np.uint8:
        return (dry + opacity * (255 - dry)).round().astype(np.uint8)
    return dry + opacity * (1 - dry)
