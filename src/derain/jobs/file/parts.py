"""Derain a source one part at a time. Parts end at fixed frame numbers, whoever makes them."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from derain.engine.backend import Backend
from derain.engine.engine import Engine, Output
from derain.files import staged
from derain.jobs import outputs
from derain.jobs.file.extras import Matte, open_mask
from derain.jobs.file.input import FileInput, Mark
from derain.jobs.targets import is_video
from derain.jobs.views import compose, render
from derain.jobs.workspace import Workspace
from derain.options import Notes, Options, RainLog
from derain.threads import in_background

if TYPE_CHECKING:
    from derain.video.write.encoder import Template

PART_PIXELS = 100_000_000  # a few seconds of work for `fast` on two cores
MIN_PART, MAX_PART = 12, 120  # frames; each part costs a keyframe


@dataclass
class PartMaker:
    source: FileInput
    work: Workspace
    backend: Backend
    options: Options
    notes: Notes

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

    @cached_property
    def matte_maker(self) -> "PartMaker":
        """Writes and joins the matte's parts, as if they were a job's."""
        assert self.matte
        options = replace(self.options, view="clean", matte=None)
        return replace(self, work=self.matte.work, options=options)

    def make(
        self, first: int, since: Mark | None, count: int | None, progress: Callable[[], None]
    ) -> None:
        """`count` parts from the `first` on, or all the rest. `since` is the mark that it needs."""
        length, marks = self.length, dict[int, Mark]()
        wanted = range(first * length, (first + count) * length if count else sys.maxsize)
        with ExitStack() as stages:  # decoding, deraining and writing each have threads
            decoded = stages.enter_context(closing(self.source.frames(since)))
            engine = self.backend.engine(
                self.options.settings, since.number if since else 0, wanted
            )
            marked = self.marking(decoded, engine, marks.__setitem__)
            mask, matte = None, self.matte
            if path := self.options.mask_path:
                mask = stages.enter_context(open_mask(path, self.source, engine.next_number))
            cleaned = render(marked, engine, self.options.view, mask, matte.take if matte else None)
            frames = stages.enter_context(closing(in_background(cleaned)))
            for index, head in enumerate(frames, first):
                rain = RainLog()
                part = self._logged(chain([head], islice(frames, length - 1)), rain)
                write_matte = partial(self._write_matte, index=index)
                with matte.writing(part, write_matte) if matte else nullcontext(part) as part:
                    record = self._write(outputs.counted(part, progress), index, length)
                record["rain"] = rain.ranges
                record |= {"next": marks.pop(index + 1, None), "damaged": self.source.damaged}
                self.work.commit(index, record | {"notes": list(self.notes.lines)})

    def _logged(self, cleaned: Iterable[Output[Any]], rain: RainLog) -> Iterator[Any]:
        for output in cleaned:
            frame = output.frame
            if output.rain > 0:
                duration = frame.duration or 1 / self.source.reader.rate
                rain.add_frame(output.number, frame.time - self.source.origin, duration)
            yield frame

    def marking(
        self, frames: Iterable[Any], engine: Engine, found: Callable[[int, Mark], None]
    ) -> Iterator[Any]:
        """Pass frames on to `engine`. As a part ends, report where to read the next from."""
        times = deque[Fraction](maxlen=engine.history + 1)
        for number, frame in enumerate(frames, engine.next_number):
            times.append(frame.time)
            yield frame
            if (number + 1) % self.length == 0:
                point = engine.restart_point()
                time = times[point.number - number - 1]
                found((number + 1) // self.length, Mark(point.number, str(time), point.checksum))

    def _template(self) -> "Template":
        first, view = self.source.first, self.options.view
        first = first if view == "clean" else compose(first.to_picture(), first, view)
        return outputs.template(first, self.source.reader, self.options, self.notes)

    def _write(self, frames: Iterable[Any], index: int, length: int) -> dict[str, Any]:
        work = self.work
        if not is_video(work.target):
            count = outputs.to_pictures(frames, work.whole, work.target, index * length)
            return {"frames": count, "suffix": None, "timing": None}
        from derain.video.decoded import as_decoded
        from derain.video.write.parts import part_suffix, write_part

        template = self._template()
        suffix = part_suffix(work.whole, template)
        with staged(work.part(index, suffix)) as scratch:
            timing = write_part(map(as_decoded, frames), scratch, work.whole, template)
        return {"frames": len(timing["frames"]), "suffix": suffix, "timing": timing}

    def _write_matte(self, frames: Iterable[Any], index: int) -> None:
        record = self.matte_maker._write(frames, index, self.length)
        record |= {"rain": [], "next": None, "damaged": False, "notes": []}  # the output's has them
        self.matte_maker.work.commit(index, record)

    def join(self) -> None:
        if self.matte:
            self.matte_maker.join()
        if not is_video(self.work.target):
            return
        from derain.video.read.reader import VideoReader
        from derain.video.write.parts import join

        def parts() -> Iterator[Any]:
            for index, record in enumerate(self.work.records()):
                yield self.work.part(index, record["suffix"]), record["timing"]

        template = self._template()
        with closing(self.source.open()) as reader:
            tracks = reader if isinstance(reader, VideoReader) else None
            join(parts, self.work.whole, template, tracks, self.source.span)
