"""The GPU's code, on PyTorch's CPU device and on a real GPU if there is one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import derain
from clips import psnr, read_video, write_frames, write_video
from derain import runtime
from derain.engine.backend import Backend
from derain.runtime.pytorch import TorchRuntime
from derain.training.loop import Resources, train
from derain.training.recipe import Recipe
from derain.training.supply.inputs import Inputs
from derain.weights.file import Weights

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def on_gpu(name="fast", precision=None):
    return derain.Model(Backend(TorchRuntime(Weights.load(name), DEVICE, precision)))


def derained(model, clip):
    return np.stack(list(model.stream(clip, when="always")))


@pytest.mark.parametrize("name", ["fast", "best"])
def test_it_derains_as_well_as_a_cpu(name, rainy, clean):
    usual = psnr(derained(derain.load(name, "cpu"), rainy), clean)
    assert psnr(derained(on_gpu(name), rainy), clean) > usual - 0.5


@pytest.mark.parametrize("name", ["fast", "best"])
def test_float16_costs_nothing_visible(name, rainy):
    clip, precisions = rainy[:3, :64, :64, 1], (torch.float16, torch.float32)
    half, full = (derained(on_gpu(name, precision), clip) for precision in precisions)
    assert np.abs(half - full.astype(int)).max() <= 1


@pytest.mark.parametrize("channels", [0, slice(1), slice(3), slice(4)])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32])
def test_tensors_keep_their_form_and_lose_their_rain(model, rainy, dtype, channels):
    white = {torch.uint8: 255, torch.uint16: 65535}.get(dtype, 1)
    rgba = torch.from_numpy(np.concatenate([rainy, rainy[..., :1]], -1)[:, :91, :123])
    clip = (rgba[..., channels] * (white / 255)).to(DEVICE, dtype)
    before = clip.float().clone()
    result = torch.stack(list(on_gpu().stream(clip, when="always")))
    assert (result.shape, result.dtype, result.device) == (clip.shape, dtype, clip.device)
    assert torch.equal(clip.float(), before)
    if channels == slice(4):
        assert torch.equal(result.float()[..., 3], before[..., 3])
    expected = derained(model, clip.numpy(force=True))
    assert psnr(result.numpy(force=True) * (255 / white), expected * (255 / white)) > 42


@pytest.mark.parametrize(
    "frame", [torch.zeros(3, 64, 64), torch.zeros(64, 64).int(), torch.full((64, 64), torch.nan)]
)
def test_a_bad_tensor_is_refused(frame):
    with pytest.raises(derain.DerainError, match="a frame"):
        list(on_gpu().stream([frame]))


def test_a_file_is_derained(tmp_path, rainy, clean):
    source = write_video(tmp_path / "in.mkv", rainy, "ffv1", "bgr0")
    derain.run(source, tmp_path / "out.mkv", model=on_gpu())
    assert psnr(read_video(tmp_path / "out.mkv"), clean) > psnr(rainy, clean) + 5


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_replayed_steps_learn_what_plain_ones_do(tmp_path, clean):
    recipe = Recipe(channels=(8, 8, 8), steps=30, batch=4, crop=32, side=64, pool=6)
    recipe = replace(recipe, precision="32-true")
    inputs = Inputs.load(recipe, write_frames(tmp_path / "footage", clean[:1]))
    first = inputs.first_network(recipe).to_weights().tensors["gate.weight"]
    plain, replayed = (
        Weights.load(train(recipe, inputs, tmp_path / str(on), Resources(DEVICE, compiled=on)))
        for on in (False, True)
    )
    change, other = (weights.tensors["gate.weight"] - first for weights in (plain, replayed))
    assert np.linalg.norm(change - other) < 0.2 * np.linalg.norm(change)


def test_auto_passes_over_a_gpu_that_fails_and_says_why(monkeypatch, caplog, rainy, clean):
    def no_kernel(*_):
        raise RuntimeError("CUDA error: no kernel image is available\nand a long hint")

    monkeypatch.setattr(runtime, "_may_have_cuda", lambda: True)
    monkeypatch.setattr("derain.runtime.pytorch.choose_device", lambda _: torch.device("cpu"))
    monkeypatch.setattr(TorchRuntime, "decode", no_kernel)
    model = derain.load("fast", "auto")
    assert "no kernel image" in caplog.text and "hint" not in caplog.text
    assert psnr(derained(model, rainy), clean) > psnr(rainy, clean) + 5


def test_a_gpu_is_chosen_by_its_number(monkeypatch):
    from derain.nn.device import choose_device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert choose_device("cuda:1") == torch.device("cuda", 1)
    with pytest.raises(derain.DerainError, match="no device of that number"):
        derain.load("fast", "cuda:2")
