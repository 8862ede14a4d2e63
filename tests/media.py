"""Files as other programs write them, and what a player finds in them."""

import shlex
import shutil
import subprocess

import av
import numpy as np
import pytest

PICTURE = "-f lavfi -i testsrc2=s=128x96:r=25:d=1"
TONE = "-f lavfi -i sine=r=48000:d=1"
BEEP = "-f lavfi -i aevalsrc='between(t,0.7,0.72)*sin(6000*t)*0.8':s=48000:d=1"


def ffmpeg(words, path):
    """Run in the folder of `path`, which is the output."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *shlex.split(words.replace("'", '"\'"'))]
    subprocess.run([*command, path.name], cwd=path.parent, check=True)
    return path


def packets(path, kind="video"):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(**{kind: 0}) if packet.size]


def tracks(path):
    """The kind and codec of each."""
    with av.open(str(path)) as container:
        return [(s.type, s.codec_context and s.codec_context.name) for s in container.streams]


def sound(path):
    """Each sample's time from the first frame, and its value, as mono at the track's own rate."""
    times, values = [], []
    with av.open(str(path)) as container:
        is_avi = container.format.name == "avi"  # its display times are only guesses
        start = 0 if is_avi else next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            values.append(av.AudioResampler("dblp", "mono").resample(frame)[0].to_ndarray()[0])
            times.append(frame.time - start + np.arange(frame.samples) / frame.rate)
    return np.hstack(times), np.hstack(values)


def beep_time(path, after=0):
    times, values = sound(path)
    return np.average(times[times > after], weights=values[times > after] ** 2)
