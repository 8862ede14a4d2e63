import cv2
import numpy as np
import pytest
from skimage import data

from clips import psnr, rain_on
from derain.alignment.flow import Pyramid, estimate
from derain.alignment.stack import aligned_stack, flows_along
from derain.alignment.warp import warp, warp_bytes

INNER = np.s_[..., 40:-40, 40:-40]


def panned(step, count):
    shifts = (
        np.float32([[1, 0, step[0] * i - 150], [0, 1, step[1] * i - 80]]) for i in range(count)
    )
    return np.stack([cv2.warpAffine(data.astronaut(), m, (256, 192)) for m in shifts])


def lumas(clip):
    return [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) / np.float32(255) for frame in clip]


@pytest.mark.parametrize("step", [(0, 0), (1.5, -0.5), (-11, 6)])
def test_a_known_translation_is_found_through_rain(step):
    flow = estimate(*map(Pyramid.of, lumas(rain_on(panned(step, 2)))))
    assert np.median(np.linalg.norm(flow[3:-3, 3:-3] - step, axis=-1)) < 0.5


@pytest.mark.parametrize("centre", range(5))
@pytest.mark.parametrize("method", ["sparse", "robust", "dense", "fine"])
def test_every_neighbour_lands_on_the_frame(centre, method):
    frames = lumas(panned((5, -3), 5))
    flows = flows_along(frames, method)
    stack = aligned_stack(frames, flows, centre, 2, method)
    assert np.array_equal(stack[0], frames[centre])
    for plane in stack[1:5]:
        assert psnr(plane[INNER] * 255, frames[centre][INNER] * 255) > 33


def test_a_fixed_camera_gets_flow_only_where_something_moves():
    clip = panned((0, 0), 2)
    for i, frame in enumerate(clip):
        frame[50:150, 30 + 6 * i : 130 + 6 * i] = data.coffee()[200:300, 300:400]
    (flow,) = flows_along(lumas(rain_on(clip)), "sparse")
    assert np.abs(np.median(flow[10:15, 8:12], (0, 1)) - (6, 0)).max() < 0.5
    assert flow[:, 22:].any(2).mean() < 0.2


@pytest.mark.parametrize("step", [(2.25, -1.5), (-9, 0.5)])
def test_warping_in_runs_equals_a_plain_warp_up_to_the_edges(step):
    picture = cv2.cvtColor(panned((0, 0), 1)[0], cv2.COLOR_RGB2GRAY)
    flow, plain, quick = np.full((24, 32, 2), step, np.float32), picture.copy(), picture.copy()
    warp(picture, flow, plain, cubic=False)
    warp_bytes(picture, flow, quick)
    assert cv2.absdiff(plain, quick).max() <= 1


@pytest.mark.parametrize(
    ("count", "centre", "expected"),
    [(5, 2, [2, 1, 3, 0, 4]), (3, 0, [0, 1, 1, 2, 2]), (2, 1, [1, 0, 0, 0, 0]), (1, 0, [0] * 5)],
)
def test_missing_neighbours_are_mirrored(count, centre, expected):
    frames = [np.full((64, 64), i, np.float32) for i in range(count)]
    stack = aligned_stack(frames, [np.zeros((8, 8, 2), np.float32)] * (count - 1), centre, 2)
    assert stack[:, 32, 32].tolist() == pytest.approx(expected, abs=1e-4)
