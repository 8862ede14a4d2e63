"""Whatever the container, codec, pixels, timing and sound, --strength 0 gives the input back.

DERAIN_DRAWS=2000 runs many more draws than the default, and DERAIN_DRAWS=17-18 a single one.
"""

import os
import random
import re
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import derain
from derain.jobs.file import parts

PIXELS = {
    "libx264": ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le", "yuvj420p"],
    "libx265": ["yuv420p", "yuv420p10le", "yuv422p10le"],
    "libvpx-vp9": ["yuv420p", "yuv444p"],
    "libvpx": ["yuv420p"],
    "libsvtav1": ["yuv420p", "yuv420p10le"],
    "mpeg4": ["yuv420p"],
    "mpeg2video": ["yuv420p", "yuv422p"],
    "mjpeg": ["yuvj420p", "yuvj422p"],
    "prores_ks": ["yuv422p10le", "yuv444p10le"],
    "ffv1": ["yuv420p", "yuv422p10le", "yuv444p16le", "gray", "bgr0"],
    "utvideo": ["yuv422p", "gbrp"],
    "png": ["rgb24"],
    "wmv2": ["yuv420p"],
    "flv": ["yuv420p"],
    "rawvideo": ["yuv420p", "yuv444p"],
}
CONTAINERS = {  # with the codecs of picture and of sound that are found in them
    "mp4": ("libx264 libx265 libsvtav1 libvpx-vp9 mpeg4", "aac ac3 libmp3lame libopus alac"),
    "mov": ("libx264 libx265 prores_ks mjpeg png mpeg4", "aac pcm_s16le pcm_s24be pcm_mulaw"),
    "mkv": (
        "libx264 libx265 libvpx-vp9 libsvtav1 ffv1 prores_ks mpeg2video mjpeg",
        "aac flac libopus ac3 pcm_s24le mp2",
    ),
    "webm": ("libvpx-vp9 libvpx libsvtav1", "libopus"),
    "ts": ("libx264 libx265 mpeg2video", "aac ac3 mp2"),
    "m2ts": ("libx264", "ac3"),
    "mpg": ("mpeg2video", "mp2 ac3"),
    "flv": ("libx264 flv", "aac libmp3lame"),
    "avi": ("libx264 mpeg4 mjpeg ffv1 utvideo", "pcm_s16le libmp3lame ac3 pcm_alaw"),
    "wmv": ("wmv2", "wmav2"),
    "mxf": ("mpeg2video", "pcm_s16le pcm_s24le"),
    "y4m": ("rawvideo", ""),
}
EVEN_ONLY = ("avi", "mxf", "y4m", "mpg", "wmv")  # sources in which frames and sound begin together
UNAVOIDABLE = re.compile("from yuv444p12le|converted to pcm_s16le")  # ProRes 4444; AC-3 in AVI
RATES = [Fraction(24), Fraction(25), Fraction(30000, 1001), Fraction(50)]
WIDTH, HEIGHT, SOUND_RATE = 96, 64, 48_000
first, _, last = os.environ.get("DERAIN_DRAWS", "40").rpartition("-")
DRAWS = range(int(first or 0), int(last))


@dataclass
class Draw:
    container: str
    codec: str
    pixels: str
    rate: Fraction
    times: list  # seconds
    sound: str | None
    sound_start: Fraction
    channels: str
    colours: tuple  # FFmpeg's numbers for the matrix and the range
    target: str
    part: int


def draw(seed):
    rng = random.Random(seed)
    container = rng.choice(list(CONTAINERS))
    codecs, sounds = (names.split() for names in CONTAINERS[container])
    codec, rate, is_even = rng.choice(codecs), rng.choice(RATES), container in EVEN_ONLY
    pixels, count = rng.choice(PIXELS[codec]), rng.randint(7, 16)
    start = Fraction(0 if is_even else rng.choice([0, 0, 0, "0.2", 10, 40_000]))
    start = Fraction(rng.choice([0, 40_000])) if container == "mpg" else start
    steps = [1 / rate] * count
    if not is_even and codec != "mpeg2video" and rng.random() < 0.4:
        steps = [Fraction(rng.choice([17, 33, 40, 100]), 1000) for _ in steps]
    return Draw(
        container,
        codec,
        pixels,
        rate,
        times=[start + sum(steps[:i]) for i in range(count)],
        sound=rng.choice([*sounds, None]),
        sound_start=start + Fraction(0 if is_even else rng.choice([0, 0, "0.05"])),
        channels=rng.choice(["mono", "stereo"]),
        colours=(6, 2) if "yuvj" in pixels else rng.choice([(1, 1), (6, 1), (1, 2), (9, 1)]),
        target=rng.choice([container, container, "mp4", "mov", "mkv", "webm", "ts", "avi"]),
        part=rng.choice([2, 5, 100]),
    )


