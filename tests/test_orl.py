from dataclasses import replace

import numpy as np
import pytest
import torch

import derain
from clips import write_frames
from derain.nn.assembly import build, from_weights
from derain.nn.sampling import warp
from derain.rain.rng import Rng
from derain.training.loop import Resources, train
from derain.training.losses import split
from derain.training.orl import pseudo_batch, rede, redegrade
from derain.training.recipe import Recipe
from derain.training.supply.examples import make_flow_example
from derain.training.supply.inputs import Inputs
from derain.training.supply.sources import Paired, Rendered
from derain.weights.architectures import ARCHITECTURES
from derain.weights.file import Weights

TINY = Recipe(steps=2, batch=2, crop=32, side=64, pool=2, frames=3, loss="l1")
CPU = Resources("cpu")


def as_tensor(clip):
    return torch.tensor(clip).permute(0, 3, 1, 2)


@pytest.fixture
def pairs(tmp_path, rainy, clean):
    (tmp_path / "pairs").mkdir()
    write_frames(tmp_path / "pairs/rainy", rainy)
    write_frames(tmp_path / "pairs/clean", clean)
    return tmp_path / "pairs"


def test_rede_moves_streaks_alike_in_every_frame_and_keeps_their_light(rainy, clean):
    layer = (as_tensor(rainy - clean)[:1] / 255).expand(2, -1, -1, -1)
    mixes = [rede(layer, Rng(seed)) for seed in range(20)]
    assert all(torch.equal(*mix) and not torch.allclose(mix, layer) for mix in mixes)
    assert float(torch.stack(mixes).mean() / layer.mean()) == pytest.approx(1, abs=0.1)
    assert all(torch.allclose(rede(layer * 0 + 1, Rng(seed)), layer * 0 + 1) for seed in range(5))


def test_without_rede_the_real_streaks_stay_in_place(rainy, clean):
    streaks = (as_tensor(rainy - clean)[:2] / 255).clamp(max=0.5)
    plain, remixed = (redegrade(streaks * 0, streaks, Rng(0), remix) for remix in (False, True))
    assert (plain >= streaks).all() and not (remixed >= streaks).all()


def test_pseudo_pairs_put_new_rain_on_the_models_own_output(rainy, clean):
    network, grey = from_weights(Weights.load("fast")), as_tensor(rainy[:7, :64, :64, 1:2])
    batch = pseudo_batch(network, [grey], replace(TINY, crop=64, frames=1), 1, Rng(0)).pictures
    _, degraded, label = (part.sum() for part in split(batch, network.architecture))
    truth, wet = (clip[2:5, :64, :64, 1].sum() / 3 / 255 for clip in (clean, rainy))
    assert abs(label - truth) < 0.5 * (wet - truth)
    assert degraded > label + 0.5 * (wet - truth)


@pytest.mark.parametrize(
    ("name", "channels"), [("fast", (8, 8, 8)), ("best", (8, 32, 8)), ("paper", (8, 2))]
)
def test_every_model_trains_on_pairs_with_orl(tmp_path, pairs, rainy, name, channels):
    build(name, channels).to_weights().save(start := tmp_path / "start.safetensors")
    plain = replace(TINY, network=name, channels=channels)
    results = []
    for recipe, real in ((plain, None), (replace(plain, orl=1), pairs / "rainy")):
        inputs = Inputs.load(recipe, pairs, real, start)
        assert isinstance(inputs.source, Paired)
        results.append(train(recipe, inputs, tmp_path / str(recipe.orl), CPU))
    assert len({Weights.load(path).digest() for path in (start, *results)}) == 3
    model = derain.load(results[1], "cpu")
    assert model.backend.runtime.architecture == ARCHITECTURES[name]
    assert np.stack(list(model.stream(rainy))).shape == rainy.shape


def test_orl_needs_real_footage_and_a_trained_model(pairs):
    with pytest.raises(derain.DerainError, match="--real"):
        Inputs.load(replace(TINY, orl=1), pairs, start="fast")
    with pytest.raises(derain.DerainError, match="--start"):
        Inputs.load(replace(TINY, orl=1), pairs, pairs)


def test_test_clips_are_never_trained_on(tmp_path, pairs):
    pairs.rename(tmp_path / "test")
    with pytest.raises(derain.DerainError, match="only test clips"):
        Inputs.load(TINY, tmp_path)


def test_the_flow_of_an_example_explains_its_frames(clean):
    source = Rendered([as_tensor(clean)], "additive", dry=1)
    batch = torch.cat(
        [make_flow_example(source, 64, Rng(seed)).pictures for seed in range(8)]
    ).float()
    first, second, flow = batch.split(3, 1)
    assert (warp(second, flow, "border") - first).abs().mean() < 0.2 * (second - first).abs().mean()


@pytest.mark.parametrize("tied", [False, True])
def test_tied_levels_end_alike(tmp_path, pairs, tied):
    recipe = replace(TINY, network="spynet", channels=(2,), frames=1, tie_levels=tied)
    path = train(recipe, Inputs.load(recipe, pairs / "clean"), tmp_path / "flow", CPU)
    tensors = Weights.load(path).tensors
    assert np.array_equal(tensors["levels.0.1.weight"], tensors["levels.3.1.weight"]) == tied


@pytest.mark.parametrize("frozen", [False, True])
def test_a_frozen_flow_does_not_change(tmp_path, pairs, frozen):
    recipe = replace(TINY, network="paper", channels=(8, 2), freeze_flow=frozen)
    inputs = Inputs.load(recipe, pairs)
    before = inputs.first_network(recipe).flow.to_weights().digest()
    after = from_weights(Weights.load(train(recipe, inputs, tmp_path / "run", CPU))).flow
    assert (after.to_weights().digest() == before) == frozen


def test_a_trained_spynet_starts_the_paper_network(tmp_path, pairs):
    recipe = replace(TINY, network="spynet", channels=(2,), frames=1)
    flow = train(recipe, Inputs.load(recipe, pairs / "clean"), tmp_path / "flow", CPU)
    paper = replace(TINY, network="paper", channels=(8, 2))
    network = Inputs.load(paper, pairs, flow=flow).first_network(paper)
    assert network.flow.to_weights().digest() == Weights.load(flow).digest()
    with pytest.raises(derain.DerainError, match="removes no rain"):
        derain.load(flow)
