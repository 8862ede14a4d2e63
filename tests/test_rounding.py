"""Training on 8-bit features."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from clips import write_frames
from derain import DerainError
from derain.nn.assembly import from_weights
from derain.runtime import open_runtime
from derain.training.loop import Resources, train
from derain.training.recipe import Recipe
from derain.training.rounding import rounded_features
from derain.training.supply.examples import make_planes
from derain.training.supply.inputs import Inputs
from derain.weights.file import Weights
from platforms import needs_x86

RECIPE = Recipe(steps=2, batch=4, crop=32, side=64, pool=2, rounding=True)


@pytest.fixture
def footage(tmp_path, clean):
    return write_frames(tmp_path / "footage", clean[:1])


@needs_x86
@pytest.mark.parametrize("name", ["fast", "best"])
def test_training_clips_features_as_the_cpu_does_but_keeps_some_examples_exact(name, rainy):
    weights = Weights.load(name)
    weights = replace(weights, ranges={key: peaks / 8 for key, peaks in weights.ranges.items()})
    runtime, network = open_runtime(weights, "cpu"), from_weights(weights)
    architecture, reach = weights.architecture, weights.architecture.reach
    shot = torch.from_numpy(rainy[:, None, ..., 1]) / 255
    planes = make_planes(shot, architecture, range(3 - reach, 4 + reach))
    stacks = (planes * 255).round().byte() if architecture.takes_bytes else planes
    features = [runtime.encode(stack) for stack in stacks.numpy()]
    on_cpu = torch.from_numpy(runtime.decode(features.pop(reach), *features))

    with torch.no_grad():
        with rounded_features(network, weights.ranges):
            rounded, *_, last = network(planes.expand(4, *planes.shape))[:, 0]
        exact = network(planes[None])[0, 0]
    assert (rounded - on_cpu).norm() < 0.3 * (exact - on_cpu).norm()
    assert torch.allclose(last, exact, atol=1e-5)


def test_a_narrower_run_keeps_its_share_of_the_ranges(tmp_path, footage, rainy):
    recipe = replace(RECIPE, channels=(16, 24, 32))
    inputs = Inputs.load(recipe, footage, start="fast")
    trained = Weights.load(train(recipe, inputs, tmp_path / "run", Resources("cpu")))
    assert trained.ranges.keys() == inputs.start.ranges.keys()
    assert np.array_equal(trained.ranges["gate.weight"], inputs.start.ranges["gate.weight"][:16])
    runtime = open_runtime(trained, "cpu")
    assert runtime.decode(runtime.encode(rainy[:5, ..., 1].copy())).shape == (1, *rainy.shape[1:3])


@pytest.mark.parametrize(("start", "channels"), [(None, ()), ("fast", (48, 48, 64))])
def test_rounding_needs_ranges_for_every_channel(tmp_path, footage, start, channels):
    recipe = replace(RECIPE, channels=channels)
    with pytest.raises(DerainError, match="calibrated and at least as wide"):
        train(recipe, Inputs.load(recipe, footage, start=start), tmp_path / "run", Resources("cpu"))
    assert not (tmp_path / "run").exists()
