"""The frames that go into a method, and the truth that its outputs are held against."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice, zip_longest
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from derain.data.clips import Clip, find_clips
from derain.data.layouts import Pair, clip_name, find_rainy
from derain.data.streaks import MIN_SPAN, SPAN, lay_streaks, lift_streaks
from derain.errors import DerainError
from derain.evaluation.protocol import Protocol
from derain.threads import in_background


class Compared(NamedTuple):
    """One frame, in uint8 RGB. Until a method has run, its output is its input."""

    number: int  # in its clip, from 1
    input: np.ndarray
    output: np.ndarray
    truth: np.ndarray | None


@dataclass(frozen=True)
class Excerpt:
    start: int = 0
    count: int | None = None
    crop: tuple[int, int] | None = None

    @classmethod
    def of(cls, clip: Clip, protocol: Protocol) -> Self:
        """In a short clip, fewer frames are skipped, so that those asked for remain."""
        start, least = protocol.skip, protocol.frames or 1
        if start:  # a video's header may not know its length
            length = len(clip.pictures) or sum(1 for _ in clip.frames(0, start + least))
            start = min(start, max(length - least, 0))
        return cls(start, protocol.frames, protocol.crop)

    @property
    def frames(self) -> slice:
        return slice(self.start, self.start + self.count if self.count else None)

    def length(self, clip: Clip) -> int:
        return len(range(clip.length())[self.frames])

    def read(self, clip: Clip) -> Generator[np.ndarray]:
        if clip.pictures:
            frames = clip.frames(self.start, self.count)
        else:  # seeking in a video may miss by a frame
            frames = islice(clip.frames(), self.start, self.frames.stop)
        return in_background(_centre(frame, *self.crop) if self.crop else frame for frame in frames)


@dataclass(frozen=True)
class Case:
    """A clip to score. With `streaks`, its frames are dry until those are laid over them."""

    name: str
    source: Clip
    truth: Clip | None
    excerpt: Excerpt
    streaks: Clip | None = None

    def length(self) -> int:
        """For a video, an estimate."""
        length = self.excerpt.length(self.source)
        return min(length, self.streaks.length()) if self.streaks else length

    def frames(self) -> Iterator[Compared]:
        sources = self.excerpt.read(self.source)
        pairs: Iterator[tuple[np.ndarray, np.ndarray | None]]
        if self.streaks:
            pairs = _under_streaks(sources, self.streaks)
        elif self.truth and self.truth is not self.source:
            pairs = self._with_truths(sources, self.truth)
        else:
            pairs = ((frame, frame if self.truth else None) for frame in sources)
        for number, (frame, truth) in enumerate(pairs, self.excerpt.start + 1):
            yield Compared(number, frame, frame, truth)

    def _with_truths(
        self, frames: Iterator[np.ndarray], clean: Clip
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        both = zip_longest(frames, self.excerpt.read(clean))
        for number, (frame, truth) in enumerate(both, self.excerpt.start + 1):
            check_alike(frame, truth, frame_name(self.source, number), clean)
            yield frame, truth


def find_cases(root: Path, protocol: Protocol) -> list[Case]:
    pairs = _choose(find_rainy(root), protocol.split, root)
    for pair in pairs:
        pair.check()
    if not (protocol.dry or protocol.streaks):
        return [Case(p.name, p.rainy, p.clean, Excerpt.of(p.rainy, protocol)) for p in pairs]
    # Of a paired set, the clean clips are the dry footage.
    dry = {clip_name(clip, root): clip for clip in (pair.clean or pair.rainy for pair in pairs)}
    cases = [Case(name, clip, clip, Excerpt.of(clip, protocol)) for name, clip in dry.items()]
    if protocol.dry:
        return cases
    rains = [clip for path in protocol.streaks for clip in find_clips(path)]
    # The shorter list goes round again, so that every scene and every rain is used.
    turns = islice(zip(cycle(cases), cycle(rains)), max(len(cases), len(rains)))
    return _named_apart(
        [replace(case, name=f"{case.name}+{rain.path.stem}", streaks=rain) for case, rain in turns]
    )


def frame_name(clip: Clip, number: int) -> str:
    if number <= len(clip.pictures):
        return str(clip.pictures[number - 1])
    return f"{clip.path}, frame {number}"


def check_alike(frame: np.ndarray | None, twin: np.ndarray | None, name: str, other: Clip) -> None:
    """`twin` is the same frame of the `other` clip. A clip that has ended gives None."""
    if frame is None:
        raise DerainError(f"{name}: missing")
    if twin is None:
        raise DerainError(f"{name}: an extra frame, with no match in {other.path}")
    if frame.shape != twin.shape:
        raise DerainError(f"{name}: differs in size from its match in {other.path}")


def _choose(pairs: list[Pair], split: str | None, root: Path) -> list[Pair]:
    """By default the test clips, or the nearest thing to them."""
    for wanted in [split] if split else ["test", None, "train", "real"]:
        if chosen := [pair for pair in pairs if pair.split == wanted]:
            return chosen
    raise DerainError(f"{root}: has no {split} split")


def _named_apart(cases: list[Case]) -> list[Case]:
    """Two cameras' files may have one name."""
    if len({case.name for case in cases}) == len(cases):
        return cases
    return [replace(case, name=f"{case.name}-{i}") for i, case in enumerate(cases, 1)]


def _under_streaks(
    dry: Iterator[np.ndarray], rain: Clip
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rainy frames and their truths, cut to the size and the length that both clips have."""
    for frame, opacity in zip(dry, _opacities(rain), strict=False):
        truth = _centre(frame, *opacity.shape[::-1])
        yield lay_streaks(_centre(opacity, *truth.shape[1::-1]), truth), truth


def _opacities(rain: Clip) -> Iterator[np.ndarray]:
    frames = rain.frames()
    span = list(islice(frames, SPAN))
    if len(span) < MIN_SPAN:
        raise DerainError(f"{rain.path}: streaks can be lifted only from {MIN_SPAN} frames or more")
    while len(span) >= MIN_SPAN:
        if len({frame.shape for frame in span}) > 1:
            raise DerainError(f"{rain.path}: its frames differ in size")
        yield from lift_streaks(np.stack(span))
        span = list(islice(frames, SPAN))


def _centre(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    """At most that size, with even sides, as video has them."""
    rows, columns = frame.shape[:2]
    height, width = min(height, rows) // 2 * 2, min(width, columns) // 2 * 2
    top, left = (rows - height) // 2, (columns - width) // 2
    return np.ascontiguousarray(frame[top : top + height, left : left + width])
