"""Derain one input into one output."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path

from derain.addresses import parse, public
from derain.engine.backend import Backend
from derain.errors import DerainError, Stopped
from derain.files import exists
from derain.jobs.file.resumable import run_resumable
from derain.jobs.targets import default_target
from derain.options import Options, Result, Tally
lazy from derain.jobs.live.job import run_live


def run_job(
    input: str | PathLike[str],
    output: str | PathLike[str] | None,
    load_backend: Callable[[], Backend],
    options: Options,
    progress: Callable[[int, int | None], None] | None = None,
    executor: Executor | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """`derain.run` describes the arguments. The model is loaded once the input is found."""
    source, began = parse(input), time.perf_counter()
    target = default_target(source) if output is None else parse(output)
    tally = Tally(progress, stop or threading.Event())
    private = (public(source), public(target)) != (source, target)
    try:
        if isinstance(source, Path) and not exists(source):
            raise DerainError("no such file or folder")
        backend = load_backend()
        if isinstance(source, Path) and isinstance(target, Path):
            run_resumable(source, target, backend, options, tally, executor)
        elif executor:
            raise DerainError("a stream cannot be spread over a cluster")
        elif options.matte:
            raise DerainError("a matte needs a file or frames as both the input and the output")
        else:
            run_live(source, target, backend, options, tally)
    except Exception as error:
        if isinstance(error, DerainError):
            reason = str(error)
        elif hasattr(error, "strerror"):  # the system's errors and FFmpeg's have one
            reason = f"could not make {public(target)}: {error.strerror}"
        else:
            error.__suppress_context__ |= private
            raise
        # FFmpeg's errors quote the whole URL.
        kind = Stopped if isinstance(error, Stopped) else DerainError
        raise kind(f"{public(source)}: {reason}") from (None if private else error)
    return tally.result(public(source), public(target), time.perf_counter() - began)
