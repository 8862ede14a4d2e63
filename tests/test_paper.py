import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import derain
from clips import psnr, read_video, write_video
from derain.engine.backend import Backend
from derain.engine.tiles import Tiler
from derain.nn.asfnet.paper import MAX_RESIDUAL, Alignment, Paper
from derain.nn.asfnet.spynet import SPyNet, read_spynet
from derain.nn.assembly import from_weights
from derain.nn.blocks import temporal_shift
from derain.nn.sampling import deformable_conv, warp
from derain.runtime.pytorch import TorchRuntime
from derain.training.supply.examples import derain_shot
from derain.weights.file import Weights

FEATURES = torch.randn(1, 16, 24, 32, generator=torch.Generator().manual_seed(0))


def steady(x, y):
    return torch.tensor([x, y]).float().view(1, 2, 1, 1).expand(1, 2, 24, 32)


def in_float32(path):
    return derain.Model(Backend(TorchRuntime(Weights.load(path), "cpu", torch.float32)))


@pytest.fixture
def small(tmp_path):
    torch.manual_seed(0)
    network = Paper((8, 2))
    # It changes every channel in its own way, and smoothly enough for 4:2:0 video to hold that.
    network.head.weight.data *= 10
    network.head.bias.data += torch.tensor([0.2, -0.15, 0.1])
    network.to_weights().save(tmp_path / "paper.safetensors")
    return tmp_path / "paper.safetensors"


def test_a_known_translation_is_undone():
    moved = FEATURES.roll((1, 3), (2, 3))
    aligned = Alignment(16)(FEATURES, moved, steady(3, 1))
    assert torch.allclose(aligned[..., :-1, :-3], FEATURES[..., :-1, :-3], atol=1e-4)


def test_zero_residual_offsets_equal_a_plain_warp():
    flow = steady(2.3, -0.6) + FEATURES[:, :2]
    assert torch.allclose(Alignment(16)(FEATURES, FEATURES, flow), warp(FEATURES, flow), atol=1e-4)


