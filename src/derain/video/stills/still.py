"""One picture file, with its metadata."""

import struct
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Self

import cv2
import numpy as np
lazy from PIL import ExifTags, Image

from derain.errors import DerainError
from derain.frames.frame import Orientation
from derain.frames.picture import Picture
from derain.video.stills import oiio
from derain.video.stills.header import ORIENTATIONS, damaged, opened, orientation_in

_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 98),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]
_DTYPES = {".png": ("uint16",), ".tif": ("uint16", "float32"), ".tiff": ("uint16", "float32")}


@dataclass
class Still(Picture):
    name: str = ""
    metadata: dict[int, np.ndarray] = field(default_factory=dict)  # EXIF, XMP and ICC blocks
    original: tuple[np.ndarray, np.ndarray] | None = None  # the file's pixels, and its bytes
    index: int = 0  # among its folder's frames
    rate: Fraction = Fraction(1)
    number: int | None = None  # in its name, if the frames are numbered

    @property
    def time(self) -> Fraction:
        return self.index / self.rate

    @property
    def duration(self) -> Fraction:
        return 1 / self.rate

    @classmethod
    def read(cls, path: Path) -> Self:
        with opened(path) as file:
            planar = _read_planar(path, file) if file else None
        data = np.fromfile(path, np.uint8)
        if planar is not None:
            return cls(planar, True, name=path.name, original=(planar, data))
        try:
            pixels, kinds, blocks = cv2.imdecodeWithMetadata(data, cv2.IMREAD_UNCHANGED)
        except cv2.error:
            pixels = None
        if pixels is None:
            raise damaged(path)
        metadata = dict(zip(map(int, np.ravel(kinds)), blocks, strict=True))
        orientation = _orientation(bytes(metadata.get(cv2.IMAGE_METADATA_EXIF, b"")))
        return cls(pixels, True, orientation, path.name, metadata, (pixels, data))

    def to_picture(self) -> Picture:
        return Picture(self.orientation.upright(self.pixels), bgr=True)

    def showing(self, pixels: np.ndarray) -> Still:
        """A frame of this name and time, with other pixels in the form of `to_picture`."""
        return Still(
            pixels, True, name=self.name, index=self.index, rate=self.rate, number=self.number
        )

    def write(self, path: Path) -> None:
        """In the format of `path`. A picture that did not change is copied byte for byte."""
        suffix, pixels, metadata = path.suffix.lower(), self.pixels, self.metadata
        if suffix != Path(self.name).suffix.lower():
            pixels, metadata = self._for_another_format(suffix)
        elif self.original and np.array_equal(self.original[0], pixels):
            path.write_bytes(self.original[1].data)
            return
        settings = _JPEG if suffix in (".jpg", ".jpeg") else []
        done, data = cv2.imencodeWithMetadata(
            suffix, pixels, list(metadata), list(metadata.values()), settings
        )
        if not done:
            raise DerainError(f"{self.name} cannot be saved as {suffix}")
        path.write_bytes(data.data)

    def _for_another_format(self, suffix: str) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Upright and without EXIF, as not every format can say which way is up."""
        if self.pixels.dtype.name not in ("uint8", *_DTYPES.get(suffix, ())):
            raise DerainError(f"{suffix} cannot hold {self.pixels.dtype} pixels; use .tif")
        if self.pixels.shape[2:] == (4,) and suffix in (".jpg", ".jpeg"):
            raise DerainError(f"{suffix} cannot hold transparency; use .png")
        profile = {k: v for k, v in self.metadata.items() if k == cv2.IMAGE_METADATA_ICCP}
        return self.orientation.upright(self.pixels), profile


def has_several_pages(path: Path) -> bool:
    """Whether the file is an animation or a stack, of which `Still.read` gives only the first."""
    with opened(path):  # refuses one that is too large to decode
        data = np.fromfile(path, np.uint8)
    return data.size > 0 and len(cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, range=(0, 2))[1]) > 1


def _read_planar(path: Path, file: oiio.ImageInput) -> np.ndarray | None:
    """Upright BGR or BGRA, if it is a TIFF file with a plane a colour, which OpenCV garbles."""
    spec = file.spec()
    if spec.get_string_attribute("planarconfig") != "separate" or spec.nchannels < 3:
        return None
    kind = oiio.FLOAT if spec.format == oiio.TypeHalf else spec.format
    if (pixels := file.read_image(kind)) is None:
        raise damaged(path)
    pixels = np.ascontiguousarray(pixels[..., [2, 1, 0, 3][: spec.nchannels]])
    return orientation_in(spec).upright(pixels)


def _orientation(block: bytes) -> Orientation:
    exif = Image.Exif()
    try:
        exif.load(block)
    except SyntaxError, struct.error:  # viewers show such a picture as it is stored
        return Orientation()
    return ORIENTATIONS.get(exif.get(ExifTags.Base.Orientation, 1), Orientation())
