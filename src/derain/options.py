"""The settings of a job, and what it reports."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from derain.errors import DerainError


@dataclass(frozen=True)
class Options:
    """The options of `derain run`, under the same names."""

    strength: float = 1.0
    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    fps: Fraction | float | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        check_strength(self.strength)
        if self.fps is not None and not 0 < self.fps <= 10_000:
            raise DerainError(f"fps must be above 0 and at most 10000, not {self.fps}")

    @property
    def rate(self) -> Fraction | None:
        return Fraction(self.fps).limit_denominator(1001) if self.fps else None


@dataclass(frozen=True)
class Result:
    input: Path
    output: Path
    frames: int
    seconds: float
    damaged: bool  # part of the input could not be read; the output holds the rest
    notes: tuple[str, ...]  # all that was converted, dropped or lost


class Notes:
    """Things that the user should be told, each once."""

    def __init__(self) -> None:
        self.lines: dict[str, None] = {}

    def add(self, line: str) -> None:
        self.lines[line] = None


def check_strength(strength: float) -> None:
    if not 0 <= strength <= 1:
        raise DerainError(f"strength must be between 0 and 1, not {strength}")
