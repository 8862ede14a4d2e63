"""A before-and-after page of a video's rainiest moments."""

import os
import shlex
import subprocess
from collections.abc import Generator
from contextlib import closing
from datetime import timedelta
from fractions import Fraction
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from derain.api import load
from derain.engine.backend import Backend
from derain.frames.picture import as_8_bit_bgr
from derain.jobs.file.input import FileInput
from derain.jobs.views import before_and_after
from derain.options import Notes, Options
from derain.pages import embed, write_page
from derain.threads import WORKERS, in_parallel

SAMPLES, MOMENTS = 24, 3
_WORK = 30_000_000  # pixels to derain for the plot, and as many again for the moments
_MOST_FRAMES = 48  # of a moment


def write_preview(path: Path, page: Path, model: str, device: str, options: Options) -> None:
    backend = load(model, device).backend
    with closing(FileInput(path, options, Notes())) as source:
        rate, pixels = source.reader.rate, source.first.luma().size
        start, length = source.first.time, Fraction(source.count or 1) / rate
        scout = backend if backend.architecture.cost == 1 else load("fast", device).backend
        count = min(max(_WORK // pixels, 6), SAMPLES, (source.count or 0) // 4 + 1)
        jobs = (partial(_measure, source, start + length * i / count, scout) for i in range(count))
        rain = dict(sorted(filter(None, in_parallel(jobs, WORKERS))))
        chosen = [start] if options.start or options.end else _rainiest(rain, 12 / rate)
        frames = _WORK // (pixels * backend.architecture.cost * len(chosen))
        frames = min(max(frames, 4), _MOST_FRAMES)
        zero = start - Fraction(options.start or 0)
        moments = [
            {"label": _clock(time - zero), "frames": _pairs(source, time, frames, backend)}
            for time in chosen
        ]
    times = [float(time - zero) for time in rain]
    facts = {"times": times, "amounts": list(rain.values()), "moments": moments}
    facts |= {"ends": [_clock(times[0]), _clock(times[-1])]}
    command = _command(path, model, options)
    write_page(page, "preview.html", title=path.name, rate=float(rate), command=command, **facts)


def _measure(source: FileInput, time: Fraction, backend: Backend) -> tuple[Fraction, float] | None:
    """The grey levels that are removed from a frame near `time`, and when its neighbours begin."""
    with closing(_near(source, time)) as nearby:
        if not (frames := list(islice(nearby, 3))):
            return None
    middle = len(frames) // 2
    luma = frames[middle].luma()
    (after,) = backend.engine(wanted=range(middle, middle + 1)).stream(frames)
    return frames[0].time, 255 * float(np.abs(luma - after.frame.luma()).mean())


def _near(source: FileInput, time: Fraction) -> Generator[Any, None, None]:
    """From `time`, or from before it if decoding all the way from a keyframe would take long."""
    patience = _WORK // source.first.luma().size
    frame: Any
    with closing(source.open()) as reader:
        reader.seek(time, roughly=True)
        with closing(reader.frames()) as frames:
            for i, frame in enumerate(frames):
                if frame.time >= time or (i >= patience and frame.time in source.span):
                    yield frame


def _rainiest(rain: dict[Fraction, float], apart: Fraction) -> list[Fraction]:
    chosen: list[Fraction] = []
    for time in sorted(rain, key=rain.__getitem__, reverse=True):
        if all(abs(time - other) >= apart for other in chosen):
            chosen.append(time)
    return chosen[:MOMENTS]


def _pairs(source: FileInput, time: Fraction, count: int, backend: Backend) -> list[list[str]]:
    with closing(_near(source, time)) as nearby:
        frames = takewhile(lambda frame: frame.time in source.span, nearby)
        return [
            [embed(as_8_bit_bgr(picture.pixels)) for picture in (before, after.to_picture())]
            for before, after in before_and_after(frames, backend.engine(wanted=range(count)))
        ]


def _clock(seconds: Fraction | float) -> str:
    whole, tenths = divmod(round(10 * seconds), 10)
    return f"{timedelta(seconds=whole)}.{tenths}".removeprefix("0:")


def _command(path: Path, model: str, options: Options) -> str:
    words = ["derain", "run", f".{os.sep}" * str(path).startswith("-") + str(path)]
    settings = {
        "--model": model != "fast" and model,
        "--start": options.start,
        "--end": options.end,
    }
    words += [str(word) for setting in settings.items() if setting[1] for word in setting]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
