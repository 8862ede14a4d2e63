"""The ranges of weather that models learn from."""

import math
from collections.abc import Callable
from dataclasses import replace

from derain.rain.rng import Rng
from derain.rain.weather import Curtain, Depth, Light, Weather


def sample_weather(rng: Rng, dry: float = 0.0, kind: str = "varied") -> Weather:
    """A shower from the range `kind`, or with chance `dry` no rain."""
    seed = rng.getrandbits(63)
    return Weather(seed) if rng.chance(dry) else SHOWERS[kind](seed, rng)


def _varied(seed: int, rng: Rng) -> Weather:
    """Anything from drizzle to a downpour, at 240p to HD scale."""
    kinds = {
        _sparse_shower: 8,
        _filmed_downpour: 36,
        _sharp_shower: 20,
        _bold_shower: 8,
        _lamplit_drizzle: 7,
        _any_shower: 30,
    }
    weather = rng.choices(list(kinds), list(kinds.values()))[0](seed, rng)
    weather = replace(
        weather, splashes=rng.sometimes(0.22, 0.005, 0.15), clear=rng.uniform(0.1, 0.4)
    )
    if rng.chance(0.12):  # a gale, or a camera on a car, slants any rain
        weather = _slanted(weather, rng.uniform(-1.1, 1.1))
    if rng.chance(0.22):
        weather = replace(
            weather, depths=(*weather.depths, _close_drops(weather.depths[0].direction, rng))
        )
    if rng.chance(0.4):  # in any rain, a drop now and then falls far nearer than the rest
        return replace(weather, depths=(*weather.depths, _stray_drops(weather.depths[0], rng)))
    return weather


def _slanted(weather: Weather, turn: float) -> Weather:
    depths = tuple(replace(depth, direction=depth.direction + turn) for depth in weather.depths)
    curtain = weather.curtain and replace(
        weather.curtain, direction=weather.curtain.direction + turn
    )
    return replace(weather, depths=depths, curtain=curtain)


def _stray_drops(usual: Depth, rng: Rng) -> Depth:
    nearer = rng.log_uniform(1.6, 4)
    return Depth(
        coverage=rng.log_uniform(0.005, 0.03),
        length=min(usual.length * nearer * rng.uniform(0.5, 1), 250),
        width=min(usual.width * nearer, 8),
        opacity=min(usual.opacity * rng.log_uniform(0.9, 2.2), 1.4),
        direction=usual.direction,
        crispness=rng.sometimes(0.6, 0.5, 4),
    )


def _any_shower(seed: int, rng: Rng) -> Weather:
    direction = rng.uniform(-1.2, 1.2) if rng.chance(0.25) else rng.gauss(0, 0.17)
    magnify = rng.log_uniform(1.5, 5.5) if rng.chance(0.3) else 1.0
    frozen = rng.chance(0.25)  # a fast shutter shows drops as dots and dashes
    fall = rng.log_uniform(3, 20) if frozen else rng.log_uniform(20, 140)
    density = rng.log_uniform(0.01, 0.5)
    opacity = rng.log_uniform(0.3, 1.3) if rng.chance(0.5) else rng.log_uniform(0.04, 0.4)

    def depth(distance: float) -> Depth:
        size = rng.log_uniform(0.5, 1.6) / distance
        defocus = rng.sometimes(0.5, 0.3, 2.2) / distance
        return Depth(
            coverage=density * rng.log_uniform(0.3, 1) * min(distance / 2, 1),
            length=magnify * fall * rng.log_uniform(0.7, 1.4) / distance**0.8,
            width=magnify * math.hypot(rng.uniform(0.2, 0.55), size, defocus),
            opacity=opacity * rng.log_uniform(0.45, 1) / (1 + defocus) / magnify**0.5,
            direction=direction + rng.gauss(0, 0.3 if rng.chance(0.1) else 0.02),
            crispness=rng.sometimes(0.25, 0.5, 3),
        )

    distances = [d for d in (1.0, 2.2, 5.0) if rng.chance(0.75)] or [2.2]
    depths = [depth(distance) for distance in distances]
    if rng.chance(0.4):  # at times they are all that shows, as under a dripping roof
        depths = [_close_drops(direction, rng), *([] if rng.chance(0.35) else depths)]
    grain = rng.log_uniform(1.2, 6) * magnify
    curtain = Curtain(
        opacity=rng.log_uniform(0.01, 0.16),
        length=grain * rng.log_uniform(1.5, 6) if frozen else grain * rng.log_uniform(3, 50),
        width=grain,
        gaps=rng.uniform(-0.7, 1.2),
        direction=direction,
    )
    light = Light(
        cover=rng.choice((0.0, 1.0, rng.random())),
        brightness=rng.uniform(0.65, 1.1),
        scene_colour=rng.sometimes(0.4, 0.2, 1),
        glow=rng.sometimes(0.15, 0.5, 1),
        patchiness=rng.sometimes(0.6, 0.15, 0.9),
        shelter=rng.sometimes(0.3, 0.3, 0.85),
    )
    return Weather(
        seed,
        depths=tuple(depths),
        curtain=curtain if rng.chance(0.4) else None,
        light=light,
        shutter=rng.log_uniform(0.03, 0.6) if frozen else rng.log_uniform(0.1, 1),
        wind=rng.sometimes(0.4, 0.005, 0.06),
        scatter=rng.log_uniform(0.004, 0.2),
        fan=rng.sometimes(0.12, 0.2, 1.2),
        variety=rng.uniform(0.15, 0.55),
        speckle=rng.uniform(0, 0.7),
        taper=rng.log_uniform(1.5, 12),
        sharpening=rng.sometimes(0.2, 0.5, 2),
        linger=rng.sometimes(0.2, 0.2, 0.8),
    )


