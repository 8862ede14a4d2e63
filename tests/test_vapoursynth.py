"""Needs Python 3.12, and so runs beside the plain install: it uses no PyTorch."""

import shutil
import subprocess
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import derain as library
from derain.cli.example import CLIP

vs = pytest.importorskip("vapoursynth", reason="needs VapourSynth")
from derain.vapoursynth import derain  # noqa: E402


@pytest.fixture(scope="module")
def frames():
    with av.open(CLIP) as container:
        return np.stack([f.to_ndarray(format="rgb24")[:96, :128] for f in container.decode()])[:12]


def as_clip(frames, cut=None):
    def fill(n, f):
        frame = f.copy()
        for i in range(3):
            np.asarray(frame[i])[...] = frames[n, ..., i]
        frame.props["_SceneChangePrev"] = int(n == cut)
        return frame

    blank = vs.core.std.BlankClip(width=128, height=96, format=vs.RGB24, length=len(frames))
    return blank.std.ModifyFrame(blank, fill)


def pixels(clip, n):
    return np.dstack([np.asarray(plane) for plane in clip.get_frame(n)]).astype(int)


def test_frames_in_any_order_equal_a_stream(frames):
    clip, expected = derain(as_clip(frames)), list(library.load().stream(frames / 255))
    for n in (7, 0, 11, 1, 6):
        assert np.abs(pixels(clip, n) - 255 * expected[n]).max() < 1


def test_a_marked_scene_change_is_not_crossed(frames):
    whole, after = derain(as_clip(frames, cut=6)), derain(as_clip(frames[6:]))
    assert np.array_equal(pixels(whole, 6), pixels(after, 0))
    assert not np.array_equal(pixels(whole, 6), pixels(derain(as_clip(frames)), 6))


@pytest.mark.parametrize("layout", ["YUV420P8", "YUV444P16", "YUV444PS", "GRAY8"])
def test_other_formats_lose_as_much_rain_and_keep_their_chroma(frames, layout):
    source = as_clip(frames).resize.Bicubic(format=getattr(vs, layout), matrix_s="709")
    clip = derain(source)
    before, after = (pixels(c.resize.Bicubic(format=vs.RGB24), 5) for c in (source, clip))
    expected = (frames[5] - pixels(derain(as_clip(frames)), 5)).mean()
    assert (before - after).mean() == pytest.approx(expected, rel=0.15)
    for plane in range(1, source.format.num_planes):
        assert np.array_equal(source.get_frame(5)[plane], clip.get_frame(5)[plane])


@pytest.mark.skipif(not shutil.which("vspipe"), reason="needs vspipe")
def test_the_example_runs_through_vspipe(tmp_path, frames):
    (tmp_path / "in").mkdir()
    for i, frame in enumerate(frames):
        cv2.imwrite(tmp_path / "in" / f"{i:02}.png", frame[..., ::-1])
    script = Path(__file__).parents[1] / "examples" / "filter.vpy"
    command = ["vspipe", "-c", "y4m", "-a", f"frames={tmp_path / 'in'}", script, tmp_path / "a.y4m"]
    subprocess.run(command, check=True)
    with av.open(tmp_path / "a.y4m") as container:
        result = np.stack(
            [f.to_ndarray(format="rgb24", src_colorspace=1) for f in container.decode()]
        )
    assert result.shape == frames.shape and result.mean() < frames.mean() - 1
