"""A job from disk to disk, which goes on from wherever an earlier run of it stopped."""

import hashlib
import os
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from derain import __version__
from derain.engine.backend import Backend
from derain.errors import DerainError
from derain.files import destination, is_sequence, list_frames
from derain.jobs import outputs
from derain.jobs.file.extras import check_mask, check_names
from derain.jobs.file.input import FileInput, Mark
from derain.jobs.file.parts import PartMaker
from derain.jobs.targets import check_target, is_video
from derain.jobs.workspace import Workspace
from derain.options import Options, RainLog, RainyRange, Tally
from derain.video.stills.still import Still

_SAMPLE = 2**20  # bytes hashed at each end of a file, beside its size and date


def run_resumable(
    path: Path,
    target: Path,
    backend: Backend,
    options: Options,
    tally: Tally,
    executor: Executor | None,
) -> None:
    work, notes = Workspace.of(target), tally.notes
    check_target(path, target, options.overwrite or work.is_ready)
    check_names(path, target, options, options.overwrite or work.is_ready)
    identity = _identify(path, target, backend, options)
    with closing(FileInput(path, options, notes)) as source, work.claimed(), ExitStack() as stack:
        if options.mask_path:
            check_mask(options.mask_path, source, notes)
        if not is_video(target):
            outputs.check_pictures(options, not isinstance(source.first, Still), notes)
        work = work.begin(identity, options.overwrite)
        check_target(path, target, options.overwrite or work.is_ready)
        maker, tally.total = PartMaker(source, work, backend, options, notes), source.count
        if matte := maker.matte:
            stack.enter_context(matte.claimed(identity, options.overwrite))
        parts, since = _take_stock(work, tally)
        tally.resumed = tally.frames
        if not work.is_ready:
            unfinished = since or not parts  # a part that was not filled is the last
            if unfinished and executor:
                from derain.jobs.file.cluster import spread

                spread(maker, parts, since, executor, tally)
            elif unfinished:
                maker.make(parts, since, None, partial(_advance, tally))
            made = tally.frames
            _take_stock(work, tally)
            if tally.frames != made:
                raise DerainError(f"parts went missing from {work.folder}; run it again")
            if work.whole.is_dir() and len(list_frames(work.whole)) != made:
                raise DerainError(f"frames went missing from {work.folder}; delete that folder")
            if matte:
                matte.check(made)
            tally.damaged |= source.damaged
            maker.join()
            if _fingerprint(path) != identity["input"]:
                raise DerainError("changed while it was being read")
            check_target(path, target, options.overwrite)  # it may have appeared since
            check_names(path, target, options, options.overwrite)
        work.publish(along=matte.work if matte else None)


def _advance(tally: Tally) -> None:
    tally.advance()
    tally.check_stop()


def _take_stock(work: Workspace, tally: Tally) -> tuple[int, Mark | None]:
    """Count the finished parts into `tally`. Returns their number, and the next one's mark."""
    parts, since, tally.frames = 0, None, 0
    tally.rain = RainLog()
    for record in work.records():
        parts, since = parts + 1, record["next"]
        tally.frames += record["frames"]
        tally.damaged |= record["damaged"]
        for rainy in record["rain"]:
            tally.rain.add(RainyRange(*rainy))
        for line in record["notes"]:
            tally.notes.add(line)
    return parts, Mark(*since) if since else None


def _identify(path: Path, target: Path, backend: Backend, options: Options) -> dict[str, Any]:
    """All that decides the frames."""
    settings: tuple[str, ...] = (
        "strength",
        "codec",
        "crf",
        "preset",
        "rate",
        "start",
        "end",
        "view",
    )
    settings += ("when", "lookahead")
    values = {name: getattr(options, name) for name in settings}
    return {
        "input": _fingerprint(path),
        "mask": options.mask_path and _fingerprint(options.mask_path),
        "matte": options.matte_path and str(destination(options.matte_path)),
        "model": backend.weights.digest(),
        "runtime": backend.runtime.name,
        "release": [__version__, version("av") if is_video(target) else None],
        **{k: v if v is None or isinstance(v, str) else float(v) for k, v in values.items()},
    }


def _fingerprint(path: Path) -> str:
    digest = hashlib.sha256()
    for file in list_frames(path) if is_sequence(path) else [path]:
        facts = file.stat()
        digest.update(repr((file.name, facts.st_size, facts.st_mtime_ns)).encode())
    if path.is_file():
        with path.open("rb") as data:
            digest.update(data.read(_SAMPLE))
            data.seek(max(data.seek(0, os.SEEK_END) - _SAMPLE, 0))
            digest.update(data.read())
    return digest.hexdigest()
