"""A streak's colour goes with its brightness, in every kind of frame."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import derain
from clips import psnr, rain_on, read_video, scene, write_video
from derain.engine.backend import Backend
from derain.frames.frame import Orientation
from derain.frames.planar import Levels, Planar
from derain.weights.file import Weights

LIGHTS = {"white": (255, 255, 255), "sodium": (255, 190, 60)}


def under(light):
    """Streaks of this colour over a green scene, and that scene."""
    clean = (scene()[..., [1, 0, 2]] * 0.7).astype(np.uint8)
    opacity = rain_on(np.zeros_like(clean))[..., :1] / 255
    return np.rint(clean + opacity * (np.array(light) - clean)).astype(np.uint8), clean


def chroma_error(clip, truth):
    errors = np.asarray(clip, np.float32) - truth
    return np.square(errors - errors @ np.float32([[0.299], [0.587], [0.114]])).mean()


@pytest.mark.parametrize("name", ["fast", "best"])
@pytest.mark.parametrize("light", LIGHTS)
def test_most_of_the_streaks_colour_goes(name, light):
    rainy, clean = under(LIGHTS[light])
    result = list(derain.load(name, "cpu").stream(rainy))
    assert chroma_error(result, clean) < 0.4 * chroma_error(rainy, clean)


def test_rain_that_only_adds_grey_light_leaves_the_colours_alone(model):
    clean = (scene() * 0.4).astype(np.uint8)
    assert chroma_error(list(model.stream(rain_on(clean))), clean) < 0.3


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float16, 1)])
def test_deep_frames_lose_the_same_colour(model, dtype, white):
    rainy, _ = under(LIGHTS["sodium"])
    deep = np.stack(list(model.stream((rainy / 255 * white).astype(dtype))))
    assert psnr(deep.astype(float) * 255 / white, np.stack(list(model.stream(rainy)))) > 48


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "yuv444p", "gbrp10le"])
def test_a_video_loses_it_too(tmp_path, model, layout):
    rainy, clean = under(LIGHTS["white"])
    source, truth = (
        write_video(tmp_path / name, clip, "ffv1", layout, options={})
        for name, clip in (("in.mkv", rainy), ("truth.mkv", clean))
    )
    result, clean = read_video(derain.run(source, model=model).output), read_video(truth)
    assert chroma_error(result, clean) < 0.5 * chroma_error(read_video(source), clean)


def test_a_turned_frame_gives_its_chroma_upright():
    u, v = np.meshgrid(np.arange(100, 132), np.arange(100, 116))
    planes = [np.zeros((16, 64), np.uint8), np.uint8(u), np.uint8(v)]
    frame = Planar(planes, Levels.of(8, True), orientation=Orientation(transpose=True))
    assert frame.chroma()(np.float32([[3, 40.5]])).tolist() == [[120 - 128, 103 - 128]]


def test_weights_without_chroma_change_only_the_luma():
    weights, (rainy, clean) = Weights.load("fast"), under(LIGHTS["white"])
    weights = replace(weights, described=replace(weights.architecture, chroma=False))
    result = list(derain.Model(Backend.open(weights, "cpu")).stream(rainy))
    assert chroma_error(result, clean) == pytest.approx(chroma_error(rainy, clean), rel=0.05)
    assert cv2.norm(result[3], clean[3]) < cv2.norm(rainy[3], clean[3])
