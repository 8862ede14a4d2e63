"""NIQE (Mittal, Soundararajan and Bovik, 2013): distance from the statistics of natural pictures.

`niqe.npz` holds the authors' model of those statistics, as BasicSR and MMagic (Apache-2.0) ship it.
"""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np

BLOCK = 96
_MODEL = dict(np.load(Path(__file__).with_suffix(".npz")))
_HALVE = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # MATLAB's antialiased bicubic


def niqe(luma: np.ndarray) -> float:
    """Lower is better. NaN if fewer than two whole blocks have any detail."""
    height, width = (side // BLOCK * BLOCK for side in luma.shape)
    if not height or not width:
        return math.nan
    full = luma[:height, :width].astype(np.float64)
    half = cv2.sepFilter2D(full, -1, _HALVE, _HALVE, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)
    with np.errstate(invalid="ignore", divide="ignore"):
        features = np.hstack([_features(full, BLOCK), _features(half[::2, ::2], BLOCK // 2)])
    whole = features[~np.isnan(features).any(1)]
    if len(whole) < 2:
        return math.nan
    gap = _MODEL["mean"] - np.nanmean(features, 0)
    return math.sqrt(gap @ np.linalg.pinv((_MODEL["covariance"] + np.cov(whole.T)) / 2) @ gap)


def _features(picture: np.ndarray, block: int) -> np.ndarray:
    """Eighteen for each block: the fit of its normalised pixels, and of neighbours' products."""
    mean, power = (
        cv2.filter2D(plane, -1, _MODEL["window"], borderType=cv2.BORDER_REPLICATE)
        for plane in (picture, picture**2)
    )
    normal = (picture - mean) / (np.sqrt(np.abs(power - mean**2)) + 1)
    normal = np.where(np.abs(normal) < 1e-9, 0, normal).astype(np.float32)  # flat is not noisy
    grid = normal.reshape(len(normal) // block, block, -1, block).swapaxes(1, 2)
    blocks = grid.reshape(-1, block, block)
    shape, left, right, _ = _fit(blocks)
    columns = [shape, (left + right) / 2]
    for step in ((0, 1), (1, 0), (1, 1), (1, -1)):
        shape, left, right, centre = _fit(blocks * np.roll(blocks, step, (1, 2)))
        columns += [shape, centre, left, right]
    return np.stack(columns, 1)


def _fit(blocks: np.ndarray) -> tuple[np.ndarray, ...]:
    """The shape, left and right scales and mean of an asymmetric generalised Gaussian."""
    values = blocks.reshape(len(blocks), -1)
    sides = np.minimum(values, 0), np.maximum(values, 0)
    powers = [np.vecdot(side, side) for side in sides]
    left, right = (np.sqrt(p / np.count_nonzero(s, 1)) for p, s in zip(powers, sides, strict=True))
    skew = left / right
    ratio = np.abs(values).sum(1) ** 2 / (sum(powers) * values.shape[1])
    ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shapes, first, second, third = _gammas()
    ratios = second**2 / (first * third)
    best = np.searchsorted((ratios[1:] + ratios[:-1]) / 2, np.nan_to_num(ratio))
    scale = np.sqrt(first / third)[best]
    return (
        shapes[best],
        left * scale,
        right * scale,
        (right - left) * scale * (second / first)[best],
    )


@cache
def _gammas() -> tuple[np.ndarray, ...]:
    shapes = np.arange(200, 10_001) / 1000
    return shapes, *(np.array([math.gamma(k / shape) for shape in shapes]) for k in (1, 2, 3))
