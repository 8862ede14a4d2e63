"""Find the picture among an EXR file's channels, and save the file with other colours.

Saving goes through the format's own library, because OpenImageIO rounds whole-number channels.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
lazy import OpenEXR

from derain.errors import DerainError
from derain.video.stills import oiio
from derain.video.stills.curves import Transfer
from derain.video.stills.header import damaged

_LOSSY = re.compile(r"b44|dwa|pxr|lj2k")
_MAIN_LAYER = re.compile(r"^$|combined|beauty|rgba?\.$", re.IGNORECASE)


@dataclass(frozen=True)
class Exr:
    path: Path
    spec: oiio.Spec
    part: int
    channels: tuple[str, ...]  # red, green and blue, or one channel of grey
    alpha: str | None
    lossy: bool  # so it is saved with ZIP compression, or every pixel would change
    top: int = 1
    transfer: Transfer = "linear"

    @classmethod
    def describe(cls, path: Path, file: oiio.ImageInput) -> Exr:
        """The colours are those that belong to no layer, or else a renderer's main layer."""
        specs: list[oiio.ImageSpec] = []
        while file.seek_subimage(len(specs), 0):
            specs.append(oiio.ImageSpec(file.spec()))
        found = [
            (not _MAIN_LAYER.search(layer), -len(colours), part, layer, colours)
            for part, spec in enumerate(specs)
            for layer, colours in _layers(spec.channelnames)
        ]
        if not found or any(spec.deep for spec in specs):
            raise DerainError(f"{path.name} is not a flat picture with R, G and B or Y channels")
        *_, part, layer, colours = min(found)
        alpha = layer + "A" if layer + "A" in set(specs[part].channelnames) - {*colours} else None
        lossy = any(_LOSSY.match(spec.get_string_attribute("compression")) for spec in specs)
        return cls(path, specs[part], part, colours, alpha, lossy)

    def read(self, file: oiio.ImageInput) -> np.ndarray:
        """(H, W, channels), with any alpha last."""
        spec = self.spec
        wanted = [spec.channelindex(name) for name in (*self.channels, self.alpha) if name]
        is_half = spec.channelformat(wanted[0]) == oiio.TypeHalf
        first, kind = min(wanted), oiio.HALF if is_half else oiio.FLOAT
        pixels = file.read_image(self.part, 0, first, max(wanted) + 1, kind)
        if pixels is None:
            raise damaged(self.path)
        return pixels.reshape(spec.height, spec.width, -1)[..., np.subtract(wanted, first)]

    def write(self, path: Path, samples: np.ndarray, alone: bool) -> None:
        """With all the original's headers and, unless `alone`, its other channels and parts."""
        with self.path.open("rb") as original:
            parts = OpenEXR.File(original, separate_channels=True).parts
        if len(parts) <= self.part:
            raise damaged(self.path)
        own = parts[self.part]
        for name, plane in zip(self.channels, np.moveaxis(samples, 2, 0), strict=False):
            own.channels[name].pixels[...] = plane
        if alone:
            parts = [own]
            for name in own.channels.keys() - self.channels:
                del own.channels[name]
        for part in parts:
            if _LOSSY.match(part.header["compression"].name.lower()):
                part.header["compression"] = OpenEXR.ZIP_COMPRESSION
            if "tiles" in part.header:  # smaller copies of the picture would still hold the rain
                part.header["tiles"].mode = OpenEXR.ONE_LEVEL
        with path.open("wb") as copy:
            OpenEXR.File(parts).write(copy)


def _layers(names: tuple[str, ...]) -> list[tuple[str, tuple[str, ...]]]:
    """Each layer that is a picture: the start of its channels' names, and its colours."""
    layers = {name[: name.rfind(".") + 1] for name in names}
    found = [
        (layer, colours)
        for layer in layers
        for colours in (tuple(layer + letter for letter in letters) for letters in ("RGB", "Y"))
        if set(colours) <= set(names)
    ]
    return [("", names)] if len(names) == 1 else found
