"""What a shower is like.

Lengths are in pixels, angles in radians from straight down, and light in 0..1.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Depth:
    """The drops at one distance from the camera."""

    coverage: float  # share of the picture under a streak
    length: float  # of a typical streak: the distance fallen while the shutter is open
    width: float  # standard deviation across a streak: drop size and defocus together
    opacity: float  # at the centre of the strongest streaks
    direction: float
    crispness: float = 0.0  # 0 leaves a soft profile; higher gives a flat one with hard edges


@dataclass(frozen=True)
class Curtain:
    """Rain too dense and far for single drops to be told apart."""

    opacity: float
    length: float
    width: float
    gaps: float  # higher leaves more of the picture clear
    direction: float


@dataclass(frozen=True)
class Light:
    """How drops answer to the light of the scene."""

    cover: float = 0.0  # 0 only adds light, as in the paper; 1 hides what is behind
    brightness: float = 1.0  # of a drop that covers
    scene_colour: float = 0.0  # 0 is white; 1 takes the hue of the surroundings
    glow: float = 0.0  # 0 is evenly lit; 1 shows only near bright things, as at night
    patchiness: float = 0.0  # spread of the rain's strength over the picture
    shelter: float = 0.0  # share of the picture, roughly, in which no rain shows
    cone: float = 0.0  # half the width of the one lamp's beam in which rain shows; 0 is no beam


@dataclass(frozen=True)
class Weather:
    """Everything that decides a clip's rain. With no depths and no curtain it is dry."""

    seed: int
    depths: tuple[Depth, ...] = ()
    curtain: Curtain | None = None
    light: Light = Light()
    shutter: float = 0.3  # share of the frame time for which it is open
    wind: float = 0.0  # spread of the gusts that turn the rain from frame to frame
    scatter: float = 0.02  # spread of single drops' directions
    fan: float = 0.0  # turn from the picture's left to its right, as rain radiates before a car
    variety: float = 0.3  # spread of the logarithm of drop size
    speckle: float = 0.3  # depth of the highlights of an oscillating drop
    taper: float = 4.0  # 1 fades towards a streak's ends; high values end it sharply
    runoff: float = 0.0  # how strongly the rain gathers in columns, as under a roof's edge
    clear: float = 0.0  # the share of the picture that the densest rain leaves without a veil
    splashes: float = 0.0  # share of the wet ground's pixels that a splash lights in one frame
    sharpening: float = 0.0  # the amount of a camera's unsharp mask, which gives dark fringes
    weathered: bool = False  # whether the streaks bear the marks of sharpening and compression
    linger: float = 0.0  # share of a streak that a starved encoder keeps in the next frame
