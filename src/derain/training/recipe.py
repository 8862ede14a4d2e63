"""Everything that decides a training run, read from TOML."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self, get_args

from derain.alignment.stack import MIN_SIDE, MULTIPLE
from derain.errors import DerainError

Precision = Literal["auto", "32-true", "bf16-mixed"]


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each key."""

    seed: int = 0
    channels: tuple[int, ...] = (32, 40, 48)
    steps: int = 1000
    batch: int = 32
    crop: int = 96
    learning_rate: float = 0.002
    weight_decay: float = 0.025
    error_floor: float = 2e-5
    precision: Precision = "auto"
    side: int = 192
    dry: float = 0.1
    pool: int = 600
    fresh: float = 0.5
    save_every: int = 1000

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float):
                least = 0 if field.name in ("seed", "weight_decay", "dry", "fresh") else 1e-12
                if type(value) not in (int, field.type) or not least <= value < float("inf"):
                    kind = "whole number" if field.type is int else "number"
                    bound = "above 0" if least else "of 0 or more"
                    raise DerainError(f"{field.name} must be a {kind} {bound}, not {value!r}")
        widths = self.channels if isinstance(self.channels, tuple) else ()
        if len(widths) != 3 or not all(type(width) is int and width > 0 for width in widths):
            raise DerainError("channels must be three whole numbers above 0")
        if self.precision not in get_args(Precision):
            raise DerainError(f"precision must be one of {', '.join(get_args(Precision))}")
        if self.side % MULTIPLE or self.crop % MULTIPLE or self.side < max(self.crop, MIN_SIDE):
            raise DerainError(
                f"crop and side must be multiples of {MULTIPLE}, "
                f"and side at least crop and {MIN_SIDE}"
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            if unknown := table.keys() - {field.name for field in fields(cls)}:
                raise DerainError(f"unknown key {min(unknown)!r}")
            values: dict = {k: tuple(v) if isinstance(v, list) else v for k, v in table.items()}
            return cls(**values)
        except (DerainError, ValueError) as error:
            raise DerainError(f"{path}: {error}") from error
