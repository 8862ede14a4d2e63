"""Change pixel format without changing colour."""

from typing import NamedTuple

import av
from av.video.reformatter import ColorRange, Interpolation

from derain.frames.planar import shares_of_luma
from derain.video import matrices

RGB, BT709, UNSPECIFIED, BT601, BT2020 = 0, 1, 2, 6, 9  # FFmpeg's numbers for matrices
TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_FCC, _BT470, _SMPTE240 = 4, 5, 7
_SCALERS_NUMBERS = {BT601: _BT470} | {same: same for same in (BT709, BT2020, _FCC, _SMPTE240)}

# With the default flags, a round trip through RGB darkens by about one level.
_ACCURATE = (
    Interpolation.BICUBIC
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.FULL_CHR_H_INP
)


class Colours(NamedTuple):
    """How a player turns the planes into RGB."""

    matrix: int
    is_full: bool  # the range


def depth(layout: av.VideoFormat) -> int:
    return max(component.bits for component in layout.components)


def has_alpha(layout: av.VideoFormat) -> bool:
    return any(component.is_alpha for component in layout.components)


def is_rgb(layout: av.VideoFormat) -> bool:
    return layout.is_rgb or layout.has_palette


def is_grey(layout: av.VideoFormat) -> bool:
    return len(layout.components) < 3 and not layout.has_palette


def is_full_range(frame: av.VideoFrame) -> bool:
    if is_rgb(frame.format) or frame.format.name.startswith("yuvj"):
        return True
    if frame.color_range == ColorRange.UNSPECIFIED:
        return is_grey(frame.format)
    return frame.color_range == ColorRange.JPEG


def colours_of(frame: av.VideoFrame) -> Colours:
    if is_rgb(frame.format):
        return Colours(RGB, True)
    same_as_601 = is_grey(frame.format) or matrix(frame) == _BT470
    return Colours(BT601 if same_as_601 else matrix(frame), is_full_range(frame))


def matrix(frame: av.VideoFrame) -> int:
    """The tagged matrix, or else the one that players assume at this size."""
    if frame.colorspace not in (RGB, UNSPECIFIED):
        return frame.colorspace
    return BT709 if frame.width >= 1280 or frame.height > 576 else BT601


def red_and_blue(frame: av.VideoFrame) -> tuple[float, float]:
    """Their shares of the frame's luma."""
    return shares_of_luma(matrix(frame))


def convert(
    frame: av.VideoFrame,
    name: str,
    size: tuple[int, int] | None = None,
    colours: Colours | None = None,
) -> av.VideoFrame:
    """`frame` in the pixel format `name`, tagged with the matrix and range that it really has.

    Without `colours` it keeps its own, as far as the new format can.
    """
    width, height = size or (frame.width, frame.height)
    before = colours_of(frame)
    is_same = (name, width, height) == (frame.format.name, frame.width, frame.height)
    if is_same and colours in (None, before):
        return frame
    after = colours or _usual_colours(frame, av.VideoFormat(name))
    if before.matrix in matrices.UNUSUAL and after.matrix != before.matrix:
        planes = convert(frame, "yuv444p16le", colours=Colours(before.matrix, True))
        return convert(matrices.as_rgb(planes), name, size, after)
    result = frame.reformat(
        width,
        height,
        name,
        src_colorspace=_SCALERS_NUMBERS.get(before.matrix, BT709),
        dst_colorspace=_SCALERS_NUMBERS.get(after.matrix, BT709),
        src_color_range=ColorRange.JPEG if before.is_full else ColorRange.MPEG,
        dst_color_range=ColorRange.JPEG if after.is_full else ColorRange.MPEG,
        interpolation=_ACCURATE,
        threads=1,  # a forked process would wait for ever on its parent's
    )
    is_kept = after.matrix == before.matrix != RGB and not is_grey(frame.format)
    result.colorspace = matrix(frame) if is_kept else after.matrix
    return result


def _usual_colours(frame: av.VideoFrame, target: av.VideoFormat) -> Colours:
    if is_rgb(target):
        return Colours(RGB, True)
    if is_grey(target) or target.name.startswith("yuvj"):
        return Colours(BT601, True)
    return Colours(BT709, False) if is_rgb(frame.format) else colours_of(frame)
