"""The GPU's code, on PyTorch's CPU device and on a real GPU if there is one."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

import derain
from clips import psnr, rain_on, read_video, scene, write_video
from derain.alignment.flow import Guide
from derain.alignment.stack import aligned_stack
from derain.models.weights import BUNDLED, Weights
from derain.nn.assembly import build
from derain.nn.fast import Fast
from derain.pipeline.shots import link
from derain.runtime import replay
from derain.runtime.gpu import GpuRuntime
from derain.runtime.pytorch import TorchRuntime

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def on_gpu(name="fast", half=DEVICE == "cuda"):  # a CPU is slow at float16
    return derain.Model(GpuRuntime(Weights.load(name), DEVICE, half))


def derained(model, clip):
    return np.stack(list(model.stream(clip)))


@pytest.mark.parametrize("name", BUNDLED)
def test_it_derains_as_well_as_a_cpu(name, rainy, clean):
    usual = psnr(derained(derain.load(name, "cpu"), rainy), clean)
    assert psnr(derained(on_gpu(name), rainy), clean) > usual - 0.5


@pytest.mark.parametrize("name", BUNDLED)
def test_float16_costs_nothing_visible(name, rainy):
    half, full = (derained(on_gpu(name, half), rainy[:3, :64, :64]) for half in (True, False))
    assert np.abs(half - full.astype(int)).max() <= 1


@pytest.mark.parametrize("channels", [0, slice(1), slice(3), slice(4)])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32])
def test_tensors_keep_their_form_and_lose_their_rain(model, rainy, dtype, channels):
    white = {torch.uint8: 255, torch.uint16: 65535}.get(dtype, 1)
    rgba = torch.from_numpy(np.concatenate([rainy, rainy[..., :1]], -1)[:, :91, :123])
    clip = (rgba[..., channels] * (white / 255)).to(DEVICE, dtype)
    before = clip.float().clone()
    result = torch.stack(list(on_gpu().stream(clip)))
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


def test_cuts_and_repeats_are_found(rainy):
    other, model = 255 - rainy[:4, ::-1], on_gpu()
    joined = derained(model, [*rainy.repeat(2, 0), *other])
    apart = np.concatenate([derained(model, rainy).repeat(2, 0), derained(model, other)])
    assert np.array_equal(joined, apart)


def test_a_file_is_derained(tmp_path, rainy, clean):
    source = write_video(tmp_path / "in.mkv", rainy, "ffv1", "bgr0")
    derain.run(source, tmp_path / "out.mkv", model=on_gpu())
    assert psnr(read_video(tmp_path / "out.mkv"), clean) > psnr(rainy, clean) + 5


def test_paper_gives_the_frames_of_a_cpu(rainy):
    weights, clip = build("paper", (8, 4)).to_weights(), rainy[:3, :60, :70]
    expected = derained(derain.Model(TorchRuntime(weights, "cpu")), clip)
    result = derained(derain.Model(GpuRuntime(weights, DEVICE)), clip)
    assert np.abs(result - expected.astype(int)).max() <= 1


def test_a_full_gpu_gets_smaller_tiles(monkeypatch):
    clip, decode = rain_on(scene(3, (64, 480))), Fast.decode
    expected = derained(on_gpu(), clip)

    def cramped(network, planes):
        if planes.shape[3] > 300:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return decode(network, planes)

    monkeypatch.setattr(Fast, "decode", cramped)
    assert np.abs(derained(on_gpu(), clip) - expected.astype(int)).max() <= 1


@pytest.mark.parametrize("name", BUNDLED)
def test_recorded_steps_never_ask_for_a_value(name):
    """Tensors on the meta device hold none, so a step that a CUDA graph cannot record fails."""
    network = build(name, Weights.load(name).channels).to("meta")
    luma, design = torch.empty(1088, 1920, device="meta"), network.design
    flow = link(Guide.of(luma), Guide.of(luma), design.motion).flow
    own = network.encode(aligned_stack([luma] * 5, [flow] * 4, 2, design.motion)[None])
    assert network.decode(*own, *[own[0]] * 2 * design.reach).shape == (1, 1, 1088, 1920)


@pytest.mark.parametrize("name", BUNDLED)
def test_replayed_steps_give_the_same_frames(monkeypatch, name):
    seen = SimpleNamespace(replays=0)

    def imitate(work):
        outputs = work()

        def again():
            seen.replays += 1
            for slot, tensor in zip(tree_leaves(outputs), tree_leaves(work()), strict=True):
                slot.copy_(tensor)

        return outputs, again

    if DEVICE == "cpu":
        monkeypatch.setattr(replay, "record", imitate)
    clip, plain, replayed = rain_on(scene(20, (64, 64))), on_gpu(name), on_gpu(name)
    plain.runtime._replay, replayed.runtime._replay = None, replay.Replayer()
    assert np.abs(derained(replayed, clip) - derained(plain, clip).astype(int)).max() <= 1
    assert DEVICE == "cuda" or seen.replays > 40
