"""Time the copying of a ProRes clip's untreated frames, and measure a 1080p run's memory.

python benchmarks/files.py DRY_VIDEO RAINY_VIDEO [--model fast] [--frames 480]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av

import derain

WIDTH, HEIGHT, RATE, DISTINCT = 1920, 1080, 25, 12


def enlarged(video: Path, layout: str) -> list[av.VideoFrame]:
    with av.open(video) as container:
        frames = islice(container.decode(video=0), DISTINCT)
        return [frame.reformat(WIDTH, HEIGHT, layout) for frame in frames]


def write(video: Path, target: Path, codec: str, layout: str, count: int) -> Path:
    """Its first frames at 1080p, played to and fro. ProRes packets are encoded only once."""
    with av.open(target, "w") as output:
        options = {"preset": "superfast"} if codec == "libx264" else {"profile": "standard"}
        stream = output.add_stream(codec, RATE, options, width=WIDTH, height=HEIGHT)
        stream.codec_context.pix_fmt, stream.codec_context.thread_count = layout, 1
        frames, encoded = enlarged(video, layout), {}
        places = cycle([*range(len(frames)), *range(len(frames) - 2, 0, -1)])
        for number, place in enumerate(islice(places, count)):
            frame = frames[place]
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, RATE), 0
            if codec == "libx264":
                output.mux(stream.encode(frame))
                continue
            packet = encoded[place] = encoded.get(place) or stream.encode(frame)[0]
            packet.pts, packet.dts, packet.duration = number, number, 1
            packet.time_base = Fraction(1, RATE)
            output.mux(packet)
        output.mux(stream.encode(None))
    return target


def remux(source: Path, target: Path) -> None:
    """As `ffmpeg -c copy`. Like derain, it then waits until the file is on the disk."""
    with av.open(source) as container, av.open(target, "w") as output:
        stream = output.add_stream_from_template(container.streams.video[0], opaque=True)
        for packet in container.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    with target.open("ab") as file:
        os.fsync(file.fileno())


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def copying(dry: Path, folder: Path, model: derain.Model, count: int) -> None:
    """Each cost is the time of a long clip less that of a short one, so starting up is left out."""
    short = 48
    clips = [
        write(dry, folder / f"{frames}.mov", "prores_ks", "yuv422p10le", frames)
        for frames in (short, short + count)
    ]
    target = folder / "out.mov"
    jobs = {
        "a copy": remux,
        "outside --only": lambda *paths: derain.run(*paths, model=model, only="-1f"),
        "dry, --when auto": lambda *paths: print("rain:", derain.run(*paths, model=model).rain),
    }
    costs = {}
    for name, job in jobs.items():
        times = []
        for clip in (clips[0], *clips):  # the first warms up
            os.sync()
            times.append(seconds(lambda: job(clip, target)))  # noqa: B023 (it is called at once)
            target.unlink()
        costs[name] = (times[2] - times[1]) / count
        print(f"{name}: {1000 * costs[name]:.2f} ms a frame, {costs[name] / costs['a copy']:.1f}x")


def memory(rainy: Path, folder: Path, model: str) -> None:
    clip = write(rainy, folder / "rain.mp4", "libx264", "yuv420p", 120)
    command = [sys.executable, "-m", "derain", "run", clip, "--model", model, "--when", "always"]
    with subprocess.Popen(command) as process:
        peak = 0
        while process.poll() is None:  # a child's `ru_maxrss` would begin at this process's
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) if status else peak
            time.sleep(0.05)
    print(f"H.264 at 1080p: {peak / 1024:.0f} MB at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dry", type=Path)
    parser.add_argument("rainy", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--frames", type=int, default=480)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        memory(arguments.rainy, Path(scratch), arguments.model)
        if arguments.frames:
            model = derain.load(arguments.model, "cpu")
            copying(arguments.dry, Path(scratch), model, arguments.frames)
