"""Everything that decides a training run, read from TOML."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self, get_args, get_origin

from derain.alignment.stack import MIN_SIDE, MULTIPLE
from derain.errors import DerainError
from derain.weights.architectures import ARCHITECTURES
from derain.weights.file import BUNDLED, PARTS

Precision = Literal["auto", "32-true", "bf16-mixed"]
_MAY_BE_ZERO = ("seed", "weight_decay", "dry", "fresh", "orl", "calibration")
_WIDTHS = {"fast": "three", "best": "three", "paper": "two", "spynet": "one"}


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each key."""

    seed: int = 0
    network: Literal["fast", "best", "paper", "spynet"] = "fast"
    channels: tuple[int, ...] = (32, 40, 48)
    without: tuple[str, ...] = ()
    steps: int = 1000
    batch: int = 32
    crop: int = 96
    frames: int = 1
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: float = 0.002
    schedule: Literal["decay", "constant"] = "decay"
    weight_decay: float = 0.025
    loss: Literal["db", "l1"] = "db"
    error_floor: float = 2e-5
    orl: float = 0.0
    precision: Precision = "auto"
    side: int = 192
    rain: Literal["varied", "additive", "narrow"] = "varied"
    dry: float = 0.1
    pool: int = 600
    fresh: float = 0.5
    save_every: int = 1000
    calibration: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float):
                least = 0 if field.name in _MAY_BE_ZERO else 1e-12
                if type(value) not in (int, field.type) or not least <= value < float("inf"):
                    kind = "whole number" if field.type is int else "number"
                    bound = "above 0" if least else "of 0 or more"
                    raise DerainError(f"{field.name} must be a {kind} {bound}, not {value!r}")
            elif get_origin(field.type) is Literal and value not in get_args(field.type):
                raise DerainError(f"{field.name} must be one of {', '.join(get_args(field.type))}")
        self._check_network()
        if self.side % MULTIPLE or self.crop % MULTIPLE or self.side < max(self.crop, MIN_SIDE):
            raise DerainError(
                f"crop and side must be multiples of {MULTIPLE}, "
                f"and side at least crop and {MIN_SIDE}"
            )

    def _check_network(self) -> None:
        widths = self.channels if isinstance(self.channels, tuple) else ()
        count = _WIDTHS[self.network]
        whole = all(type(width) is int and width > 0 for width in widths)
        if not whole or len(widths) != ("one", "two", "three").index(count) + 1:
            raise DerainError(f"channels must be {count} whole numbers above 0 for {self.network}")
        parts = PARTS if self.network == "paper" else ()
        if not isinstance(self.without, tuple) or not all(part in parts for part in self.without):
            raise DerainError(f"without must list parts of the paper network: {', '.join(PARTS)}")
        if self.calibration and self.network not in BUNDLED:
            raise DerainError(f"calibration is for {' and '.join(BUNDLED)}")
        architecture = ARCHITECTURES.get(self.network)
        if architecture and self.frames <= 2 * architecture.reach:
            raise DerainError(
                f"frames must be at least {2 * architecture.reach + 1} for {self.network}"
            )
        if not architecture and (self.orl or self.frames > 1):
            raise DerainError(f"{self.network} takes neither orl nor frames")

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
