"""`derain example`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from derain import DerainError
from derain.cli.run import run

CLIP = Path(__file__).parents[1] / "example.mp4"


def example(folder: Annotated[Path, Argument(help="Where the two files go.")] = Path()) -> None:
    """Write a short clip with synthetic rain as example.mp4, and derain it.

    \b
    derain example demo
    """
    rainy, data = folder / CLIP.name, CLIP.read_bytes()
    if not rainy.exists():
        folder.mkdir(parents=True, exist_ok=True)
        rainy.write_bytes(data)
    elif rainy.read_bytes() != data:
        raise DerainError(f"{rainy} exists; name another folder")
    run([str(rainy)])
