import cv2
import numpy as np
import pytest

from derain.alignment.stack import flows_along
from derain.alignment.warp import warp, warp_bytes

HEIGHT, WIDTH = 320, 480


def texture(grain, contrast):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(HEIGHT, WIDTH)), (0, 0), grain)
    return 90 + contrast * noise / noise.std()


def moved(scene, x):
    matrix = np.float32([[1, 0, x], [0, 1, 0]])
    return cv2.warpAffine(scene, matrix, None, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


def flow_between(*frames):
    return flows_along([f.round().clip(0, 255).astype("u1") for f in frames], "robust")[0]


def test_thin_streaks_on_a_still_scene_give_no_flow():
    rng, frames = np.random.default_rng(1), [texture(3, 30), texture(3, 30)]
    for frame in frames:
        for x, y in rng.integers(0, (WIDTH, HEIGHT), (150, 2)):
            frame[y : y + 30, x] += 60
    assert not flow_between(*frames).any()


def test_a_thing_that_moves_gets_flow_and_the_rest_none():
    scene = texture(3, 30)
    later = scene.copy()
    later[96:192, 96:224] = moved(scene, 1.5)[96:192, 96:224]
    flow = flow_between(scene, later)
    assert flow[15:21, 15:25, 0].mean() == pytest.approx(1.5, abs=0.3)
    assert not flow[:, 40:].any()


def test_a_slow_pan_is_followed_when_most_of_the_picture_is_black():
    """As from a hand-held camera at night, where only the wet road is lit."""
    scene = texture(3, 30)
    scene[:224] = 5
    assert flow_between(scene, moved(scene, 0.18))[30:38, 4:-4, 0].mean() > 0.09


@pytest.mark.parametrize("step", [9, 12, 15, 18])
def test_a_quick_pan_over_a_fine_pattern_is_followed(step):
    scene = texture(1.5, 30)
    assert np.median(flow_between(scene, moved(scene, step))[..., 0]) == pytest.approx(
        step, abs=0.5
    )


def test_broad_drops_do_not_pull_the_flow_along():
    rng, scene = np.random.default_rng(1), texture(3, 12)
    frames = [scene.copy(), moved(scene, 1)]
    for x, y in rng.integers(0, (WIDTH, HEIGHT), (300, 2)):
        for i, frame in enumerate(frames):
            frame[y + 8 * i : y + 8 * i + 12, x : x + 6] += 120
    error = np.linalg.norm(flow_between(*frames) - (1, 0), axis=2)
    assert error.mean() < 0.5  # pixels


@pytest.mark.parametrize(
    "cells", [np.s_[:0], np.s_[:3, :5], np.s_[9:20, 30:33], np.s_[35:, 50:], np.s_[::3, ::2]]
)
def test_cells_that_move_are_warped_and_the_others_left_exact(cells):
    picture, moves = texture(2, 30).astype("u1"), np.zeros((HEIGHT // 8, WIDTH // 8), bool)
    moves[cells] = True
    pan = np.full((*moves.shape, 2), (1.5, -1.25), "f4")
    quick, panned = np.zeros((HEIGHT, 2, WIDTH), "u1").swapaxes(0, 1)  # laid out as in a stack
    warp_bytes(picture, pan * moves[..., None], quick)
    warp(picture, pan, panned, cubic=False)
    pixels = moves.repeat(8, 0).repeat(8, 1)
    assert np.array_equal(quick, np.where(pixels, panned, picture))
