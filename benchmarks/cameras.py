"""The trials of docs/serve.md, on RTSP cameras that MediaMTX serves on loopback.

    python benchmarks/cameras.py load rainy.mp4 --cameras 8 --size 640x360 --fps 10
    python benchmarks/cameras.py chaos --minutes 30

Needs the `serve` and `dev` extras, and the programs ffmpeg and mediamtx. It runs on Linux.
"""

import argparse
import json
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from urllib.request import urlopen

import av
import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from derain.cli.example import CLIP
from servers import free_port, is_playing, rtsp_url, start_media_server, wait_until

FFMPEG = ["ffmpeg", "-nostdin", "-loglevel", "fatal"]
BITS = 6  # of the frame number that the chaos trial draws along the top of each frame


class Program:
    """A process that can be frozen, killed and started again."""

    def __init__(self, start: Callable[[], subprocess.Popen], stack: ExitStack) -> None:
        self._start, self.process = start, start()
        stack.callback(self.kill)

    def kill(self) -> None:
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def revive(self) -> None:
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
        else:
            self.process = self._start()


class Served:
    """`derain serve`, with every camera published and recorded."""

    def __init__(self, folder: Path, sources: list[str], defaults: str, stack: ExitStack) -> None:
        self.port, self._web = free_port(), free_port()
        self.server = Program(lambda: start_media_server(self.port, folder), stack)
        tables = [f'[server]\nlisten = "127.0.0.1:{self._web}"\n[defaults]\n{defaults}']
        for name, source in enumerate(sources):
            outputs = f'publish = "{rtsp_url(self.port, name)}"\nrecord = "recordings/{name}"'
            tables.append(f'[cameras.{name}]\nsource = "{source}"\n{outputs}')
        (folder / "site.toml").write_text("\n".join(tables))
        command = [sys.executable, "-m", "derain", "serve", folder / "site.toml"]
        self.process = Program(lambda: psutil.Popen(command), stack).process
        wait_until(lambda: self.cameras() and all(map(is_well, self.cameras())), 60)

    def cameras(self) -> list[dict]:
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self._web}/status") as response:
            return list(json.load(response)["cameras"].values())
        return []

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


def is_well(camera: dict) -> bool:
    return all(part["state"] == "up" for part in (camera, *camera["outputs"]))


def encode(source: Path, clip: Path, size: str, fps: int, *more: str, marks: str = "") -> Path:
    """As a camera would, with a keyframe every two seconds. No frame is repeated or left out."""
    width, height = size.split("x")
    fit = f"scale={width}:{height}:force_original_aspect_ratio=increase,crop={width}:{height}"
    video = ["-vf", f"setpts=N/{fps}/TB,{fit},setsar=1{marks}", "-r", str(fps), "-g", str(2 * fps)]
    video += ["-pix_fmt", "yuv420p", "-bf", "0", "-preset", "veryfast", "-crf", "23"]
    subprocess.run([*FFMPEG, "-stream_loop", "-1", "-i", source, *more, *video, clip], check=True)
    return clip


def play(clip: Path, url: str) -> subprocess.Popen:
    reading = ["-re", "-stream_loop", "-1", "-i", clip]
    return subprocess.Popen(
        [*FFMPEG, *reading, "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", url]
    )


def load(folder: Path, stack: ExitStack, given: argparse.Namespace) -> None:
    """Each camera is its own connection to one stream, so that the sources cost next to nothing."""
    clip = encode(given.footage, folder / "a.mp4", given.size, given.fps, "-an", "-frames:v", "60")
    port = free_port()
    Program(lambda: start_media_server(port, folder), stack)
    Program(lambda: play(clip, rtsp_url(port)), stack)
    wait_until(lambda: is_playing(rtsp_url(port)))
    if given.ffmpeg_alone:
        return transcode(folder, stack, given, rtsp_url(port))
    site = Served(folder, [rtsp_url(port)] * given.cameras, "\n".join(given.set), stack)
    time.sleep(3)
    first, began, peak, delays = site.cameras(), time.monotonic(), 0.0, []
    site.process.cpu_percent()
    while time.monotonic() < began + given.seconds:
        time.sleep(0.5)
        last, peak = site.cameras(), max(peak, site.megabytes())
        delays += [camera["delay"] for camera in last]
    frames, treated, bypassed = (
        [after[key] - before[key] for before, after in zip(first, last, strict=True)]
        for key in ("frames", "treated", "bypassed")
    )
    lost = sum(part["dropped"] for camera in last for part in (camera, *camera["outputs"]))
    print(
        f"{given.cameras} cameras of {given.size} at {given.fps} fps: {sum(frames)} frames in "
        f"{time.monotonic() - began:.0f} s, {sum(treated)} treated ({min(treated)} to "
        f"{max(treated)} a camera), {sum(bypassed)} bypassed; {lost} dropped since the start; "
        f"{site.process.cpu_percent() / 100:.2f} cores, {peak:.0f} MB, "
        f"{site.process.num_threads()} threads; "
        f"delay {statistics.median(delays):.2f} s, at most {max(delays):.2f} s"
    )


