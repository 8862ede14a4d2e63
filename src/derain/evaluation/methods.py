"""What gives the outputs: a model, another method's saved frames, or nothing at all."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Protocol

import numpy as np

from derain.api import Model
from derain.data.clips import Clip, write_picture
from derain.data.outputs import find_outputs, match_frames
from derain.engine.settings import When
from derain.evaluation.cases import Case, Compared, Excerpt, check_alike, frame_name
from derain.files import staged
from derain.threads import CORES, in_parallel


class Method(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, case: Case, frames: Iterable[Compared]) -> Iterator[Compared]:
        """The case's frames, each with this method's output."""


class RainyInput:
    name = "the rainy input"

    def run(self, case: Case, frames: Iterable[Compared]) -> Iterator[Compared]:
        return iter(frames)


@dataclass(frozen=True)
class ModelRun:
    name: str
    model: Model
    when: When

    def run(self, case: Case, frames: Iterable[Compared]) -> Iterator[Compared]:
        waiting = deque[Compared]()

        def inputs() -> Iterator[np.ndarray]:
            for frame in frames:
                waiting.append(frame)
                yield frame.input

        for output in self.model.stream(inputs(), when=self.when):
            yield waiting.popleft()._replace(output=output)


class SavedOutputs:
    def __init__(
        self, name: str, folder: Path, cases: Sequence[Case], root: Path, unscored: int
    ) -> None:
        """Finds every frame now, so that a missing one is named before any is scored."""
        self.name = name
        clips = find_outputs(folder, {case.name: case.source for case in cases}, root)
        self._clips = {case.name: _matched(case, clips[case.name], unscored) for case in cases}

    def run(self, case: Case, frames: Iterable[Compared]) -> Iterator[Compared]:
        clip, excerpt = self._clips[case.name]
        both = zip_longest(frames, excerpt.read(clip))
        for number, (frame, output) in enumerate(both, excerpt.start + 1):
            check_alike(output, frame and frame.input, frame_name(clip, number), case.source)
            yield frame._replace(output=output)


def _matched(case: Case, output: Clip, unscored: int) -> tuple[Clip, Excerpt]:
    """The outputs may be those of the whole clip, or of the excerpt alone."""
    source, excerpt = case.source, case.excerpt
    if output.length() == case.length() < source.length():
        source = Clip(source.path, source.pictures[excerpt.frames])
        excerpt = replace(excerpt, start=0)
    if case.length() <= 2 * unscored:  # all the frames of so short a clip are scored
        unscored = 0
    return match_frames(source, output, unscored), excerpt


def folder_name(method: Method) -> str:
    return re.sub(r"[^\w.+]+", "-", method.name.removesuffix(".safetensors")).strip("-.") or "model"


def saving(frames: Iterable[Compared], layer: str, case: Case, root: Path) -> Iterator[Compared]:
    """Pass the frames on, and write their "output" or their "truth" under the input's names."""

    def write(frame: Compared, folder: Path) -> Compared:
        pictures = case.source.pictures
        name = pictures[frame.number - 1].stem if pictures else f"{frame.number:05}"
        write_picture(folder / f"{name}.png", getattr(frame, layer))
        return frame

    with staged(root / case.name) as scratch:
        scratch.mkdir()
        yield from in_parallel((partial(write, frame, scratch) for frame in frames), CORES)
