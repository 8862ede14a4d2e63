"""`derain run`."""

import json
import sys
import time
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import derain
from derain.options import Options, Result
from derain.pipeline.targets import plan

FAILED, DAMAGED = 1, 3  # exit statuses; 2 is a misuse of the command line


def _rate(text: str) -> Fraction:
    try:
        return Fraction(text)
    except (ValueError, ZeroDivisionError) as error:
        raise typer.BadParameter(f"{text} is not a rate such as 24 or 30000/1001") from error


def run(
    inputs: Annotated[
        list[Path], Argument(help="Videos, folders of frames or of videos, or pictures.")
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A file, or without an extension a folder. [default: NAME.derained.EXT]",
        ),
    ] = None,
    model: Annotated[str, Option(help="A bundled model's name, or a weights file.")] = "fast",
    strength: Annotated[float, Option(help="From 0, which changes no pixel, to 1.")] = 1.0,
    device: Annotated[str, Option(help="auto, cpu, cuda or mps.")] = "auto",
    codec: Annotated[str | None, Option(help="An FFmpeg encoder. [default: as the input]")] = None,
    crf: Annotated[float | None, Option(help="The encoder's quality; lower is better.")] = None,
    preset: Annotated[str | None, Option(help="The encoder's speed preset.")] = None,
    fps: Annotated[
        Fraction | None,
        Option(
            parser=_rate, metavar="RATE", help="For frames and raw streams, as 24 or 30000/1001."
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print a report on standard output.")] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only notes and errors.")] = False,
) -> None:
    """Remove the rain from videos or frames.

    \b
    derain run rainy.mp4
    derain run frames/ -o clean.mp4 --fps 24
    derain run monday/ tuesday.mov -o clean/
    """
    options = Options(strength, codec, crf, preset, fps, overwrite)
    jobs = plan(inputs, output)
    loaded = derain.load(model, device)
    results, errors = [], []
    for source, target in jobs:
        try:
            results.append(_run_one(source, target, loaded, options, quiet))
        except derain.DerainError as error:
            errors.append(str(error))
            print(f"derain: {error}", file=sys.stderr)
    if len(jobs) > 1 and not quiet:
        print(f"{len(results)} done, {len(errors)} failed", file=sys.stderr)
    if as_json:
        report: dict[str, Any] = {"results": [asdict(r) for r in results], "errors": errors}
        print(json.dumps(report, default=str))
    raise typer.Exit(FAILED if errors else DAMAGED if any(r.damaged for r in results) else 0)


def _run_one(
    source: Path, target: Path, model: "derain.Model", options: Options, quiet: bool
) -> Result:
    from derain.progress import show_progress

    began = time.perf_counter()
    with show_progress(source.name, quiet) as bar:

        def progress(done: int, total: int | None) -> None:
            bar.update(
                done, total, f"{done} frames, {done / (time.perf_counter() - began):.1f} fps"
            )

        result = derain.run(source, target, model=model, progress=progress, **asdict(options))
    for note in result.notes:
        print(f"derain: {source}: {note}", file=sys.stderr)
    if not quiet:
        rate = result.frames / result.seconds
        print(f"{result.output}: {result.frames} frames at {rate:.1f} fps", file=sys.stderr)
    return result
