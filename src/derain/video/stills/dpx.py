"""Read a DPX file's code values, and save the file with other ones under the very same header."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from derain.errors import DerainError
from derain.video.stills import oiio
from derain.video.stills.curves import Transfer
from derain.video.stills.header import damaged, write_pixels

# Where SMPTE 268 puts the start of the pixels, the file's size and the first element's packing.
_START, _SIZE, _PACKING = 4, 16, 804
_WHOLE_HEADER = 2048  # bytes; FFmpeg leaves out the film and television parts
_LOG = ("Logarithmic", "Printing density", "ADX")
_FILLED_HIGH = 1  # the packing that puts 12 bits at the top of 16


@dataclass(frozen=True)
class Dpx:
    path: Path
    spec: oiio.Spec
    header: bytes
    lossy: bool = False

    @classmethod
    def describe(cls, path: Path, file: oiio.ImageInput) -> Dpx:
        spec = oiio.ImageSpec(file.spec())
        kind = spec.get_string_attribute("dpx:ImageDescriptor")
        is_plain = spec.get_string_attribute("compression") != "rle" and spec.format.size() <= 4
        if kind not in ("RGB", "RGBA", "Luma") or not is_plain or file.seek_subimage(1, 0):
            raise DerainError(f"{path.name} is not one uncompressed RGB, RGBA or luma picture")
        with path.open("rb") as data:
            start = _field(data.read(_SIZE), _START, "I")
            if not _PACKING + 2 <= start < path.stat().st_size:
                raise damaged(path)
            data.seek(0)
            header = data.read(start)
        if start < _WHOLE_HEADER:  # OpenImageIO then reads pixels as if they were these
            spec.erase_attribute("smpte:.*|dpx:.*Rate")
        return cls(path, spec, header)

    @property
    def bits(self) -> int:
        return self.spec.get_int_attribute("oiio:BitsPerSample", 16)

    @property
    def top(self) -> int:
        return 1 if self.bits > 16 else 2**self.bits - 1

    @property
    def transfer(self) -> Transfer:
        """In DPX files of whole numbers, the tag `Linear` is what video is given."""
        tag = self.spec.get_string_attribute("dpx:Transfer")
        return "log" if tag in _LOG else "linear" if self.bits > 16 else "display"

    def read(self, file: oiio.ImageInput) -> np.ndarray:
        """(H, W, channels), with any alpha last."""
        spec, size = self.spec, self.path.stat().st_size - len(self.header)
        if 8 * size < spec.height * spec.width * spec.nchannels * self.bits:
            raise damaged(self.path)
        if self._has_plain_rows:
            pixels = self._rows(bytearray(self.path.read_bytes()))
            pixels = pixels.astype(pixels.dtype.newbyteorder("="))
        elif (read := file.read_image(0, 0, 0, spec.nchannels, oiio.UINT16)) is not None:
            pixels = read.reshape(spec.height, spec.width, -1)
        else:
            raise damaged(self.path)
        return pixels >> self._spare_bits if self._spare_bits else pixels

    def write(self, path: Path, samples: np.ndarray, alone: bool) -> None:
        """The header fixes the channels, so an alpha channel stays even if `alone`."""
        if self._has_plain_rows:
            data = bytearray(self.path.read_bytes())
            self._rows(data)[...] = samples << self._spare_bits if self._spare_bits else samples
            path.write_bytes(data)
            return
        spec = oiio.ImageSpec(self.spec)
        spec.attribute("oiio:Endian", "big" if self._order == ">" else "little")
        write_pixels(path, spec, samples << self._spare_bits | samples >> (2 * self.bits - 16))
        # The library writes its own header, which loses fields. Its packing may differ, too.
        written, header = path.read_bytes(), bytearray(self.header)
        pixels = written[_field(written, _START, "I") :]
        header[_PACKING : _PACKING + 2] = written[_PACKING : _PACKING + 2]
        struct.pack_into(self._order + "I", header, _SIZE, len(header) + len(pixels))
        path.write_bytes(header + pixels)

    @property
    def _order(self) -> str:
        return _byte_order(self.header)

    @property
    def _spare_bits(self) -> int:
        return 16 - self.bits if self.bits in (10, 12) else 0

    @property
    def _has_plain_rows(self) -> bool:
        """Whether each sample fills whole bytes. OpenImageIO shears such rows if padded."""
        filled = self.bits == 12 and _field(self.header, _PACKING, "H") == _FILLED_HIGH
        return filled or self.bits in (8, 16, 32)

    def _rows(self, data: bytearray) -> np.ndarray:
        """The samples where they lie in the file. Some writers pad rows to four bytes."""
        height, width, channels = self.spec.height, self.spec.width, self.spec.nchannels
        sample = np.dtype(self._order + {8: "u1", 32: "f4"}.get(self.bits, "u2"))
        pixel, room = channels * sample.itemsize, (len(data) - len(self.header)) // height
        gap = self.spec.get_int_attribute("dpx:EndOfLinePadding", 0)
        for row in (-(-width * pixel // 4) * 4 + gap, width * pixel):
            if width * pixel <= row <= room:
                shape, strides = (height, width, channels), (row, pixel, sample.itemsize)
                return np.ndarray(shape, sample, data, len(self.header), strides)
        raise damaged(self.path)


def _field(header: bytes, place: int, kind: str) -> int:
    return struct.unpack_from(_byte_order(header) + kind, header, place)[0]


def _byte_order(header: bytes) -> str:
    return ">" if header.startswith(b"SDPX") else "<"
