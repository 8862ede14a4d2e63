"""A before-and-after page of a clip's rainiest moments, with a plot of its rain."""

import os
import shlex
import subprocess
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TypedDict

from derain.api import load
from derain.editing.plot import Plot
from derain.editing.survey import Reading, plan, survey
from derain.engine.backend import Backend
from derain.engine.engine import Output
from derain.errors import DerainError
from derain.frames.picture import as_8_bit_bgr
from derain.options import Options, Tally
from derain.pages import as_data_url, write_page
from derain.threads import WORKERS, in_background, in_parallel
from derain.timecode import Ruler, format_seconds
from derain.video.protocols import TimedFrame
from derain.video.read.choose import open_reader
from derain.video.read.folder import FolderReader
from derain.video.read.index import FrameIndex, ruler_of
from derain.video.read.sampler import Sampler
from derain.video.stills.still import Still
lazy from derain.video.decoded import Decoded
lazy from derain.video.typed import fraction

MOMENTS = 3
_BUDGET = 190_000_000  # pixels that the moments hold, if `fast` derains them
_FEWEST_FRAMES, _MOST_FRAMES = 6, 60  # of a moment, which otherwise lasts a second
_NEIGHBOURS = 2  # frames on each side of a moment, which deraining it needs


class ShownFrame(TypedDict):
    before: str  # a data URL
    after: str | None  # None if the frame was left untouched
    label: str
    position: float  # along the plot


def write_preview(
    path: Path,
    page: Path,
    model: str,
    device: str,
    options: Options,
    progress: Callable[[int, int | None], None] | None = None,
) -> list[str]:
    """`options.start` and `options.end` choose a part of the clip. Returns the page's notes."""
    backend, tally = load(model, device).backend, Tally(progress)
    scout = backend if backend.architecture.cost == 1 else load("fast", device).backend
    reopen = partial(open_reader, path, options.rate, tally.notes)
    index = FrameIndex.read(reopen)
    with closing(Sampler(reopen, index)) as sampler:
        ruler = ruler_of(sampler.reader, reopen)
        ends = ruler.boundaries((options.start or 0, options.end))
        numbers = range(*map(index.number_at, ends))
        if (first := next(sampler.run(numbers[:1]), None)) is None:
            raise DerainError("has no frames between --start and --end")
        height, width = first.luma().shape
        count, length = _moments_to_afford(ruler.rate, width * height * backend.architecture.cost)
        runs = plan(index, numbers, width * height)
        tally.total = sum(map(len, runs)) + count * length
        readings = survey(reopen, index, runs, scout, tally.advance)
        plot = Plot(index, numbers, readings, is_sampled=len(runs) > 1)
        chosen = _choose(readings, numbers, length)[:count]
        maker = _MomentMaker(sampler, backend, options, ruler, plot, tally)
        made = {frames: maker.make(frames) for frames in sorted(chosen, key=min)}
        aspect = _aspect(sampler, first)
    moments = [{"frames": made[frames], "label": maker.title(frames, chosen)} for frames in chosen]
    clip = {"width": width, "height": height, "aspect": float(aspect), "rate": float(ruler.rate)}
    name = path.absolute().name
    write_page(
        page,
        "preview/page.html",
        title=name,
        clip=clip | {"stem": _plain(Path(name).stem), "windows": os.name == "nt"},
        moments=[moment for moment in moments if moment["frames"]],
        plot=plot,
        notes=list(tally.notes.lines),
        command=_command(path, model, device, options),
        downloads=Path.home() / "Downloads",
    )
    return list(tally.notes.lines)


