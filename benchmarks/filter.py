"""Time the VapourSynth filter against `stream`, in turns, on the same frames held in memory.

python benchmarks/filter.py RAINY_CLIP [--model fast] [--frames 120]
"""

import argparse
import time
from collections import deque
from pathlib import Path
from statistics import median

import numpy as np
import vapoursynth as vs

import derain
from derain.data.clips import as_clip
from derain.vapoursynth import derain as derain_filter

ROUNDS = 5
WARM_UP = 10  # frames that are not timed, as the first ones compile the network


def in_memory(frames: list[np.ndarray], layout: vs.PresetVideoFormat) -> vs.VideoNode:
    def fill(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
        frame = f.copy()
        for i in range(3):
            np.asarray(frame[i])[...] = frames[n][..., i]
        return frame

    height, width = frames[0].shape[:2]
    blank = vs.core.std.BlankClip(width=width, height=height, format=vs.RGB24, length=len(frames))
    clip = blank.std.ModifyFrame(blank, fill)
    if layout != vs.RGB24:
        clip = clip.resize.Bicubic(format=layout, matrix_s="709")
    ready, blank = list(clip.frames()), clip.std.BlankClip(keep=True)
    return blank.std.ModifyFrame(blank, lambda n, f: ready[n])


def seconds(outputs) -> float:
    for _ in range(WARM_UP):
        next(outputs)
    start = time.perf_counter()
    deque(outputs, maxlen=0)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--frames", type=int, default=120)
    given = parser.parse_args()
    frames = list(as_clip(given.clip).frames(0, given.frames))
    clips = {layout.name: in_memory(frames, layout) for layout in (vs.RGB24, vs.YUV420P8)}
    times = {name: [] for name in ("stream", *clips)}
    for _ in range(ROUNDS):
        times["stream"].append(seconds(derain.load(given.model).stream(frames)))
        for name, clip in clips.items():
            times[name].append(seconds(derain_filter(clip, given.model).frames()))
    for name, taken in times.items():
        rate, ratio = (
            (len(frames) - WARM_UP) / median(taken),
            median(taken) / median(times["stream"]),
        )
        print(f"{name}: {rate:.1f} fps, {ratio:.2f} times as long as stream")


if __name__ == "__main__":
    main()
