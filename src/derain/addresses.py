"""Tell streams, pipes and cameras from files, and name them without their secrets."""

import os
import re
from os import PathLike
from pathlib import Path

from derain.errors import DerainError

PIPE = "-"
CAMERA = re.compile(r"(?:camera:|/dev/video)(\d+)")
_STANDARD_PIPES = ("/dev/stdin", "/dev/stdout")
_URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.IGNORECASE | re.DOTALL)
_MEANT_AS_URL = re.compile(
    r"""
      ://                                       # after a space or a quote, or with no scheme
    | ^\W*(rtsp|rtmp|http|srt|udp|tcp)s?(:[/\\]|;/|//)  # a slip in the colon or the slashes
    | :[^/\\].*@([\w.-]+(:\d+|/|\?)|[\d.]+$|\[)  # a password before a host
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)

Address = Path | str  # a string is a URL, a camera or a pipe


def parse(given: str | PathLike[str]) -> Address:
    text = str(given)
    if isinstance(given, str) and (text == PIPE or scheme(text)):
        return text
    if is_like_url(text):  # as a file's name, it would be shown with its password
        raise DerainError("an address is mistyped; write it as rtsp://user:password@host/path")
    if text in _STANDARD_PIPES:
        return PIPE
    path = Path(given)
    return text if path.is_fifo() or (CAMERA.fullmatch(text) and not path.is_file()) else path


def scheme(address: Address) -> str | None:
    match = _URL.match(address) if isinstance(address, str) else None
    return match[1].lower() if match else None


def is_pipe(address: Address) -> bool:
    """Standard input or output, or a named pipe."""
    return isinstance(address, str) and not scheme(address) and not CAMERA.fullmatch(address)


def is_like_url(text: str) -> bool:
    """Whether it is a URL, or a slip of the hand for one, and not a path on this machine."""
    if not _MEANT_AS_URL.search(text):
        return False
    path = Path(text)  # the names of real folders may hold a colon and an @ too
    return not (os.path.lexists(path) or (path.parent.name and os.path.lexists(path.parent)))


def public(address: Address) -> Address:
    """A URL's scheme and host alone: cameras take passwords in its path and its query too."""
    if isinstance(address, Path) or not (match := _URL.match(address)):
        return address
    authority, *rest = re.split(r"[/?#]", match[2], maxsplit=1)
    host = authority.rpartition("@")[2]
    # The first slash may have been part of the password, or the @ may have been left out.
    unclear = (rest and "@" in rest[0]) or not re.fullmatch(r"(\[.*\]|[^:]*)(:\d{1,5})?", host)
    return f"{match[1]}://{'...' if unclear else host}"
