"""Which files count as media, and writing without ever leaving half a result."""

import tempfile
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path

PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"})
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"}
    | {".mxf", ".wmv", ".flv", ".3gp", ".gif", ".y4m", ".h264", ".264", ".h265", ".hevc"}
)


def is_picture(path: Path) -> bool:
    """By its name alone, so the file need not exist."""
    return path.suffix.lower() in PICTURE_SUFFIXES


def is_media(path: Path, suffixes: Set[str]) -> bool:
    """Hidden files are left out: macOS leaves a `._` twin beside every picture."""
    return path.suffix.lower() in suffixes and not path.name.startswith(".") and path.is_file()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A scratch path for a file or folder, which moves to `target` if the block succeeds.

    Into a folder that exists, files move one by one and leave the rest of it alone.
    """
    target = target.absolute()
    # The nearest folder that exists is on the right disk, and a failure then creates none.
    home = next(folder for folder in (target, *target.parents) if folder.is_dir())
    with tempfile.TemporaryDirectory(prefix=".derain-", dir=home) as folder:
        scratch = Path(folder, "part" + target.suffix)
        yield scratch
        if target.is_dir():
            for file in scratch.iterdir():
                file.replace(target / file.name)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch.replace(target)
