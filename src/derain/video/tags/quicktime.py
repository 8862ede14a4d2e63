"""Add a phone's tags to a finished MP4 or MOV file, in the places where phones put them.

FFmpeg either leaves them out, or moves all tags to a place where only FFmpeg looks.
"""

import os
import struct
from collections.abc import Iterator, Mapping
from typing import BinaryIO

_UTF8, _ENGLISH = 1, 0x15C7


def add_tags(file: BinaryIO, keyed: Mapping[str, str], location: str | None) -> None:
    """The file must end in its `moov` box, as FFmpeg leaves it."""
    *_, (kind, start, end) = _boxes(file, 0, file.seek(0, os.SEEK_END))
    if kind != b"moov" or not (keyed or location):
        return
    children = [(kind, _read(file, *ends)) for kind, *ends in _boxes(file, start, end)]
    user_data = b"".join(body for kind, body in children if kind == b"udta")
    if location and b"\xa9xyz" not in user_data:
        text = location.encode()
        user_data += _box(b"\xa9xyz", struct.pack(">HH", len(text), _ENGLISH), text)
    boxes = [_box(kind, body) for kind, body in children if kind != b"udta"]
    file.seek(start - 8)
    file.write(_box(b"moov", *boxes, _box(b"udta", user_data), _keyed(keyed) if keyed else b""))


def _keyed(tags: Mapping[str, str]) -> bytes:
    handler = _box(b"hdlr", bytes(8), b"mdta", bytes(14))
    names = (_box(b"mdta", name.encode(errors="replace")) for name in tags)
    values = (
        _box(
            n.to_bytes(4),
            _box(b"data", struct.pack(">II", _UTF8, 0), text.encode(errors="replace")),
        )
        for n, text in enumerate(tags.values(), 1)
    )
    keys = _box(b"keys", struct.pack(">II", 0, len(tags)), *names)
    return _box(b"meta", handler, keys, _box(b"ilst", *values))


def _box(kind: bytes, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind) + body


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The kind of each box, and where its body begins and ends."""
    while start < end:
        size, kind = struct.unpack(">I4s", _read(file, start, start + 8))
        body = start + 8
        if size == 1:  # over 4 GB
            size, body = int.from_bytes(file.read(8)), start + 16
        start = start + size if size else end
        yield kind, body, start


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
