"""Small clips and files for the tests."""

from fractions import Fraction

import av
import cv2
import numpy as np
import torch
from skimage import data

from derain.rain.lighting import add_rain
from derain.rain.weather import Depth, Weather

SHOWER = (Depth(coverage=0.08, length=25, width=0.7, opacity=0.5, direction=0.1),)
TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")


def scene(count=8, size=(96, 128), photograph=data.coffee):
    """RGB frames of a slow pan over a photograph that no bundled weights trained on."""
    picture = photograph()
    return np.stack([picture[60:, 100 + 2 * i :][: size[0], : size[1]] for i in range(count)])


def rain_on(clip, seed=0):
    rainy = add_rain(torch.from_numpy(clip).permute(0, 3, 1, 2) / 255, Weather(seed, SHOWER))
    return (rainy * 255).round().byte().permute(0, 2, 3, 1).contiguous().numpy()


def psnr(clip, truth):
    error = np.square(np.asarray(clip, float) - truth).mean()
    return 10 * np.log10(255**2 / max(error, 1e-9))


def write_frames(folder, clip, names=None):
    folder.mkdir()
    for name, frame in zip(names or [f"{i}.png" for i in range(len(clip))], clip, strict=True):
        cv2.imwrite(str(folder / name), frame[..., ::-1] if frame.shape[2:] == (3,) else frame)
    return folder


def read_frames(folder):
    paths = sorted(folder.iterdir(), key=lambda path: int(path.stem))
    return np.stack([cv2.imread(str(path))[..., ::-1] for path in paths])


def write_video(path, clip, codec="libx264", layout="yuv420p", times=None, sound=None, **extras):
    """BT.709 at 24 fps, or at `times` in milliseconds. `sound` names an audio encoder."""
    clock = Fraction(1, 1000) if times else Fraction(1, 24)
    with av.open(str(path), "w") as output:
        output.metadata["title"] = "shower"
        video = output.add_stream(codec, 24, extras.get("options", {"crf": "10"}))
        context = video.codec_context
        context.height, context.width, context.pix_fmt = *clip.shape[1:3], layout
        video.time_base = context.time_base = clock
        context.colorspace = context.color_primaries = context.color_trc = 1
        context.color_range = span = extras.get("color_range", 1)
        if "rotation" in extras:
            video.set_display_rotation(extras["rotation"])
        audio = output.add_stream(sound, 48_000, layout="mono") if sound else None
        if audio:
            audio.metadata["language"] = "fra"
        for time, pixels in zip(times or range(len(clip)), clip, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame = frame.reformat(format=layout, dst_colorspace=1, dst_color_range=span)
            frame.pts, frame.time_base = time, clock
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
        if audio:
            tone = np.sin(np.arange(2000 * len(clip), dtype=np.float32) / 20)[None] / 2
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            samples.sample_rate, samples.pts = 48_000, 0
            output.mux(audio.encode(samples) + audio.encode(None))
    return path


def decode(path, kind="video"):
    with av.open(str(path.absolute())) as container:
        return list(container.decode(**{kind: 0}))


def read_video(path):
    """Upright RGB."""
    frames = decode(path)
    return np.stack([np.rot90(f.to_ndarray(format="rgb24"), f.rotation // 90) for f in frames])
