"""Look-alikes survive with the detector off. They are drawn here, not by the renderer."""

import cv2
import numpy as np
import pytest

import derain
from clips import psnr, rain_on, scene

WHITE, SMOOTH = (235, 235, 235), cv2.LINE_AA


def pole(frame, t):
    frame[:, 30 + 5 * t : 34 + 5 * t] = 230


def kite_line(frame, t):
    cv2.line(frame, (40, 96), (60 + 4 * t, 0), WHITE, 1, SMOOTH)


def tennis_ball(frame, t):
    cv2.circle(frame, (10 + 15 * t, 30 + (t - 3) ** 2), 4, (220, 240, 90), -1, SMOOTH)


def birds(frame, t):
    for x, y in ((10, 20), (30, 45), (20, 70)):
        flap = 3 * (-1) ** t
        wings = np.array([[-5, flap], [0, 0], [5, flap]]) + np.array([x + 7 * t, y])
        cv2.polylines(frame, [wings], False, WHITE, 2, SMOOTH)


def distant_people(frame, t):
    for x, pace in ((20, 2), (60, -3), (90, 4)):
        cv2.ellipse(frame, (x + pace * t, 50), (2, 7), 0, 0, 360, WHITE, -1, SMOOTH)


def subtitles(frame, t):
    text = ("It will rain", "I'll wait")[t >= 4]
    cv2.putText(frame, text, (8, 85), cv2.FONT_HERSHEY_SIMPLEX, 0.6, WHITE, 1, SMOOTH)


def glints(frame, t):
    for x, y, phase in np.random.default_rng(0).integers((0, 50, 0), (128, 96, 20), (25, 3)):
        if (width := round(4 * np.sin(0.6 * t + phase))) > 0:
            cv2.ellipse(frame, (x, y), (width, 1), 0, 0, 360, WHITE, -1, SMOOTH)


def spray(frame, t):
    for right, up, age in np.random.default_rng(0).uniform((-2, 2, 0), (2, 4, 9), (80, 3)):
        place = (round(64 + right * (age + t)), round(90 - up * (age + t) + 0.12 * (age + t) ** 2))
        cv2.circle(frame, place, 1, WHITE, -1, SMOOTH)


@pytest.fixture(scope="module", params=["fast", "best"])
def clean_up(request):
    model = derain.load(request.param, "cpu")
    return lambda clip: np.stack(list(model.stream(clip, when="always")))


@pytest.mark.parametrize(
    "draw", [pole, kite_line, tennis_ball, birds, distant_people, subtitles, glints, spray]
)
def test_it_keeps_its_contrast(clean_up, clean, draw):
    clip = (clean * 0.7).astype(np.uint8)
    behind = clip.astype(float)
    for t, frame in enumerate(clip):
        draw(frame, t)
    drawn = (clip != behind).any(-1)
    kept = (clean_up(clip) - behind)[drawn].sum() / (clip - behind)[drawn].sum()
    assert kept > 0.95


def test_quick_slanted_ripples_stay(clean_up, clean):
    y, x = np.mgrid[: clean.shape[1], : clean.shape[2]]
    waves = np.random.default_rng(0).uniform((0.2, 0.5, 0, 1), (0.6, 1.2, 7, 2.5), (12, 4))
    bent = y + 4 * np.sin(x / 13)
    crests = [
        sum(np.sin(k * (bent - slant * x) + phase + pace * t) for slant, k, phase, pace in waves)
        for t in range(len(clean))
    ]
    water = (clean * 0.4 + 40 * np.clip(crests, 0, 3)[..., None]).astype(np.uint8)
    assert psnr(clean_up(water), water) > 38


def test_film_grain_stays(clean_up, clean):
    noise = np.random.default_rng(0).normal(0, 7, clean.shape[:3])
    grain = np.stack([cv2.GaussianBlur(plane, (0, 0), 0.6) for plane in noise])[..., None]
    grainy = (clean + grain).round().clip(0, 255).astype(np.uint8)
    assert psnr(clean_up(grainy), grainy) > 50


def test_dry_footage_comes_back_as_it_went_in(clean_up, clean):
    assert psnr(clean_up(clean), clean) > 55


def test_brightness_does_not_pump_as_rain_comes_and_goes(clean_up):
    clean = scene(18)
    clip = np.concatenate([clean[:6], rain_on(clean)[6:12], clean[12:]])
    assert np.abs((clean_up(clip) - clean.astype(float)).mean((1, 2, 3))).max() < 1
