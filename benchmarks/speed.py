"""Time each feature on a CPU beside its baseline, in one run: `python benchmarks/speed.py`.

Needs the `dev` extra. `--only` picks sections, `--sizes` the frame sizes and `--video` the footage.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
import torch
from skimage import color, metrics
from timing import footage, s2vd_seconds_a_pixel, seconds, transcode

import derain
from derain.cli.example import CLIP
from derain.evaluation.fidelity import luma, psnr, ssim
from derain.nn.assembly import build
from derain.runtime import cpu
from derain.runtime.cpu import ov  # with its telemetry turned off
from derain.runtime.int8 import quantise
from derain.training.loop import Resources, train
from derain.training.recipe import USUAL_CHANNELS, Recipe
from derain.training.supply.inputs import Inputs
from derain.weights.file import BUNDLED

DERAIN = [sys.executable, "-m", "derain"]
CLUSTER = ["--cluster", "local"]
Size = tuple[int, int]
s2vd = cache(s2vd_seconds_a_pixel)


@cache
def peak_multiply_adds() -> float:
    """A second, in one large 8-bit convolution on all cores: the most that a network could do."""
    kernel = np.random.default_rng(0).standard_normal((256, 256, 3, 3), np.float32)
    features = np.ones((1, 256, 96, 96), np.float32)
    ops = ov.opset13
    slot = ops.parameter(features.shape, np.float32)
    conv = ops.convolution(ops.relu(slot), kernel, [1, 1], [1, 1], [1, 1], [1, 1])
    quantise(conv, kernel, np.ones(256, np.float32))
    run = ov.compile_model(ov.Model([conv], [slot]), "CPU", {"ENABLE_HYPER_THREADING": True})
    return kernel.size * features[0, 0].size / seconds(lambda: run(features), 15)


def saved(video: Path, size: Size, pixels: int, folder: Path) -> Path:
    frames = (av.VideoFrame.from_ndarray(f, "rgb24") for f in footage(video, *size, pixels))
    transcode(frames, folder / "in.mp4", size)
    return folder / "in.mp4"


def models(video: Path, sizes: list[Size], folder: Path) -> None:
    print(f"S2VD: {s2vd() * 640 * 480 * 1000:.0f} ms a frame at 640x480, scaled by area below")
    print(f"The processor's limit: {peak_multiply_adds() / 1e9:.0f} G multiply-adds a second")
    print("| Model | Size | ms | fps | Against S2VD | Of the limit, % | File, fps | / its parts |")
    for name, size in [*product(["fast"], sizes), *product(["best"], sizes[:2])]:
        print("|", " | ".join([name, *one_model(name, video, size, folder)]), "|", flush=True)


def one_model(name: str, video: Path, size: Size, folder: Path) -> list[str]:
    pixels, runs = (60_000_000, 2) if name == "fast" else (7_000_000, 1)
    model, frames = derain.load(name, "cpu"), footage(video, *size, pixels)
    source, target = saved(video, size, pixels, folder), folder / "out.mp4"

    def codecs_alone() -> None:
        with av.open(source) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            transcode(container.decode(video=0), target, size)

    memory = seconds(lambda: sum(1 for _ in model.stream(frames)), runs) / len(frames)
    codecs = seconds(codecs_alone, 1) / len(frames)
    began = time.perf_counter()
    derain.run(source, target, model=model, overwrite=True)
    file = (time.perf_counter() - began) / len(frames)
    ratio = s2vd() * size[0] * size[1] / memory
    cost = tomllib.loads(BUNDLED[name].with_suffix(".toml").read_text())["multiply_adds_a_pixel"]
    share = 100 * cost * size[0] * size[1] / memory / peak_multiply_adds()
    figures = (memory * 1000, 1 / memory, ratio, share, 1 / file)
    return [
        f"{size[0]}x{size[1]}",
        *(f"{x:.1f}" for x in figures),
        f"{file / (memory + codecs):.2f}",
    ]


def convolutions(video: Path, sizes: list[Size], folder: Path) -> None:
    """The share of a frame's processor time that OpenVINO reports for convolutions."""
    cpu._SETTINGS["PERF_COUNT"] = True
    compile_stage, requests = cpu._Stage._compile, {}

    def remembering(stage: object, shapes: object) -> object:
        requests[stage] = compile_stage(stage, shapes)
        return requests[stage]

    cpu._Stage._compile = remembering
    for name, pixels in (("fast", 40_000_000), ("best", 0)):
        model, frames = derain.load(name, "cpu"), footage(video, 1280, 720, pixels)
        list(model.stream(frames[:6]))
        began = time.process_time()
        sum(1 for _ in model.stream(frames))
        frame, runtime = (time.process_time() - began) / len(frames), model.backend.runtime
        stages = filter(None, (runtime._encoder, runtime._decoder))
        steps = [step for stage in stages for step in requests[stage].profiling_info]
        spent = sum(s.real_time.total_seconds() for s in steps if s.node_type == "Convolution")
        print(f"{name}, 720p: {100 * spent / frame:.0f}% of {1000 * frame:.1f} ms in convolutions")
    cpu._Stage._compile = compile_stage
    del cpu._SETTINGS["PERF_COUNT"]


