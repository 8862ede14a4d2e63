"""The examples, and the other ways into users' own programs."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import derain
from clips import decode, psnr, rain_on, read_frames, read_video, scene, write_frames, write_video
from derain.nn.assembly import build
from derain.nn.export import export_model
from derain.runtime.cpu import ov
from derain.weights.file import Weights
from platforms import needs_posix

EXAMPLES = Path(__file__).parents[1] / "examples"


def example(name, *words):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable if name.endswith(".py") else "bash", EXAMPLES / name, *words]
    return subprocess.check_output(command, text=True, env=os.environ | {"PATH": path})


@pytest.fixture
def video(tmp_path, rainy):
    return write_video(tmp_path / "a.mp4", rainy, sound="aac")


def test_tensors_come_back_as_tensors(model, rainy):
    expected = torch.from_numpy(np.stack(list(model.stream(rainy))))
    assert torch.equal(torch.stack(list(model.stream(torch.from_numpy(rainy)))), expected)
    halves = (torch.from_numpy(rainy) / 255).bfloat16().requires_grad_()
    result = torch.stack(list(model.stream(halves)))
    assert result.dtype == torch.bfloat16
    assert psnr(result.float() * 255, expected.numpy()) > 44


def test_push_and_flush_equal_a_stream(model, rainy):
    threads, expected = threading.active_count(), list(model.stream(rainy))
    with model.session() as session:
        for _ in range(2):
            pushed = [clean for frame in rainy for clean in session.push(frame)]
            assert np.array_equal(pushed + session.flush(), expected)
        with pytest.raises(derain.DerainError, match="H x W"):
            session.push(np.zeros(3))
        assert session.push(rainy[0]) == []
    assert threading.active_count() == threads


def test_an_export_equals_the_module_at_another_size(tmp_path):
    build("best", (8, 28, 8)).to_weights().save(tmp_path / "weights")
    network = derain.load(tmp_path / "weights").network()
    export_model(Weights.load(tmp_path / "weights"), tmp_path / "a.onnx")
    planes = torch.rand(3, network.architecture.planes, 80, 48)
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    rain = ov.compile_model(tmp_path / "a.onnx", "CPU", exact)({"planes": planes.numpy()})
    assert np.allclose(rain["rain"], network(planes[None])[0].detach(), atol=1e-5)


@pytest.mark.parametrize("folder", [False, True])
def test_the_other_views(tmp_path, model, rainy, folder):
    source = (
        write_frames(tmp_path / "in", rainy) if folder else write_video(tmp_path / "a.mp4", rainy)
    )
    before = rainy if folder else read_video(source)
    after = np.stack(list(model.stream(before)))
    views = {
        "side-by-side": np.concatenate([before, after], 2),
        "removed": (before.astype(int) - after).clip(0),
    }
    for view, expected in views.items():
        output = derain.run(
            source, tmp_path / f"{view}{source.suffix}", model=model, view=view
        ).output
        assert psnr((read_frames if folder else read_video)(output), expected) > (
            99 if folder else 35
        )


def test_the_opencv_loop(tmp_path, video, rainy, clean):
    example("opencv_loop.py", video, tmp_path / "b.avi")
    assert psnr(read_video(tmp_path / "b.avi"), clean) > psnr(rainy, clean) + 2


def test_the_detector(tmp_path):
    still = write_video(tmp_path / "a.mp4", rain_on(scene(1).repeat(30, 0)))
    _, rainy, _, derained = example("detector.py", still).split()
    assert int(derained) < int(rainy) / 4


def test_the_export_runs_without_derain(tmp_path, video, rainy, clean):
    subprocess.run(
        [sys.executable, "-m", "derain", "export", "-o", tmp_path / "a.onnx"], check=True
    )
    assert "import derain" not in (EXAMPLES / "onnx_alone.py").read_text()
    example("onnx_alone.py", tmp_path / "a.onnx", video, tmp_path / "b.png")
    result = cv2.imread(str(tmp_path / "b.png"), cv2.IMREAD_COLOR_RGB)
    assert psnr(result, clean[2]) > psnr(rainy[2], clean[2]) + 3


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@needs_posix
def test_the_ffmpeg_pipe(tmp_path, video):
    example("ffmpeg_pipe.sh", video, tmp_path / "b.mp4")
    assert [frame.height for frame in decode(tmp_path / "b.mp4")] == [240] * 8
    assert decode(tmp_path / "b.mp4", "audio")


@needs_posix
def test_training_on_your_footage(tmp_path, clean):
    (tmp_path / "footage").mkdir()
    for name, clip in (("a.mp4", clean), ("b.mp4", clean[::-1])):
        write_video(tmp_path / "footage" / name, clip)
    printed = example("train_on_your_footage.sh", tmp_path / "footage", tmp_path / "work", "0.01")
    assert printed.count("test/00000") == 2
    assert Weights.load(tmp_path / "work/run/weights.safetensors").network == "fast"
