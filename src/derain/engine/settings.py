"""What a user chooses about deraining itself, whatever the input is."""

from dataclasses import dataclass
from typing import Literal, get_args

from derain.errors import DerainError

When = Literal["auto", "always"]


@dataclass(frozen=True)
class Settings:
    strength: float = 1.0
    when: When = "auto"  # "auto" leaves frames alone unless the detector finds rain
    lookahead: int | None = None  # later frames to wait for; None waits for all that help

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise DerainError(f"strength must be between 0 and 1, not {self.strength}")
        if self.when not in get_args(When):
            raise DerainError(f"when must be auto or always, not {self.when!r}")
        if self.lookahead not in (None, 0, 1, 2):
            raise DerainError(f"lookahead must be 0, 1 or 2, not {self.lookahead!r}")
