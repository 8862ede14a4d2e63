"""`derain scan`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import derain
from derain.cli.common import Device, Fps, Json, Overwrite, Quiet
from derain.cli.run import DAMAGED
from derain.files import check_output, list_frames, staged


def scan(
    input: Annotated[Path, Argument(help="A video, a folder of frames or a pattern.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file for the list. [default: print it]")
    ] = None,
    form: Annotated[
        str | None,
        Option("--format", help="table, csv, json or edl. [default: as -o ends, or table]"),
    ] = None,
    fps: Fps = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """List the ranges in which it rains, without changing anything.

    \b
    derain scan shot.mov
    derain scan shot.mov -o rain.edl
    derain scan "shot.####.exr" --format csv
    """
    from derain.editing.lists import FORMATS
    from derain.progress import show_progress

    if form and (form not in FORMATS or (as_json and form != "json")):
        raise typer.BadParameter(f"choose one format of {', '.join(FORMATS)}")
    suffix = output.suffix[1:].lower() if output else ""
    as_text = FORMATS.get(form or ("json" if as_json else suffix), FORMATS["table"])
    check_output(output, overwrite, [input, *(list_frames(input) if input.is_dir() else [])])
    with show_progress(input.name, quiet) as bar:

        def progress(done: int, total: int | None) -> None:
            bar.update(done, total, f"{done} frames, {bar.speed(done):.0f} fps")

        found = derain.scan(input, device=device, fps=fps, progress=progress)
    for note in found.notes:
        print(f"derain: {input}: {note}", file=sys.stderr)
    text = as_text(found)
    if output:
        with staged(output) as scratch:
            scratch.write_text(text, "utf-8")
    if as_json or not output:
        print(text, end="")
    raise typer.Exit(DAMAGED if found.damaged else 0)
