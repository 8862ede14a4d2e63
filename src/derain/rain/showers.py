"""The ranges of weather that models learn from."""

import math
from collections.abc import Callable
from dataclasses import replace

from derain.rain.dice import Dice
from derain.rain.weather import Curtain, Depth, Light, Weather


def sample_weather(dice: Dice, dry: float = 0.0, kind: str = "varied") -> Weather:
    """A shower from the range `kind`, or with chance `dry` no rain."""
    seed = dice.getrandbits(63)
    return Weather(seed) if dice.chance(dry) else SHOWERS[kind](seed, dice)


def _varied(seed: int, dice: Dice) -> Weather:
    """Anything from drizzle to a downpour, at 240p to HD scale."""
    if dice.chance(0.2):
        return _sharp_shower(seed, dice)
    if dice.chance(0.18):
        return _lamplit_drizzle(seed, dice)
    direction = dice.uniform(-1.2, 1.2) if dice.chance(0.25) else dice.gauss(0, 0.17)
    magnify = dice.log_uniform(1.5, 5.5) if dice.chance(0.3) else 1.0
    frozen = dice.chance(0.25)  # a fast shutter shows drops as dots and dashes
    fall = dice.log_uniform(3, 20) if frozen else dice.log_uniform(20, 140)
    density = dice.log_uniform(0.01, 0.5)
    opacity = dice.log_uniform(0.3, 1.3) if dice.chance(0.5) else dice.log_uniform(0.04, 0.4)

    def depth(distance: float) -> Depth:
        size = dice.log_uniform(0.5, 1.6) / distance
        defocus = dice.sometimes(0.5, 0.3, 2.2) / distance
        return Depth(
            coverage=density * dice.log_uniform(0.3, 1) * min(distance / 2, 1),
            length=magnify * fall * dice.log_uniform(0.7, 1.4) / distance**0.8,
            width=magnify * math.hypot(dice.uniform(0.2, 0.55), size, defocus),
            opacity=opacity * dice.log_uniform(0.45, 1) / (1 + defocus) / magnify**0.5,
            direction=direction + dice.gauss(0, 0.3 if dice.chance(0.1) else 0.02),
            crispness=dice.sometimes(0.25, 0.5, 3),
        )

    distances = [d for d in (1.0, 2.2, 5.0) if dice.chance(0.75)] or [2.2]
    depths = [depth(distance) for distance in distances]
    if dice.chance(0.4):  # at times they are all that shows, as under a dripping roof
        depths = [_close_drops(direction, dice), *([] if dice.chance(0.35) else depths)]
    grain = dice.log_uniform(1.2, 6) * magnify
    curtain = Curtain(
        opacity=dice.log_uniform(0.01, 0.16),
        length=grain * dice.log_uniform(1.5, 6) if frozen else grain * dice.log_uniform(3, 50),
        width=grain,
        gaps=dice.uniform(-0.7, 1.2),
        direction=direction,
    )
    light = Light(
        cover=dice.choice((0.0, 1.0, dice.random())),
        brightness=dice.uniform(0.65, 1.1),
        scene_colour=dice.sometimes(0.4, 0.2, 1),
        glow=dice.sometimes(0.15, 0.5, 1),
        patchiness=dice.sometimes(0.6, 0.15, 0.9),
        shelter=dice.sometimes(0.3, 0.3, 0.85),
    )
    return Weather(
        seed,
        depths=tuple(depths),
        curtain=curtain if dice.chance(0.4) else None,
        light=light,
        shutter=dice.log_uniform(0.03, 0.6) if frozen else dice.log_uniform(0.1, 1),
        wind=dice.sometimes(0.4, 0.005, 0.06),
        scatter=dice.log_uniform(0.004, 0.2),
        fan=dice.sometimes(0.12, 0.2, 1.2),
        variety=dice.uniform(0.15, 0.55),
        speckle=dice.uniform(0, 0.7),
        taper=dice.log_uniform(1.5, 12),
        linger=dice.sometimes(0.2, 0.2, 0.8),
    )


