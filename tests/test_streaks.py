import numpy as np
import pytest
from skimage import data

from derain.data.streaks import SPAN, lay_streaks, lift_streaks


@pytest.mark.parametrize("convert", [lambda f: f, lambda f: f / 255, lambda f: f[..., 1]])
def test_streaks_laid_over_a_still_scene_are_lifted_again_without_its_grain(convert):
    rng = np.random.default_rng(0)
    scene = data.coffee()[:48, :64] // 2 + rng.integers(0, 4, (SPAN, 48, 64, 1), np.uint8)
    opacity = np.zeros((SPAN, 48, 64), np.float32)
    for i, layer in enumerate(opacity):
        layer[10:40, 5 * i] = 0.2 + 0.05 * i
    lifted = lift_streaks(lay_streaks(opacity, convert(scene)))
    assert lifted.dtype == np.float32
    assert np.abs(lifted - opacity).max() < 0.04
    assert not lifted[opacity == 0].any()
