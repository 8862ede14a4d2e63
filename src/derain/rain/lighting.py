"""Lay rain over a scene, in the scene's light."""

from functools import partial
from statistics import NormalDist

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.rain.camera import weathered
from derain.rain.optics import blur, view
from derain.rain.particles import streak_layer
from derain.rain.rng import Rng
from derain.rain.weather import Weather


def add_rain(scene: Tensor, weather: Weather, textures: Tensor | None = None) -> Tensor:
    """`scene` (T, C, H, W), grey or RGB in 0..1, as seen through the rain."""
    size, light = (scene.shape[2], scene.shape[3]), weather.light
    layer = streak_layer(weather, len(scene), size, scene.device, textures)
    rng = Rng(f"patches {weather.seed}")
    layer *= (1 + light.patchiness * rng.field(1, size, 120).to(scene.device)).clamp_min(0)
    if weather.runoff:
        layer *= _columns(weather, len(scene), size, rng).to(scene.device)
    if weather.splashes:
        layer += _splashes(weather, len(scene), size, rng).to(scene.device)
    if weather.sharpening:
        layer += (layer - blur(layer, rng.uniform(0.6, 1.1))) * weather.sharpening
    if weather.weathered:
        layer = weathered(layer, rng)
    if light.cone:
        layer *= _beam(light.cone, size, rng).to(scene.device)
    if light.shelter:  # behind leaves and walls, or outside the cone of a lamp
        exposure = rng.field(1, size, rng.uniform(30, 90)).to(scene.device)
        edge = rng.log_uniform(3, 20)
        layer *= torch.sigmoid((exposure - NormalDist().inv_cdf(light.shelter)) * edge)

    # A drop is a wide-angle lens: it shows a blend of its surroundings.
    around = F.adaptive_avg_pool2d(scene, 6) + 1e-3
    level = around.mean(1, keepdim=True)
    colour = 1 + light.scene_colour * (around / level - 1)
    spread = partial(F.interpolate, size=size, mode="bilinear")
    if light.glow:
        layer *= 1 + light.glow * ((spread(level) / level.max()) ** 2 - 1)
    wet = scene.addcmul(layer, spread(colour)) if light.scene_colour else scene + layer
    if light.cover:
        drop = spread(colour * (level + 0.2).clamp_min(light.brightness))
        wet.lerp_(drop.lerp_(scene, (-1.2 * layer).exp()), light.cover)
    return wet.clamp_(0, 1)


def _beam(radius: float, size: tuple[int, int], rng: Rng) -> Tensor:
    """Weights (H, W) that fall away from one place, more slowly downwards than across."""
    y, x = (torch.arange(side) - side * rng.uniform(0.25, 0.75) for side in size)
    distance = torch.hypot(x, y[:, None] / rng.uniform(1, 2.5)) / radius
    return (-(distance ** rng.uniform(1.5, 3))).exp()


def _splashes(weather: Weather, frames: int, size: tuple[int, int], rng: Rng) -> Tensor:
    """Specks (T, 1, H, W) that last one frame, on a random part of the picture."""
    sigma, strength = rng.log_uniform(0.45, 1.3), rng.log_uniform(0.3, 1.5)
    lights = rng.rand(frames, 1, *size) * (1 + 6 * sigma**2) / weather.splashes
    specks = blur(0.1**lights * (lights < 1), sigma) * (1 + 5 * sigma**2)
    ground = (rng.field(1, size, 110) * 2 + 0.5).clamp(0, 1)
    return specks * ground * min(strength * weather.depths[0].opacity, 0.6)


def _columns(weather: Weather, frames: int, size: tuple[int, int], rng: Rng) -> Tensor:
    """Weights (T, 1, H, W) that vary across the fall of the rain, and slowly in time."""
    side = 2 * max(size)
    grain, drift = rng.log_uniform(4, 40), rng.uniform(0, 0.7)
    profiles = rng.field(frames + 1, (1, side), grain)
    profiles = (profiles[:1] + drift * profiles[1:]).expand(-1, -1, side, -1)
    weights = view(profiles, size, torch.zeros(frames, 2), weather.depths[0].direction)
    return (weather.runoff * weights.clamp(max=1.5)).exp()
