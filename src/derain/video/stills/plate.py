"""A plate is an EXR or DPX frame, whose values may be linear or logarithmic."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from derain.errors import DerainError
from derain.frames.picture import Picture
from derain.video.stills import oiio
from derain.video.stills.curves import VIEW_WHITE, Curve, Exposure, Transfer, exactly_apart
from derain.video.stills.dpx import Dpx
from derain.video.stills.exr import Exr
from derain.video.stills.header import damaged, opened, orientation_in, write_pixels
from derain.video.stills.still import Still

_AS_TAGGED = Exposure()


class PlateFile(Protocol):
    """Samples are (H, W, channels): grey or RGB, and then any alpha."""

    @property
    def path(self) -> Path: ...

    @property
    def spec(self) -> oiio.ImageSpec: ...

    @property
    def transfer(self) -> Transfer: ...

    @property
    def top(self) -> int:
        """The highest code value, or 1 for floats."""

    @property
    def lossy(self) -> bool: ...

    def read(self, file: oiio.ImageInput) -> np.ndarray: ...

    def write(self, path: Path, samples: np.ndarray, alone: bool) -> None:
        """The original with these samples. If `alone`, without what else it holds."""


def describe(path: Path, file: oiio.ImageInput | None) -> PlateFile:
    if file is None:
        raise damaged(path)
    if file.format_name() not in ("openexr", "dpx"):
        raise DerainError(f"{path.name} is named wrongly, as its format is {file.format_name()}")
    return Dpx.describe(path, file) if file.format_name() == "dpx" else Exr.describe(path, file)


@dataclass(kw_only=True)
class Plate(Still):
    """`pixels` is only a view, which is what gets derained. `samples` carries the change back."""

    file: PlateFile
    curve: Curve
    stored: np.ndarray  # the samples that `view` shows
    view: np.ndarray  # `pixels` before any change
    is_copy: bool = True  # whether `stored` is what the file holds
    alone: bool = False  # whether the file's other channels are left out

    @classmethod
    def read(cls, path: Path, exposure: Exposure = _AS_TAGGED) -> Self:
        with opened(path) as source:
            file = describe(path, source)
            assert source
            stored = file.read(source)
        curve, turn = exposure.curve(file.transfer, file.top), orientation_in(file.spec)
        view = _as_bgr(curve.view(colours_of(stored)))
        return cls(view, True, turn, path.name, file=file, curve=curve, stored=stored, view=view)

    def samples(self) -> np.ndarray:
        """The file's own values, less what was removed. Other pixels keep their very bits."""
        if self.pixels is self.view:
            return self.stored
        samples = self.stored.copy()
        colours = colours_of(samples)
        before, after = (view.reshape(colours.shape) for view in (self.view, self.pixels))
        changed = np.unravel_index(np.flatnonzero((before != after).any(-1)), colours.shape[:2])
        loss = (before[changed] / VIEW_WHITE - after[changed] / VIEW_WHITE)[:, ::-1]
        old = colours[changed]
        with np.errstate(invalid="ignore", over="ignore"):
            new = self.curve.darken(old, loss)
            colours[changed] = new if old.dtype.kind != "f" else exactly_apart(old, new)
        return samples

    def holding(self, samples: np.ndarray, alone: bool = False) -> Plate:
        """This frame with other samples."""
        return replace(self, pixels=self.view, stored=samples, is_copy=False, alone=alone)

    def to_picture(self) -> Picture:
        """In 16 bits. Linear light is encoded as sRGB, and log stays log."""
        samples, file = self.samples(), self.file
        plain = Curve("display", file.top)
        pixels = (Curve("linear") if file.transfer == "linear" else plain).view(colours_of(samples))
        pixels = _as_bgr(pixels)
        if samples.shape[2] == 4 and not self.alone:
            pixels = np.dstack([pixels, plain.view(samples[..., 3])])
        return Picture(self.orientation.upright(pixels), bgr=True)

    def write(self, path: Path) -> None:
        """In its own format. A frame that did not change is copied byte for byte."""
        if self.is_copy and (self.pixels is self.view or np.array_equal(self.pixels, self.view)):
            shutil.copyfile(self.file.path, path)
        else:
            self.file.write(path, self.samples(), self.alone)


def write_plate(path: Path, picture: Picture) -> None:
    """An upright BGR, BGRA or grey picture as a new EXR or DPX file."""
    is_exr = path.suffix.lower() == ".exr"
    pixels = np.atleast_3d(as_exr_values(picture) if is_exr else picture.pixels)
    height, width, channels = pixels.shape
    kind = oiio.UINT16 if not is_exr else oiio.HALF if pixels.itemsize == 2 else oiio.FLOAT
    spec = oiio.ImageSpec(width, height, channels, kind)
    if not is_exr and pixels.itemsize == 1 and channels > 1:
        spec.attribute("oiio:BitsPerSample", 10)
    write_pixels(path, spec, pixels[..., [2, 1, 0, 3][:channels]] if channels > 1 else pixels)


def as_exr_values(picture: Picture) -> np.ndarray:
    """Whole numbers are taken to be sRGB, and become linear half floats. Floats are kept."""
    if picture.pixels.dtype.kind == "f":
        return picture.pixels
    pixels, top = np.atleast_3d(picture.pixels), int(picture.white)
    light = Curve("display", top).light(np.arange(top + 1)).astype(np.float32)[colours_of(pixels)]
    if (alpha := pixels[..., 3:] / np.float32(top)).size:  # EXR's colours are multiplied by it
        light = np.dstack([light * alpha, alpha])
    return light.astype(np.float16).reshape(picture.pixels.shape)


def colours_of(samples: np.ndarray) -> np.ndarray:
    """A view of all channels but alpha."""
    return samples[..., : 3 if samples.shape[2] >= 3 else 1]


def _as_bgr(colours: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(colours[..., ::-1] if colours.shape[2] == 3 else colours[..., 0])
