"""`derain preview`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain import DerainError
from derain.cli.common import Device, End, Fps, Overwrite, Quiet, Start
from derain.engine.settings import When
from derain.files import check_output, exists, list_frames, pattern_of
from derain.options import Options


def preview(
    input: Annotated[Path, Argument(help="A video, a folder of frames or a pattern.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The page. [default: NAME.preview.html]")
    ] = None,
    model: Annotated[str, Option(help="A bundled model's name, or a weights file.")] = "fast",
    when: Annotated[When, Option(help="auto leaves dry frames untouched.")] = "auto",
    start: Start = None,
    end: End = None,
    fps: Fps = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Write a before-and-after page of the rainiest moments, in seconds.

    \b
    derain preview rainy.mp4 -o page.html
    derain preview rainy.mp4 --start 1:30 --model best
    """
    from derain.editing.preview import write_preview
    from derain.progress import show_progress

    if not exists(input):
        raise DerainError(f"{input}: no such file or folder")
    page = output or _default_page(input)
    check_output(page, overwrite, [input, *(list_frames(input) if input.is_dir() else [])])
    options = Options(when=when, start=start, end=end, fps=fps)
    with show_progress(input.name, quiet) as bar:

        def progress(done: int, total: int | None) -> None:
            bar.update(done, total, f"{done} frames")

        try:
            notes = write_preview(input, page, model, device, options, progress)
        except DerainError as error:
            raise DerainError(f"{input}: {error}") from error
    for note in notes:
        print(f"derain: {input}: {note}", file=sys.stderr)
    print(page)


def _default_page(input: Path) -> Path:
    named = input.resolve() if input.name in ("", "..") else input
    pattern = pattern_of(input)
    stem = pattern.before.rstrip("._- ") or "frames" if pattern else named.stem
    return named.with_name(f"{stem}.preview.html")