def interfaces(video: Path, sizes: list[Size], folder: Path) -> None:
    """A session, and a live job from pipe to pipe less its start-up, against `stream`."""
    model, frames = derain.load("fast", "cpu"), footage(video, 1280, 720, 90_000_000)
    stream = seconds(lambda: sum(1 for _ in model.stream(frames)), 2)

    def pushed() -> None:
        session = model.session()
        for frame in frames:
            session.push(frame)
        session.flush()

    source = saved(video, (1280, 720), 90_000_000, folder)
    raw = derain.run(source, folder / "raw.y4m", model=model, strength=0).output

    def piped() -> None:
        with Path(raw).open("rb") as pipe, Path(os.devnull).open("wb") as sink:
            subprocess.run(
                [*DERAIN, "run", "-", "-o", "-", "-q"], stdin=pipe, stdout=sink, check=True
            )

    print(f"Session.push: {seconds(pushed, 2) / stream:.2f}x the time of stream")
    live = seconds(piped, 1) - seconds(partial(first_frame, raw), 1)
    print(f"live, pipe to pipe: {live / stream:.2f}x the time of stream")


def first_frame(source: Path) -> None:
    """Start the command, and wait until a frame begins on its standard output."""
    with subprocess.Popen([*DERAIN, "run", source, "-o", "-", "-q"], stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        assert job.stdout.readline().startswith(b"FRAME")
        job.kill()


def commands(video: Path, sizes: list[Size], folder: Path) -> None:
    def took(*words: object) -> float:
        command = [*DERAIN, *map(str, words)]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)

    cv2.imwrite(picture := folder / "frame.png", footage(video, 640, 480, 0)[0])
    print(f"--help: {took('--help'):.2f} s")
    print(f"run, one 640x480 picture: {took('run', picture, '--overwrite'):.2f} s")
    for size in ((640, 480), (1920, 1080)):
        source = saved(video, size, 72 * size[0] * size[1], folder)
        wait = seconds(partial(first_frame, source))
        alone, spread = (took("run", source, "--overwrite", *more) for more in ([], CLUSTER))
        print(f"run, {size}: first frame {wait:.2f} s, all {alone:.1f} s, on Dask {spread:.1f} s")
    print(f"preview, 1080p: {took('preview', source, '--overwrite'):.1f} s")
    process, peak = psutil.Popen([*DERAIN, "run", source, "--overwrite", "--quiet"]), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    print(f"run, 1080p: at most {peak / 1e6:.0f} MB")


def scoring(video: Path, sizes: list[Size], folder: Path) -> None:
    def theirs() -> None:
        a, b = (color.rgb2ycbcr(frame)[..., 0].round() for frame in pair)
        metrics.peak_signal_noise_ratio(a, b, data_range=255)
        window = {"gaussian_weights": True, "use_sample_covariance": False}
        metrics.structural_similarity(a, b, data_range=255, **window)

    def ours() -> None:
        a, b = map(luma, pair)
        psnr(a, b), ssim(a, b)

    for size in sizes[:3]:
        pair = footage(video, *size, 0)[:2]
        print(f"PSNR and SSIM at {size}: {seconds(theirs) / seconds(ours):.1f}x scikit-image")


def synth(video: Path, sizes: list[Size], folder: Path) -> None:
    """`synth` against encoding its pictures alone."""
    source, data = saved(video, (640, 480), 0, folder), folder / "data"
    began = time.perf_counter()
    words = ["synth", source, "-o", data, "--train", "24", "--test", "0", "-q"]
    subprocess.run([*DERAIN, *words], check=True, capture_output=True)
    made, paths = time.perf_counter() - began, list(data.rglob("*/*.png"))
    pictures = [cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in paths]
    writing = seconds(lambda: [cv2.imencode(".png", picture) for picture in pictures], 1)
    print(f"synth, 24 clips: {made:.1f} s; their PNGs alone take {writing:.1f} s on one core")


def training(video: Path, sizes: list[Size], folder: Path) -> None:
    """A longer run less a shorter one leaves out start-up. Taking turns evens out the machine."""
    recipe = Recipe(pool=8)
    inputs = Inputs.load(recipe, saved(video, (640, 480), 0, folder).parent)
    network = build("fast", USUAL_CHANNELS["fast"]).to(memory_format=torch.channels_last)
    batch = torch.rand(recipe.batch, 1, 5, recipe.crop, recipe.crop)

    def run(seed: int, steps: int) -> float:
        began, plan = time.perf_counter(), replace(recipe, seed=seed, steps=steps)
        train(plan, inputs, folder / f"{seed}-{steps}", Resources("cpu", quiet=True))
        return time.perf_counter() - began

    def passes() -> None:
        for _ in range(24):
            network(batch).square().mean().backward()

    run(0, 5)
    ratios = [(run(i, 154) - run(i, 10)) / 144 / (seconds(passes, 2) / 24) for i in range(7)]
    least, median, most = np.percentile(ratios, (0, 50, 100))
    print(f"a training step: {median:.2f}x the network's passes alone ({least:.2f} to {most:.2f})")


if __name__ == "__main__":
    sections = {
        job.__name__: job
        for job in (models, convolutions, interfaces, commands, scoring, synth, training)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument(
        "--sizes", nargs="+", default=["640x480", "1280x720", "1920x1080", "3840x2160"]
    )
    parser.add_argument("--video", type=Path, default=CLIP)
    given = parser.parse_args()
    for name in given.only:
        with tempfile.TemporaryDirectory() as scratch:
            sizes = [tuple(map(int, text.split("x"))) for text in given.sizes]
            sections[name](given.video, sizes, Path(scratch))
