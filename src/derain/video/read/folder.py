"""Read pictures as the frames of a video."""

import re
from bisect import bisect_left
from collections.abc import Generator
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from derain.errors import DerainError
from derain.files import PICTURE_SUFFIXES, is_plate, is_sequence, list_frames, pattern_of
from derain.options import Notes
from derain.threads import in_parallel
from derain.video.stills.choose import read_still
from derain.video.stills.curves import Exposure
from derain.video.stills.header import opened, rate_in, timecode_in
from derain.video.stills.plate import Plate, colours_of, describe
from derain.video.stills.still import Still, has_several_pages

DEFAULT_RATE = Fraction(25)


class FolderReader:
    """`path` is a folder of frames, a pattern such as `shot.####.exr`, or a single picture."""

    damaged = False  # a picture that cannot be read fails the job
    endless = False
    timecode: str | None = None  # of the first frame
    stated_rate: Fraction | None = None
    aspect = Fraction(1)  # of a stored pixel: its width over its height
    _next = 0

    def __init__(self, path: Path, rate: Fraction | None, notes: Notes) -> None:
        self.paths = list_frames(path) if is_sequence(path) else [path]
        if not self.paths:
            kinds = " ".join(sorted(PICTURE_SUFFIXES))
            raise DerainError(f"no frames ({kinds}) or videos in this folder")
        if is_plate(self.paths[0]):
            self._read_header(self.paths[0], notes)
        elif path.is_file() and has_several_pages(path):
            raise DerainError("holds several pictures; save them as a folder of frames or a video")
        self.count, self.rate = len(self.paths), rate or self.stated_rate or DEFAULT_RATE
        self.numbers = _numbers(path, self.paths)
        for file, (before, after) in zip(self.paths, pairwise(self.numbers), strict=False):
            if after > before + 1:
                notes.add(f"the numbering has gaps, the first after {file.name}")
                break

    def time_of(self, number: int) -> Fraction:
        """Of the file with that number. A number below the first file's counts from that file."""
        is_own = self.numbers and number >= self.numbers[0]
        return (bisect_left(self.numbers, number) if is_own else number) / self.rate

    def seek(self, time: Fraction, roughly: bool = False) -> None:
        self._next = max(int(time * self.rate), 0)

    def frames(self) -> Generator[Still]:
        exposure = self._exposure
        return in_parallel(
            (partial(self._read, i, exposure) for i in range(self._next, self.count)), 2
        )

    def close(self) -> None:
        """Nothing is held open."""

    def _read(self, index: int, exposure: Exposure) -> Still:
        frame = read_still(self.paths[index], exposure)
        frame.index, frame.rate = index, self.rate
        frame.number = self.numbers[index] if self.numbers else None
        return frame

    def _read_header(self, path: Path, notes: Notes) -> None:
        with opened(path) as source:
            file = describe(path, source)
        self.stated_rate, self.timecode = rate_in(file.spec), timecode_in(file.spec)
        if 0.1 <= (aspect := file.spec.get_float_attribute("PixelAspectRatio", 1)) <= 10:
            self.aspect = Fraction(aspect).limit_denominator(1000)
        if file.lossy:
            notes.add("changed frames use ZIP compression, as a lossy one would alter every pixel")

    @cached_property
    def _exposure(self) -> Exposure:
        """One exposure serves the whole shot, because rain is found by comparing frames."""
        chosen = {self.paths[i] for i in (0, self.count // 2, -1)}
        plates = map(Plate.read, filter(is_plate, sorted(chosen)))
        with np.errstate(invalid="ignore"):
            return Exposure.measure((p.curve, colours_of(p.stored)[::4, ::4]) for p in plates)


def _numbers(source: Path, paths: list[Path]) -> list[int]:
    """The number in each file's name, or none at all unless they rise from file to file."""
    if pattern := pattern_of(source):
        numbers = [pattern.number(path.name) or 0 for path in paths]
    else:
        numbers = [int(digits[-1]) for path in paths if (digits := re.findall(r"\d+", path.stem))]
    rising = len(numbers) == len(paths) and all(a < b for a, b in pairwise(numbers))
    return numbers if rising else []
