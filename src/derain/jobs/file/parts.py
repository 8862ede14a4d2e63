"""Derain a source one part at a time. Parts end at fixed frame numbers, whoever makes them."""

from __future__ import annotations  # keeps field annotations from resolving lazy imports

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, groupby, islice
from typing import NamedTuple, cast

from derain.engine.backend import Backend
from derain.engine.engine import Engine
from derain.files import staged
from derain.jobs import outputs
from derain.jobs.file.extras import Matte, open_mask
from derain.jobs.file.input import FileFrame, FileInput, Mark
from derain.jobs.views import render
from derain.jobs.workspace import Record, Workspace
from derain.options import Notes, Options, RainLog, Selection
from derain.threads import in_background
from derain.video.protocols import TimedFrame, Undecoded
from derain.video.stills.still import Still
lazy from derain.video.decoded import Decoded
lazy from derain.video.write.encoder import Encoding
lazy from derain.video.write.parts import part_suffix, write_part

PART_PIXELS = 100_000_000  # a few seconds of work for `fast` on two cores
MIN_PART, MAX_PART = 12, 120  # frames; each part costs a keyframe
NO_FRAMES = range(sys.maxsize - 1, sys.maxsize)  # for a pass that only marks where parts begin

Found = Callable[[int, Mark], None]  # is told where to read the part of that number from


class Finished(NamedTuple):
    """A frame that is ready to be written."""

    frame: FileFrame | Undecoded
    number: int
    is_rainy: bool = False
    is_treated: bool = False


class Encodings(NamedTuple):
    """None stands for pictures."""

    output: Encoding | None
    matte: Encoding | None


