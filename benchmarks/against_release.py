"""Time this tree against an earlier release, in turns and on the same frames.

    git worktree add ../release 063a4fc
    python benchmarks/against_release.py ../release/src --moving A.mp4 --fixed B.mp4 --dry C.mp4

Each side runs `Model.stream` with its default settings, in a process of its own. The
quickest of several rounds counts, as other work on a machine only ever adds time.
"""

import argparse
import os
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import cv2

import derain

PIXELS = {"fast": 50_000_000, "best": 5_000_000}  # to time, but never fewer frames than below
LEAST_FRAMES = {"fast": 16, "best": 6}


def milliseconds(name: str, video: str, size: str) -> float:
    """For a frame of a clip that plays to and fro, once the model is warm."""
    width, height = map(int, size.split("x"))
    capture = cv2.VideoCapture(video)
    decoded = (capture.read()[1] for _ in range(24))
    frames = [cv2.resize(f[..., ::-1], (width, height)) for f in decoded if f is not None]
    loop, count = (
        frames + frames[-2:0:-1],
        max(PIXELS[name] // (width * height), LEAST_FRAMES[name]),
    )
    stream = derain.load(name, "cpu").stream(loop[i % len(loop)] for i in range(10**6))
    list(islice(stream, LEAST_FRAMES[name] // 2 + 2))
    began = time.perf_counter()
    for _ in islice(stream, count):
        pass
    took = time.perf_counter() - began
    stream.close()
    return 1000 * took / count


def in_process(source: Path, *job: str) -> float:
    script = f"from against_release import *; print(milliseconds(*{job!r}))"
    paths = os.pathsep.join([str(source), str(Path(__file__).parent)])
    environment = os.environ | {"PYTHONPATH": paths}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder that holds its package")
    for kind in ("moving", "fixed", "dry"):
        parser.add_argument(f"--{kind}", nargs="*", default=[])
    parser.add_argument("--model", choices=PIXELS, default="fast")
    sizes = ["640x480", "1280x720", "1920x1080", "3840x2160"]
    parser.add_argument("--sizes", nargs="+", default=sizes)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    here = Path(derain.__file__).parents[1]
    print("| Footage | Size | Release, ms | Now, ms | Ratio |")
    for kind in ("moving", "fixed", "dry"):
        for video in getattr(given, kind):
            for size in given.sizes:
                sides = [given.release, here] * given.rounds
                times = [in_process(side, given.model, video, size) for side in sides]
                old, new = min(times[::2]), min(times[1::2])
                figures = f"{old:.1f} | {new:.1f} | {old / new:.2f}x"
                print(f"| {kind}: {Path(video).stem} | {size} | {figures} |", flush=True)