def write(path, case):
    """Frame i has a grey of its own beside bold colours. The sound has one beep."""
    is_even = case.times[1] - case.times[0] == case.times[-1] - case.times[-2] == 1 / case.rate
    is_even = is_even and case.times[-1] - case.times[0] == (len(case.times) - 1) / case.rate
    tick = 1 / case.rate if is_even else Fraction(1, 1000)
    options = {"x265-params": "log-level=none", "qmax": "3", "bf": "2"} | (
        {"crf": "12"} if case.codec.startswith("lib") else {"b": "20M"}
    )
    if case.codec not in ("libx264", "mpeg4", "mpeg2video"):
        del options["bf"]
    if case.codec.startswith("lib"):
        del options["qmax"]
    with av.open(str(path), "w") as output:
        output.metadata["title"] = "shower"
        video = output.add_stream(case.codec, case.rate, options, time_base=tick)
        context = video.codec_context
        context.width, context.height, context.pix_fmt = WIDTH, HEIGHT, case.pixels
        is_yuv = case.pixels.startswith("yuv")
        if is_yuv:
            context.colorspace, context.color_range = case.colours
        audio = case.sound and output.add_stream(
            case.sound, SOUND_RATE, layout=case.channels, bit_rate=128_000
        )
        packets = []
        for number, time in enumerate(case.times):
            picture = np.full((HEIGHT, WIDTH, 3), 30 + 12 * number, np.uint8)
            picture[:32, :48], picture[32:, :48] = (200, 40, 40), (40, 180, 60)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
                format=case.pixels,
                dst_colorspace={6: 5}.get(case.colours[0], case.colours[0]) if is_yuv else None,
                dst_color_range=case.colours[1] if is_yuv else 2,
            )
            frame.pts, frame.time_base = round(time / tick), tick
            packets += video.encode(frame)
        packets += video.encode(None)
        if audio:
            wave = np.zeros(round(SOUND_RATE * (case.times[-1] - case.times[0])), np.float32)
            wave[3000:3960] = np.sin(np.arange(960) / 4) * np.hanning(960) * 0.8
            for at in range(0, len(wave), 960):
                planes = np.tile(wave[at : at + 960], (1 + (case.channels == "stereo"), 1))
                frame = av.AudioFrame.from_ndarray(planes, "fltp", case.channels)
                frame.sample_rate, frame.time_base = SOUND_RATE, Fraction(1, SOUND_RATE)
                frame.pts = round(case.sound_start * SOUND_RATE) + at
                packets += audio.encode(frame)
            packets += audio.encode(None)
        output.mux(packets)


def play(path):
    """The frames, their times and the time of the beep, and the title, as a player finds them."""
    frames, slots, moments, energies = [], [], [], []
    with av.open(str(path)) as container:
        for packet in container.demux(*container.streams.video, *container.streams.audio):
            if packet.stream.type == "video":
                frames += packet.decode()
                slots += (
                    [packet.dts * packet.time_base]
                    if packet.size and packet.dts is not None
                    else []
                )
                continue
            for sound in packet.decode():
                wave = av.AudioResampler("fltp", "mono").resample(sound)[0].to_ndarray()[0]
                start = moments[-1][-1] + 1 / sound.rate if sound.time is None else sound.time
                moments.append(start + np.arange(len(wave)) / sound.rate)
                energies.append(wave.astype(float) ** 2)
        has_slots = container.format.name in ("avi", "asf")
        times = [float(time) for time in slots] if has_slots else [frame.time for frame in frames]
        for i, time in enumerate(times):  # a program stream does not stamp every small frame
            times[i] = (
                times[i - 1] + frames[i].duration * frames[i].time_base if time is None else time
            )
        title = container.metadata.get("title")
    beep = np.average(np.hstack(moments), weights=np.hstack(energies)) if moments else None
    return frames, np.array(times) - times[0], beep and beep - times[0], times[0], title


def seen(frame):
    rgb = frame.to_ndarray(format="rgb24")
    return cv2.blur(rgb, (9, 9))[[16, 48, 32], [24, 24, 72]].astype(int)


@pytest.mark.parametrize("seed", DRAWS)
def test_strength_zero_gives_back_frames_times_sync_and_tags(model, tmp_path, monkeypatch, seed):
    case = draw(seed)
    print(case)
    monkeypatch.setattr(parts, "MIN_PART", case.part)
    monkeypatch.setattr(parts, "MAX_PART", case.part)
    write(source := tmp_path / f"a.{case.container}", case)
    result = derain.run(
        source, tmp_path / f"b.{case.target}", model=model, strength=0, when="always"
    )
    notes = " ".join(result.notes)
    print(notes)
    before, times, beep, _, title = play(source)
    after, new_times, new_beep, start, new_title = play(result.output)

    assert not result.damaged
    assert len(after) == len(before) == result.frames
    assert np.abs(new_times - times).max() <= 0.0011 or case.target == case.container == "mpg"
    assert start < 2 or (case.target[-2:] == case.container[-2:] == "ts")  # a broadcast's clock
    assert (beep is None) == (new_beep is None)
    assert beep is None or abs(new_beep - beep) <= 0.002
    assert new_title == title or title is None or "'title'" in notes
    if "colour matrix or range cannot be stated" not in notes:
        assert max(np.abs(seen(a) - seen(b)).max() for a, b in zip(after, before, strict=True)) <= 5
    if "converted" not in notes:
        assert after[0].format.name.replace("j", "") == before[0].format.name.replace("j", "")
    if case.target == case.container and case.codec not in ("wmv2", "flv"):
        assert [note for note in result.notes if not UNAVOIDABLE.search(note)] == []
    if case.codec in ("ffv1", "utvideo", "png", "prores_ks", "mjpeg") and not result.notes:
        assert all(np.array_equal(seen(a), seen(b)) for a, b in zip(after, before, strict=True))
    for path in tmp_path.iterdir():
        path.unlink()