def transcode(folder: Path, stack: ExitStack, given: argparse.Namespace, url: str) -> None:
    """What the cameras' video costs by itself, with the encoder settings of `derain serve`."""
    command = [*FFMPEG, "-threads", "1", "-analyzeduration", "500k", "-rtsp_transport", "tcp"]
    command += ["-i", url, "-threads", "1", "-c:v", "libx264", "-crf", "21", "-preset", "superfast"]
    command += ["-tune", "zerolatency", "-g", str(2 * given.fps)]
    processes = [
        Program(lambda name=name: psutil.Popen([*command, folder / f"{name}.ts"]), stack).process
        for name in range(given.cameras)
    ]
    for wait in (5, given.seconds):
        time.sleep(wait)
        cores = sum(process.cpu_percent() for process in processes) / 100
    print(f"{given.cameras} cameras of {given.size} through ffmpeg alone: {cores:.2f} cores")


class ChaosCamera:
    def __init__(self, folder: Path, clips: list[Path], stack: ExitStack) -> None:
        port, self.clips = free_port(), clips
        self.url = rtsp_url(port)
        self.server = Program(lambda: start_media_server(port, folder), stack)
        self.sender = Program(lambda: play(self.clips[0], self.url), stack)
        self.outages: list[tuple[float, float]] = []

    def resize(self) -> None:
        self.sender.kill()
        self.clips = [*self.clips[1:], self.clips[0]]


def chaos(folder: Path, stack: ExitStack, given: argparse.Namespace) -> None:
    """One fault at a time. A viewer of each published stream shows whether it stays open."""
    rng, clips = random.Random(given.seed), numbered_clips(folder)
    cameras = [ChaosCamera(folder, clips[i:] + clips[:i], stack) for i in range(3)]
    # At full strength, a box of the frame's number that flashes may be removed as rain.
    defaults = 'when = "always"\nstrength = 0.3\nsegment_seconds = 60'
    site = Served(folder, [camera.url for camera in cameras], defaults, stack)
    viewers = [Program(lambda i=i: watch(rtsp_url(site.port, i)), stack) for i in range(3)]
    began, memory, recoveries, closed = time.monotonic(), [], {}, 0
    while (minutes := (time.monotonic() - began) / 60) < given.minutes:
        camera = rng.choice(cameras)
        faults = {
            "camera killed": camera.server.kill,
            "camera frozen": camera.server.freeze,
            "camera's picture frozen": camera.sender.freeze,
            "camera resized": camera.resize,
            "output server killed": site.server.kill,
            "output server frozen": site.server.freeze,
        }
        fault, since = rng.choice(list(faults)), time.time()
        faults[fault]()
        time.sleep(rng.uniform(1, 20))
        took = recover(site, cameras)
        recoveries.setdefault(fault, []).append(took)
        if fault.startswith("camera"):
            camera.outages.append((since, time.time()))
            closed += sum(viewer.process.poll() is not None for viewer in viewers)
        for viewer in viewers:
            if fault.startswith("output"):
                viewer.kill()
            viewer.revive()
        memory.append((minutes, site.megabytes()))
        print(f"{minutes:4.1f} min: {fault}, back in {took:.1f} s; {memory[-1][1]:.0f} MB")
        time.sleep(rng.uniform(3, 6))
    threads = site.process.num_threads()
    site.process.terminate()
    print(f"exit status {site.process.wait()}, with {threads} threads")
    for fault, times in sorted(recoveries.items()):
        print(f"{fault}: {len(times)} times, back in at most {max(times):.1f} s")
    print(f"published streams that closed while a camera was down: {closed}")
    for third in range(3):
        sizes = [size for at, size in memory if third <= 3 * at / given.minutes < third + 1] or [0]
        print(f"memory in third {third + 1}: {min(sizes):.0f} to {max(sizes):.0f} MB")
    for name, camera in enumerate(cameras):
        frames, breaks = audit(folder / "recordings" / str(name), camera.outages)
        print(f"camera {name}: {frames} frames recorded, {breaks} breaks outside its own outages")


