"""Which files count as media, and writing without ever leaving half a result."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from pathlib import Path

from derain.errors import DerainError
from derain.patterns import Pattern

SCRATCH = ".derain-"  # begins the name of a folder that holds a file until it is whole
UNFINISHED = ".unfinished"  # ends the name of a folder that holds a job's finished parts
PLATE_SUFFIXES = frozenset({".exr", ".dpx"})
PICTURE_SUFFIXES = PLATE_SUFFIXES | {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"}
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"}
    | {".mxf", ".wmv", ".flv", ".3gp", ".gif", ".y4m", ".h264", ".264", ".h265", ".hevc"}
)
_PASSED_OVER = re.compile(rf"\..*|__MACOSX|.*\{UNFINISHED}")
# Self-contained formats only: a playlist or concat list could open other files and hosts.
DEMUXERS = (
    "mov,matroska,avi,mpegts,mpeg,mxf,asf,flv,ogg,nut,rm,dv,dhav,ivf,gif,apng,yuv4mpegpipe,"
    "h264,hevc,obu,m4v,mpegvideo,mjpeg,jpeg_pipe"
)


def is_picture(path: Path) -> bool:
    """By its name alone, so the file need not exist."""
    return path.suffix.lower() in PICTURE_SUFFIXES


def is_plate(path: Path) -> bool:
    return path.suffix.lower() in PLATE_SUFFIXES


def pattern_of(path: Path) -> Pattern | None:
    """For a path such as `shot.####.exr`, unless something really has that name."""
    return Pattern.parse(path.name) if is_picture(path) and not path.exists() else None


def is_sequence(path: Path) -> bool:
    """Whether it is a folder or a pattern, whose pictures `list_frames` gives."""
    return path.is_dir() or pattern_of(path) is not None


def exists(path: Path) -> bool:
    """A pattern exists if any of its pictures does."""
    return bool(list_frames(path)) if pattern_of(path) else path.exists()


def is_media(path: Path, suffixes: Set[str]) -> bool:
    """Hidden files are left out: macOS leaves a `._` twin beside every picture."""
    return path.suffix.lower() in suffixes and not path.name.startswith(".") and path.is_file()


def list_frames(folder: Path) -> list[Path]:
    """In the order that people count: 2.png before 10.png."""
    if pattern := pattern_of(folder):
        pictures = list_frames(folder.parent) if folder.parent.is_dir() else []
        return [path for path in pictures if pattern.number(path.name) is not None]
    return sorted((p for p in folder.iterdir() if is_media(p, PICTURE_SUFFIXES)), key=_order)


def _order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name


def visible_folders(
    root: Path, unreadable: Callable[[OSError], None] | None = None
) -> Iterator[Path]:
    """`root` and the folders under it, parents first. Links are followed, but not in a loop.

    `unreadable` is told of each folder that cannot be listed.
    """
    for name, children, _ in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(name)
        above = {path.resolve() for path in (folder, *folder.parents)}
        fresh = (folder / child for child in children if not _PASSED_OVER.fullmatch(child))
        children[:] = [p.name for p in sorted(fresh, key=_order) if p.resolve() not in above]
        yield folder


def destination(output: Path) -> Path:
    """Where a write to `output` lands. `..` and links to folders are followed, even through
    folders that do not exist yet. A link to a file is not, as the link is what gets replaced."""
    real = Path(os.path.realpath(output))
    return real if real.is_dir() else Path(os.path.realpath(output.parent), output.name)


def is_taken(output: Path) -> bool:
    """Whether there is a file, or a folder that holds something but unfinished work."""
    output = destination(output)
    if output.is_dir():
        return any(path.suffix != UNFINISHED for path in output.iterdir())
    return exists(output)


def check_output(
    output: Path | None, overwrite: bool, inputs: Iterable[Path], may_be_folder: bool = False
) -> None:
    """Refuse an output that is one of `inputs` under any name, or exists without `overwrite`."""
    if output is None or not exists(place := destination(output)):
        return
    if not _identities([place]).isdisjoint(_identities(inputs)):
        raise DerainError(f"the output {output} would replace the input; choose another name")
    if place.is_dir() and not may_be_folder:
        raise DerainError(f"{output} is a folder; name a file")
    if not overwrite and is_taken(place):
        raise DerainError(f"{output} exists; pass --overwrite to replace it")


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """What tells files apart whatever they are called. A pattern stands for its pictures."""
    files = (file for path in paths for file in (list_frames(path) if pattern_of(path) else [path]))
    return {(facts.st_dev, facts.st_ino) for facts in map(Path.stat, filter(Path.exists, files))}


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A scratch path for a file or folder, which moves to `target` if the block succeeds."""
    target = destination(target)
    # The nearest folder that exists is on the right disk, and a failure then creates none.
    home = next(folder for folder in (target, *target.parents) if folder.is_dir())
    # Not by `tempfile`: on Windows, files would keep its folder's permissions for one user alone.
    folder = home / f"{SCRATCH}{secrets.token_hex(6)}"
    folder.mkdir()
    try:
        yield (scratch := folder / f"part{target.suffix}")
        move_into_place(scratch, target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def move_into_place(finished: Path, target: Path) -> None:
    """Into a folder that exists, files move one by one and leave the rest of it alone."""
    if finished.is_dir() and pattern_of(target):
        target = target.parent
    if target.is_dir():
        for file in finished.iterdir():
            file.replace(target / file.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        finished.replace(target)
