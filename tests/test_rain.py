from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from derain.rain.camera import record
from derain.rain.hints import describe, mirrored
from derain.rain.lighting import add_rain
from derain.rain.particles import streak_layer
from derain.rain.rng import Rng
from derain.rain.scenes.scene import LOOKALIKES, sample_scene
from derain.rain.showers import sample_weather
from derain.rain.weather import Curtain, Depth, Light, Weather
from derain.video.roundtrip import roundtrip

DEPTH = Depth(coverage=0.05, length=16, width=0.8, opacity=0.5, direction=0.0)
STEADY = Weather(3, (DEPTH,), variety=0, scatter=0, speckle=0)


def layer(weather, frames=2):
    return streak_layer(weather, frames, (192, 192))[:, 0].numpy()


def test_a_seed_decides_the_scene_and_the_rain(clean):
    def render(seed):
        rng, footage = Rng(seed), [torch.from_numpy(clean).permute(0, 3, 1, 2)]
        return add_rain(sample_scene(footage, 5, (48, 64), rng), sample_weather(rng))

    for seed in range(25):
        clip = render(seed)
        assert clip.shape == (5, 3, 48, 64)
        assert 0 <= clip.min() <= clip.max() <= 1
        assert torch.equal(clip, render(seed))
    assert not torch.equal(render(0), render(1))


@pytest.mark.parametrize(("direction", "shutter"), [(0, 0.5), (0.5, 0.5), (-0.3, 1)])
def test_drops_fall_on_from_frame_to_frame(direction, shutter):
    first, second = layer(
        replace(STEADY, depths=(replace(DEPTH, direction=direction),), shutter=shutter)
    )
    fall = DEPTH.length / shutter * np.array([np.sin(direction), np.cos(direction)])
    assert cv2.phaseCorrelate(first, second)[0] == pytest.approx(fall, abs=1)


@pytest.mark.parametrize("direction", [-0.6, 0, 0.6])
def test_curtains_and_streaks_lean_the_same_way(direction):
    streaks = replace(STEADY, depths=(replace(DEPTH, direction=direction),))
    for weather in (streaks, Weather(0, curtain=Curtain(0.1, 40, 3, 0, direction))):
        dy, dx = np.gradient(cv2.GaussianBlur(layer(weather)[0], (0, 0), 1))
        lean = -np.arctan2(2 * (dx * dy).sum(), (dx * dx - dy * dy).sum()) / 2
        assert lean == pytest.approx(direction, abs=0.08)


def test_density_scales_the_rain():
    dense = replace(STEADY, depths=(replace(DEPTH, coverage=0.2),))
    assert layer(dense, 6).mean() / layer(STEADY, 6).mean() == pytest.approx(4, rel=0.25)


def test_an_even_veil_is_not_part_of_the_rain():
    veiled = Weather(3, curtain=Curtain(0.1, 30, 2, -0.7, 0.0))
    assert np.quantile(layer(veiled), 0.1) > 0.005
    assert (layer(replace(veiled, clear=0.3)) == 0).mean() == pytest.approx(0.3, abs=0.05)


def test_rain_adds_light_or_covers_in_the_scenes_colour():
    green = torch.tensor([0.1, 0.5, 0.1]).view(1, 3, 1, 1).expand(2, 3, 192, 192)
    added = add_rain(green, STEADY) - green
    assert np.allclose(added[:, 0], layer(STEADY).clip(max=0.9), atol=1e-5)
    tinted = add_rain(green, replace(STEADY, light=Light(scene_colour=1))) - green
    assert tinted[:, 1].mean() > 3 * tinted[:, 0].mean()
    assert (
        add_rain(green, replace(STEADY, light=Light(cover=1, brightness=0.45)))[:, 1].max() <= 0.5
    )


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_an_encoder_spoils_the_smallest_clip_alike_every_time(rainy, encoder):
    clip = rainy[:, :64, :64]
    assert len({roundtrip(clip, encoder, 24).tobytes() for _ in range(12)}) == 1


def test_dry_weather_changes_nothing():
    scene = torch.rand(3, 1, 32, 32)
    assert torch.allclose(add_rain(scene, sample_weather(Rng(0), dry=1)), scene)


def test_a_pixel_just_below_black_gives_no_nan():
    scene = torch.full((3, 1, 32, 32), -1e-8)
    for seed in range(60):
        assert all(clip.isfinite().all() for clip in record(scene.abs(), scene, Rng(seed)))


@pytest.mark.parametrize("draw", LOOKALIKES)
@pytest.mark.parametrize("size", [(19, 19), (96, 128)])
def test_a_lookalike_shows_and_changes_over_time(draw, size):
    masks = torch.stack([draw(7, size, Rng(seed)) for seed in range(6)])
    assert masks.shape == (6, 7, 1, *size)
    assert masks.min() >= 0 and 0.3 < masks.max() < 1.001
    assert masks.diff(dim=1).abs().max() > 0.2


@pytest.mark.parametrize("direction", [-0.5, 0, 0.7])
def test_the_hint_gives_the_direction_of_the_streaks(direction):
    layer = streak_layer(Weather(0, (Depth(0.1, 40, 1, 0.5, direction),)), 3, (128, 128))
    hint = describe(layer)
    assert float(torch.atan2(-hint[1], hint[0])) / 2 == pytest.approx(direction, abs=0.05)
    assert torch.allclose(describe(layer.flip(3)), mirrored(hint), atol=1e-4)
    assert not describe(layer * 0).any()
