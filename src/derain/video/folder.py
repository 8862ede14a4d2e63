"""Read pictures as the frames of a video."""

import re
from collections.abc import Generator
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path

from derain.errors import DerainError
from derain.files import PICTURE_SUFFIXES, is_media
from derain.options import Notes
from derain.threads import in_parallel
from derain.video.still import Still, has_several_pages

DEFAULT_RATE = Fraction(25)


class FolderReader:
    """`path` is a folder of frames, or a single picture."""

    damaged = False  # a picture that cannot be read fails the job

    def __init__(self, path: Path, rate: Fraction | None, notes: Notes) -> None:
        self.paths = list_frames(path) if path.is_dir() else [path]
        if not self.paths:
            kinds = " ".join(sorted(PICTURE_SUFFIXES))
            raise DerainError(f"no frames ({kinds}) or videos in this folder")
        if path.is_file() and has_several_pages(path):
            raise DerainError("holds several pictures; save them as a folder of frames or a video")
        self.count, self.rate = len(self.paths), rate or DEFAULT_RATE
        for before, after in pairwise(self.paths):
            if _skips(before, after):
                notes.add(f"the numbering has gaps, the first after {before.name}")
                break

    def frames(self) -> Generator[Still, None, None]:
        return in_parallel((partial(Still.read, path) for path in self.paths), 2)

    def close(self) -> None:
        """Nothing is held open."""


def list_frames(folder: Path) -> list[Path]:
    """In the order that people count: 2.png before 10.png."""
    return sorted((p for p in folder.iterdir() if is_media(p, PICTURE_SUFFIXES)), key=_order)


def _order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name


def _skips(before: Path, after: Path) -> bool:
    first, second = (re.findall(r"\d+", path.stem) for path in (before, after))
    return bool(first and second) and int(second[-1]) > int(first[-1]) + 1
