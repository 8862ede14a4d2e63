"""A matte holds what was removed from a frame, so that output plus matte gives the input.

Deraining brightens a few pixels slightly. Floats can hold that, and so can video below its black
level. Where the matte cannot, the output gives up that part of the change.
"""

from copy import copy
from dataclasses import replace
from typing import Literal, cast

import cv2
import numpy as np

from derain.frames.picture import Picture
from derain.video.stills.curves import exactly_apart
from derain.video.stills.plate import Plate, as_exr_values, colours_of
from derain.video.stills.still import Still
lazy from derain.video import colour
lazy from derain.video.decoded import Decoded, plane_view
lazy from derain.video.write.filters import Filter

# How a file holds a frame: as it came, as `to_picture` gives it, or as floats in a new EXR file.
Form = Literal["own", "picture", "exr"]


def snapshot[F: (Still, Decoded)](frame: F) -> F:
    """A frame that stays as this one is now. No pixels are copied until either is changed."""
    if isinstance(frame, Still):
        return copy(frame)
    return replace(frame, frame=Filter([("null", "", (0,))])(frame.frame))


def separate[F: (Still, Decoded)](
    before: F, after: F, output: Form, matte: Form
) -> tuple[F, Still | Decoded]:
    """The frames for the output and for the matte. `before` is a snapshot, and is used up."""
    if matte == "exr":
        return after, _in_floats(before, after, linear=output == "exr")
    if output != "own":
        before, after = (frame.showing(frame.to_picture().pixels) for frame in (before, after))
    elif matte != "own":
        old, new = (_colours(frame.to_picture().pixels) for frame in (before, after))
        return after, after.showing(cv2.subtract(old, new))
    if isinstance(after, Plate):
        return cast(tuple[F, Still], _from_plate(after))
    if isinstance(after, Still):
        return after, _from_picture(before, after)
    return after, _from_planes(before, after)


def _from_plate(after: Plate) -> tuple[Plate, Plate]:
    old, new = after.stored, after.samples()
    if new is not old and old.dtype.kind != "f":
        after = after.holding(new := np.minimum(old, new))
    removed, old, new = old.copy(), colours_of(old), colours_of(new)
    with np.errstate(invalid="ignore"):
        colours_of(removed)[...] = np.where(np.isfinite(old), old - new, 0)
    return after, after.holding(removed, alone=True)


def _from_picture(before: Still, after: Still) -> Still:
    old, pixels = _colours(before.pixels), after.pixels.copy()
    new = _colours(pixels)
    new[...] = exactly_apart(old, new) if old.dtype.kind == "f" else np.minimum(old, new)
    after.pixels = pixels
    return after.showing(after.orientation.upright(old - new))


def _from_planes(before: Decoded, after: Decoded) -> Decoded:
    """`before` becomes the matte. It is video of the same kind, which is black where dry."""
    before.frame.make_writable()
    after.frame.make_writable()
    layout = after.frame.format
    bits = colour.depth(layout)
    black = 0 if colour.is_full_range(after.frame) else 16 << (bits - 8)
    zeros = [0, 0, 0] if layout.is_rgb else [black, 2 ** (bits - 1), 2 ** (bits - 1)]
    for *planes, zero in zip(before.frame.planes, after.frame.planes, zeros, strict=False):
        old, new = (plane_view(plane, np.uint8 if bits <= 8 else np.uint16) for plane in planes)
        removed = np.subtract(old, new, dtype=np.int32).clip(-zero, 2**bits - 1 - zero)
        new[...] = old - removed
        old[...] = removed + zero
    return before


def _in_floats[F: (Still, Decoded)](before: F, after: F, linear: bool) -> Still:
    """In the units of the output: linear light for EXR, and otherwise from black 0 to white 1."""

    def values(picture: Picture) -> np.ndarray:
        floats = as_exr_values(picture) if linear else picture.pixels / np.float32(picture.white)
        return _colours(floats).astype(np.float32)

    removed = values(before.to_picture()) - values(after.to_picture())
    return after.showing(removed) if isinstance(after, Still) else Still(removed, bgr=True)


def _colours(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., :3] if pixels.ndim == 3 else pixels
