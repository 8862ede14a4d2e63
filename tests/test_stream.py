import itertools
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import derain
from clips import psnr, rain_on, scene
from derain.engine.backend import Backend
from derain.engine.repeats import MAX_REPEATS
from derain.threads import WORKERS


@pytest.fixture(scope="module")
def unhinted(model):
    """Its frames depend on their neighbours alone, and not on which frames the detector read."""
    weights = model.backend.weights
    described = replace(weights.architecture, hinted=False)
    return derain.Model(Backend.open(replace(weights, described=described), "cpu"))


def through(model, frames, **options):
    return np.stack(list(model.stream(frames, **options)))


def test_rain_is_removed_from_every_frame(model, rainy, clean):
    for before, after, truth in zip(rainy, through(model, rainy), clean, strict=True):
        assert psnr(after, truth) > psnr(before, truth) + 6


def test_strength_scales_the_change(model, rainy):
    assert np.array_equal(through(model, rainy, strength=0), rainy)
    full, half = (rainy.astype(int) - through(model, rainy, strength=s) for s in (1, 0.5))
    assert half.sum() / full.sum() == pytest.approx(0.5, abs=0.05)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(count=st.integers(0, 7), height=st.integers(1, 90), width=st.integers(1, 700))
def test_any_length_and_size_comes_back_whole(model, count, height, width):
    frames = np.random.default_rng(0).integers(100, 120, (count, height, width, 3), np.uint8)
    assert [frame.shape for frame in model.stream(frames)] == [(height, width, 3)] * count


def test_two_frames_are_enough(model, rainy, clean):
    assert psnr(through(model, rainy[:2]), clean[:2]) > psnr(rainy[:2], clean[:2]) + 3


@pytest.mark.parametrize("length", [1, 2, 5])
def test_no_neighbour_comes_from_across_a_cut(unhinted, rainy, length):
    other = rain_on(scene(length, photograph=data.astronaut), seed=1)
    apart = np.concatenate([through(unhinted, shot) for shot in (rainy, other, rainy)])
    assert np.array_equal(through(unhinted, [*rainy, *other, *rainy]), apart)


@pytest.mark.parametrize("times", [2, MAX_REPEATS])
def test_repeated_frames_are_looked_past(unhinted, rainy, times):
    expected = through(unhinted, rainy).repeat(times, 0)
    assert np.array_equal(through(unhinted, rainy.repeat(times, 0)), expected)


def test_repeats_with_coding_noise_are_looked_past(model, rainy, clean):
    doubled = rainy.repeat(2, 0)
    noise = np.random.default_rng(0).integers(-1, 2, doubled[1::2].shape)
    doubled[1::2] = (doubled[1::2] + noise).clip(0, 255)
    assert psnr(through(model, doubled)[1::2], clean) > psnr(rainy, clean) + 6


def test_the_size_may_change(model, rainy):
    frames = [*rainy, *rainy[:, :70, :50]]
    assert [f.shape for f in model.stream(frames)] == [f.shape for f in frames]


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1), (float, 1)])
def test_deep_frames_agree_with_8_bits(model, rainy, dtype, white):
    result = through(model, (rainy * (white / 255)).astype(dtype))
    assert result.dtype == dtype
    assert psnr(result * (255 / white), through(model, rainy)) > 46


def test_grey_works_and_alpha_is_kept(model, rainy, clean):
    grey, truth = rainy[..., 1], clean[..., 1]
    assert psnr(through(model, grey), truth) > psnr(grey, truth) + 6
    with_alpha = through(model, np.concatenate([rainy, grey[..., None]], -1))
    assert np.array_equal(with_alpha[..., :3], through(model, rainy))
    assert np.array_equal(with_alpha[..., 3], grey)


def test_a_camera_may_reuse_its_buffer(model, rainy):
    def camera():
        buffer = np.empty_like(rainy[0])
        for frame in rainy:
            buffer[...] = frame
            yield buffer

    assert np.array_equal(through(model, camera()), through(model, rainy))


@pytest.mark.parametrize("distinct", [1, 8])
def test_an_endless_stream_is_read_only_a_little_ahead(model, rainy, distinct):
    threads, drawn = threading.active_count(), itertools.count()
    stream = model.stream(rainy[i % distinct] for i in drawn)
    assert len(list(itertools.islice(stream, 40))) == 40
    stream.close()
    assert next(drawn) <= 40 + WORKERS + 2 + 3 * (MAX_REPEATS if distinct == 1 else 1)
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros((3, 20, 20), np.uint8), "H x W"),
        (np.zeros((20, 20, 3), np.int64), "uint8"),
        (np.zeros((0, 20, 3), np.uint8), "limits"),
        (np.full((20, 20, 3), np.nan), "finite"),
    ],
)
def test_bad_frames_are_named(model, frame, message):
    with pytest.raises(derain.DerainError, match=message):
        list(model.stream([frame]))
