"""What the speed benchmarks share: a stopwatch, footage, and the baselines."""

import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import torch
from torch import nn

from derain.options import Options
from derain.video.write.settings import settings_for


def seconds(job: Callable[[], object], runs: int = 3) -> float:
    """The median of `runs`, after one run to warm up."""
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def s2vd_seconds_a_pixel(height: int = 480, width: int = 640, device: str = "cpu") -> float:
    """S2VD's layers (Yue et al., CVPR 2021) with random weights: its time, not its pictures."""
    dtype, frames = (torch.float32, 6) if device == "cpu" else (torch.float16, 12)

    def stack(*widths: int, normalise: bool) -> nn.Module:
        layers: list[nn.Module] = []
        for i, (before, after) in enumerate(pairwise(widths)):
            if normalise and 0 < i < len(widths) - 2:
                layers += [nn.BatchNorm3d(before), nn.ReLU(True)]
            elif not normalise and i:
                layers.append(nn.ReLU(True))
            layers.append(nn.Conv3d(before, after, 3, padding=1))
        return nn.Sequential(*layers).eval().to(device, dtype)

    half, full = stack(12, *[32] * 18, 12, normalise=True), stack(3, 32, 32, 3, normalise=False)
    small = torch.rand(1, 12, frames, height // 2, width // 2).to(device, dtype)
    large = torch.rand(1, 3, frames, height, width).to(device, dtype)
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, benchmark=True):
        took = seconds(lambda: (half(small).sum() + full(large).sum()).item(), 2)
    return took / (frames * height * width)


def footage(video: Path, width: int, height: int, pixels: int) -> list[np.ndarray]:
    """About this many pixels of RGB frames, and at least 12 frames, playing to and fro."""
    with av.open(video) as container:
        pairs = zip(range(48), container.decode(video=0), strict=False)
        frames = [cv2.resize(f.to_ndarray(format="rgb24"), (width, height)) for _, f in pairs]
    loop = frames + frames[-2:0:-1]
    return [loop[i % len(loop)] for i in range(max(12, pixels // (width * height)))]


def transcode(frames: object, target: Path, size: tuple[int, int]) -> None:
    """FFmpeg alone, with the encoder settings of `derain run`."""
    with av.open(target, "w") as output:
        blank = av.VideoFrame(*size, "yuv420p")
        settings = settings_for("libx264", blank, blank.format, Options(), live=False)
        stream = output.add_stream("libx264", 24, settings)
        (stream.width, stream.height), stream.codec_context.thread_type = size, "AUTO"
        for frame in frames:
            frame.pict_type = 0
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
