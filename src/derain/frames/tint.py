"""The colour of streaks, as a function of their brightness.

A streak that adds the luma L to a pixel of luma Y and chroma C has changed that chroma by

    L * (light - gain(Y) * C)

`light` is the chroma of the streak's own light, such as a lamp's. `gain` is positive for a streak
that covers the scene and washes its colour out, and negative for one that takes the scene's hue.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_LEVELS = np.arange(256, dtype=np.float32)
# The two shapes of gain, by luma. Their margins keep them finite at white and at black.
_COVERING, _TAKING = 1 / (255 - _LEVELS + 8), -1 / (_LEVELS + 16)
_LIGHT_SCALE = 4  # brings the terms for the light to the size of the others
_DOUBT = 300.0  # in squared levels: evidence that is much weaker than this gives no tint
# A tint must explain this share of the chroma's change, and this many levels, to be worth having.
_LEAST_SHARE, _LEAST_CHANGE = 0.05, 0.35


@dataclass(frozen=True)
class Tint:
    covering: float  # 1 for white streaks that hide the scene, and more for dimmer ones
    taking: float  # 1 for streaks of the scene's own hue
    light: tuple[float, float]  # Cb and Cr for each level of luma

    @classmethod
    def fit(
        cls, rain: np.ndarray, luma: np.ndarray, chroma: np.ndarray, behind: np.ndarray
    ) -> Self | None:
        """By least squares, from N pixels under streaks. None means that streaks are colourless.

        All are in 8-bit levels. `rain` and `luma` are (N,). `chroma` (N, 2) is centred on 0, and
        `behind` is the chroma of the same points of the scene in another frame.
        """
        terms = np.zeros((len(rain), 2, 4))
        terms[..., 0] = (rain * _COVERING[luma])[:, None] * chroma
        terms[..., 1] = (rain * _TAKING[luma])[:, None] * chroma
        terms[:, 0, 2] = terms[:, 1, 3] = -rain / _LIGHT_SCALE
        matrix, wanted = terms.reshape(-1, 4), (behind - chroma).ravel()
        normal, target = matrix.T @ matrix, wanted @ matrix
        solution = np.linalg.solve(normal + _DOUBT * np.eye(4), target)
        if solution @ target <= max(_LEAST_SHARE * wanted @ wanted, _LEAST_CHANGE**2 * len(wanted)):
            return None
        covering, taking, blue, red = solution.tolist()
        return cls(
            min(max(covering, -0.3), 2.5),
            min(max(taking, -1.0), 1.2),
            (blue / _LIGHT_SCALE, red / _LIGHT_SCALE),
        )

    def gain(self, luma: np.ndarray) -> np.ndarray:
        """For 8-bit luma, as float32 and for a streak of one level."""
        return cv2.LUT(luma, self.gains)

    @property
    def gains(self) -> np.ndarray:
        return self.covering * _COVERING + self.taking * _TAKING

    @property
    def light_as_rgb(self) -> np.ndarray:
        """What the streak's light adds to red, green and blue, for each level of its luma."""
        blue, red = self.light
        return np.array([1 + 1.402 * red, 1 - 0.344 * blue - 0.714 * red, 1 + 1.772 * blue])
