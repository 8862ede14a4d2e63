"""The VapourSynth filter."""

import runpy
import subprocess
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import vapoursynth as vs

import derain as library
from derain.cli.example import CLIP
from derain.vapoursynth import derain
from platforms import needs_libpython


@pytest.fixture(scope="module")
def example():
    with av.open(CLIP) as container:
        return np.stack([f.to_ndarray(format="rgb24")[:96, :128] for f in container.decode()])


@pytest.fixture(scope="module")
def frames(example):
    return example[:12]


@pytest.fixture(scope="module")
def changing(example):
    """Longer than the engine's history: rain, a dry pan, rain with repeats, and rain again."""
    scene = np.median(example[:9], 0).astype(np.uint8)
    dry = [np.roll(scene, i, 1) for i in range(36)]
    return np.concatenate([example[:30], dry, example[:12].repeat(3, 0), example[30::-1]])


@pytest.fixture(scope="module")
def streamed(changing):
    return np.stack(list(library.load().stream(changing)))


@pytest.fixture(params=[1, 8])
def threads(request):
    before, vs.core.num_threads = vs.core.num_threads, request.param
    yield request.param
    vs.core.num_threads = before


def as_clip(frames, marks=None, reads=None):
    """`marks` holds a property for some frame numbers. `reads` collects those that are made."""

    def fill(n, f):
        frame = f.copy()
        for i in range(3):
            np.asarray(frame[i])[...] = frames[n, ..., i]
        if marks and n in marks:
            frame.props[marks[n]] = 1
        if reads is not None:
            reads.append(n)
        return frame

    blank = vs.core.std.BlankClip(width=128, height=96, format=vs.RGB24, length=len(frames))
    return blank.std.ModifyFrame(blank, fill)


def pixels(frame):
    return np.dstack([np.asarray(plane) for plane in frame])


def all_pixels(clip):
    return np.stack([pixels(frame) for frame in clip.frames()])


def test_frames_in_a_row_equal_a_stream_and_are_read_once(changing, streamed, threads):
    reads = []
    assert np.array_equal(all_pixels(derain(as_clip(changing, reads=reads))), streamed)
    assert len(reads) < 1.1 * len(changing)


def test_frames_in_any_order_equal_a_stream(changing, streamed, threads):
    clip, last = derain(as_clip(changing)), len(changing) - 1
    order = [last, 0, 70, 71, 69, 100, 1, 31, 104, 36, 95, 68, last - 1, 110, 109, 108]
    requests = [clip.get_frame_async(n) for n in order]
    for n, request in zip(order, requests, strict=True):
        assert np.array_equal(pixels(request.result()), streamed[n]), n


def test_dry_frames_pass_untouched_unless_asked(changing):
    source = as_clip(changing)
    wet, dry = (derain(source).get_frame(n) for n in (20, 60))
    assert wet.props["DerainRain"] > 0 and not np.array_equal(pixels(wet), changing[20])
    assert dry.props["DerainRain"] == 0 and np.array_equal(pixels(dry), changing[60])
    assert derain(source, when="always").get_frame(60).props["DerainRain"] == 1


@pytest.mark.parametrize("marks", [{6: "_SceneChangePrev"}, {5: "_SceneChangeNext"}])
def test_a_marked_scene_change_is_not_crossed(frames, marks):
    def result(clip, marks=None):
        return all_pixels(derain(as_clip(clip, marks), when="always"))

    apart = np.concatenate([result(frames[:6]), result(frames[6:])])
    assert np.array_equal(result(frames, marks), apart)
    assert not np.array_equal(result(frames), apart)


@pytest.mark.parametrize("span", ["limited", "full"])
@pytest.mark.parametrize("layout", ["YUV420P8", "YUV444P16", "YUV444PS", "YUV444PH", "GRAY8"])
def test_other_formats_lose_as_much_rain(frames, layout, span):
    def rain(source):
        both = (source, derain(source, when="always"))
        before, after = (all_pixels(c.resize.Bicubic(format=vs.RGB24)[5]) for c in both)
        return before.mean() - after.mean()

    rgb = as_clip(frames)
    source = rgb.resize.Bicubic(format=getattr(vs, layout), matrix_s="709", range_s=span)
    assert derain(source).format == source.format
    assert rain(source) == pytest.approx(rain(rgb), rel=0.1)


def test_a_single_frame_comes_back(frames):
    assert np.array_equal(all_pixels(derain(as_clip(frames[:1]))), frames[:1])


def test_a_frame_that_cannot_be_read_fails_only_the_frames_near_it(changing, streamed):
    def spoil(n, f):
        if n == 0:
            raise ValueError("unreadable")
        return f

    source = as_clip(changing)
    clip = derain(source.std.ModifyFrame(source, spoil))
    with pytest.raises(vs.Error, match="unreadable"):
        clip.get_frame(3)
    assert np.array_equal(pixels(clip.get_frame(120)), streamed[120])


def in_this_process(script, folder, output):
    runpy.run_path(script, {"frames": str(folder)})
    with output.open("wb") as file:
        vs.get_output().clip.output(file, y4m=True)
    vs.clear_outputs()


def through_vspipe(script, folder, output):
    subprocess.run(["vspipe", "-c", "y4m", "-a", f"frames={folder}", script, output], check=True)


@pytest.mark.parametrize(
    "play", [in_this_process, pytest.param(through_vspipe, marks=needs_libpython)]
)
def test_the_example_script_derains(tmp_path, frames, play):
    (tmp_path / "in").mkdir()
    for i, frame in enumerate(frames):
        cv2.imwrite(tmp_path / "in" / f"{i:02}.png", frame[..., ::-1])
    script = Path(__file__).parents[1] / "examples" / "filter.vpy"
    play(script, tmp_path / "in", tmp_path / "a.y4m")
    with av.open(tmp_path / "a.y4m") as container:
        result = np.stack(
            [f.to_ndarray(format="rgb24", src_colorspace=1) for f in container.decode()]
        )
    assert result.shape == frames.shape and result.mean() < frames.mean() - 1
