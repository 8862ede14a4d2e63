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

from derain.model import load
from derain.options import Notes, Options
from derain.pages import embed, write_page
from derain.pipeline.engine import remove_rain
from derain.pipeline.shots import watch
from derain.pipeline.source import Source
from derain.pipeline.views import before_and_after
from derain.runtime import WORKERS, Runtime
from derain.threads import in_parallel
from derain.video.picture import as_8_bit_bgr

SAMPLES, MOMENTS = 24, 3
_WORK = 30_000_000  # pixels to derain for the plot, and as many again for the moments
_MOST_FRAMES = 48  # of a moment


def write_preview(path: Path, page: Path, model: str, device: str, options: Options) -> None:
    runtime = load(model, device).runtime
    with closing(Source(path, options, Notes())) as source:
        rate, pixels = source.reader.rate, source.first.luma().size
        start, length = source.first.time, Fraction(source.count or 1) / rate
        scout = runtime if runtime.design.cost == 1 else load("fast", device).runtime
        count = min(max(_WORK // pixels, 6), SAMPLES, (source.count or 0) // 4 + 1)
        jobs = (partial(_measure, source, start + length * i / count, scout) for i in range(count))
        rain = dict(sorted(filter(None, in_parallel(jobs, WORKERS))))
        chosen = [start] if options.start or options.end else _rainiest(rain, 12 / rate)
        frames = _WORK // (pixels * runtime.design.cost * len(chosen))
        frames = min(max(frames, 4), _MOST_FRAMES)
        zero = start - Fraction(options.start or 0)
        moments = [
            {"label": _clock(time - zero), "frames": _pairs(source, time, frames, runtime)}
            for time in chosen
        ]
    times = [float(time - zero) for time in rain]
    facts = {"times": times, "amounts": list(rain.values()), "moments": moments}
    facts |= {"ends": [_clock(times[0]), _clock(times[-1])]}
    command = _command(path, model, options)
    write_page(page, "preview.html", title=path.name, rate=float(rate), command=command, **facts)


def _measure(source: Source, time: Fraction, runtime: Runtime) -> tuple[Fraction, float] | None:
    """The grey levels that are removed from a frame near `time`, and when its neighbours begin."""
    with closing(_near(source, time)) as nearby:
        if not (frames := list(islice(nearby, 3))):
            return None
    middle = len(frames) // 2
    luma = frames[middle].luma()
    (after,) = remove_rain(watch(frames), runtime, 1, range(middle, middle + 1))
    return frames[0].time, 255 * float(np.abs(luma - after.luma()).mean())


def _near(source: Source, time: Fraction) -> Generator[Any, None, None]:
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


def _pairs(source: Source, time: Fraction, count: int, runtime: Runtime) -> list[list[str]]:
    with closing(_near(source, time)) as nearby:
        frames = takewhile(lambda frame: frame.time in source.span, nearby)
        return [
            [embed(as_8_bit_bgr(picture.pixels)) for picture in (before, after.to_picture())]
            for before, after in before_and_after(watch(frames), runtime, 1, range(count))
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
