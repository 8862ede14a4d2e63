"""Change pixel format without changing colour."""

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation

RGB, BT709, UNSPECIFIED, BT601, BT2020 = 0, 1, 2, 6, 9  # FFmpeg's numbers for matrices
TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")

# With the default flags, a round trip through RGB darkens by about one level.
_ACCURATE = (
    Interpolation.BICUBIC
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.FULL_CHR_H_INP
)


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


def matrix(frame: av.VideoFrame) -> int:
    """The tagged matrix, or else the one that players assume at this size."""
    if frame.colorspace not in (RGB, UNSPECIFIED):
        return frame.colorspace
    return BT709 if frame.width >= 1280 or frame.height > 576 else BT601


def split(change: np.ndarray, frame: av.VideoFrame) -> list[np.ndarray]:
    """A change of RGB (H, W, 3) as changes of `frame`'s planes, in units of black to white."""
    red, green, blue = np.moveaxis(change, 2, 0)
    if frame.format.is_rgb:
        return [green, blue, red]
    r, b = {BT709: (0.2126, 0.0722), BT2020: (0.2627, 0.0593)}.get(matrix(frame), (0.299, 0.114))
    luma = r * red + (1 - r - b) * green + b * blue
    gain = 0.5 if is_full_range(frame) else 112 / 219
    return [luma, (blue - luma) * (gain / (1 - b)), (red - luma) * (gain / (1 - r))]


def convert(frame: av.VideoFrame, name: str, size: tuple[int, int] | None = None) -> av.VideoFrame:
    """`frame` in the pixel format `name`, tagged with the matrix and range that it really has."""
    width, height = size or (frame.width, frame.height)
    if (name, width, height) == (frame.format.name, frame.width, frame.height):
        return frame
    target, was_rgb = av.VideoFormat(name), is_rgb(frame.format)
    jpeg = name.startswith("yuvj")
    full = jpeg or is_rgb(target) or is_grey(target) or (is_full_range(frame) and not was_rgb)
    new_matrix = BT601 if jpeg else BT709 if was_rgb else matrix(frame)
    result = frame.reformat(
        width,
        height,
        name,
        src_colorspace=matrix(frame),
        dst_colorspace=new_matrix,
        src_color_range=ColorRange.JPEG if is_full_range(frame) else ColorRange.MPEG,
        dst_color_range=ColorRange.JPEG if full else ColorRange.MPEG,
        interpolation=_ACCURATE,
        threads=1,  # a forked process would wait for ever on its parent's
    )
    result.colorspace = RGB if is_rgb(target) else new_matrix
    return result
