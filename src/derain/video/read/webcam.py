"""Read a local camera through OpenCV, which knows each system's interface."""

import time
from collections.abc import Generator
from fractions import Fraction

import cv2

from derain.frames.picture import Picture
from derain.video.decoded import Decoded


class WebcamReader:
    damaged, endless, count = False, True, None

    def __init__(self, index: int) -> None:
        self._camera = cv2.VideoCapture(index)
        if not self._camera.isOpened():
            raise ConnectionError(0, "no such camera, or it is in use")
        self.rate = Fraction(max(self._camera.get(cv2.CAP_PROP_FPS), 0) or 30).limit_denominator(
            1001
        )

    def frames(self) -> Generator[Decoded, None, None]:
        """Each at the millisecond of its arrival."""
        began, last = time.monotonic(), -1
        while (pixels := self._camera.read()[1]) is not None:
            last = max(round(1000 * (time.monotonic() - began)), last + 1)
            yield Decoded.from_picture(Picture(pixels, bgr=True), last, Fraction(1, 1000))

    def close(self) -> None:
        self._camera.release()