def _moments_to_afford(rate: Fraction, work: int) -> tuple[int, int]:
    """Their count, and the frames in each. `work` is a frame's pixels times the model's cost."""
    length = min(max(min(round(rate), 3 * _BUDGET // work), _FEWEST_FRAMES), _MOST_FRAMES)
    return min(max(_BUDGET // (work * length), 1), MOMENTS), length


def _choose(readings: list[Reading], numbers: range, length: int) -> list[range]:
    """The rainiest moment of each third of the clip, and the rainiest of all first."""
    chosen: dict[int, range] = {}
    for reading in sorted(readings, key=lambda r: (r.level * r.amount, r.level), reverse=True):
        start = max(min(reading.number - _NEIGHBOURS, numbers.stop - length), numbers.start)
        third = MOMENTS * (reading.number - numbers.start) // len(numbers)
        if all(abs(start - other.start) >= length for other in chosen.values()):
            chosen.setdefault(third, range(start, min(start + length, numbers.stop)))
    return list(chosen.values())


@dataclass
class _MomentMaker:
    sampler: Sampler
    backend: Backend
    options: Options
    ruler: Ruler
    plot: Plot
    tally: Tally

    def make(self, numbers: range) -> list[ShownFrame]:
        # Frames before a keyframe are dear, so none are read just to serve as neighbours.
        first = max(numbers.start - _NEIGHBOURS, self.sampler.index.keyframe_for(numbers.start))
        engine = self.backend.engine(self.options.settings, first, numbers)
        befores = deque[str]()

        def remembered() -> Generator[TimedFrame]:
            run = self.sampler.run(range(first, numbers.stop + _NEIGHBOURS))
            for number, frame in enumerate(run, first):
                if number in numbers:
                    befores.append(_as_jpeg(frame))
                yield frame

        with closing(in_background(remembered())) as frames:
            jobs = (partial(self._show, befores.popleft(), out) for out in engine.stream(frames))
            return list(in_parallel(jobs, WORKERS))

    def title(self, numbers: range, chosen: list[range]) -> str:
        clock = format_seconds(self.sampler.index.time_of(numbers.start))[:-2]
        rains = any(reading.level > 0 for reading in self.plot.readings)
        return f"Rainiest, at {clock}" if rains and numbers == chosen[0] else f"At {clock}"

    def _show(self, before: str, output: Output[TimedFrame]) -> ShownFrame:
        frame, index = output.frame, self.sampler.index
        number, seconds = index.number_of(frame.time), frame.time - index.origin
        own_number = frame.number if isinstance(frame, Still) else None
        facts = [format_seconds(seconds), f"frame {number if own_number is None else own_number}"]
        if self.ruler.start:
            facts.append(self.ruler.timecode(seconds))
        after = _as_jpeg(frame) if output.treated else None
        self.tally.advance()
        return ShownFrame(
            before=before, after=after, label=" · ".join(facts), position=self.plot.position(number)
        )


def _as_jpeg(frame: TimedFrame) -> str:
    pixels = frame.to_picture().pixels
    return as_data_url(pixels if pixels.dtype.name == "uint8" else as_8_bit_bgr(pixels))


def _aspect(sampler: Sampler, frame: Still | Decoded) -> Fraction:
    """The width of an upright pixel over its height."""
    reader = sampler.reader
    stored = (
        reader.aspect if isinstance(reader, FolderReader) else reader.stream.sample_aspect_ratio
    )
    return fraction(stored or 1) ** (-1 if frame.orientation.transpose else 1)


def _plain(name: str) -> str:
    """Without the characters that browsers replace in the name of a download."""
    return "".join(c if c.isalnum() or c in "-_" else "_" for c in name)[:60]


def _command(path: Path, model: str, device: str, options: Options) -> str:
    """It runs from any folder, and keeps the whole clip even if a part was previewed."""
    words = ["derain", "run", str(path.absolute())]
    if model != "fast":
        words += ["--model", str(Path(model).absolute()) if Path(model).is_file() else model]
    if device != "auto":
        words += ["--device", device]
    if options.when != "auto":
        words += ["--when", options.when]
    if options.rate:
        words += ["--fps", str(options.rate)]
    if options.start or options.end:
        words += ["--only", f"{options.start or 0}-{options.end or ''}"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
