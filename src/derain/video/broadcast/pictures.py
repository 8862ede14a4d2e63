"""Fit a camera's frames for broadcasting, and make pictures of them for a browser."""

from collections.abc import Sequence
from fractions import Fraction

import av.filter
import cv2
import numpy as np

from derain.frames.picture import Picture
from derain.video import colour
from derain.video.decoded import Decoded
from derain.video.write.filters import Filter, upright_steps

_PLAYS_ANYWHERE = ("yuv420p", "yuvj420p")


def fitted(decoded: Decoded, max_width: int | None, max_height: int | None) -> Decoded:
    """Upright, in 8-bit 4:2:0 with even sides, and no larger than the limits."""
    frame = Filter(upright_steps(decoded.orientation))(decoded.frame)
    width, height = frame.width, frame.height
    scale = min(1, (max_width or width) / width, (max_height or height) / height)
    width, height = (max(round(side * scale) // 2 * 2, 2) for side in (width, height))
    layout = frame.format.name if frame.format.name in _PLAYS_ANYWHERE else "yuv420p"
    aspect = decoded.aspect
    aspect = 1 / aspect if aspect and decoded.orientation.transpose else aspect
    frame = colour.convert(frame, layout, (width, height))
    return Decoded(frame, packets=decoded.packets, aspect=aspect)


class Copier:
    """Gives a second reference to a frame's pixels, which are copied only if it is then changed."""

    def __init__(self) -> None:
        graph = self._graph = av.filter.Graph()
        graph.threads = 1
        # With no filter between its ends, a graph passes frames of any size and format.
        source = graph.add_buffer(width=2, height=2, format="yuv420p", time_base=Fraction(1))
        source.link_to(graph.add("buffersink"))

    def __call__(self, decoded: Decoded) -> Decoded:
        self._graph.vpush(decoded.frame)
        return Decoded(self._graph.vpull())


def slate(width: int, height: int) -> Decoded:
    """The picture that stands in for a camera that is down."""
    pixels = np.full((height, width, 3), 32, np.uint8)
    text, font, scale = "No signal", cv2.FONT_HERSHEY_SIMPLEX, width / 500
    (across, tall), _ = cv2.getTextSize(text, font, scale, 1)
    corner = (width - across) // 2, (height + tall) // 2
    cv2.putText(pixels, text, corner, font, scale, (200, 200, 200), 1, cv2.LINE_AA)
    return Decoded.from_picture(Picture(pixels, bgr=True), 0, Fraction(1))


def jpeg(frames: Sequence[Decoded]) -> bytes:
    """Frames of one size, side by side."""
    pixels = np.hstack([each.to_picture().pixels for each in frames])
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
