"""What each network takes and gives, for code that must not import PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """A network encodes each frame's planes once, then decodes a frame's rain from those."""

    name: str
    colours: int  # 1 is luma and 3 is RGB, in the first planes and in the rain
    radius: int  # neighbours on each side that are aligned into a frame's planes
    reach: int  # neighbours on each side whose encoded features are fused
    motion: bool  # whether alignment is finer, and the planes end in the nearest flows
    tile: int  # the longest side that goes through whole
    halo: int  # the overlap of tiles
    cost: int  # roughly its time on a CPU, against `fast`

    @property
    def planes(self) -> int:
        return self.colours * (2 * self.radius + 1) + 4 * self.motion

    @property
    def context(self) -> int:
        """Neighbours on each side that an output frame depends on."""
        return self.radius + self.reach


FAST = Architecture("fast", colours=1, radius=2, reach=0, motion=False, tile=4096, halo=80, cost=1)
BEST = Architecture("best", colours=1, radius=2, reach=1, motion=True, tile=2048, halo=176, cost=22)
PAPER = Architecture(
    "paper", colours=3, radius=0, reach=1, motion=False, tile=1280, halo=96, cost=800
)
ARCHITECTURES = {architecture.name: architecture for architecture in (FAST, BEST, PAPER)}
