"""Time the preview on ten minutes of 1080p, and a scan beside a run.

    python benchmarks/editing.py DRY RAINY [--work FOLDER]

DRY and RAINY are any short clips. They are scaled to 1080p, given grain, and played to and fro.
The long clip has a keyframe every 250 frames, and rains for ten seconds between two of them.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from timing import footage

WIDTH, HEIGHT, RATE, PIECE = 1920, 1080, 24, 250
PIECES, RAINY_PIECE, RAINY_FRAMES = 58, 41, range(7, 247)


def encode(path: Path, dry: list[np.ndarray], rainy: list[np.ndarray], rain: range) -> None:
    grain = np.random.default_rng(0).normal(0, 4, (HEIGHT + PIECE, WIDTH, 1)).round()
    grain = np.repeat(grain.astype(np.int8), 3, axis=2)
    settings = {"crf": "19", "preset": "veryfast", "g": str(PIECE), "sc_threshold": "0"}
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", RATE, settings, width=WIDTH, height=HEIGHT)
        for i in range(PIECE):
            pixels, shift = (rainy if i in rain else dry)[i], i * 97 % PIECE
            pixels = cv2.add(pixels, grain[shift : shift + HEIGHT], dtype=cv2.CV_8U)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        output.mux(stream.encode(None))


def concatenate(pieces: list[Path], path: Path) -> None:
    with av.open(path, "w") as output, av.open(pieces[0]) as first:
        stream = output.add_stream_from_template(first.streams.video[0])
        for number, piece in enumerate(pieces):
            with av.open(piece) as source:
                for packet in (packet for packet in source.demux() if packet.size):
                    offset = round(Fraction(number * PIECE, RATE) / packet.time_base)
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    output.mux(packet)


def build(dry: Path, rainy: Path, work: Path) -> None:
    clips = [footage(path, WIDTH, HEIGHT, PIECE * WIDTH * HEIGHT) for path in (dry, rainy)]
    encode(work / "dry.mp4", *clips, range(0))
    encode(work / "rainy.mp4", *clips, RAINY_FRAMES)
    names = ["rainy.mp4" if i == RAINY_PIECE else "dry.mp4" for i in range(PIECES)]
    concatenate([work / name for name in names], work / "long.mp4")


def derain(*words: str | Path) -> tuple[float, str]:
    began = time.perf_counter()
    command = [sys.executable, "-m", "derain", *words, "--quiet", "--overwrite"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - began, printed


def measure(work: Path, model: str) -> None:
    long, rainy, page = work / "long.mp4", work / "rainy.mp4", work / "page.html"
    start = (RAINY_PIECE * PIECE + RAINY_FRAMES.start) / RATE
    rate = 8e-6 * long.stat().st_size * RATE / (PIECES * PIECE)
    print(f"{rate:.0f} Mb/s, with rain from {start:.1f} s to {start + 10:.1f} s")
    seconds, _ = derain("preview", long, "-o", page, "--model", model)
    found = re.search(r'id="summary">(.*?)<', page.read_text("utf-8"))
    print(f"preview: {seconds:.1f} s, {page.stat().st_size / 1e6:.0f} MB. {found and found[1]}")
    (scan, printed), (run, _) = (
        derain("scan", rainy, "--json"),
        derain("run", rainy, "--model", model),
    )
    print(f"scan of {PIECE} frames: {scan:.1f} s, {run / scan:.1f} times as fast as a run")
    print(f"it found {json.loads(printed)['rain']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dry", type=Path)
    parser.add_argument("rainy", type=Path)
    parser.add_argument("--work", type=Path, help="keep the clips here, and use them again")
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.work or Path(scratch)
        if not (folder / "long.mp4").exists():
            folder.mkdir(exist_ok=True)
            build(arguments.dry, arguments.rainy, folder)
        measure(folder, arguments.model)
