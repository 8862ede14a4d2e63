"""`derain run`."""

import glob
import json
import math
import os
import sys
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import derain
from derain.addresses import PIPE, Address, parse, public
from derain.cli.common import Device, End, Fps, Json, Overwrite, Quiet, Start
from derain.cli.secrets import reveal
from derain.options import Options, Result

_FILES_AT_ONCE = 8  # on a cluster, so that short files fill it too
FAILED, DAMAGED = 1, 3  # exit statuses; 2 is a misuse of the command line


def _expanded(given: str) -> list[str]:
    """Windows leaves wildcards to each program. No file there has one in its name."""
    if os.name != "nt" or "://" in given or not {"*", "?"} & set(given):
        return [given]
    return sorted(glob.glob(given.replace("[", "[[]"))) or [given]  # noqa: PTH207


def run(
    inputs: Annotated[
        list[str],
        Argument(help="Videos, folders of frames or videos, pictures; or a URL, camera:N or -."),
    ],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            help="A file, a folder (no extension), a URL or -. [default: NAME.derained.EXT]",
        ),
    ] = None,
    model: Annotated[str, Option(help="A bundled model's name, or a weights file.")] = "fast",
    strength: Annotated[float, Option(help="From 0, which changes no pixel, to 1.")] = 1.0,
    when: Annotated[
        Literal["auto", "always"], Option(help="auto leaves the frames without rain as they are.")
    ] = "auto",
    lookahead: Annotated[
        int | None,
        Option(min=0, max=2, help="Later frames to wait for; fewer give a camera less delay."),
    ] = None,
    device: Device = "auto",
    codec: Annotated[
        str | None, Option(help="An FFmpeg encoder, or hardware. [default: as the input]")
    ] = None,
    crf: Annotated[float | None, Option(help="The encoder's quality; lower is better.")] = None,
    preset: Annotated[str | None, Option(help="The encoder's speed preset.")] = None,
    fps: Fps = None,
    start: Start = None,
    end: End = None,
    mask: Annotated[
        Path | None, Option(help="A picture or clip: white is derained, and black is left alone.")
    ] = None,
    matte: Annotated[
        Path | None, Option(help="Also write what was removed, as a video or as frames.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="A-B", help="Treat only this range, and keep the clip whole. Repeatable."),
    ] = None,
    view: Annotated[str, Option(help="clean, side-by-side, or the removed layer.")] = "clean",
    timeout: Annotated[float, Option(help="Seconds that a stream may stay silent.")] = 10.0,
    reconnect: Annotated[float, Option(help="Seconds to keep trying a lost stream.")] = math.inf,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to share the work, or local.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Remove the rain from videos, frames or a camera. The same command resumes a run.

    \b
    derain run rainy.mp4
    derain run frames/ -o clean.mp4 --fps 24
    derain run monday/ tuesday.mov -o clean/
    derain run rtsp://camera/stream -o yard.mp4
    ffmpeg -i a.mp4 -f yuv4mpegpipe - | derain run - -o - | ffmpeg -i - b.mp4
    """
    from derain.heap import limit_heaps
    from derain.jobs.file.batch import run_each
    from derain.jobs.targets import plan
    from derain.threads import CORES

    limit_heaps(max(CORES // 2, 1))
    options = Options(
        strength=strength,
        when=when,
        lookahead=lookahead,
        codec=codec,
        crf=crf,
        preset=preset,
        fps=fps,
        start=start,
        end=end,
        mask=mask,
        matte=matte,
        only=only or (),
        view=view,
        timeout=timeout,
        reconnect=reconnect,
        overwrite=overwrite,
    )
    if as_json and output == PIPE:
        raise typer.BadParameter("--json and -o - both need standard output")
    sources = [parse(name) for given in inputs for name in _expanded(reveal(given))]
    jobs = plan(sources, None if output is None else parse(reveal(output)))
    many = len(jobs) > 1 or jobs[0][0] != sources[0]
    if matte and len(jobs) > 1:
        raise typer.BadParameter("--matte names one file, so it needs a single input")
    loaded = derain.load(model, device)
    results, errors, skipped = list[Result](), list[str](), list[Path]()
    with ExitStack() as stack:
        executor = None
        if cluster:
            from derain.jobs.file.cluster import connect

            executor = stack.enter_context(connect(reveal(cluster)))
        at_once = _FILES_AT_ONCE if cluster and many else 1
        one = partial(_run_one, model=loaded, options=options, executor=executor)
        one = partial(one, quiet=quiet or at_once > 1)
        for outcome in run_each(jobs, one, many, overwrite, at_once):
            if isinstance(outcome, Result):
                results.append(outcome)
                _report(outcome, quiet)
            elif isinstance(outcome, Path):
                skipped.append(outcome)
                print(f"derain: {outcome}: done before; --overwrite does it again", file=sys.stderr)
            else:
                errors.append(str(outcome))
                print(f"derain: {outcome}", file=sys.stderr)
    if many and not quiet:
        print(f"{len(results)} done, {len(skipped)} skipped, {len(errors)} failed", file=sys.stderr)
    if as_json:
        report = {"results": list(map(asdict, results)), "skipped": skipped, "errors": errors}
        print(json.dumps(report, default=str))
    raise typer.Exit(FAILED if errors else DAMAGED if any(r.damaged for r in results) else 0)


def _run_one(
    source: Address,
    target: Address,
    model: "derain.Model",
    options: Options,
    executor: Executor | None,
    quiet: bool,
) -> Result:
    from derain.jobs.run import run_job
    from derain.progress import show_progress

    with show_progress(
        source.name if isinstance(source, Path) else str(public(source)), quiet
    ) as bar:

        def progress(done: int, total: int | None) -> None:
            bar.update(done, total, f"{done} frames, {bar.speed(done):.1f} fps")

        return run_job(source, target, lambda: model.backend, options, progress, executor)


def _report(result: Result, quiet: bool) -> None:
    for note in result.notes:
        print(f"derain: {result.input}: {note}", file=sys.stderr)
    if not quiet:
        rate = (result.frames - result.resumed) / result.seconds
        earlier = f", resumed after {result.resumed}" * bool(result.resumed)
        print(
            f"{result.output}: {result.frames} frames at {rate:.1f} fps{earlier}", file=sys.stderr
        )
