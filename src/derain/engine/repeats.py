"""Find the frames that only repeat an earlier one, as after a change of frame rate."""

import zlib

import cv2
import numpy as np

from derain.alignment.warp import shrink
from derain.frames.frame import Frame

MAX_REPEATS = 6  # frames that count as one: 5 pictures a second in a 30 fps file


class RepeatFinder:
    """A repeat differs as a re-encoded copy does: by little, and evenly.

    Erring towards yes is mild. A repeat is still derained itself, against further neighbours.
    """

    def __init__(self) -> None:
        self._first = np.empty(0)  # a thumbnail of the last frame that was not a repeat
        self._count = 0

    def is_repeat(self, luma: np.ndarray, may_be: bool = True) -> bool:
        """Call it with each frame's padded luma in turn."""
        thumbnail = shrink(shrink(luma, 2), 2)
        if may_be and self._count < MAX_REPEATS and thumbnail.shape == self._first.shape:
            change = cv2.absdiff(self._first, thumbnail)
            scale = 1 if luma.dtype == np.uint8 else 255
            mean = scale * cv2.mean(change)[0]
            if mean < 0.35 and scale * float(change.max()) < 12 + 60 * mean:
                self._count += 1
                return True
        self._first, self._count = thumbnail, 1
        return False


def checksum(frame: Frame) -> int:
    """Tells whether a frame that was read again is the one that a restart point means."""
    return checksum_of(frame.luma8())


def checksum_of(luma: np.ndarray) -> int:
    return zlib.crc32(luma[::7].tobytes())
