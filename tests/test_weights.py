import json
import os
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch.utils.flop_counter import FlopCounterMode

import derain
from clips import psnr, read_frames, write_frames
from derain.cli.models import models
from derain.engine.backend import Backend
from derain.nn.assembly import build, from_weights
from derain.nn.export import export_graphs
from derain.runtime import cpu
from derain.runtime.pytorch import TorchRuntime
from derain.weights.architectures import FAST
from derain.weights.file import BUNDLED, DETECTOR_FILE, Weights
from platforms import needs_x86

PLANES = (0.5 + 0.05 * np.random.default_rng(0).standard_normal((3, 9, 80, 112))).astype("f4")
each_model = pytest.mark.parametrize("name", ["fast", "best"])  # those that run on OpenVINO
each_bundled = pytest.mark.parametrize("name", BUNDLED)


def rain_of(runtime):
    architecture = runtime.architecture
    frames = PLANES[: 1 + 2 * architecture.reach, : architecture.planes]
    if architecture.takes_bytes:
        frames = (frames * 255).astype(np.uint8)
    return runtime.decode(*map(runtime.encode, frames), hint=np.linspace(-1, 1, 5, dtype="f4"))


def assert_runtimes_agree(weights):
    weights = replace(weights, ranges={})
    expected = rain_of(TorchRuntime(weights, "cpu"))
    assert np.abs(rain_of(cpu.CpuRuntime(weights)) - expected).max() < 1e-3 * np.abs(expected).max()


@each_model
def test_the_bundled_graphs_match_the_network(name):
    assert_runtimes_agree(Weights.load(name))


@each_model
def test_weights_of_any_width_run_from_a_file(tmp_path, name):
    build(name, (8, 28, 20)).to_weights().save(tmp_path / "mine.safetensors")
    assert_runtimes_agree(Weights.load(tmp_path / "mine.safetensors"))


@each_model
@needs_x86
def test_8_bit_integers_cost_little(name, rainy, clean):
    weights = Weights.load(name)
    exact, rounded = (
        list(derain.Model(Backend(cpu.CpuRuntime(replace(weights, ranges=ranges)))).stream(rainy))
        for ranges in ({}, weights.ranges)
    )
    assert 48 < psnr(rounded, np.stack(exact)) < 90
    assert psnr(rounded, clean) > psnr(exact, clean) - 0.3


@pytest.mark.parametrize(
    ("ranges", "message"), [(np.zeros(32, "f4"), "not above 0"), (np.ones(5, "f4"), "do not fit")]
)
def test_bad_peaks_are_refused(tmp_path, ranges, message):
    replace(Weights.load("fast"), ranges={"first.0.weight": ranges}).save(tmp_path / "bad")
    with pytest.raises(derain.DerainError, match=message):
        derain.load(tmp_path / "bad", "cpu")


@pytest.mark.parametrize("radius", [1, 3])
def test_the_window_comes_from_the_weights(tmp_path, rainy, radius):
    architecture = replace(FAST, radius=radius, hinted=False)
    build("fast", (8, 8, 8), architecture=architecture).to_weights().save(tmp_path / "mine")
    assert_runtimes_agree(Weights.load(tmp_path / "mine"))
    changed = rainy.copy()
    changed[0] //= np.uint8([1, 1, 2])
    model = derain.load(tmp_path / "mine", "cpu")
    first, second = (list(model.stream(clip, when="always")) for clip in (rainy, changed))
    assert not np.array_equal(first[radius], second[radius])
    assert np.array_equal(first[radius + 1], second[radius + 1])


def test_the_detectors_graph_matches_its_network():
    assert_runtimes_agree(Weights.load(DETECTOR_FILE))
    with pytest.raises(derain.DerainError, match="removes no rain"):
        derain.load(DETECTOR_FILE)


def test_weights_of_release_0_1_run():
    assert_runtimes_agree(Weights.load(Path(__file__).parent / "data/weights-format-1.safetensors"))


@each_model
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*The axis name")
def test_a_fresh_export_matches_the_network(tmp_path, monkeypatch, name):
    weights = Weights.load(name)
    monkeypatch.setattr("derain.weights.file.FOLDER", tmp_path)
    export_graphs(build(name, weights.channels))
    assert_runtimes_agree(weights)


@each_bundled
def test_the_listed_cost_is_the_networks(capsys, name):
    network = from_weights(Weights.load(name))
    with FlopCounterMode(display=False) as counter:
        own = network.encode(torch.zeros(1, network.architecture.planes, 64, 64))
        network.decode(*own, *[own[0]] * 2 * network.architecture.reach)
    models(as_json=True)
    listed = json.loads(capsys.readouterr().out)[name]["multiply_adds_a_pixel"]
    assert listed == counter.get_total_flops() // 2 // 64**2


@each_bundled
def test_the_card_gives_the_listed_scores(name):
    facts = tomllib.loads(BUNDLED[name].with_suffix(".toml").read_text())
    card = BUNDLED[name].with_suffix(".md").read_text("utf-8")
    assert all(f"{value:,}" in card for value in facts.values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "upgrade derain"),
        ({"kind": "checkpoint"}, "not a derain weights file"),
        ({"colour": 1}, "key 'colour'"),
        ({"network": "other"}, "'other'"),
        ({"format": 2}, "architecture must state"),
        ({"format": 3, "architecture": FAST.description() | {"radius": 0}}, "does not describe"),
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
    replace(weights, tensors=huge, ranges={}).save(tmp_path / "huge")
    with pytest.raises(derain.DerainError, match="not finite"):
        list(derain.load(tmp_path / "huge", "cpu").stream(rainy))


@each_model
@needs_x86
def test_a_processor_without_avx2_removes_the_rain(tmp_path, rainy, clean, name):
    words = ["run", write_frames(tmp_path / "in", rainy), "-o", tmp_path / "out", "--model", name]
    old = {"ONEDNN_MAX_CPU_ISA": "AVX", "OPENCV_CPU_DISABLE": "AVX2,AVX512-SKX"}
    subprocess.run([sys.executable, "-m", "derain", *words], check=True, env=os.environ | old)
    assert psnr(read_frames(tmp_path / "out"), clean) > psnr(rainy, clean) + 5
