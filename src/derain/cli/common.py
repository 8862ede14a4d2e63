"""Options that several commands share."""

import re
from fractions import Fraction
from typing import Annotated

from typer import BadParameter, Option


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise BadParameter(f"{text} is not a time such as 90, 1:30 or 0:01:30.5")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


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
    float | None, Option(parser=_seconds, metavar="TIME", help="Begin here, as 90 or 1:30.")
]
End = Annotated[
    float | None, Option(parser=_seconds, metavar="TIME", help="Stop before this time.")
]
