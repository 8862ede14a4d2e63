"""Everything that decides a training run, read from TOML."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self, get_args, get_origin

from derain.alignment.stack import MIN_SIDE, MULTIPLE
from derain.errors import DerainError
from derain.weights.architectures import ARCHITECTURES, DERAINERS
from derain.weights.file import PARTS

Precision = Literal["auto", "32-true", "bf16-mixed"]
_MAY_BE_ZERO = ("seed", "weight_decay", "dry", "decoys", "fresh", "orl", "calibration")
USUAL_CHANNELS = {
    "fast": (32, 48, 64),
    "best": (64, 96, 128),
    "paper": (64, 32),
    "spynet": (32,),
    "detector": (32, 32, 48),
}
FOLDER = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each key."""

    seed: int = 0
    network: Literal["fast", "best", "paper", "spynet", "detector"] = "fast"
    channels: tuple[int, ...] = ()  # those of the starting weights, or else the usual ones
    start_digest: str = ""
    without: tuple[str, ...] = ()
    freeze_flow: bool = False
    tie_levels: bool = False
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
    rede: bool = True
    precision: Precision = "auto"
    side: int = 192
    rain: Literal["varied", "faint", "bold", "additive", "sharp", "narrow"] = "varied"
    dry: float = 0.1
    decoys: float = 1.0
    pool: int = 600
    fresh: float = 0.5
    save_every: int = 1000
    calibration: int = 0
    rounding: bool = False
    keep: float = 1.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is bool and not isinstance(value, bool):
                raise DerainError(f"{field.name} must be true or false, not {value!r}")
            if field.type in (int, float):
                least = 0 if field.name in _MAY_BE_ZERO else 1e-12
                if type(value) not in (int, field.type) or not least <= value < float("inf"):
                    kind = "whole number" if field.type is int else "number"
                    bound = "above 0" if least else "of 0 or more"
                    raise DerainError(f"{field.name} must be a {kind} {bound}, not {value!r}")
            elif get_origin(field.type) is Literal and value not in get_args(field.type):
                raise DerainError(f"{field.name} must be one of {', '.join(get_args(field.type))}")
        self._check_network()
        if self.keep > 1:
            raise DerainError(f"keep must be at most 1, not {self.keep}")
        if self.side % MULTIPLE or self.crop % MULTIPLE or self.side < max(self.crop, MIN_SIDE):
            raise DerainError(
                f"crop and side must be multiples of {MULTIPLE}, "
                f"and side at least crop and {MIN_SIDE}"
            )

    def _check_network(self) -> None:
        widths = self.channels if isinstance(self.channels, tuple) else (0,)
        count = len(USUAL_CHANNELS[self.network])
        whole = all(type(width) is int and width > 0 for width in widths)
        if not whole or len(widths) not in (0, count):
            word = ("one", "two", "three")[count - 1]
            raise DerainError(f"channels must be {word} whole numbers above 0 for {self.network}")
        parts = PARTS if self.network == "paper" else ()
        if not isinstance(self.without, tuple) or not all(part in parts for part in self.without):
            raise DerainError(f"without must list parts of the paper network: {', '.join(PARTS)}")
        for key, network in ("freeze_flow", "paper"), ("tie_levels", "spynet"):
            if getattr(self, key) and self.network != network:
                raise DerainError(f"{key} is for the {network} network")
        if self.calibration and self.network in ("paper", "spynet"):
            raise DerainError("calibration is for fast, best and detector")
        if self.rounding and self.calibration:
            raise DerainError("rounding keeps the ranges of --start, so set calibration to 0")
        architecture = ARCHITECTURES.get(self.network)
        if architecture and self.frames <= 2 * architecture.reach:
            raise DerainError(
                f"frames must be at least {2 * architecture.reach + 1} for {self.network}"
            )
        if self.network not in DERAINERS and (self.orl or self.frames > 1):
            raise DerainError(f"{self.network} takes neither orl nor frames")

    @property
    def needs_start(self) -> bool:
        """Whether the starting weights still matter after the first step."""
        return self.keep < 1 or self.rounding

    @classmethod
    def load(cls, recipe: str | Path, changes: Sequence[str] = ()) -> Self:
        """`recipe` is a file, or the name of an installed one. A change reads `key=value`."""
        installed = {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
        path = Path(recipe) if Path(recipe).is_file() else installed.get(Path(recipe).stem)
        if not path or (path.parent == FOLDER and Path(recipe).parent.name not in ("", "recipes")):
            raise DerainError(f"{recipe}: not a file or a recipe's name ({', '.join(installed)})")
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            for change in changes:
                table |= _parse(change)
            if unknown := table.keys() - {field.name for field in fields(cls)}:
                raise DerainError(f"unknown key {min(unknown)!r}")
            values: dict = {k: tuple(v) if isinstance(v, list) else v for k, v in table.items()}
            return cls(**values)
        except (DerainError, ValueError) as error:
            raise DerainError(f"{recipe}: {error}") from error


def _parse(change: str) -> dict[str, object]:
    """A line of TOML. A word needs no quotes, as a shell would take them away."""
    key, equals, value = (part.strip() for part in change.partition("="))
    if not equals:
        raise DerainError(f"a change must read key=value, not {change!r}")
    try:
        return {key: tomllib.loads(f"value = {value}")["value"]}
    except tomllib.TOMLDecodeError:
        return {key: value}
