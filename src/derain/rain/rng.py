"""Seeded random numbers and fields."""

import math
import random
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F


class Rng(random.Random):
    """`random.Random` with the draws that rain needs. Tensors are drawn on the CPU, so
    that a seed means the same on every device."""

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def sometimes(self, probability: float, low: float, high: float) -> float:
        """A log-uniform draw with this probability, and otherwise zero."""
        return self.log_uniform(low, high) if self.chance(probability) else 0.0

    def rand(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator())

    def randn(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator())

    def field(self, count: int, size: tuple[int, int], grain: float) -> Tensor:
        """Smooth noise (count, 1, H, W) of about unit spread, with blobs `grain` pixels wide."""
        coarse = self.randn(count, 1, *(round(side / grain) + 2 for side in size))
        down, across = (_bicubic(*pair) for pair in zip(coarse.shape[2:], size, strict=True))
        return down @ coarse @ across.T

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.getrandbits(63))


@lru_cache(maxsize=256)
def _bicubic(before: int, after: int) -> Tensor:
    """The matrix that enlarges one axis, which is many times faster than interpolating both."""
    return F.interpolate(torch.eye(before)[None, None], (after, before), mode="bicubic")[0, 0]
