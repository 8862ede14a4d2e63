"""Find what is bright in one frame alone: rain that a model has left."""

import cv2
import numpy as np

from derain.alignment.stack import aligned_stack

_NOISE = 0.5 / 255
_ACROSS = np.ones((1, 11), np.uint8)  # anything wider is taken for part of the scene


def flashes(shot: np.ndarray, flows: list[np.ndarray]) -> np.ndarray:
    """For luma (T, H, W) in 0..1, how far each inner frame outshines both aligned neighbours."""
    lumas = list(shot)
    found = np.zeros_like(shot)
    for i in range(1, len(shot) - 1):
        frame, past, future = aligned_stack(lumas[i - 1 : i + 2], flows[i - 1 : i + 1], 1, radius=1)
        # Where the neighbours disagree with each other, the flow has failed, and the scene flashes.
        doubt = cv2.blur(cv2.absdiff(past, future), (7, 7))
        excess = np.maximum(frame - np.maximum(past, future) - _NOISE - doubt, 0)
        found[i] = cv2.morphologyEx(excess, cv2.MORPH_TOPHAT, _ACROSS)
    return found


def flash_energies(shot: np.ndarray, flows: list[np.ndarray]) -> np.ndarray:
    """One for each inner frame. Smoothing first makes streaks count, and grain hardly."""
    smooth = np.stack([cv2.blur(plane, (3, 3)) for plane in flashes(shot, flows)[1:-1]])
    return np.square(np.maximum(smooth[:, 8:-8, 8:-8] - _NOISE, 0)).sum((1, 2), np.float64)
