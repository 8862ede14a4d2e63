"""The long trials of docs/formats.md: `python benchmarks/endurance.py kills|live|memory`.

Needs the `dev` extra, and for `live` the mediamtx program. It runs on Linux and macOS.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import av
import numpy as np
import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from clips import decode, rain_on, read_video, scene, write_video
from derain.cli.example import CLIP
from servers import free_port, rtsp_camera

DERAIN = [sys.executable, "-m", "derain", "run", "--quiet"]


def looped(folder: Path, laps: int) -> Path:
    frames = read_video(CLIP)[:, ::2, ::2]
    return write_video(folder / f"{laps}.mp4", np.tile(frames, (laps, 1, 1, 1)), sound="aac")


def kills(folder: Path, count: int = 20) -> None:
    """Each kill comes at a random time up to a fourteenth of an unbroken run, plus start-up."""
    source, rng, began = looped(folder, 60), random.Random(0), time.monotonic()
    subprocess.run([*DERAIN, source, "-o", folder / "whole.mp4"], check=True)
    limit, command = (time.monotonic() - began) / 14, [*DERAIN, source, "-o", folder / "out.mp4"]
    for _ in range(count):
        with subprocess.Popen(command) as process:
            time.sleep(rng.uniform(0.5, 1 + limit))
            assert process.poll() is None, "the job ended before the last kill"
            process.kill()
        print(len(list(folder.glob("*.unfinished/0*.json"))), end=" ", flush=True)
    subprocess.run(command, check=True)
    same = (folder / "out.mp4").read_bytes() == (folder / "whole.mp4").read_bytes()
    print(f"parts after each of {count} kills; the same bytes as an unbroken run: {same}")


def memory(folder: Path) -> None:
    for laps in (6, 60):
        process, peak = psutil.Popen([*DERAIN, looped(folder, laps)]), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        print(f"{48 * laps} frames: at most {peak / 1e6:.0f} MB")


def live(folder: Path, minutes: float = 30, breaks: int = 10) -> None:
    """One run records to MP4. Another feeds a pipe, where marks in the frames give the delay."""
    clip = rain_on(scene(128))
    for i, frame in enumerate(clip):  # seven blocks, in a code that changes one at a time
        frame[:16, :112] = (
            np.repeat([(i ^ i >> 1) >> bit & 1 for bit in range(7)], 16)[:, None] * 200
        )
    video = write_video(folder / "a.mp4", clip, sound="aac", options={"g": "24", "bf": "0"})
    port, sent, delays, runs = free_port(), {}, [], []

    def sending(kind: str, seconds: float) -> None:
        if kind == "video":
            i = round(seconds * 24)
            sent[i ^ i >> 1] = time.monotonic()

    def watch() -> None:
        with av.open(f"pipe:{runs[1].stdout.fileno()}") as container:
            for frame in container.decode():
                bits = frame.to_ndarray()[8, 8:112:16] > 100
                delays.append(time.monotonic() - sent.get(int(bits @ 2 ** np.arange(7)), np.nan))

    for number in range(breaks + 1):
        with rtsp_camera(video, port, folder, sending=sending) as url:
            if not runs:
                runs.append(psutil.Popen([*DERAIN, url, "-o", folder / "out.mp4"]))
                runs.append(psutil.Popen([*DERAIN, url, "-o", "-"], stdout=subprocess.PIPE))
                threading.Thread(target=watch).start()
            delays.clear()
            time.sleep(60 * minutes / (breaks + 1))
            sizes = " and ".join(f"{run.memory_info().rss / 1e6:.0f}" for run in runs)
            median, high = np.nanpercentile(delays, [50, 99]) * 1000
            print(f"after {number} breaks: {sizes} MB; delay {median:.0f} ms, 99% under {high:.0f}")
            for run in runs if number == breaks else ():
                run.send_signal(signal.SIGINT)
                run.wait()
        time.sleep(3)
    with av.open(folder / "out.mp4") as recording:
        times = [frame.time for frame in recording.decode(video=0)]
    print(f"recorded {len(times)} frames over {times[-1]:.0f} s, with", end=" ")
    sound = decode(folder / "out.mp4", "audio")[-1].time
    print(f"{(np.diff(times) > 1).sum()} gaps, and sound until {sound:.0f} s")


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (kills, live, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    with tempfile.TemporaryDirectory() as scratch:
        trials[parser.parse_args().trial](Path(scratch))