def numbered_clips(folder: Path) -> list[Path]:
    boxes = (
        f",drawbox={16 * bit}:0:16:16:white:fill:enable='mod(floor(n/{2**bit}),2)'"
        for bit in range(BITS)
    )
    marks = f",drawbox=0:0:{16 * BITS}:16:black:fill" + "".join(boxes)
    sound = ["-f", "lavfi", "-i", "sine=r=8000", "-t", str(2**BITS / 4), "-c:a"]
    kinds = {"128x96": "aac", "160x96": "pcm_mulaw", "192x112": "pcm_alaw"}
    return [
        encode(CLIP, folder / f"{size}.mov", size, 4, *sound, codec, marks=marks)
        for size, codec in kinds.items()
    ]


def watch(url: str) -> subprocess.Popen:
    reading = ["-rtsp_transport", "tcp", "-i", url]
    return subprocess.Popen([*FFMPEG, *reading, "-c", "copy", "-f", "null", "-"])


def recover(site: Served, cameras: list[ChaosCamera]) -> float:
    """Seconds from mending everything until all outputs have had new frames for two seconds."""
    site.server.revive()
    for camera in cameras:
        camera.server.revive()
    began, streak = time.monotonic(), []
    while len(streak) < 5:
        assert time.monotonic() < began + 60, site.cameras()
        for camera in cameras:
            camera.sender.revive()
        now = site.cameras()
        counts = [output["frames"] for camera in now for output in camera["outputs"]]
        moving = streak and all(new > old for new, old in zip(counts, streak[-1][1], strict=True))
        streak = [
            *(streak if moving and all(map(is_well, now)) else ()),
            (time.monotonic(), counts),
        ]
        time.sleep(0.75)
    assert all(is_playing(rtsp_url(site.port, name)) for name in range(len(cameras)))
    return streak[1][0] - began


def audit(recordings: Path, outages: list[tuple[float, float]]) -> tuple[int, int]:
    """The frames in the recordings, and the places where their drawn numbers do not follow on."""
    seen = []
    for path in sorted(recordings.iterdir()):
        start = datetime.strptime(path.stem[:20], "%Y-%m-%dT%H-%M-%SZ").replace(tzinfo=UTC)
        with av.open(path) as container:
            for frame in container.decode(video=0):
                row = frame.to_ndarray()[8]
                number = sum(2**bit for bit in range(BITS) if row[16 * bit + 8] > 128)
                seen.append((start.timestamp() + frame.time, number))
    breaks = [
        before
        for (before, old), (_, new) in pairwise(seen)
        if new != (old + 1) % 2**BITS
        and not any(since - 3 < before < until for since, until in outages)  # names are in seconds
    ]
    return len(seen), len(breaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    trials = parser.add_subparsers(required=True)
    loading = trials.add_parser("load")
    loading.add_argument("footage", type=Path, help="rainy or dry")
    loading.add_argument("--cameras", type=int, default=8)
    loading.add_argument("--size", default="640x360")
    loading.add_argument("--fps", type=int, default=10)
    loading.add_argument("--seconds", type=float, default=30)
    loading.add_argument("--set", action="append", default=[], help="a line of [defaults]")
    loading.add_argument("--ffmpeg-alone", action="store_true", help="the baseline")
    loading.set_defaults(trial=load)
    faulting = trials.add_parser("chaos")
    faulting.add_argument("--minutes", type=float, default=30)
    faulting.add_argument("--seed", type=int, default=0)
    faulting.set_defaults(trial=chaos)
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers end too
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        given.trial(Path(folder), stack, given)


if __name__ == "__main__":
    main()
