import json
import tomllib

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch.utils.flop_counter import FlopCounterMode

import derain
from derain.cli.models import models
from derain.models.weights import BUNDLED, Weights
from derain.nn.export import export_graph
from derain.nn.fast import Fast
from derain.runtime import cpu
from derain.runtime.pytorch import TorchRuntime

STACK = (0.5 + 0.05 * np.random.default_rng(0).standard_normal((5, 80, 112))).astype(np.float32)


def assert_runtimes_agree(weights):
    expected = TorchRuntime(weights, "cpu")(STACK)
    assert np.abs(cpu.CpuRuntime(weights)(STACK) - expected).max() < 1e-3 * np.abs(expected).max()


def test_the_bundled_graph_matches_the_network():
    assert_runtimes_agree(Weights.load("fast"))


def test_weights_of_any_width_run_from_a_file(tmp_path):
    Fast((8, 12, 20)).to_weights().save(tmp_path / "mine.safetensors")
    assert_runtimes_agree(Weights.load(tmp_path / "mine.safetensors"))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_fresh_export_matches_the_network(tmp_path, monkeypatch):
    monkeypatch.setattr(cpu, "GRAPH", tmp_path / "fast.onnx")
    export_graph(cpu.GRAPH)
    assert_runtimes_agree(Weights.load("fast"))


def test_the_listed_cost_is_the_networks(capsys):
    with FlopCounterMode(display=False) as counter:
        Fast.from_weights(Weights.load("fast"))(torch.zeros(1, 5, 64, 64))
    models(as_json=True)
    listed = json.loads(capsys.readouterr().out)["fast"]["multiply_adds_a_pixel"]
    assert listed == counter.get_total_flops() // 2 // 64**2


def test_the_card_gives_the_listed_scores():
    facts = tomllib.loads(BUNDLED["fast"].with_suffix(".toml").read_text())
    card = BUNDLED["fast"].with_suffix(".md").read_text("utf-8")
    assert all(f"{value:,}" in card for value in facts.values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade derain"),
        ({"kind": "checkpoint"}, "not a derain weights file"),
        ({"colour": 1}, "key 'colour'"),
        ({"network": "other"}, "'other'"),
        ({}, "do not fit"),
    ],
)
def test_bad_weights_name_the_cause(tmp_path, change, message):
    header = {"kind": "weights", "format": 1, "network": "fast", "channels": [8, 8, 8]} | change
    tensors = {"stray": np.zeros(1, np.float32)}
    safetensors.numpy.save_file(tensors, tmp_path / "bad", {"derain": json.dumps(header)})
    with pytest.raises(derain.DerainError, match=message):
        derain.load(tmp_path / "bad", "cpu")


@pytest.mark.parametrize("runtime", [cpu.CpuRuntime, lambda weights: TorchRuntime(weights, "cpu")])
def test_weights_of_the_wrong_shape_are_refused(runtime):
    weights = Weights.load("fast")
    weights.tensors["head.weight"] = np.zeros((16, 5, 1, 1), np.float32)
    with pytest.raises(derain.DerainError, match="do not fit"):
        runtime(weights)


def test_a_pickle_is_refused(tmp_path):
    torch.save({}, tmp_path / "model.pth")
    with pytest.raises(derain.DerainError, match="not a safetensors file"):
        derain.load(tmp_path / "model.pth")


def test_output_that_is_not_finite_is_an_error(tmp_path, rainy):
    weights = Weights.load("fast")
    huge = {name: tensor * 1e20 for name, tensor in weights.tensors.items()}
    Weights(weights.channels, huge).save(tmp_path / "huge")
    with pytest.raises(derain.DerainError, match="not finite"):
        list(derain.load(tmp_path / "huge", "cpu").stream(rainy))
