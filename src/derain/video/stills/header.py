"""Picture files through OpenImageIO. A size is checked before any pixel is decoded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from derain.errors import DerainError
from derain.frames.frame import Orientation, check_size
from derain.video.stills import oiio

ORIENTATIONS = {  # by their numbers in EXIF
    2: Orientation(flip_x=True),
    3: Orientation(flip_x=True, flip_y=True),
    4: Orientation(flip_y=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, flip_x=True),
    7: Orientation(transpose=True, flip_x=True, flip_y=True),
    8: Orientation(transpose=True, flip_y=True),
}


@contextmanager
def opened(path: Path) -> Iterator[oiio.ImageInput | None]:
    """None if OpenImageIO cannot read the header, or the path, which must be valid Unicode."""
    settings = oiio.ImageSpec()
    settings.attribute("oiio:UnassociatedAlpha", 1)  # or it would multiply colours by alpha
    file = oiio.ImageInput.open(_as_unicode(path), settings)
    if file is None:
        # The library has a far higher limit of its own, and then names the size in its complaint.
        if claim := re.search(r"claimed to be (\d+)x(\d+)", oiio.geterror()):
            _check(path, *map(int, claim.groups()))
        yield None
        return
    try:
        _check(path, file.spec().width, file.spec().height)
        yield file
    finally:
        file.geterror()  # an error that nobody asked about would be printed
        file.close()


def write_pixels(path: Path, spec: oiio.ImageSpec, pixels: np.ndarray) -> None:
    """In the format of the path's suffix."""
    file = oiio.ImageOutput.create(path.suffix[1:].lower())
    assert file
    done = file.open(_as_unicode(path), spec) and file.write_image(np.ascontiguousarray(pixels))
    if not (file.close() and done):
        raise DerainError(f"could not write {path.name}: {' '.join(file.geterror().split())}")


def damaged(path: Path) -> DerainError:
    return DerainError(f"{path.name} is damaged or not a picture")


def orientation_in(spec: oiio.ImageSpec) -> Orientation:
    return ORIENTATIONS.get(spec.get_int_attribute("Orientation", 1), Orientation())


def rate_in(spec: oiio.ImageSpec) -> Fraction | None:
    count, seconds = spec.getattribute("FramesPerSecond") or (0, 1)
    stated = [count / (seconds or 1)]
    stated += map(spec.get_float_attribute, ("dpx:FrameRate", "dpx:TemporalFrameRate"))
    if not (rate := next((rate for rate in stated if 1 <= rate <= 1000), None)):
        return None
    ntsc = Fraction(1000 * round(rate), 1001)  # DPX holds 24000/1001 as 23.976 or 23.98
    return ntsc if abs(rate - ntsc) < ntsc / 4000 else Fraction(rate).limit_denominator(1001)


def timecode_in(spec: oiio.ImageSpec) -> str | None:
    """Both formats hold it as SMPTE 12M does: two decimal digits a byte, with flags among them."""
    if not (packed := spec.getattribute("smpte:TimeCode")):
        return None
    digits, drops_frames = f"{packed[0] & 0x3F7F7F3F:08x}", packed[0] & 0x40
    return f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}{';' if drops_frames else ':'}{digits[6:]}"


def _check(path: Path, width: int, height: int) -> None:
    try:
        check_size(width, height)
    except DerainError as error:
        raise DerainError(f"{path.name}: {error}") from error


def _as_unicode(path: Path) -> str:
    return str(path).encode(errors="backslashreplace").decode()
