"""A job from disk to disk, which goes on from wherever an earlier run of it stopped."""

from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path

from derain import __version__
from derain.engine.backend import Backend
from derain.errors import DerainError
from derain.files import destination, list_frames
from derain.jobs import outputs
from derain.jobs.file.extras import check_mask, check_names
from derain.jobs.file.input import FileInput, Mark, fingerprint
from derain.jobs.file.parts import Encodings, PartMaker
from derain.jobs.targets import check_target, is_video
from derain.jobs.workspace import Identity, Workspace
from derain.options import Notes, Options, RainLog, RainyRange, Tally
from derain.video.stills.still import Still
lazy from derain.jobs.file.cluster import spread
lazy from derain.jobs.file.video import join_parts, plan_matte, plan_video  # these load PyAV
lazy from derain.video.write.muxer import Plan

type Plans = tuple[Plan | None, Plan | None]  # the output's and the matte's; pictures need none

_NO_SAY_IN_THE_FRAMES = ("overwrite", "timeout", "reconnect")


def run_resumable(
    path: Path,
    target: Path,
    backend: Backend,
    options: Options,
    tally: Tally,
    executor: Executor | None,
) -> None:
    work, notes = Workspace.of(target), tally.notes
    _check_names(path, target, options, options.overwrite or work.is_ready)
    with ExitStack() as stack:
        source = stack.enter_context(closing(FileInput(path, options, notes)))
        if options.mask_path:
            check_mask(options.mask_path, source, notes)
        plans = _plan(source, target, options, notes, stack)
        encodings = Encodings(*(plan.encoding if plan else None for plan in plans))
        identity = _identify(path, backend, options, encodings)
        stack.enter_context(work.claimed())
        work = work.begin(identity, options.overwrite)
        check_target(path, target, options.overwrite or work.is_ready)
        maker = PartMaker(source, work, backend, options, notes, encodings)
        if matte := maker.matte:
            stack.enter_context(matte.claimed(identity, options.overwrite))
        parts, since = _take_stock(work, tally)
        tally.total, tally.resumed = source.count, tally.frames
        if not work.is_ready:
            if since or not parts:  # a part that was not filled is the last
                _make_parts(maker, parts, since, tally, executor)
            _join(maker, plans, tally)
            if fingerprint(path) != identity["input"]:
                raise DerainError("changed while it was being read")
            _check_names(path, target, options, options.overwrite)  # one may have appeared since
        work.publish(along=matte.work if matte else None)


def _check_names(source: Path, target: Path, options: Options, overwrite: bool) -> None:
    check_target(source, target, overwrite)
    check_names(source, target, options, overwrite)


def _plan(
    source: FileInput, target: Path, options: Options, notes: Notes, stack: ExitStack
) -> Plans:
    output, matte = None, None
    if is_video(target):
        output = plan_video(source, target, options, notes, stack)
    else:
        outputs.check_pictures(options, not isinstance(source.first, Still), notes)
    if options.matte_path and is_video(options.matte_path):
        matte = plan_matte(source, options.matte_path, options, notes)
    return output, matte


def _make_parts(
    maker: PartMaker, first: int, since: Mark | None, tally: Tally, executor: Executor | None
) -> None:
    tally.check_stop()
    if executor:
        spread(maker, first, since, executor, tally)
    else:
        maker.make(first, since, None, partial(_advance, tally))


def _advance(tally: Tally) -> None:
    tally.advance()
    tally.check_stop()


def _join(maker: PartMaker, plans: Plans, tally: Tally) -> None:
    work, made = maker.work, tally.frames
    _take_stock(work, tally)
    if tally.frames != made:
        raise DerainError(f"parts went missing from {work.folder}; run it again")
    if work.whole.is_dir() and len(list_frames(work.whole)) != made:
        raise DerainError(f"frames went missing from {work.folder}; delete that folder")
    if maker.matte:
        maker.matte.check(made)
    tally.damaged |= maker.source.damaged
    for plan, parts in zip(plans, (work, maker.matte.work if maker.matte else None), strict=True):
        if plan and parts:
            join_parts(maker.source, parts, plan, tally.check_stop)


def _take_stock(work: Workspace, tally: Tally) -> tuple[int, Mark | None]:
    """Count the finished parts into `tally`. Returns their number, and the next one's mark."""
    parts, since = 0, None
    tally.frames, tally.rain = 0, RainLog()
    for record in work.records():
        parts, since = parts + 1, record["next"]
        tally.frames += record["frames"]
        tally.damaged |= record["damaged"]
        for rainy in record["rain"]:
            tally.rain.add(RainyRange(*rainy))
        for line in record["notes"]:
            tally.notes.add(line)
    return parts, Mark(*since) if since else None


def _identify(path: Path, backend: Backend, options: Options, encodings: Encodings) -> Identity:
    """All that decides the frames. The runtime's name includes its device and its precision."""
    settings = {
        name: str(float(value) if isinstance(value, int) else value)
        for name, value in asdict(options).items()
        if name not in _NO_SAY_IN_THE_FRAMES
    }
    return {
        "release": __version__,
        "input": fingerprint(path),
        "model": backend.weights.digest(),
        "runtime": backend.runtime.name,
        **settings,
        "mask": fingerprint(options.mask_path) if options.mask_path else "",
        "matte": str(destination(options.matte_path)) if options.matte_path else "",
        "encoder": repr((encodings, version("av"))) if any(encodings) else "",
    }
