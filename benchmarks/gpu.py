"""Time each network on a GPU beside its baseline, in one run: `python benchmarks/gpu.py`.

Needs the `torch` extra. `--device cpu --size 128x96 --frames 12` rehearses it without a GPU.
"""

import argparse
from pathlib import Path

import torch
from timing import footage, s2vd_seconds_a_pixel, seconds

import derain
from derain.cli.example import CLIP
from derain.engine.backend import Backend
from derain.nn.assembly import build
from derain.runtime.pytorch import TorchRuntime
from derain.weights.file import Weights


def streamed(weights: Weights, frames: list[torch.Tensor]) -> float:
    """Seconds a frame, with the frames on the device before and after."""
    model = derain.Model(Backend(TorchRuntime(weights, frames[0].device.type)))

    def job() -> None:
        for clean in model.stream(frames, when="always"):
            last = clean
        last.sum().item()  # reading a value waits for the device

    return seconds(job) / len(frames)


def by_windows(network: torch.nn.Module, frames: list[torch.Tensor]) -> float:
    """Eager float32, with all three frames' features worked out for each output."""
    window = torch.stack(frames[:3]).permute(0, 3, 1, 2)[None] / 255
    window = torch.nn.functional.pad(window, (0, -window.shape[4] % 16, 0, -window.shape[3] % 16))
    with torch.inference_mode():
        return seconds(lambda: network.to(window.device)(window).sum().item())


def report(name: str, size: tuple[int, int], ours: float, baseline: float) -> None:
    figures = f"{ours * 1000:.2f} | {1 / ours:.0f} | {baseline * 1000:.1f} | {baseline / ours:.1f}x"
    print(f"| {name} | {size[0]}x{size[1]} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", type=int, default=240)
    parser.add_argument("--video", type=Path, default=CLIP)
    given = parser.parse_args()
    width, height = map(int, given.size.split("x"))

    def on_device(width: int, height: int, count: int) -> list[torch.Tensor]:
        frames = footage(given.video, width, height, count * width * height)
        return [torch.from_numpy(frame).to(given.device) for frame in frames]

    s2vd = s2vd_seconds_a_pixel(height, width, given.device) * width * height
    print("| Model | Size | ms a frame | fps | Baseline, ms | Against it |")
    frames = on_device(width, height, given.frames)
    for name in ("fast", "best"):
        report(name, (width, height), streamed(Weights.load(name), frames), s2vd)
    paper, size = build("paper", (64, 32)).eval(), (min(width, 1280), min(height, 720))
    frames = on_device(*size, given.frames // 8)
    report("paper", size, streamed(paper.to_weights(), frames), by_windows(paper, frames))