def test_the_shift_is_equation_1():
    past, present, future = (torch.arange(64.0).view(1, 64) + 100 * t for t in range(3))
    expected = [*range(8), *range(108, 156), *range(256, 264)]
    assert temporal_shift(past, present, future, 64 // 8)[0].tolist() == expected


def test_the_deformable_convolution_matches_torchvisions():
    """The file holds inputs of torchvision 0.29's deform_conv2d, its output, and the gradients of
    the sum of that output's squares."""
    stored = np.load(Path(__file__).parent / "data" / "torchvision-deform-conv2d.npz")
    names = ("features", "offsets", "masks", "weight", "bias")
    features, offsets, masks, *kernel = inputs = [
        torch.tensor(stored[name], requires_grad=True) for name in names
    ]
    steps = offsets.unflatten(1, (2, 9, 2)).flip(3)  # it puts y first
    output = deformable_conv(features, steps, masks.unflatten(1, (2, 9, 1)), *kernel)
    output.square().sum().backward()
    assert np.allclose(output.detach(), stored["output"], atol=1e-4)
    for name, tensor in zip(names, inputs, strict=True):
        assert np.allclose(tensor.grad, stored[f"{name}_gradient"], atol=2e-3)


def test_it_has_the_published_size():
    """The authors' layers with eight fusion blocks, less their second convolution in the gate."""
    assert sum(p.numel() for p in Paper().parameters()) == 2_626_659 - 36_928


@pytest.mark.parametrize(
    ("part", "prefix"), [("flow", "flow."), ("dilation", "align.sense."), ("shift", "gate.")]
)
def test_each_part_can_be_left_out(part, prefix):
    network = from_weights(Paper((8, 2), (part,)).to_weights())
    missing = Paper((8, 2)).state_dict().keys() - network.state_dict().keys()
    assert missing and all(name.startswith(prefix) for name in missing)
    assert network(torch.rand(1, 5, 3, 16, 24)).shape == (1, 3, 3, 16, 24)


def test_streaming_equals_the_whole_clip_and_encodes_each_frame_once(small, rainy, monkeypatch):
    model, calls = in_float32(small), []
    encode = model.backend.runtime.encode
    monkeypatch.setattr(
        model.backend.runtime, "encode", lambda planes: calls.append(1) or encode(planes)
    )
    streamed = np.stack(list(model.stream(rainy)))
    network = from_weights(Weights.load(small))
    whole = derain_shot(network, torch.tensor(rainy).permute(0, 3, 1, 2) / 255)
    assert np.abs(streamed - 255 * whole.permute(0, 2, 3, 1).numpy()).max() < 0.51
    assert len(calls) == len(rainy)


@pytest.mark.parametrize(("codec", "layout"), [("ffv1", "yuv420p"), ("ffv1", "yuv444p10le")])
def test_its_change_of_colour_reaches_a_video(tmp_path, small, rainy, codec, layout):
    source = write_video(tmp_path / "in.mkv", rainy // 2 + 64, codec, layout, options={})
    derain.run(source, tmp_path / "out.mkv", model=small)
    before = read_video(source)
    expected = np.stack(list(derain.load(small).stream(before)))
    assert psnr(read_video(tmp_path / "out.mkv"), expected) > max(44, psnr(before, expected) + 12)


def test_its_tiles_stay_within_the_stated_tolerance(small, rainy):
    tiler = Tiler(in_float32(small).backend.runtime)
    frames = [np.tile(f.transpose(2, 0, 1), (1, 1, 4)) / np.float32(255) for f in rainy[:3]]
    whole = tiler.decode([tiler.encode(frame) for frame in frames])
    tiler.limit = 320
    assert np.abs(tiler.decode([tiler.encode(frame) for frame in frames]) - whole).max() < 1 / 255


def test_the_bundled_weights_remove_rain_in_the_usual_precision_as_in_float32(rainy, clean):
    usual, exact = (
        psnr(list(model.stream(rainy)), clean)
        for model in (derain.load("paper", "cpu"), in_float32("paper"))
    )
    assert exact > psnr(rainy, clean) + 6
    assert usual > exact - 0.3


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "derain.runtime.pytorch")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(derain.DerainError, match=r"\[torch\]"):
        derain.load("paper", "cpu")


def test_weights_of_format_1_keep_their_offsets():
    """They hold no gain, as their offsets were used as they came."""
    weights = Paper((8, 2)).to_weights()
    del weights.tensors["align.gain"]
    weights.tensors["align.offsets.bias"][::3] = np.arctanh(2 / MAX_RESIDUAL)
    features = FEATURES[:, :8]
    aligned = from_weights(weights).align(features, features, steady(0, 0))
    assert torch.allclose(aligned, warp(features, steady(2, 0)), atol=1e-4)


def test_the_deformable_convolution_is_the_same_without_gradients():
    steps, masks = torch.randn(1, 2, 9, 2, 24, 32), torch.rand(1, 2, 9, 1, 24, 32)
    arguments = FEATURES, steps, masks, torch.randn(4, 16, 3, 3), torch.randn(4)
    expected = deformable_conv(*arguments)
    with torch.no_grad():
        assert torch.allclose(deformable_conv(*arguments), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("pattern", "stride", "wrapper"),
    [
        ("moduleBasic.{}.moduleBasic.{}.{}", 2, None),
        ("basic_module.{}.basic_module.{}.{}", 2, "params"),
        ("basic_module.{}.basic_module.{}.conv.{}", 1, None),
    ],
)
def test_public_spynet_checkpoints_load(tmp_path, pattern, stride, wrapper):
    ours, state = SPyNet().state_dict(), {"mean": torch.zeros(3)}
    for name, tensor in ours.items():
        _, level, layer, kind = name.split(".")
        state[pattern.format(level, int(layer) * stride, kind)] = tensor
        state[pattern.format(5, int(layer) * stride, kind)] = tensor  # theirs have six levels
    torch.save({wrapper: state} if wrapper else state, tmp_path / "spynet.pth")
    loaded = from_weights(read_spynet(tmp_path / "spynet.pth")).state_dict()
    assert all(torch.equal(loaded[name], tensor) for name, tensor in ours.items())


def test_a_checkpoint_that_holds_code_is_refused(tmp_path):
    torch.save({"hook": print}, tmp_path / "spynet.pth")
    with pytest.raises(derain.DerainError, match="not a PyTorch checkpoint of SPyNet"):
        read_spynet(tmp_path / "spynet.pth")
