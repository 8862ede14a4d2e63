"""Time `fast` on a CPU beside its baselines, in one run: `python benchmarks/speed.py`.

Needs the `dev` extra. `--sizes` picks the frame sizes, and `--video` the footage.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import torch
from torch import nn

import derain
from derain.cli.example import CLIP


def seconds(job: Callable[[], object], runs: int = 3) -> float:
    """The median of `runs`, after one run to warm up."""
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def s2vd_seconds_a_pixel(frames: int = 6, height: int = 480, width: int = 640) -> float:
    """S2VD's layers (Yue et al., CVPR 2021) with random weights: its time, not its pictures."""

    def stack(*widths: int, normalise: bool) -> nn.Module:
        layers: list[nn.Module] = []
        for i, (before, after) in enumerate(pairwise(widths)):
            if normalise and 0 < i < len(widths) - 2:
                layers += [nn.BatchNorm3d(before), nn.ReLU(True)]
            elif not normalise and i:
                layers.append(nn.ReLU(True))
            layers.append(nn.Conv3d(before, after, 3, padding=1))
        return nn.Sequential(*layers).eval()

    half, full = stack(12, *[32] * 18, 12, normalise=True), stack(3, 32, 32, 3, normalise=False)
    small = torch.rand(1, 12, frames, height // 2, width // 2)
    large = torch.rand(1, 3, frames, height, width)
    with torch.inference_mode():
        return seconds(lambda: (half(small), full(large)), 2) / (frames * height * width)


def footage(video: Path, width: int, height: int) -> list[np.ndarray]:
    """About 60 megapixels of RGB frames, and at least 24 of them, playing to and fro."""
    with av.open(video) as container:
        pairs = zip(range(48), container.decode(video=0), strict=False)
        frames = [cv2.resize(f.to_ndarray(format="rgb24"), (width, height)) for _, f in pairs]
    loop = frames + frames[-2:0:-1]
    return [loop[i % len(loop)] for i in range(max(24, 60_000_000 // (width * height)))]


def transcode(frames: object, target: Path, size: tuple[int, int]) -> None:
    """FFmpeg alone, with the encoder settings of `derain run`."""
    with av.open(target, "w") as output:
        stream = output.add_stream("libx264", 24, {"crf": "16", "preset": "veryfast"})
        (stream.width, stream.height), stream.thread_type = size, "AUTO"
        for frame in frames:
            frame.pict_type = 0
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def report(
    model: derain.Model, video: Path, size: tuple[int, int], s2vd: float, folder: Path
) -> None:
    frames, source, target = footage(video, *size), folder / "in.mp4", folder / "out.mp4"
    transcode((av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames), source, size)

    def codecs_alone() -> None:
        with av.open(source) as container:
            container.streams.video[0].thread_type = "AUTO"
            transcode(container.decode(video=0), target, size)

    memory = seconds(lambda: sum(1 for _ in model.stream(frames))) / len(frames)
    codecs = seconds(codecs_alone, 1) / len(frames)
    file = seconds(lambda: derain.run(source, target, model=model, overwrite=True), 1) / len(frames)
    print(
        f"| {size[0]}x{size[1]} | {memory * 1000:.1f} | {1 / memory:.1f} "
        f"| {s2vd * size[0] * size[1] / memory:.0f}x | {1 / file:.1f} "
        f"| {file / (memory + codecs):.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", nargs="+", default=["640x480", "1280x720", "1920x1080", "3840x2160"]
    )
    parser.add_argument("--video", type=Path, default=CLIP)
    arguments = parser.parse_args()
    model, s2vd = derain.load("fast", "cpu"), s2vd_seconds_a_pixel()
    print(f"S2VD: {s2vd * 640 * 480 * 1000:.0f} ms a frame at 640x480, scaled by area below")
    print("| Size | In memory, ms | fps | Against S2VD | File to file, fps | File / its parts |")
    with tempfile.TemporaryDirectory() as scratch:
        for text in arguments.sizes:
            width, height = map(int, text.split("x"))
            report(model, arguments.video, (width, height), s2vd, Path(scratch))
        picture = Path(scratch, "frame.png")
        cv2.imwrite(str(picture), footage(arguments.video, 640, 480)[0])
        for words in (["--help"], ["run", str(picture), "--overwrite", "--device", "cpu"]):
            command = [sys.executable, "-m", "derain", *words]
            took = seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True))
            print(f"derain {words[0]}: {took:.2f} s")


if __name__ == "__main__":
    main()
