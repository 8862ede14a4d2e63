"""Read pictures as the frames of a video."""

import re
from collections.abc import Generator
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path

from derain.errors import DerainError
from derain.files import PICTURE_SUFFIXES, list_frames
from derain.options import Notes
from derain.threads import in_parallel
from derain.video.stills.still import Still, has_several_pages

DEFAULT_RATE = Fraction(25)


class FolderReader:
    """`path` is a folder of frames, or a single picture."""

    damaged = False  # a picture that cannot be read fails the job
    endless = False
    _next = 0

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

    def seek(self, time: Fraction, roughly: bool = False) -> None:
        self._next = int(time * self.rate)

    def frames(self) -> Generator[Still, None, None]:
        indices = range(self._next, self.count)
        return in_parallel((partial(Still.read, self.paths[i], i, self.rate) for i in indices), 2)

    def close(self) -> None:
        """Nothing is held open."""


def _skips(before: Path, after: Path) -> bool:
    first, second = (re.findall(r"\d+", path.stem) for path in (before, after))
    return bool(first and second) and int(second[-1]) > int(first[-1]) + 1
