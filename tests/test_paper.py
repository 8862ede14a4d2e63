from pathlib import Path

import numpy as np
import pytest
import torch

import derain
from clips import psnr, read_video, write_video
from derain.engine.tiles import Tiler
from derain.nn.asfnet.paper import Alignment, Paper
from derain.nn.asfnet.spynet import SPyNet, read_spynet
from derain.nn.assembly import from_weights
from derain.nn.blocks import temporal_shift
from derain.nn.sampling import deformable_conv, warp
from derain.training.supply.examples import derain_shot
from derain.weights.file import Weights

FEATURES = torch.randn(1, 16, 24, 32, generator=torch.Generator().manual_seed(0))


def steady(x, y):
    return torch.tensor([x, y]).float().view(1, 2, 1, 1).expand(1, 2, 24, 32)


@pytest.fixture
def transparent():
    """Alignment whose kernel passes its centre tap on, undoing the mask's initial half."""
    alignment = Alignment(16)
    torch.nn.init.dirac_(alignment.kernel.weight).data *= 2
    torch.nn.init.zeros_(alignment.kernel.bias)
    return alignment


@pytest.fixture
def small(tmp_path):
    torch.manual_seed(0)
    network = Paper((8, 2))
    network.head.weight.data *= 30  # so that it changes every channel, each in its own way
    network.to_weights().save(tmp_path / "paper.safetensors")
    return tmp_path / "paper.safetensors"


def test_a_known_translation_is_undone(transparent):
    moved = FEATURES.roll((1, 3), (2, 3))
    aligned = transparent(FEATURES, moved, steady(3, 1))
    assert torch.allclose(aligned[..., :-1, :-3], FEATURES[..., :-1, :-3], atol=1e-4)


def test_zero_residual_offsets_equal_a_plain_warp(transparent):
    flow = steady(2.3, -0.6) + FEATURES[:, :2]
    assert torch.allclose(transparent(FEATURES, FEATURES, flow), warp(FEATURES, flow), atol=1e-4)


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
    model, calls = derain.load(small, "cpu"), []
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
    tiler = Tiler(derain.load(small).backend.runtime)
    frames = [np.tile(f.transpose(2, 0, 1), (1, 1, 4)) / np.float32(255) for f in rainy[:3]]
    whole = tiler.decode([tiler.encode(frame) for frame in frames])
    tiler.limit = 320
    assert np.abs(tiler.decode([tiler.encode(frame) for frame in frames]) - whole).max() < 1 / 255


def test_no_weights_are_bundled_and_the_error_says_how_to_train_them():
    with pytest.raises(derain.DerainError, match=r"derain train paper"):
        derain.load("paper")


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