def _close_drops(direction: float, rng: Rng) -> Depth:
    """A few drops right by the lens: bold bars if in focus, and broad faint veils if not."""
    width = rng.log_uniform(1.2, 5) if rng.chance(0.55) else rng.log_uniform(5, 30)
    return Depth(
        coverage=rng.log_uniform(0.01, 0.12) * max(1, width / 5),
        length=min(rng.log_uniform(5, 60) * width, rng.uniform(150, 320)),
        width=width,
        opacity=rng.log_uniform(0.25, 1.6) * min(1, 3.5 / width) ** 0.6,
        direction=direction + rng.gauss(0, 0.5 if rng.chance(0.25) else 0.03),
        crispness=rng.sometimes(0.5, 0.5, 4),
    )


def _lamplit_drizzle(seed: int, rng: Rng) -> Weather:
    """Tiny, slow drops that show only in the halo of a lamp."""
    depth = Depth(
        coverage=rng.log_uniform(0.05, 0.9),
        length=rng.log_uniform(2.5, 14),
        width=rng.log_uniform(0.25, 1.3),
        opacity=rng.log_uniform(0.1, 0.8),
        direction=rng.gauss(0, 0.25),
    )
    cone = rng.sometimes(0.5, 15, 60)
    outside = 0 if cone else rng.sometimes(0.5, 0.4, 0.85)
    return Weather(
        seed,
        (depth,),
        light=Light(
            cover=rng.random(), glow=rng.uniform(0.5, 1), patchiness=0.4, shelter=outside, cone=cone
        ),
        shutter=rng.log_uniform(0.1, 0.8),
        scatter=rng.log_uniform(0.02, 0.3),
        variety=rng.uniform(0.2, 0.5),
        sharpening=rng.sometimes(0.6, 0.7, 3),
        linger=rng.sometimes(0.3, 0.2, 0.6),
    )


def _sparse_shower(seed: int, rng: Rng) -> Weather:
    """A few long, straight streaks in each frame, as a light shower shows against the dark."""
    direction = rng.gauss(0, 0.08) if rng.chance(0.7) else rng.uniform(-0.6, 0.6)
    width = rng.log_uniform(0.6, 3.5)
    depth = Depth(
        coverage=rng.log_uniform(0.006, 0.05) * width**0.5,
        length=rng.log_uniform(12, 60) * width,
        width=width,
        opacity=rng.log_uniform(0.06, 0.6),
        direction=direction,
        crispness=rng.sometimes(0.3, 0.3, 2),
    )
    return Weather(
        seed,
        (depth,),
        light=Light(cover=rng.random(), scene_colour=rng.sometimes(0.5, 0.2, 1), patchiness=0.4),
        shutter=rng.log_uniform(0.1, 0.7),
        scatter=rng.log_uniform(0.004, 0.06),
        variety=rng.uniform(0.2, 0.5),
        speckle=rng.uniform(0, 0.4),
        taper=rng.log_uniform(2, 12),
    )


def _faint(seed: int, rng: Rng) -> Weather:
    """The varied range, with far more of the rain that is hard to notice."""
    return rng.choices((_varied, _sparse_shower, _lamplit_drizzle), (5, 3, 2))[0](seed, rng)


