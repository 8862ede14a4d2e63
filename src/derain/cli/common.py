"""Options and checks that several commands share."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from derain import DerainError


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise BadParameter(f"{text} is not a time such as 90, 1:30 or 0:01:30.5")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Start = Annotated[
    float | None, Option(parser=_seconds, metavar="TIME", help="Begin here, as 90 or 1:30.")
]
End = Annotated[
    float | None, Option(parser=_seconds, metavar="TIME", help="Stop before this time.")
]


def check_new(output: Path | None, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse a file that the command must not replace."""
    if not output or not output.exists():
        return
    if any(path.exists() and path.samefile(output) for path in inputs):
        raise DerainError(f"{output}: the output would replace the input; choose another name")
    if output.is_dir():
        raise DerainError(f"{output} is a folder; name a file")
    if not overwrite:
        raise DerainError(f"{output} exists; pass --overwrite to replace it")
