"""Dry frames pass bit for bit, rain is found, and the effect fades between the two."""

import cv2
import numpy as np
import pytest
from skimage import data

import derain
from clips import psnr, rain_on, scene
from derain.engine.repeats import checksum
from derain.frames.picture import Picture


def outputs(model, clip, first=0):
    return list(model.backend.engine(first=first).stream(Picture(frame) for frame in clip))


def levels(model, clip):
    return np.array([output.rain for output in outputs(model, clip)])


@pytest.fixture(scope="module")
def shower():
    """Rain in the middle third of one shot."""
    clean = scene(96)
    return np.concatenate([clean[:32], rain_on(clean)[32:64], clean[64:]])


@pytest.mark.parametrize("photograph", [data.coffee, data.astronaut, data.rocket])
def test_dry_frames_pass_bit_for_bit_without_the_network(monkeypatch, photograph):
    model, clip = derain.load("fast", "cpu"), scene(12, (192, 256), photograph)
    monkeypatch.setattr(model.backend.runtime, "decode", None)
    assert np.array_equal(list(model.stream(clip)), clip)


def test_a_flash_a_bolt_and_a_blinking_sign_are_not_rain(model):
    clip = (scene(16, (192, 256)) * 0.6).astype(np.uint8)
    clip[3] = cv2.convertScaleAbs(clip[3], alpha=1.5, beta=20)
    bolt = np.array([[120, 0], [112, 30], [126, 55], [118, 90], [131, 120], [122, 170]])
    cv2.polylines(clip[8], [bolt], False, (255, 255, 255), 2, cv2.LINE_AA)
    for frame in clip[::3]:
        cv2.putText(frame, "EXIT 11", (10, 180), 0, 0.7, (255, 180, 40), 2, cv2.LINE_AA)
    assert np.array_equal(list(model.stream(clip)), clip)


def test_rain_is_treated_in_full_from_the_first_frame(model, rainy):
    assert (levels(model, rainy) == 1).all()
    assert np.array_equal(list(model.stream(rainy)), list(model.stream(rainy, when="always")))


def test_drizzle_counts_as_rain(model):
    clean = scene(8, (192, 256))
    drizzle = np.rint(clean + 0.2 * (rain_on(clean) - clean.astype(float))).astype(np.uint8)
    assert (levels(model, drizzle) > 0.9).all()


def test_the_level_follows_a_shower_within_half_a_second_and_never_jumps(model, shower):
    found = levels(model, shower)
    assert not found[:29].any() and (found[44:62] == 1).all() and not found[76:].any()
    assert np.abs(np.diff(found)).max() <= 0.25


def test_the_level_changes_at_once_at_a_cut(model, rainy):
    dry = scene(8, photograph=data.astronaut)
    assert levels(model, [*dry, *rainy, *dry]).tolist() == [0] * 8 + [1] * 8 + [0] * 8


def test_a_session_gives_the_level_of_its_last_frame(model, rainy, clean):
    session = model.session()
    for clip, level in ((rainy, 1), (clean, 0)):
        for frame in clip:
            session.push(frame)
        session.flush()
        assert session.rain == level


def test_rain_is_found_in_a_large_frame(model):
    clean = np.stack([cv2.resize(frame, (1920, 1080)) for frame in scene(4, (270, 480))])
    assert levels(model, rain_on(clean)).all() and not levels(model, clean).any()


@pytest.mark.parametrize("repeats", [1, 2, 7])
def test_a_restarted_engine_gives_the_same_frames(model, shower, repeats):
    clip = shower[32 - 32 // repeats :].repeat(repeats, 0)[:110]
    whole, engine = outputs(model, clip), model.backend.engine(wanted=range(0))
    for number, frame in enumerate(clip[:90], 1):
        engine.push(Picture(frame))
        if number in (40, 70, 90):
            point = engine.restart_point()
            assert number - 1 - point.number <= engine.history
            assert point.checksum == checksum(Picture(clip[point.number]))
            again = outputs(model, clip[point.number :], point.number)[number - point.number :]
            for first, second in zip(whole[number:], again, strict=True):
                assert first.rain == second.rain
                assert psnr(first.frame.pixels, second.frame.pixels) > 130