def _filmed_downpour(seed: int, rng: Rng) -> Weather:
    """Dense, soft, white rain as small web videos show it: fat drops, or sheets off a roof."""
    direction = rng.gauss(0, 0.1) if rng.chance(0.75) else rng.uniform(-0.7, 0.7)
    drops = rng.chance(0.5)
    length = rng.log_uniform(3, 18) if drops else rng.log_uniform(16, 170)
    width = rng.log_uniform(0.6, 2.6) if drops else rng.log_uniform(0.5, 2)
    coverage, opacity = rng.log_uniform(0.08, 1), rng.log_uniform(0.22, 1.3)
    depths = tuple(
        Depth(
            coverage=coverage * rng.uniform(0.3, 1) * distance**0.5,
            length=length * rng.log_uniform(0.7, 1.4) / distance**0.5,
            width=max(width / distance**0.7, 0.4),
            opacity=opacity * rng.uniform(0.5, 1) / distance**0.8,
            direction=direction,
            crispness=rng.sometimes(0.3, 0.3, 2),
        )
        for distance in (0.6, 1.0, 2.5)
        if distance == 1 or rng.chance(0.6)
    )
    grain = rng.log_uniform(1.2, 6)
    veil = Curtain(rng.log_uniform(0.01, 0.08), grain * rng.uniform(2, 20), grain, 0.3, direction)
    return Weather(
        seed,
        depths,
        curtain=veil if rng.chance(0.4) else None,
        light=Light(cover=1, brightness=rng.uniform(0.85, 1.05), patchiness=rng.uniform(0, 0.6)),
        # In slow motion, a drop overlaps itself in the next frame.
        shutter=rng.uniform(0.5, 1.8) if drops and rng.chance(0.4) else rng.log_uniform(0.05, 0.8),
        scatter=rng.log_uniform(0.005, 0.12),
        variety=rng.uniform(0.25, 0.6),
        speckle=rng.uniform(0, 0.7),
        taper=rng.log_uniform(1.5, 12),
        runoff=rng.sometimes(0.4, 0.3, 0.9),
        weathered=rng.chance(0.85),
        linger=rng.sometimes(0.15, 0.1, 0.6),
    )


def _sharp_shower(seed: int, rng: Rng) -> Weather:
    """Thin, bright, evenly lit streaks that mostly add light: the paper's kind of rain."""
    direction = rng.gauss(0, 0.02 if rng.chance(0.35) else 0.25)  # often as upright as a pole
    density, crispness = rng.log_uniform(0.01, 0.3), rng.sometimes(0.35, 0.5, 3)
    fall, opacity = rng.log_uniform(20, 80), rng.log_uniform(0.35, 1.3)
    depths = tuple(
        Depth(
            coverage=density * rng.uniform(0.3, 1),
            length=fall / distance,
            width=rng.log_uniform(0.45, 1.4) / distance**0.6,
            opacity=opacity * rng.uniform(0.5, 1),
            direction=direction,
            crispness=crispness,
        )
        for distance in (1.0, 2.2)
    )
    return Weather(
        seed,
        depths,
        light=Light(cover=rng.sometimes(0.4, 0.3, 1), brightness=rng.uniform(0.8, 1.1)),
        shutter=rng.log_uniform(0.05, 0.6),
        scatter=rng.log_uniform(0.004, 0.08),
        variety=rng.uniform(0.2, 0.6),
        speckle=rng.uniform(0, 0.7),
        taper=rng.log_uniform(1.5, 12),
    )


def _bold(seed: int, rng: Rng) -> Weather:
    """The varied range, with far more of the broad, near streaks that can pass for poles."""
    return (_varied if rng.chance(0.3) else _bold_shower)(seed, rng)


def _bold_shower(seed: int, rng: Rng) -> Weather:
    shower = _sharp_shower(seed, rng)
    near = replace(_stray_drops(shower.depths[0], rng), coverage=rng.log_uniform(0.03, 0.2))
    return replace(shower, depths=(*shower.depths, near))


def _additive(seed: int, rng: Rng) -> Weather:
    """LARA's: streaks that only add light, from light to heavy, in many directions."""
    shower = _sharp_shower(seed, rng)
    direction, weight = rng.uniform(-0.8, 0.8), rng.log_uniform(0.02, 0.5)
    depths = [
        replace(depth, direction=direction, coverage=weight * rng.uniform(0.5, 1))
        for depth in shower.depths
    ]
    if rng.chance(0.3):  # near drops, which hide part of the scene
        depths.append(_close_drops(direction, rng))
    return replace(
        shower, depths=tuple(depths), light=Light(), wind=rng.sometimes(0.5, 0.005, 0.04)
    )


def _narrow(seed: int, rng: Rng) -> Weather:
    """One light, upright shower, as in the data sets before LARA."""
    return Weather(seed, (Depth(0.05, 30, 0.6, 0.5, rng.gauss(0, 0.03)),))


SHOWERS: dict[str, Callable[[int, Rng], Weather]] = {
    "varied": _varied,
    "faint": _faint,
    "bold": _bold,
    "additive": _additive,
    "sharp": _sharp_shower,
    "narrow": _narrow,
}
