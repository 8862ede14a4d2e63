"""Turn the kinds of colour difference that FFmpeg's scaler refuses into RGB."""

import av
import numpy as np

YCGCO, BT2020_CONSTANT_LUMINANCE, ICTCP = 8, 10, 14  # FFmpeg's numbers, from ITU-T H.273
UNUSUAL = (YCGCO, BT2020_CONSTANT_LUMINANCE, ICTCP)
_HLG = 18

# ITU-R BT.2100 gives these from RGB to LMS, and from LMS to ICtCp.
_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
_ICTCP_PQ = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
_ICTCP_HLG = np.array([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]) / 4096
_STEPS = np.linspace(0, 1, 4097)


def as_rgb(frame: av.VideoFrame) -> av.VideoFrame:
    """`frame` is yuv444p16le in full range."""
    planes = frame.to_ndarray(channel_last=True) / 65535 - (0, 0.5, 0.5)
    rgb = _to_rgb(planes, frame.colorspace, frame.color_trc).clip(0, 1)
    result = av.VideoFrame.from_ndarray(np.rint(rgb * 65535).astype(np.uint16), "rgb48le")
    result.color_primaries, result.color_trc = frame.color_primaries, frame.color_trc
    return result


def _to_rgb(planes: np.ndarray, matrix: int, transfer: int) -> np.ndarray:
    """`planes` is (H, W, 3): luma in 0..1, and the two differences in -0.5..0.5."""
    luma, first, second = np.moveaxis(planes, 2, 0)
    if matrix == YCGCO:
        return np.dstack([luma - first + second, luma + first, luma - first - second])
    if matrix == ICTCP:
        mixing, curve = (_ICTCP_HLG, _hlg()) if transfer == _HLG else (_ICTCP_PQ, _pq())
        light = np.interp(planes @ np.linalg.inv(mixing).T, _STEPS, curve)
        return np.interp(light @ np.linalg.inv(_LMS).T, curve, _STEPS)
    blue = luma + first * np.where(first < 0, 1.9404, 1.5816)
    red = luma + second * np.where(second < 0, 1.7184, 0.9936)
    curve = _bt2020()
    y, r, b = (np.interp(plane, _STEPS, curve) for plane in (luma, red, blue))
    green = np.interp((y - 0.2627 * r - 0.0593 * b) / 0.678, curve, _STEPS)
    return np.dstack([red, green, blue])


def _pq() -> np.ndarray:
    """Like the two below, the light for each of the steps of the signal."""
    root = _STEPS ** (1 / 78.84375)
    return (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)


def _hlg() -> np.ndarray:
    bright = (np.exp((_STEPS - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(_STEPS <= 0.5, _STEPS**2 / 3, bright)


def _bt2020() -> np.ndarray:
    return np.where(_STEPS < 0.0812, _STEPS / 4.5, ((_STEPS + 0.0993) / 1.0993) ** (1 / 0.45))
