"""Options that several commands share."""

from fractions import Fraction
from typing import Annotated

from typer import BadParameter, Option

from derain.errors import DerainError
from derain.timecode import check_time


def _time(text: str) -> str:
    try:
        return str(check_time(text))
    except DerainError as error:
        raise BadParameter(str(error)) from error


def _rate(text: str) -> Fraction:
    try:
        return Fraction(text)
    except (ValueError, ZeroDivisionError) as error:
        raise BadParameter(f"{text} is not a rate such as 24 or 30000/1001") from error


Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Fps = Annotated[
    Fraction | None,
    Option(parser=_rate, metavar="RATE", help="For frames and raw streams, as 24 or 30000/1001."),
]
Start = Annotated[
    str | None,
    Option(parser=_time, metavar="TIME", help="Begin here, as 90, 1:30.5, 40f or 01:00:02:12."),
]
End = Annotated[str | None, Option(parser=_time, metavar="TIME", help="Stop before this time.")]
