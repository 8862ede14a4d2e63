"""A VapourSynth filter. Needs the `vapoursynth` extra, and so Python 3.12 or later."""

from collections.abc import Sequence
from os import PathLike

import numpy as np

from derain.api import load
from derain.engine.settings import Settings
from derain.errors import DerainError, needs_extra
from derain.frames.picture import Picture
from derain.frames.subtract import darken

with needs_extra("vapoursynth"):
    import vapoursynth as vs


def derain(
    clip: vs.VideoNode,
    model: str | PathLike[str] = "fast",
    strength: float = 1.0,
    device: str = "auto",
) -> vs.VideoNode:
    """Any planar YUV, grey or RGB clip. Frames may be asked for in any order.

    No neighbour is taken from across `_SceneChangePrev` or `_SceneChangeNext`.
    """
    settings = Settings(strength)
    backend = load(model, device).backend
    if not clip.width or clip.format.color_family == vs.UNDEFINED:
        raise DerainError("the clip must have one size and one format")
    if backend.architecture.colours == 3 and clip.format.color_family != vs.RGB:
        raise DerainError(f"{backend.architecture.name} needs an RGB clip")
    reach, last = (
        2 * backend.architecture.context,
        clip.num_frames - 1,
    )  # twice, to look past repeats
    padded = clip[0] * reach + clip + clip[last] * reach
    neighbours = [padded[i : i + last + 1] for i in range(2 * reach + 1)]

    def clean(n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        start = end = reach
        while start > max(reach - n, 0) and not _is_cut(f[start - 1], f[start]):
            start -= 1
        while end < min(reach + last - n, 2 * reach) and not _is_cut(f[end], f[end + 1]):
            end += 1
        pictures = [Picture(_pixels(frame)) for frame in f[start : end + 1]]
        before = pictures[reach - start].pixels
        (after,) = backend.engine(settings, start, range(reach, reach + 1)).stream(pictures)
        rain, result = np.atleast_3d(before - after.frame.pixels), f[reach].copy()
        _, span, top = _levels(result)
        for i in range(rain.shape[2]):
            plane = np.asarray(result[i])
            plane[...] = darken(plane, rain[..., i], span, top)
        return result

    return clip.std.ModifyFrame(neighbours, clean)


def _is_cut(first: vs.VideoFrame, second: vs.VideoFrame) -> bool:
    return bool(first.props.get("_SceneChangeNext") or second.props.get("_SceneChangePrev"))


def _pixels(frame: vs.VideoFrame) -> np.ndarray:
    """Luma or RGB, with black at 0 and white at 1."""
    black, span, _ = _levels(frame)
    rgb = frame.format.color_family == vs.RGB
    codes = np.dstack([np.asarray(frame[i]) for i in range(3)]) if rgb else np.asarray(frame[0])
    return np.subtract(codes, black, dtype=np.float32) / span


def _levels(frame: vs.VideoFrame) -> tuple[int, int, int]:
    """The code for black, the steps from there to white, and the highest code."""
    layout = frame.format
    if layout.sample_type == vs.FLOAT:
        return 0, 1, 1
    top, shift = 2**layout.bits_per_sample - 1, layout.bits_per_sample - 8
    full = frame.props.get("_Range", layout.color_family == vs.RGB) == 1
    return (0, top, top) if full else (16 << shift, 219 << shift, top)
