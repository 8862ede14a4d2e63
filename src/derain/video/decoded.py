"""A decoded video frame, derained on its own planes."""

import re
import struct
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product
from typing import Any, Self

import av
import numpy as np
from av.codec import find_best_pix_fmt_of_list

from derain.frames.frame import Chroma, Orientation
from derain.frames.picture import Picture
from derain.frames.planar import Levels, Planar
from derain.frames.tint import Tint
from derain.video import colour
from derain.video.typed import fraction
lazy from derain.video.stills.still import Still

# Formats whose luma, or whose green, blue and red, each fill a plane of whole numbers.
_PLANAR = re.compile(r"(yuv[aj]?4\d\dp|gray|gbra?p)(\d+le)?")
_PLANAR_NAMES = sorted(filter(_PLANAR.fullmatch, av.video.format.names))


@dataclass
class Decoded:
    frame: av.VideoFrame
    orientation: Orientation = Orientation()
    packets: list[av.Packet] = field(default_factory=list)  # other tracks' data, read before it
    aspect: Fraction | None = None  # of a stored pixel, if it is known
    stamp: int | None = None  # the time of its packet as the file has it, which names that packet

    def __post_init__(self) -> None:
        if not _PLANAR.fullmatch(self.frame.format.name):
            self.frame = colour.convert(self.frame, closest_format(self.frame, _PLANAR_NAMES))

    @property
    def time(self) -> Fraction:
        assert self.frame.pts is not None and self.frame.time_base
        return self.frame.pts * self.frame.time_base

    @property
    def duration(self) -> Fraction:
        """Zero if it is not known."""
        return self.frame.duration * (self.frame.time_base or Fraction(0))

    @property
    def is_keyframe(self) -> bool:
        return self.frame.key_frame

    def delay(self, seconds: Fraction) -> None:
        """Move it later, with the other tracks' data."""
        items: list[Any] = [self.frame, *self.packets]
        for item, stamp in product(items if seconds else (), ("pts", "dts")):
            if (ticks := getattr(item, stamp)) is not None:
                setattr(item, stamp, ticks + round(seconds / item.time_base))

    def luma(self) -> np.ndarray:
        return self._planar().luma()

    def luma8(self) -> np.ndarray:
        return self._planar().luma8()

    def rgb(self) -> np.ndarray:
        return self._planar().laid_out(colour.convert(self.frame, "gbrpf32le").to_ndarray())

    def chroma(self) -> Chroma | None:
        return self._planar().chroma()

    def subtract(self, rain: np.ndarray, strength: float, tint: Tint | None = None) -> None:
        self.frame.make_writable()  # the decoder still predicts from these planes
        self._planar().subtract(rain, strength, tint)

    def to_picture(self) -> Picture:
        """Upright BGR, BGRA or grey, in 16 bits if the video has more than 8."""
        layout = self.frame.format
        deep = colour.depth(layout) > 8
        if colour.has_alpha(layout):
            name = "bgra64le" if deep else "bgra"
        elif colour.is_grey(layout):
            name = "gray16le" if deep else "gray"
        else:
            name = "bgr48le" if deep else "bgr24"
        pixels = colour.convert(self.frame, name).to_ndarray().copy()  # or grey would share planes
        return Picture(self.orientation.upright(pixels), bgr=True)

    def showing(self, pixels: np.ndarray) -> Decoded:
        """A frame at this one's time, with other pixels in the form of `to_picture`."""
        frame = self.frame
        assert frame.pts is not None and frame.time_base
        shown = Decoded.from_picture(
            Picture(pixels, bgr=True), frame.pts, fraction(frame.time_base)
        )
        for name in ("duration", "color_primaries", "color_trc"):
            setattr(shown.frame, name, getattr(frame, name))
        shown.packets = self.packets
        shown.aspect = self.aspect and self.aspect ** (-1 if self.orientation.transpose else 1)
        return shown

    @classmethod
    def from_picture(cls, picture: Picture, ticks: int, time_base: Fraction) -> Self:
        """From a BGR, BGRA or grey picture, which is turned upright."""
        pixels = picture.orientation.upright(picture.pixels)
        if pixels.dtype.kind == "f":
            pixels = np.rint(pixels.clip(0, 1) * 65535).astype(np.uint16)
        names = {(): ("gray", "gray16le"), (3,): ("bgr24", "bgr48le"), (4,): ("bgra", "bgra64le")}
        name = names[pixels.shape[2:]][pixels.itemsize - 1]  # type: ignore[index]
        frame = av.VideoFrame.from_ndarray(pixels, name)
        frame.pts, frame.time_base = ticks, time_base
        return cls(frame)

    def like_luma(self, upright: np.ndarray) -> np.ndarray:
        """A plane that matches `to_picture`, laid out as `luma` is."""
        interlaced = self.frame.interlaced_frame
        return self._planar().laid_out(self.orientation.stored(upright)) if interlaced else upright

    def _planar(self) -> Planar:
        """A view of the planes, without any alpha."""
        frame, layout = self.frame, self.frame.format
        bits = colour.depth(layout)
        planes = [plane_view(p, np.uint8 if bits <= 8 else np.uint16) for p in frame.planes[:3]]
        if layout.is_rgb:  # FFmpeg's order is green, blue, red
            planes = [planes[2], *planes[:2]]
        levels, shares = Levels.of(bits, colour.is_full_range(frame)), colour.red_and_blue(frame)
        return Planar(
            planes, levels, layout.is_rgb, shares, self.orientation, frame.interlaced_frame
        )


def as_decoded(frame: Still | Decoded) -> Decoded:
    if isinstance(frame, Decoded):
        return frame
    return Decoded.from_picture(frame.to_picture(), frame.index, 1 / frame.rate)


def plane_view(plane: av.video.plane.VideoPlane, dtype: type[np.integer]) -> np.ndarray:
    rows = np.frombuffer(plane, dtype).reshape(plane.height, -1)  # type: ignore[call-overload]
    return (rows if plane.line_size > 0 else rows[::-1])[:, : plane.width]


def closest_format(frame: av.VideoFrame, names: list[str]) -> str:
    """The pixel format that loses least of `frame`."""
    if frame.format.name in names:
        return frame.format.name
    alpha = colour.has_alpha(frame.format) or frame.format.has_palette
    best = find_best_pix_fmt_of_list(names, frame.format.name, alpha)[0]
    return best.name if best else names[0]


def display_matrix(frame: av.VideoFrame) -> tuple[int, ...] | None:
    data = frame.side_data.get("DISPLAYMATRIX")
    return struct.unpack("9i", bytes(data)) if data else None


def orientation_of(frame: av.VideoFrame) -> Orientation:
    a, b, _, c, d, *_ = display_matrix(frame) or (1, 0, 0, 0, 1)
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)
