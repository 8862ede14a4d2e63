"""Write the pixel aspect into a finished Matroska file, which PyAV 18 has no way to ask for.

The picture's title is written with padding, whose room then goes to the display size.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

PADDING = " " * 32
_SEGMENT, _TRACKS, _ENTRY, _NAME, _VIDEO, _VOID = 0x18538067, 0x1654AE6B, 0xAE, 0x536E, 0xE0, 0xEC
_WIDTH, _HEIGHT, _CROPS = 0xB0, 0xBA, {"x": (0x54CC, 0x54DD), "y": (0x54AA, 0x54BB)}
_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT, _AS_RATIO = 0x54B0, 0x54BA, 0x54B2, 3


def set_pixel_aspect(file: BinaryIO, aspect: Fraction) -> None:
    """The picture must be the first track, and the file must have no checksums."""
    start, end = 0, file.seek(0, 2)
    for wanted in (_SEGMENT, _TRACKS, _ENTRY):
        start, end = next(ends for kind, *ends in _elements(file, start, end) if kind == wanted)
    entry = b""
    for kind, first, last in list(_elements(file, start, end)):
        body = _video(file, first, last, aspect) if kind == _VIDEO else _read(file, first, last)
        if kind == _NAME and not (body := body.removesuffix(PADDING.encode())):
            continue
        entry += _element(kind, body)
    file.seek(start)
    file.write(entry + _element(_VOID, bytes(end - start - len(entry) - 2)))


def _video(file: BinaryIO, start: int, end: int, aspect: Fraction) -> bytes:
    facts = {kind: _read(file, *ends) for kind, *ends in list(_elements(file, start, end))}
    width, height = (
        int.from_bytes(facts[side]) - sum(int.from_bytes(facts.get(crop, b"")) for crop in crops)
        for side, crops in ((_WIDTH, _CROPS["x"]), (_HEIGHT, _CROPS["y"]))
    )
    if _DISPLAY_WIDTH not in facts:  # a stereo picture has one
        facts.pop(_DISPLAY_UNIT, None)  # it says that the aspect is unknown
        shape = (aspect * width / height).limit_denominator(2**20)
        if (width * aspect).denominator == 1:
            facts[_DISPLAY_WIDTH] = int(width * aspect).to_bytes(4)
            facts[_DISPLAY_HEIGHT] = height.to_bytes(4)
        else:
            facts[_DISPLAY_WIDTH] = shape.numerator.to_bytes(4)
            facts[_DISPLAY_HEIGHT] = shape.denominator.to_bytes(4)
            facts[_DISPLAY_UNIT] = _AS_RATIO.to_bytes(1)
    return b"".join(_element(kind, body) for kind, body in facts.items())


def _element(kind: int, body: bytes) -> bytes:
    width = ((len(body) + 1).bit_length() + 6) // 7
    size = (1 << 7 * width | len(body)).to_bytes(width)
    return kind.to_bytes((kind.bit_length() + 7) // 8) + size + body


def _elements(file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The kind of each element, and where its body begins and ends."""
    while start < end:
        file.seek(start)
        kind, size = _number(file), _number(file)
        body = file.tell()
        start = body + size - (1 << size.bit_length() - 1)  # its first bit only marks its width
        yield kind, body, start


def _number(file: BinaryIO) -> int:
    first = file.read(1)
    return int.from_bytes(first + file.read(8 - first[0].bit_length()))


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