@dataclass
class PartMaker:
    source: FileInput
    work: Workspace
    backend: Backend
    options: Options
    notes: Notes
    encodings: Encodings

    @cached_property
    def length(self) -> int:
        if self.work.target.suffix.lower() == ".gif":  # its header is in its first packet
            return sys.maxsize
        work = self.source.first.luma().size * self.backend.architecture.cost
        return min(max(PART_PIXELS // work, MIN_PART), MAX_PART)

    @cached_property
    def matte(self) -> Matte | None:
        path = self.options.matte_path
        return Matte.beside(self.work, path) if path else None

    def make(
        self, first: int, since: Mark | None, count: int | None, progress: Callable[[], None]
    ) -> None:
        """`count` parts from the `first` on, or all the rest. `since` is the mark that it needs."""
        length, marks = self.length, dict[int, Mark]()
        wanted = range(first * length, (first + count) * length if count else sys.maxsize)
        # Decoding, deraining and writing each have threads.
        with closing(in_background(self.derained(since, wanted, marks.__setitem__))) as frames:
            for index, head in enumerate(frames, first):
                rain = RainLog()
                part = self._logged(chain([head], islice(frames, length - 1)), rain)
                with self._with_matte(outputs.counted(part, progress), index) as part:
                    pairs = ((finished.frame, finished.is_treated) for finished in part)
                    record = self._write(pairs, index, self.work, self.encodings.output)
                record["next"], record["rain"] = marks.pop(index + 1, None), rain.ranges
                record["damaged"], record["notes"] = self.source.damaged, list(self.notes.lines)
                self.work.commit(index, record)

    def derained(self, since: Mark | None, wanted: range, found: Found) -> Generator[Finished]:
        """The wanted frames. Those far from the ranges of `--only` go around the engine."""
        needed, number = self._needed, since.number if since else 0
        can_skip = self.encodings.output and self.encodings.output.splices and self.options.only

        def is_for_engine(frame: FileFrame | Undecoded) -> bool:
            return not isinstance(frame, Undecoded) and frame.time in needed

        with closing(
            self.source.frames(since, needed.__contains__ if can_skip else None)
        ) as frames:
            for for_engine, run in groupby(frames, is_for_engine):
                if for_engine:
                    engine = self.backend.engine(self.options.settings, number, wanted)
                    alike = cast("Iterator[Decoded]", run)  # or all of them are stills
                    yield from self._through(engine, alike, found)
                    number = engine.next_number
                else:
                    number = yield from self._around(run, number, wanted, found)
                if number >= wanted.stop:
                    return

    @cached_property
    def _needed(self) -> Selection:
        """The ranges to treat, with all the frames that have a say in how they come out."""
        if self.options.view != "clean" or self.matte:
            return Selection()
        rate = self.source.reader.rate
        with self.backend.engine(self.options.settings) as engine:
            return self.source.selection.widened(engine.history / rate, engine.latency / rate)

    def _through[F: (Still, Decoded)](
        self, engine: Engine[F], frames: Iterator[F], found: Found
    ) -> Iterator[Finished]:
        selection, marked = self.source.selection, self._marking(frames, engine, found)
        path, take_matte = self.options.mask_path, self.matte.take if self.matte else None
        with ExitStack() as stack:
            mask = None
            if path:
                mask = stack.enter_context(open_mask(path, self.source, engine.next_number))
            view = self.options.view
            results = render(marked, engine, view, mask, take_matte, lambda f: f.time in selection)
            for output in stack.enter_context(closing(results)):
                is_rainy = output.rain > 0 and output.frame.time in selection
                yield Finished(output.frame, output.number, is_rainy, output.treated)

    def _around(
        self, frames: Iterator[FileFrame | Undecoded], number: int, wanted: range, found: Found
    ) -> Generator[Finished, None, int]:
        """Returns the next frame's number."""
        for frame in islice(frames, wanted.stop - number):
            if (number + 1) % self.length == 0:
                found((number + 1) // self.length, Mark(number, str(frame.time), None))
            if number in wanted:
                yield Finished(frame, number)
            number += 1
        return number

    def _marking[F: (Still, Decoded)](
        self, frames: Iterable[F], engine: Engine[F], found: Found
    ) -> Iterator[F]:
        """Pass frames on to `engine`. As a part ends, report where to read the next from."""
        times = deque[Fraction](maxlen=engine.history + 1)
        for number, frame in enumerate(frames, engine.next_number):
            times.append(frame.time)
            yield frame
            if (number + 1) % self.length == 0:
                point = engine.restart_point()
                time = times[point.number - number - 1]
                found((number + 1) // self.length, Mark(point.number, str(time), point.checksum))

    def _logged(self, part: Iterable[Finished], rain: RainLog) -> Iterator[Finished]:
        for finished in part:
            if finished.is_rainy:
                frame = finished.frame
                duration = frame.duration or 1 / self.source.reader.rate
                rain.add_frame(finished.number, frame.time - self.source.origin, duration)
            yield finished

    def _with_matte(
        self, part: Iterator[Finished], index: int
    ) -> AbstractContextManager[Iterator[Finished]]:
        """Gives the part's frames back, and writes their matte as they are drawn."""
        if not (matte := self.matte):
            return nullcontext(part)

        def write(frames: Iterable[TimedFrame]) -> None:
            pairs = ((cast(FileFrame, frame), True) for frame in frames)
            matte.work.commit(index, self._write(pairs, index, matte.work, self.encodings.matte))

        return matte.writing(part, write)

    def _write(
        self,
        pairs: Iterable[tuple[FileFrame | Undecoded, bool]],
        index: int,
        work: Workspace,
        encoding: Encoding | None,
    ) -> Record:
        """Each frame comes with whether it was treated."""
        record = Record(
            frames=0, next=None, damaged=False, notes=[], rain=[], suffix="", entries=[]
        )
        if not encoding:
            frames, done = (cast(FileFrame, frame) for frame, _ in pairs), index * self.length
            record["frames"] = outputs.to_pictures(frames, work.whole, work.target, done)
            return record
        record["suffix"] = part_suffix(encoding)
        with staged(work.part(index, record["suffix"])) as scratch:
            scratch.touch()  # it stays empty if all its frames are copied from the input
            record["entries"] = write_part(pairs, scratch, encoding, self.notes)
        record["frames"] = len(record["entries"])
        return record
