"""Find the ranges of a clip in which it rains, without deraining it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path

from derain.api import Model, load
from derain.engine.backend import Backend
from derain.engine.settings import Settings
from derain.errors import DerainError
from derain.files import exists
from derain.options import Notes, Options, RainLog
from derain.threads import in_background
from derain.timecode import Ruler
from derain.video.read.choose import open_reader
from derain.video.read.index import ruler_of, tag_of
from derain.video.stills.still import Still


@dataclass(frozen=True)
class Shower:
    """A rainy range. Each of its ends is that of the first frame after it."""

    start: float  # seconds from the clip's first frame
    end: float
    start_frame: int  # from 0, or the file's own number in a numbered sequence
    end_frame: int
    start_timecode: str
    end_timecode: str
    level: float  # the detector's highest in the range, up to 1


@dataclass(frozen=True)
class Scan:
    input: Path
    frames: int
    fps: float
    reel: str | None
    showers: tuple[Shower, ...]
    damaged: bool  # part of the input could not be read
    notes: tuple[str, ...]

    @property
    def rain(self) -> list[list[float]]:
        """`[start, end]` in seconds, as `Result.rain` gives them and `only` takes them."""
        return [[shower.start, shower.end] for shower in self.showers]


def scan(
    input: str | PathLike[str],
    *,
    model: str | PathLike[str] | Model = "fast",
    device: str = "auto",
    fps: Fraction | float | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> Scan:
    """Find the frames of a video or a sequence that `run` would treat, as `derain scan` does.

    `progress` is called with the frames done and, if known, the total.
    """
    path, rate = Path(input), Options(fps=fps).rate
    if not exists(path):
        raise DerainError(f"{path}: no such file or folder")
    backend = (model if isinstance(model, Model) else load(model, device)).backend
    try:
        return _scan(path, rate, backend, progress or (lambda done, total: None))
    except DerainError as error:
        raise DerainError(f"{path}: {error}") from error


def _scan(
    path: Path, rate: Fraction | None, backend: Backend, progress: Callable[[int, int | None], None]
) -> Scan:
    notes, rain, origin = Notes(), RainLog(), None
    levels, labels = list[float](), list[int]()  # of each frame
    reopen = partial(open_reader, path, rate, notes)
    with closing(reopen()) as reader, closing(in_background(reader.frames())) as frames:
        ruler, reel = ruler_of(reader, reopen), tag_of(reader, "reel_name")
        for output in backend.engine(Settings(strength=0)).stream(frames):
            frame = output.frame
            origin = frame.time if origin is None else origin
            if output.rain > 0:
                duration = frame.duration or 1 / reader.rate
                rain.add_frame(output.number, frame.time - origin, duration)
            own_number = frame.number if isinstance(frame, Still) else None
            labels.append(output.number if own_number is None else own_number)
            levels.append(output.rain)
            progress(len(levels), reader.count)
    if not levels:
        raise DerainError("no frame could be decoded")
    showers = tuple(
        _shower(seconds, labels[rainy.first : rainy.stop], levels[rainy.first : rainy.stop], ruler)
        for rainy, seconds in zip(rain.ranges, rain.seconds, strict=True)
    )
    facts = len(levels), float(reader.rate), reel, showers, reader.damaged, tuple(notes.lines)
    return Scan(path, *facts)


def _shower(seconds: list[float], labels: list[int], levels: list[float], ruler: Ruler) -> Shower:
    start, end = seconds
    timecodes = ruler.timecode(start), ruler.timecode(end)
    return Shower(start, end, labels[0], labels[-1] + 1, *timecodes, round(max(levels), 3))
