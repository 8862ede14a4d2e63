"""Derain one input into one output."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any

from derain.addresses import parse, public
from derain.errors import DerainError
from derain.model import Model, load
from derain.options import Options, Result, Tally
from derain.pipeline.resumable import run_resumable
from derain.pipeline.targets import default_target


def run(
    input: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | Model = "fast",
    device: str = "auto",
    progress: Callable[[int, int | None], None] | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Result:
    """Derain a video, a folder of frames, a picture or a stream, as `derain run` does.

    `options` are the command's, by their names. `progress` is called with the frames done and,
    if known, the total. An `executor`'s processes share the work on a file. Raises `DerainError`
    on bad input or a failed write; the same call then goes on from the finished parts.
    """
    source, settings, began = parse(input), Options(**options), time.perf_counter()
    target = default_target(source) if output is None else parse(output)
    tally, private = Tally(progress), (public(source), public(target)) != (source, target)
    try:
        if isinstance(source, Path) and not source.exists():
            raise DerainError("no such file or folder")
        runtime = (model if isinstance(model, Model) else load(model, device)).runtime
        if isinstance(source, Path) and isinstance(target, Path):
            run_resumable(source, target, runtime, settings, tally, executor)
        elif executor:
            raise DerainError("a stream cannot be spread over a cluster")
        else:
            from derain.pipeline.live import run_live

            run_live(source, target, runtime, settings, tally)
    except Exception as error:
        if isinstance(error, DerainError):
            reason = str(error)
        elif hasattr(error, "strerror"):  # the system's errors and FFmpeg's have one
            reason = f"could not make {public(target)}: {error.strerror}"
        else:
            raise
        # FFmpeg's errors quote the whole URL.
        raise DerainError(f"{public(source)}: {reason}") from (None if private else error)
    return tally.result(public(source), public(target), time.perf_counter() - began)
