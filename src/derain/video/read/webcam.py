"""Read a local camera through OpenCV, which knows each system's interface."""

import itertools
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
        stated = self._camera.get(cv2.CAP_PROP_FPS)
        self.rate = Fraction(stated if stated > 0 else 30).limit_denominator(1001)

    def frames(self) -> Generator[Decoded]:
        """At the stated rate, which a webcam keeps only roughly."""
        for number in itertools.count():
            if (pixels := self._camera.read()[1]) is None:
                return
            yield Decoded.from_picture(Picture(pixels, bgr=True), number, 1 / self.rate)

    def close(self) -> None:
        self._camera.release()