def _close_drops(direction: float, dice: Dice) -> Depth:
    """A few drops right by the lens: bold bars if in focus, and broad faint veils if not."""
    width = dice.log_uniform(1.2, 5) if dice.chance(0.55) else dice.log_uniform(5, 22)
    return Depth(
        coverage=dice.log_uniform(0.01, 0.12) * max(1, width / 5),
        length=min(dice.log_uniform(5, 60) * width, dice.uniform(150, 320)),
        width=width,
        opacity=dice.log_uniform(0.25, 1.1) * min(1, 3 / width),
        direction=direction + dice.gauss(0, 0.5 if dice.chance(0.25) else 0.03),
        crispness=dice.sometimes(0.5, 0.5, 4),
    )


def _lamplit_drizzle(seed: int, dice: Dice) -> Weather:
    """Tiny, slow drops that show only in the halo of a lamp."""
    depth = Depth(
        coverage=dice.log_uniform(0.05, 0.9),
        length=dice.log_uniform(2, 14),
        width=dice.log_uniform(0.45, 1.5),
        opacity=dice.log_uniform(0.1, 0.8),
        direction=dice.gauss(0, 0.35),
    )
    outside = dice.sometimes(0.5, 0.4, 0.85)
    return Weather(
        seed,
        (depth,),
        light=Light(
            cover=dice.random(), glow=dice.uniform(0.5, 1), patchiness=0.4, shelter=outside
        ),
        shutter=dice.log_uniform(0.1, 0.8),
        scatter=dice.log_uniform(0.02, 0.3),
        variety=dice.uniform(0.2, 0.5),
        linger=dice.sometimes(0.3, 0.2, 0.6),
    )


def _sharp_shower(seed: int, dice: Dice) -> Weather:
    """Thin, bright, evenly lit streaks that mostly add light: the paper's kind of rain."""
    direction, density = dice.gauss(0, 0.25), dice.log_uniform(0.01, 0.3)
    fall, opacity = dice.log_uniform(20, 80), dice.log_uniform(0.35, 1.3)
    depths = tuple(
        Depth(
            coverage=density * dice.uniform(0.3, 1),
            length=fall / distance,
            width=dice.log_uniform(0.45, 1.4) / distance**0.6,
            opacity=opacity * dice.uniform(0.5, 1),
            direction=direction,
        )
        for distance in (1.0, 2.2)
    )
    return Weather(
        seed,
        depths,
        light=Light(cover=dice.sometimes(0.4, 0.3, 1), brightness=dice.uniform(0.8, 1.1)),
        shutter=dice.log_uniform(0.05, 0.6),
        scatter=dice.log_uniform(0.004, 0.08),
        variety=dice.uniform(0.2, 0.6),
        speckle=dice.uniform(0, 0.7),
        taper=dice.log_uniform(1.5, 12),
    )


def _additive(seed: int, dice: Dice) -> Weather:
    """LARA's: streaks that only add light, from light to heavy, in many directions."""
    shower = _sharp_shower(seed, dice)
    direction, weight = dice.uniform(-0.8, 0.8), dice.log_uniform(0.02, 0.5)
    depths = [
        replace(depth, direction=direction, coverage=weight * dice.uniform(0.5, 1))
        for depth in shower.depths
    ]
    if dice.chance(0.3):  # near drops, which hide part of the scene
        depths.append(_close_drops(direction, dice))
    return replace(
        shower, depths=tuple(depths), light=Light(), wind=dice.sometimes(0.5, 0.005, 0.04)
    )


def _narrow(seed: int, dice: Dice) -> Weather:
    """One light, upright shower, as in the data sets before LARA."""
    return Weather(seed, (Depth(0.05, 30, 0.6, 0.5, dice.gauss(0, 0.03)),))


SHOWERS: dict[str, Callable[[int, Dice], Weather]] = {
    "varied": _varied,
    "additive": _additive,
    "narrow": _narrow,
}
