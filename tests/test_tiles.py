from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import derain
from clips import rain_on, scene
from derain.engine.backend import Backend
from derain.engine.tiles import Tiler
from derain.nn.fast import Fast
from derain.runtime.cpu import CpuRuntime
from derain.runtime.pytorch import TorchRuntime
from derain.weights.file import Weights


def rain_of(tiler, frames):
    return tiler.decode([tiler.encode(planes) for planes in frames])


@settings(max_examples=6, deadline=None, derandomize=True)
@given(rows=st.integers(4, 30), columns=st.integers(21, 45), limit=st.integers(14, 20))
def test_tiles_leave_no_seam(model, rows, columns, limit):
    shape = (1, 5, 16 * rows, 16 * columns)
    frames = np.random.default_rng(0).normal(128, 12, shape).astype(np.uint8)
    frames = frames if model.backend.architecture.takes_bytes else frames / np.float32(255)
    tiler = Tiler(model.backend.runtime)
    whole, tiler.limit = rain_of(tiler, frames), 16 * limit
    assert np.abs(rain_of(tiler, frames) - whole).max() < 1e-6


@pytest.mark.parametrize(("change", "bound"), [({"ranges": {}}, 1e-4), ({}, 1.5 / 255)])
def test_tiles_of_best_leave_no_seam_under_fast_motion(change, bound):
    """On 8-bit integers, the last bit of a warp can change how features round."""
    frames = np.random.default_rng(0).normal(0.5, 0.05, (3, 9, 64, 640)).astype(np.float32)
    frames[:, 5:] = np.array([40, 3, -40, -3])[:, None, None]
    tiler = Tiler(CpuRuntime(replace(Weights.load("best"), **change)))
    whole, tiler.limit = rain_of(tiler, frames), 512
    assert np.abs(rain_of(tiler, frames) - whole).max() < bound


@pytest.mark.parametrize("room", [300, 100])
def test_a_full_device_gets_smaller_tiles(monkeypatch, room):
    clip, decode = rain_on(scene(3, (64, 480))), Fast.decode
    model = derain.Model(Backend(TorchRuntime(Weights.load("fast"), "cpu")))
    expected = np.stack(list(model.stream(clip)))

    def cramped(network, planes, hint):
        if planes.shape[3] > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return decode(network, planes, hint=hint)

    monkeypatch.setattr(Fast, "decode", cramped)
    if room == 100:
        with pytest.raises(derain.DerainError, match="even for the smallest tiles"):
            list(model.stream(clip))
    else:
        assert np.abs(np.stack(list(model.stream(clip))) - expected.astype(int)).max() <= 1
