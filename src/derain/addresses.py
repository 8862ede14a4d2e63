"""Tell streams, pipes and cameras from files, and name them without their secrets."""

import re
from os import PathLike
from pathlib import Path

PIPE = "-"
CAMERA = re.compile(r"(?:camera:|/dev/video)(\d+)")
_URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.IGNORECASE | re.DOTALL)

Address = Path | str  # a string is a URL, a camera or the pipe


def parse(given: str | PathLike[str]) -> Address:
    text = str(given)
    if isinstance(given, str) and (text == PIPE or scheme(text)):
        return text
    return text if CAMERA.fullmatch(text) and not Path(text).is_file() else Path(given)


def scheme(address: Address) -> str | None:
    match = _URL.match(address) if isinstance(address, str) else None
    return match[1].lower() if match else None


def public(address: Address) -> Address:
    """A URL's scheme and host alone: cameras take passwords in its path and its query too."""
    if isinstance(address, Path) or not (match := _URL.match(address)):
        return address
    authority, *rest = re.split(r"[/?#]", match[2], maxsplit=1)
    unclear = rest and "@" in rest[0]  # the first slash may have been part of the password
    return f"{match[1]}://{'...' if unclear else authority.rpartition('@')[2]}"
