"""`derain preview`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain import DerainError
from derain.cli.common import Device, End, Overwrite, Start
from derain.files import check_output
from derain.options import Options


def preview(
    input: Annotated[Path, Argument(help="A video or a folder of frames.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The page. [default: NAME.preview.html]")
    ] = None,
    model: Annotated[str, Option(help="A bundled model's name, or a weights file.")] = "fast",
    start: Start = None,
    end: End = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write a before-and-after page of the rainiest moments, in seconds.

    \b
    derain preview rainy.mp4 -o page.html
    derain preview rainy.mp4 --start 1:30 --model best
    """
    from derain.editing.preview import write_preview

    if not input.exists():
        raise DerainError(f"{input}: no such file or folder")
    named = input if input.name else input.resolve()
    page = output or named.with_name(f"{named.stem}.preview.html")
    check_output(page, overwrite, [input])
    try:
        write_preview(input, page, model, device, Options(start=start, end=end))
    except DerainError as error:
        raise DerainError(f"{input}: {error}") from error
    print(page)
