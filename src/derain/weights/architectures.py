"""What each network takes and gives, for code that must not import PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

from derain.alignment.stack import ON_BYTES, Method
from derain.errors import DerainError

HINTS = 5  # the numbers in a rain hint; `rain.hints` defines them
# How a stack is scaled as it enters a network.
GREY, FRAME_GAIN, DIFFERENCE_GAIN, NEAREST_GAIN = 0.45, 2, 6, 4
_MOST_RADIUS = 8
_STATED = ("radius", "alignment", "hinted", "chroma", "residual")


@dataclass(frozen=True)
class Architecture:
    """A network encodes each frame's planes once, then decodes a frame's rain from those."""

    name: str
    colours: int  # 1 is luma and 3 is RGB, in the first planes and in the rain
    reach: int  # neighbours on each side whose encoded features are fused
    tile: int  # the longest side that goes through whole
    halo: int  # the overlap of tiles
    cost: int  # roughly its time on a CPU, against `fast`

    # A weights file states the rest.
    radius: int  # neighbours on each side that are aligned into a frame's planes
    alignment: Method
    hinted: bool  # whether it takes the detector's description of the shot's rain
    chroma: bool  # whether the streaks' colour is fitted to its luma layer and removed too
    residual: bool = False  # whether it is the `fast` of formats 1 and 2, which has other layers

    @property
    def pictures(self) -> int:
        """The planes that hold pixels. Any further ones hold flow."""
        return self.colours * (2 * self.radius + 1)

    @property
    def planes(self) -> int:
        return self.pictures + (4 if self.alignment == "fine" else 0)

    @property
    def takes_bytes(self) -> bool:
        """Whether its planes are 8-bit luma, and not floats."""
        return self.alignment in ON_BYTES

    @property
    def context(self) -> int:
        """Neighbours on each side that an output frame depends on."""
        return self.radius + self.reach

    def description(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _STATED}

    def described_by(self, description: object) -> Self:
        """This network as a file describes it."""
        if not isinstance(description, Mapping) or description.keys() != self.description().keys():
            raise DerainError(f"its architecture must state {', '.join(self.description())}")
        other = replace(self, **description)
        radii = range(1, _MOST_RADIUS + 1) if self.radius else [0]
        if not (
            type(other.radius) is int
            and other.radius in radii
            and other.alignment in get_args(Method)
            and (other.alignment == "fine") == (self.alignment == "fine")
            and type(other.hinted) is type(other.chroma) is type(other.residual) is bool
            and (self.name == "fast" or not other.residual)
            and (self.radius or other == self)
        ):
            raise DerainError(f"{dict(description)} does not describe a {self.name} network")
        return other

    def in_format_1(self) -> Self:
        """This network as the files of format 1, which describe none, hold it."""
        alignment: Method = "dense" if self.takes_bytes else self.alignment
        residual = self.name == "fast"
        return replace(self, alignment=alignment, hinted=False, chroma=False, residual=residual)


FAST = Architecture(
    "fast",
    colours=1,
    reach=0,
    tile=4096,
    halo=80,
    cost=1,
    radius=2,
    alignment="robust",
    hinted=True,
    chroma=True,
)
BEST = replace(FAST, name="best", reach=1, tile=2048, halo=176, cost=16, alignment="fine")
PAPER = Architecture(
    "paper",
    colours=3,
    reach=1,
    tile=1280,
    halo=96,
    cost=800,
    radius=0,
    alignment="dense",
    hinted=False,
    chroma=False,
)
DETECTOR = replace(FAST, name="detector", radius=1, alignment="sparse", hinted=False, chroma=False)
DERAINERS = {architecture.name: architecture for architecture in (FAST, BEST, PAPER)}
ARCHITECTURES = DERAINERS | {DETECTOR.name: DETECTOR}
