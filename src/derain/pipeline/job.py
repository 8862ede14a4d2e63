"""Derain one file or folder into another."""

import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derain.errors import DerainError
from derain.files import is_picture, staged
from derain.model import Model, load
from derain.options import Notes, Options, Result
from derain.pipeline import outputs
from derain.pipeline.engine import remove_rain
from derain.pipeline.targets import check_target, default_target, is_folder
from derain.threads import in_background
from derain.video.folder import FolderReader

if TYPE_CHECKING:
    from derain.video.reader import VideoReader

Progress = Callable[[int, int | None], None]


def run(
    input: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | Model = "fast",
    device: str = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Derain a video, a folder of frames or a picture, as `derain run` does.

    `options` are `strength`, `codec`, `crf`, `preset`, `fps` and `overwrite`. `progress` is
    called with the frames done and, if known, the total. Raises `DerainError` on bad input or
    a failed write, and then leaves no output.
    """
    source, settings, began = Path(input), Options(**options), time.perf_counter()
    target = default_target(source) if output is None else Path(output)
    try:
        if not source.exists():
            raise DerainError("no such file or folder")
        check_target(source, target, settings.overwrite)
        notes = Notes()
        with closing(_open(source, settings, notes)) as reader:
            model = model if isinstance(model, Model) else load(model, device)
            with staged(target) as scratch:
                count = 0
                with closing(_process(reader, model, target, scratch, settings, notes)) as written:
                    for count, _ in enumerate(written, 1):
                        if progress:
                            progress(count, reader.count)
                if not count:
                    raise DerainError("no frame could be decoded")
                check_target(source, target, settings.overwrite)  # it may have appeared since
    except DerainError as error:
        raise DerainError(f"{source}: {error}") from error
    except Exception as error:
        if not hasattr(error, "strerror"):  # the system's errors and FFmpeg's have one
            raise
        raise DerainError(f"{source}: could not make {target}: {error.strerror}") from error
    if count == 1:
        notes.add("rain is found by comparing frames, so video gives far better results")
    seconds = time.perf_counter() - began
    return Result(source, target, count, seconds, reader.damaged, tuple(notes.lines))


def _open(source: Path, options: Options, notes: Notes) -> "FolderReader | VideoReader":
    if source.is_dir() or is_picture(source):
        return FolderReader(source, options.rate, notes)
    from derain.video.reader import VideoReader  # PyAV is loaded only for video

    return VideoReader(source, options.rate, notes)


def _process(
    reader: "FolderReader | VideoReader",
    model: Model,
    target: Path,
    scratch: Path,
    options: Options,
    notes: Notes,
) -> Generator[None, None, None]:
    """Decoding, deraining and writing each run on threads of their own."""
    with ExitStack() as stages:
        frames: Any = stages.enter_context(closing(in_background(reader.frames())))
        frames = remove_rain(frames, model.runtime, options.strength)
        frames = stages.enter_context(closing(in_background(frames)))
        if not is_folder(target) and not is_picture(target):
            yield from outputs.to_video(frames, scratch, reader, options, notes)
            return
        if options.codec or options.preset or options.crf is not None:
            raise DerainError("--codec, --crf and --preset need a video file as the output")
        if not isinstance(reader, FolderReader):
            notes.add("pictures hold no sound, other tracks or timestamps")
        yield from (outputs.to_folder if is_folder(target) else outputs.to_picture)(frames, scratch)
